"""Start a worker on a stored run."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from gepa_lsp.engine.past import LimitValues
from gepa_lsp.runs.journal import JournalReader, RunIsLive
from gepa_lsp.runs.live import LiveRun
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.workers import Workers


@dataclass(frozen=True)
class Renewal:
    """What a resume takes from today's config: the limits that changed, and other settings by table and key."""

    limits: LimitValues = field(default_factory=dict)
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


class Launcher:
    """Starts workers. `python` is the editor's interpreter, for the user's code."""

    def __init__(self, python: str | None = None, workers: Workers | None = None) -> None:
        self._python, self._workers = python, workers or Workers()
        self._starting = asyncio.Lock()

    async def start(
        self, run: Run, renewal: Renewal | None = None, *, spare: bool = False, keys: Mapping[str, str] | None = None
    ) -> LiveRun:
        """Start `run` or, with a `renewal`, resume it.

        `spare` leaves an idle worker that has imported LiteLLM, so that the next run need not wait for that.
        `keys` are variables for the worker's environment.
        """
        if run.live:
            raise RunIsLive(run.journal)
        reader = JournalReader(run.journal)
        await asyncio.to_thread(reader.replay)
        job: dict[str, Any] = {"run": str(run.folder), "python": self._python, "renewal": asdict(renewal or Renewal())}
        job["keys"] = keys or {}
        async with self._starting:
            worker = await self._workers.take()
            assert worker.stdin
            worker.stdin.write(json.dumps(job, default=str).encode() + b"\n")
            if spare:
                await self._workers.keep_spare("--preload")
        return LiveRun(run, reader, worker)

    async def close(self) -> None:
        await self._workers.close()
