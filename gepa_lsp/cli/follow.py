"""Running a run in the foreground: what it will use, its progress, and Ctrl-C."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.head_start import HeadStart
from gepa_lsp.cli.terminal import err
from gepa_lsp.engine.events import Accepted, Shortened
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import tokens
from gepa_lsp.meaning.summary import Progress, closing, denied_rows, failure, progress
from gepa_lsp.models.providers import redirect
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Event, Notice, Planned
from gepa_lsp.runs.launch import Launcher, Renewal
from gepa_lsp.runs.live import LiveRun
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import excerpt, without_figures

_EXITS = {"done": Exit.DONE, "cancelled": Exit.INTERRUPTED, "failed": Exit.RUN_FAILED, "refused": Exit.BAD_INPUT}
# A log gets a line for each of this many parts of a run.
_LOG_LINES = 10
_ROWS_NAMED = 20


def announce(project: Project) -> None:
    """Name the hosts and the code that a run will use."""
    reach = project.reach()
    traits = [choice.traits for choice in project.models().values() if redirect(choice.spec)]
    moved = {it.spec.model.partition("/")[0]: it.host for it in traits}
    hosts = [f"{moved[host]} (set for {host} by the environment)" if host in moved else host for host in reach.hosts]
    for label, names in (("Hosts", hosts), ("Servers", reach.remote), ("Code", reach.code)):
        if names:
            err.say((f"{label}: ", "bold"), ", ".join(names))


class Foreground:
    """Runs one run after another. With `spare`, the next worker loads while the current one works."""

    def __init__(self, start: HeadStart, spare: bool = False) -> None:
        self._runner, self._launcher, self._spare = start.runner, Launcher(workers=start.workers), spare

    def run(self, run: Run, renewal: Renewal | None = None, today: Project | None = None) -> RunState:
        """Returns when the worker has ended. Unless the run is done, how it ended has been printed."""
        state = self._runner.run(self._follow(run, renewal))
        changed = Record.of(run, state).changes(today) if today and state.candidates and not state.done else ()
        err.problems(denied_rows(run, state)[:_ROWS_NAMED])
        if problem := failure(run, state):
            err.problems([replace(problem, message=closing(state, changed))])
        elif exit_code(state) == Exit.INTERRUPTED:
            err.say(closing(state, changed), prose=True)
        return state

    async def _follow(self, run: Run, renewal: Renewal | None) -> RunState:
        with _Display() as display:
            live = await self._launcher.start(run, renewal, spare=self._spare)
            with _cancel_on_interrupt(live):
                async for events in live:
                    for event in events:
                        display.log(event)
                    display.show(live.state)
        return live.state


def exit_code(state: RunState) -> Exit:
    return _EXITS[state.finished.status] if state.finished else Exit.RUN_FAILED


@contextmanager
def _cancel_on_interrupt(live: LiveRun) -> Iterator[None]:
    """The first Ctrl-C cancels the run and lets it close its journal. A second one does not wait."""
    loop = asyncio.get_running_loop()

    def cancel(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        loop.call_soon_threadsafe(live.cancel)

    # Windows has no `loop.add_signal_handler`.
    usual = signal.signal(signal.SIGINT, cancel)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


class _Display:
    """A bar on a terminal, and plain lines elsewhere."""

    def __init__(self) -> None:
        self._live = Live(_bar(progress(RunState())), console=err, transient=True, redirect_stdout=False)
        self._parts_logged = 0
        self._notices = {""}

    def __enter__(self) -> Self:
        if err.is_interactive:
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def log(self, event: Event) -> None:
        match event:
            case Planned() if event.message:
                err.say(("Plan: ", "bold"), event.message, prose=True)
            case Accepted():
                name = f"Candidate {event.index}" if event.index else "The original"
                err.say(f"{name} scores {event.mean:.2f} on validation, with about {tokens(event.texts):,} tokens.")
            case Shortened():
                err.say((event.detail, "yellow"))
            # Where only the figures move, as in a download or a wait, the bar shows them.
            case Notice() if (notice := without_figures(event.message)) not in self._notices:
                self._notices.add(notice)
                err.say((event.message, "dim"))

    def show(self, state: RunState) -> None:
        now = progress(state)
        if err.is_interactive:
            self._live.update(_bar(now))
        elif not state.finished and (parts := int(now.fraction * _LOG_LINES)) > self._parts_logged:
            self._parts_logged = parts
            err.say(now.text)


def _bar(now: Progress) -> Table:
    row = Table.grid(padding=(0, 1))
    row.add_column(width=20)
    row.add_column(width=4, justify="right")
    # Short of the edge, or the ^C that a terminal echoes would wrap and leave a stale line.
    row.add_column(overflow="fold", max_width=max(err.width - 29, 10))
    bar = ProgressBar(total=1, completed=now.fraction, pulse=not now.fraction)
    row.add_row(bar, f"{now.fraction:.0%}", Text(excerpt(now.text, 300)))
    return row
