"""A model given by name or as a function, called through the executor."""

import asyncio
import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from gepa_lsp.api.threads import Threads
from gepa_lsp.engine.options import OptionError
from gepa_lsp.execution.calls import Calls
from gepa_lsp.models.base import Message, Model, ModelSpec, Reply
from gepa_lsp.models.open import open_model

# A LiteLLM name, `local/...`, or a function that returns the reply's text.
ModelArgument = str | Callable[[Any], Any]

_KEY_VARIABLE = "GEPA_LSP_API_KEY"


class LanguageModel:
    def __init__(
        self,
        role: Literal["task", "reflection"],
        given: ModelArgument | None,
        settings: Mapping[str, Any] | None,
        threads: Threads,
    ) -> None:
        name = f"{role}_lm"
        if not isinstance(given, str) and not callable(given):
            raise OptionError(name, f"{name} must be a model's name or a function, not {given!r}.")
        if settings and not isinstance(given, str):
            raise OptionError(f"{name}_kwargs", f"{name}_kwargs apply only when {name} is a model's name.")
        self._role, self._given, self._threads = role, given, threads
        self._params = {**({"temperature": 0} if role == "task" else {}), **(settings or {})}
        self._model: Model | None = None
        self._counted = getattr(given, "total_cost", 0.0)

    async def open(self, calls: Calls) -> None:
        """Raises `SetupError` if a named model cannot be called."""
        self._calls = calls
        if not isinstance(self._given, str):
            return
        env, params = dict(os.environ), self._params
        if key := params.pop("api_key", None):
            env[_KEY_VARIABLE], params["api_key_env"] = key, _KEY_VARIABLE
        spec = ModelSpec(self._given, *(params.pop(name, None) for name in ("api_base", "api_key_env", "timeout")))
        self._model = await asyncio.to_thread(open_model, spec, env, logging.getLogger("gepa_lsp").warning, calls.pause)

    @property
    def priced(self) -> bool:
        return self._model.price(1, 1) is not None if self._model else hasattr(self._given, "total_cost")

    async def ask(self, key: str, messages: Sequence[Message], defaults: Mapping[str, Any] | None = None) -> Reply:
        request = hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:32]
        model, params = self._model, {**(defaults or {}), **self._params}
        send = partial(model.complete, messages, params) if model else partial(self._call, messages)
        return await self._calls.complete(key, self._role, request, send)

    async def _call(self, messages: Sequence[Message]) -> Reply:
        assert callable(self._given)
        as_prompt = self._role == "reflection" and len(messages) == 1
        text = await self._threads.call(self._given, messages[0]["content"] if as_prompt else list(map(dict, messages)))
        if not isinstance(text, str | None):
            raise TypeError(f"{self._role}_lm returned a {type(text).__name__}. Return the reply's text.")
        before, self._counted = self._counted, getattr(self._given, "total_cost", 0.0)
        return Reply(text or "", cost=self._counted - before if self.priced else None)
