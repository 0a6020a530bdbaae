"""Freeze a run's inputs, and start a worker on them."""

import asyncio
import contextlib
import json
import shutil
import sys
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence

from gepa_lsp.engine.search import ENGINE_VERSION
from gepa_lsp.engine.task import Split
from gepa_lsp.project.files import Files
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import FORMAT, Kind, Started
from gepa_lsp.runs.frozen import STORE, freeze, relative
from gepa_lsp.runs.journal import Reader, RunIsLive, Writer
from gepa_lsp.runs.live import LiveRun
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import Inputs, Run, new_run
from gepa_lsp.text.problems import BadInput, Problem

_SPARE_SECONDS = 600


def create_run(
    project: Project,
    files: Files,
    kind: Kind,
    *,
    splits: Sequence[Split] | None = None,
    count: int = 10,
    cache: bool = True,
    max_metric_calls: int | None = None,
) -> Run:
    """Blocks while it copies the inputs. `splits` are for an evaluation, and `count` is how many rows to draft."""
    if problems := project.blockers(kind, splits=splits, max_metric_calls=max_metric_calls):
        raise BadInput(problems)
    cap = (max_metric_calls or project.settings.optimize.max_metric_calls) if kind == "optimize" else None
    root, run = project.root, None
    try:
        run = new_run(project, kind)
        inputs = Inputs(
            prompt=relative(project.path, root),
            origin=str(root),
            files=freeze(project.reads, files, root),
            splits=tuple(splits or project.eval_splits),
            count=count,
            cache=cache,
        )
        (run.folder / "inputs.json").write_text(json.dumps(inputs.model_dump(), indent=1), encoding="utf-8")
        with Writer(run.journal) as writer:
            writer.append(Started(FORMAT, ENGINE_VERSION, kind, time.time(), dict(project.seed), cap))
    except OSError as error:
        if run:
            shutil.rmtree(run.folder, ignore_errors=True)
        message = f"Cannot store the run in {root / STORE}: {error.strerror}. Make room or access there and try again."
        raise BadInput([Problem(project.path, 1, message)]) from error
    return run


def _check_start(run: Run, state: RunState, cap: int | None) -> None:
    if run.live:
        raise RunIsLive(run.journal)
    if state.started is None:
        message = "This run ended before it began. Start a new one."
    elif state.started.engine != ENGINE_VERSION:
        message = "Another version of the search made this run, so it opens but cannot resume. Start a new run."
    elif cap is not None and cap < (state.max_metric_calls or 0):
        message = f"This run's budget is {state.max_metric_calls} metric calls, and a resume can only raise it."
    else:
        return
    raise BadInput([Problem(run.journal, 1, message)])


class Launcher:
    """Starts workers. `python` is the editor's interpreter, for the user's code."""

    def __init__(self, python: str | None = None) -> None:
        self._python = python
        self._spare: Process | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._workers: list[Process] = []
        self._starting = asyncio.Lock()

    async def start(self, run: Run, max_metric_calls: int | None = None, *, spare: bool = False) -> LiveRun:
        """Start or resume `run`. A larger `max_metric_calls` lets a finished one continue.

        `spare` leaves an idle worker that has imported LiteLLM, so that the next run need not wait for that.
        """
        reader = Reader(run.journal)
        _check_start(run, await asyncio.to_thread(reader.replay), max_metric_calls)
        job = {"run": str(run.folder), "python": self._python, "max_metric_calls": max_metric_calls}
        async with self._starting:
            worker = self._take_spare() or await self._spawn()
            assert worker.stdin
            worker.stdin.write(json.dumps(job).encode() + b"\n")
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
        # -P keeps the user's folder off the import path. In a session of its own, Ctrl-C reaches only the parent.
        worker = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", "gepa_lsp.worker", *flags, stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        self._workers = [*(other for other in self._workers if other.returncode is None), worker]
        return worker
