"""A Hugging Face chat model, run in this process on a thread of its own."""

import asyncio
import hashlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from textwrap import shorten
from typing import Any
from weakref import WeakValueDictionary

import torch
from jinja2 import TemplateError

from gepa_lsp.models import weights
from gepa_lsp.models.base import NOTHING, Message, ModelError, Params, Reply
from gepa_lsp.models.decoding import Decoder, Job
from gepa_lsp.models.schemas import asked_in_words

DEFAULT_MAX_TOKENS = 1024
_SETTINGS = frozenset({"max_tokens", "response_format", "seed", "stop", "temperature", "top_k", "top_p"})
# Requests come in bursts, and one batch costs far less than two.
_GATHER_SECONDS = 0.02

_loaded: "WeakValueDictionary[str, LocalModel]" = WeakValueDictionary()
_loading = threading.Lock()


def open_local(name: str, notify: Callable[[str], None]) -> "LocalModel":
    """One copy serves every role that names it."""
    with _loading:
        model = _loaded[name] = _loaded.get(name) or LocalModel(name, *weights.load(name, notify))
        return model


class LocalModel:
    def __init__(self, name: str, tokenizer: Any, network: Any) -> None:
        self._name, self._tokenizer = f"local/{name}", tokenizer
        self._decoder = Decoder(tokenizer, network)
        config = network.config.get_text_config()
        self._context: int = getattr(config, "max_position_embeddings", tokenizer.model_max_length)
        self._markers = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._waiting: list[Job] = []
        self._queueing = threading.Lock()
        self._thread = ThreadPoolExecutor(1)

    async def complete(self, messages: Sequence[Message], params: Params, defaults: Params = NOTHING) -> Reply:
        params = {name: value for name, value in {**defaults, **params}.items() if value is not None}
        tokens = self._tokens(messages, params.get("response_format"))
        if len(tokens) >= self._context:
            reason = f"The request has {len(tokens):,} tokens, and {self._name} reads at most {self._context - 1:,}."
            return Reply("", "too_long", cost=0.0, reason=reason)
        stop = params.get("stop") or []
        digest = hashlib.sha256(repr((tokens, params.get("seed"))).encode()).digest()
        job = Job(
            tokens,
            family=repr(messages[:-1]),
            max_tokens=min(params.get("max_tokens") or DEFAULT_MAX_TOKENS, self._context - len(tokens)),
            stop=[stop] if isinstance(stop, str) else stop,
            temperature=params.get("temperature", 1.0),
            top_k=params.get("top_k"),
            top_p=params.get("top_p", 1.0),
            random=torch.Generator().manual_seed(int.from_bytes(digest[:7])),
        )
        with self._queueing:
            self._waiting.append(job)
        self._thread.submit(self._run_next_batch)
        return replace(await asyncio.wrap_future(job.reply), seconds=round(time.monotonic() - job.began, 3))

    def sent(self, params: Params) -> Params:
        return {name: value for name, value in params.items() if name in _SETTINGS}

    def _tokens(self, messages: Sequence[Message], response_format: Mapping[str, Any] | None) -> list[int]:
        if any("tool_calls" in message for message in messages):
            raise ModelError(f"{self._name} cannot be sent a conversation with tool calls. Name a hosted model.")
        turns = [{"role": message["role"], "content": self._text(message["content"])} for message in messages]
        if response_format and turns:
            # Nothing here enforces a format, so the model is asked for it.
            turns[-1]["content"] += f"\n\n{asked_in_words(response_format)}"
        try:
            text = self._tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        except (TemplateError, ValueError) as error:
            raise ModelError(f"{self._name} cannot take these messages: {error}. Change the prompt's roles.") from error
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _text(self, content: str | Sequence[Mapping[str, Any]]) -> str:
        if not isinstance(content, str):
            if any(part["type"] != "text" for part in content):
                raise ModelError(f"{self._name} reads only text, but the prompt sends media. Name a hosted model.")
            content = "".join(part["text"] for part in content)
        # A zero-width space keeps a value such as <|im_start|> from starting a message.
        for marker in self._markers:
            content = content.replace(marker, f"{marker[0]}\u200b{marker[1:]}")
        return content.encode(errors="replace").decode()

    def _run_next_batch(self) -> None:
        if not self._waiting:
            return
        time.sleep(_GATHER_SECONDS)
        with self._queueing:
            jobs = self._decoder.batch(self._waiting)
            self._waiting = [job for job in self._waiting if job not in jobs]
        for job in jobs:
            job.began = time.monotonic()
        try:
            self._decoder.run(jobs)
        except Exception as error:
            advice = "If memory ran out, lower [optimize] concurrency or name a smaller model."
            for job in jobs:
                with suppress(InvalidStateError):
                    job.reply.set_exception(ModelError(f"{self._name} failed: {shorten(str(error), 300)}. {advice}"))
