"""Start a worker on a stored run."""

import asyncio
import contextlib
import json
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from gepa_lsp.engine.past import LimitValues
from gepa_lsp.runs.journal import JournalReader, RunIsLive
from gepa_lsp.runs.live import LiveRun
from gepa_lsp.runs.run import Run
from gepa_lsp.scorers.guardian import apart

_SPARE_SECONDS = 600


@dataclass(frozen=True)
class Renewal:
    """What a resume takes from today's config: the limits that changed, and other settings by table and key."""

    limits: LimitValues = field(default_factory=dict)
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


class Launcher:
    """Starts workers. `python` is the editor's interpreter, for the user's code."""

    def __init__(self, python: str | None = None) -> None:
        self._python = python
        self._spare: Process | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._workers: list[Process] = []
        self._starting = asyncio.Lock()

    async def start(self, run: Run, renewal: Renewal | None = None, *, spare: bool = False) -> LiveRun:
        """Start `run` or, with a `renewal`, resume it.

        `spare` leaves an idle worker that has imported LiteLLM, so that the next run need not wait for that.
        """
        if run.live:
            raise RunIsLive(run.journal)
        reader = JournalReader(run.journal)
        await asyncio.to_thread(reader.replay)
        job = {"run": str(run.folder), "python": self._python, "renewal": asdict(renewal or Renewal())}
        async with self._starting:
            worker = self._take_spare() or await self._spawn()
            assert worker.stdin
            worker.stdin.write(json.dumps(job, default=str).encode() + b"\n")
            if spare:
                self._spare = await self._spawn("--preload")
                self._expiry = asyncio.get_running_loop().call_later(_SPARE_SECONDS, self._end_spare)
        return LiveRun(run, reader, worker)

    async def close(self) -> None:
        """End every worker. A run that is cut short stays resumable."""
        self._take_spare()
        for worker in self._workers:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
        await asyncio.gather(*(worker.wait() for worker in self._workers))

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
        self._workers = [*(other for other in self._workers if other.returncode is None), worker]
        return worker
