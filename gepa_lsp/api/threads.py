"""The search gets an event loop on a thread of its own, so the caller may already have one, or start its own."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from inspect import isawaitable
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Runs the user's functions one by one on the caller's thread or, given `workers`, on that many others."""

    def __init__(self, workers: int | None) -> None:
        self._pool = ThreadPoolExecutor(workers) if workers and workers > 1 else None
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    async def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        def job() -> Any:
            try:
                return function(*args, **keywords)
            except StopIteration as error:  # An asyncio future cannot carry it, and would never end.
                raise RuntimeError(f"{function!r} raised StopIteration.") from error

        future: Future[Any] = self._pool.submit(copy_context().run, job) if self._pool else Future()
        if not self._pool:
            self._jobs.put((future, job))
        result = await asyncio.wrap_future(future)
        return await result if isawaitable(result) else result

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Blocks until `work` is done. An interrupt cancels it first."""
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        task = loop.create_task(work)

        def drive() -> T:
            with runner:
                return loop.run_until_complete(task)

        with ThreadPoolExecutor(1) as thread:
            done = thread.submit(drive)
            done.add_done_callback(lambda _: self._jobs.put(None))
            try:
                self._serve()
            except BaseException:
                with contextlib.suppress(RuntimeError):  # The loop may have closed meanwhile.
                    loop.call_soon_threadsafe(task.cancel)
                raise
            finally:
                if self._pool:
                    self._pool.shutdown(wait=False, cancel_futures=True)
        return done.result()

    def _serve(self) -> None:
        while True:
            try:
                # Without a timeout, Windows would not deliver Ctrl-C.
                entry = self._jobs.get(timeout=0.2)
            except Empty:
                continue
            if entry is None:
                return
            future, job = entry
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
