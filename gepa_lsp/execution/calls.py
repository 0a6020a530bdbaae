"""Every paid call of a run: answered by the journal, else by the cache, else made in a slot and within the limits."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

from gepa_lsp.engine.task import Halted
from gepa_lsp.execution.cache import ReplyCache
from gepa_lsp.execution.limits import Limits
from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.models.base import Reply, Role
from gepa_lsp.models.open import close_models
from gepa_lsp.runs.events import Called

T = TypeVar("T")


class Calls:
    """`patience` is how many seconds a failed run waits for the work that is being paid for already."""

    def __init__(
        self, recorder: Recorder, slots: int, patience: float | None, cache: ReplyCache | None = None, scope: str = ""
    ) -> None:
        self.recorder, self.cache_scope = recorder, scope
        self.limits: Limits | None = None
        self.failure: BaseException | None = None
        self._slots, self._patience, self._cache = asyncio.Semaphore(slots), patience, cache
        self._in_flight: set[asyncio.Future[Any]] = set()
        self._same_request: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        self.failure = self.failure or error
        try:
            if self._in_flight and kind is not asyncio.CancelledError:
                await asyncio.wait(self._in_flight, timeout=self._patience)
        finally:
            for work in self._in_flight:
                work.cancel()
            await asyncio.gather(*self._in_flight, return_exceptions=True)
            if self._cache:
                self._cache.close()
        await close_models()

    async def complete(
        self, key: str, role: Role, request: str, send: Callable[[], Awaitable[Reply]], cached_as: str | None = None
    ) -> Reply:
        """`key` places the call in the run, and `request` is a digest of it. Without `cached_as` it is never reused."""
        if reply := self.recorder.reply(key, request):
            return reply
        cache, scope = self._cache if cached_as else None, self.cache_scope

        async def pay() -> Reply:
            reply = await send()
            self.recorder.emit(Called(key, role, request, reply))
            if cache and cached_as:
                cache.put(cached_as, scope, reply)
            return reply

        # A twin of a request in flight waits for its reply instead of paying again.
        async with self._same_request.setdefault(cached_as or f"{key} {request}", asyncio.Lock()):
            if cache and cached_as and (reply := cache.get(cached_as, scope)):
                self.recorder.emit(Called(key, role, request, reply, cached=True))
                return reply
            return await self.in_a_slot(pay)

    async def in_a_slot(self, call: Callable[[], Awaitable[T]]) -> T:
        """Raises `Halted` if a limit forbids the call."""

        async def admitted() -> T:
            self._admit()
            return await call()

        await self._slots.acquire()
        return await self.to_its_end(admitted(), self._slots.release)

    async def to_its_end(self, work: Awaitable[T], then: Callable[[], None]) -> T:
        """Another call's failure cancels the caller, but must not throw away a result that is on its way."""

        def ended(future: asyncio.Future[T]) -> None:
            self._in_flight.discard(future)
            if not future.cancelled() and not isinstance(error := future.exception(), Halted):
                self.failure = self.failure or error
            then()

        self._in_flight.add(future := asyncio.ensure_future(work))
        future.add_done_callback(ended)
        await asyncio.wait([future])
        return future.result()

    async def drain(self) -> None:
        """Wait for what a limit left in flight."""
        while self._in_flight:
            await asyncio.wait(self._in_flight)
        if self.failure:
            raise self.failure

    async def pause(self, seconds: float) -> None:
        """Wait before a retry, which is a call like any other."""
        await asyncio.sleep(min(seconds, self.limits.seconds_left) if self.limits else seconds)
        self._admit()

    def _admit(self) -> None:
        if self.failure:
            raise self.failure
        if self.limits:
            self.limits.admit()
