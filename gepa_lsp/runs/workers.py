"""Worker processes. This imports little, so that one can load while its parent still does."""

import asyncio
import contextlib
import sys
from asyncio.subprocess import PIPE, Process

from gepa_lsp.scorers.guardian import apart

_SPARE_SECONDS = 600


class Workers:
    def __init__(self) -> None:
        self._spare: Process | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._started: list[Process] = []

    async def take(self) -> Process:
        """A worker that waits for its job."""
        return self._take_spare() or await self._spawn()

    async def keep_spare(self, *flags: str) -> None:
        """Start the worker that `take` will give next. With `--preload` it imports LiteLLM while it waits."""
        self._spare = await self._spawn(*flags)
        self._expiry = asyncio.get_running_loop().call_later(_SPARE_SECONDS, self._end_spare)

    async def close(self) -> None:
        """End every worker. A run that is cut short stays resumable."""
        self._take_spare()
        for worker in self._started:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
        await asyncio.gather(*(worker.wait() for worker in self._started))

    def _take_spare(self) -> Process | None:
        spare, self._spare = self._spare, None
        if self._expiry:
            self._expiry.cancel()
        return spare if spare and spare.returncode is None else None

    def _end_spare(self) -> None:
        if (spare := self._take_spare()) and spare.stdin:
            spare.stdin.close()

    async def _spawn(self, *flags: str) -> Process:
        # -P keeps the user's folder off the import path.
        worker = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", "gepa_lsp.worker", *flags, stdin=PIPE, stdout=PIPE, **apart()
        )
        self._started = [*(other for other in self._started if other.returncode is None), worker]
        return worker
