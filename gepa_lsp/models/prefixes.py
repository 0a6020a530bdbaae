"""Claude and newer GPT models cache the start of a request only if it is marked, and charge for storing it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from gepa_lsp.models.base import NOTHING, Message, Params
from gepa_lsp.models.providers import Traits, tokens_in

_USUAL_SHORTEST = 1024


class Prefixes:
    """A start is marked once a second request has it, since only then is it known not to hold a row's values."""

    def __init__(self, traits: Traits) -> None:
        listed = traits.listed
        # Our count of tokens may be low, and a mark on too short a start does no harm.
        self._shortest = 0.75 * ((listed and listed.shortest_cached) or _USUAL_SHORTEST)
        self._mark: Params = NOTHING
        if traits.is_claude and traits.provider in ("anthropic", "bedrock", "openrouter", "vertex_ai"):
            self._mark = {"cache_control": {"type": "ephemeral"}}
        elif listed and listed.caches_at_breakpoints and traits.provider == "openai":
            self._mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        self._seen: set[int] = set()
        self._stored: dict[int, asyncio.Event] = {}

    def settings(self, messages: Sequence[Message]) -> Params:
        """OpenAI would otherwise also charge to store each whole request, which no other row can use."""
        wanted = "prompt_cache_breakpoint" in self._mark and tokens_in(messages) >= self._shortest
        return {"prompt_cache_options": {"mode": "explicit"}} if wanted else NOTHING

    @property
    def marking(self) -> bool:
        return bool(self._mark)

    def give_up(self) -> None:
        self._mark = NOTHING

    @asynccontextmanager
    async def marked(self, messages: Sequence[Message]) -> AsyncIterator[Sequence[Message]]:
        """Around a call. It waits while another call stores the same start, or each would pay for that."""
        start, tokens, shared = 0, 0.0, None
        for index, message in enumerate(messages[:-1] if self._mark else ()):
            start, tokens = hash((start, repr(message))), tokens + tokens_in(message)
            # A turn that only calls a tool has no text to mark.
            if tokens >= self._shortest and message["content"]:
                shared = (index, start) if start in self._seen else shared
                self._seen.add(start)
        if shared is None:
            yield messages
            return
        index, start = shared
        if start in self._stored:
            await self._stored[start].wait()
        stored = self._stored.setdefault(start, asyncio.Event())
        try:
            yield [*messages[:index], _with(messages[index], self._mark), *messages[index + 1 :]]
        finally:
            stored.set()


def _with(message: Message, mark: Params) -> Message:
    content = message["content"]
    *parts, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {**message, "content": [*parts, {**last, **mark}]}
