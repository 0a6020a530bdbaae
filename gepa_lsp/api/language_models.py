"""A model given by name or as a function, called through the executor."""

import asyncio
import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, Literal

from gepa_lsp.api.threads import Threads
from gepa_lsp.engine.options import OptionError
from gepa_lsp.execution.calls import Calls
from gepa_lsp.execution.reach import in_doubt, reach
from gepa_lsp.models.base import GREEDY, NOTHING, PROBE, Message, Model, ModelSpec, Params, Reply
from gepa_lsp.models.catalog import price
from gepa_lsp.models.open import open_model
from gepa_lsp.models.providers import KNOWN_SETTINGS
from gepa_lsp.text.plain import without_figures

# A LiteLLM name, `local/...`, or a function that returns the reply's text.
ModelArgument = str | Callable[[Any], Any]

_KEY_VARIABLE = "GEPA_LSP_API_KEY"
_CONNECTION = [field.name for field in fields(ModelSpec)][1:]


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
        self._params, self._defaults = dict(settings or {}), GREEDY if role == "task" else NOTHING
        self._key: str | None = self._params.pop("api_key", None)
        self.spec: ModelSpec | None = None
        self._notices: set[str] = set()
        self._model: Model | None = None
        self._counted = getattr(given, "total_cost", 0.0)

    async def open(self, calls: Calls) -> None:
        """Raises `SetupError` if a named model cannot be called."""
        self._calls = calls
        if not isinstance(self._given, str):
            return
        env, params = dict(os.environ), self._params
        if self._key:
            env[_KEY_VARIABLE], params["api_key_env"] = self._key, _KEY_VARIABLE
        self.spec = ModelSpec(self._given, *(params.pop(name, None) for name in _CONNECTION))
        self._model = await asyncio.to_thread(open_model, self.spec, env, self._notify, calls.pause)
        # The rest may be LiteLLM's own arguments, credentials among them, which must not end up in a request's body.
        self._params = {name: value for name, value in params.items() if name in KNOWN_SETTINGS}
        sent = self._model.sent(self._params)
        for name in (name for name, value in params.items() if value is not None and name not in sent):
            self._notify(f"{self._given} does not take {name} from {self._role}_lm_kwargs, so it is not sent.")

    async def check(self, task: "LanguageModel | None") -> None:
        """Raises `ModelError` if this model cannot be called, unless the first call to `task` would show that."""
        alike = [task.spec] if task and task.spec and task._key == self._key else []
        if self._model and self.spec and in_doubt(self.spec, alike):
            await reach(self._calls, partial(self._model.complete, PROBE, self._params))

    @property
    def priced(self) -> bool:
        return price(self.spec, 1, 1) is not None if self.spec else hasattr(self._given, "total_cost")

    async def ask(self, key: str, messages: Sequence[Message], defaults: Params = NOTHING) -> Reply:
        request = hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:32]
        model, defaults = self._model, {**defaults, **self._defaults}
        send = partial(model.complete, messages, self._params, defaults) if model else partial(self._call, messages)
        return await self._calls.complete(key, self._role, request, send)

    def _notify(self, message: str) -> None:
        if (notice := without_figures(message)) not in self._notices:
            self._notices.add(notice)
            logging.getLogger("gepa_lsp").warning("%s", message)

    async def _call(self, messages: Sequence[Message]) -> Reply:
        assert callable(self._given)
        as_prompt = self._role == "reflection" and len(messages) == 1
        text = await self._threads.call(self._given, messages[0]["content"] if as_prompt else list(map(dict, messages)))
        # As DSPy's models return it: a list of completions, each a text or a mapping with one.
        text = text[0] if isinstance(text, list | tuple) and text else text
        text = text["text"] if isinstance(text, Mapping) and "text" in text else text
        if not isinstance(text, str | None):
            raise TypeError(f"{self._role}_lm returned a {type(text).__name__}. Return the reply's text.")
        before, self._counted = self._counted, getattr(self._given, "total_cost", 0.0)
        return Reply(text or "", cost=self._counted - before if self.priced else None)
