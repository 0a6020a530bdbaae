"""Follow a worker through the journal that it writes."""

import asyncio
import contextlib
import json
import shutil
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from itertools import islice

from gepa_lsp.runs.events import Event, Finished
from gepa_lsp.runs.journal import JournalReader
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.problems import BadInput

_POLL_SECONDS = 0.05
# Events applied before the event loop gets another turn.
_BATCH = 200
_CANCEL_SECONDS = 5
_DELETED = "The run's folder under .gepa was deleted or moved while it ran, so it was stopped. Start a new run."


class LiveRun:
    """Iterate over it for batches of new events. When that ends, so has the worker, and `state.finished` is set."""

    def __init__(self, run: Run, reader: JournalReader, worker: Process) -> None:
        self.run = run
        self._reader, self._worker = reader, worker
        self._cancelled = False
        self._fresh = self.state.revision == 1
        reader.reopen()

    @property
    def state(self) -> RunState:
        return self._reader.state

    def cancel(self) -> None:
        """Drop the calls in flight and make no more."""
        if self._cancelled or self._worker.returncode is not None:
            return
        self._cancelled = True
        assert self._worker.stdin
        self._worker.stdin.write(b"cancel\n")
        asyncio.get_running_loop().call_later(_CANCEL_SECONDS, self._kill)

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._worker.kill()

    async def __aiter__(self) -> AsyncIterator[list[Event]]:
        ending = asyncio.ensure_future(self._ending())
        try:
            while True:
                ended = ending.done()
                while batch := self._next_events():
                    yield batch
                    await asyncio.sleep(0)
                if ended or not self.run.journal.exists():
                    break
                await asyncio.wait([ending], timeout=_POLL_SECONDS)
            if self.run.journal.exists():
                last = ending.result()
            else:
                # Whatever it paid for from here on could not be kept.
                self._kill()
                await ending
                last = Finished("failed", _DELETED, remedy="none")
        except BadInput as damage:
            self._kill()
            await ending
            last = Finished("failed", str(damage))
        finally:
            ending.cancel()
        if self.state.finished is None:
            self._reader.apply(last)
            yield [last]
        if last.status == "refused" and self._fresh and not self.state.usage:
            shutil.rmtree(self.run.folder, ignore_errors=True)

    def _next_events(self) -> list[Event]:
        return list(islice(self._reader.read(), _BATCH))

    async def _ending(self) -> Finished:
        """The worker also says on its stdout how it ended, since a full disk keeps that out of the journal."""
        assert self._worker.stdin and self._worker.stdout
        said = await self._worker.stdout.read()
        code = await self._worker.wait()
        self._worker.stdin.close()
        if said.endswith(b"\n"):
            return Finished(**json.loads(said))
        if self._cancelled:
            return Finished("cancelled")
        return Finished("failed", f"The worker process ended unexpectedly (exit code {code}).")
