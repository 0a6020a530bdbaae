"""One prompt's recent runs: the one that this server follows, and those that it finds in the store."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from gepa_lsp.editor.items import Command
from gepa_lsp.editor.record import Record
from gepa_lsp.editor.rows import Rows
from gepa_lsp.editor.view import Runs
from gepa_lsp.project.files import DISK
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Kind
from gepa_lsp.runs.journal import Reader
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import Run, list_runs, resumable, runs_folder
from gepa_lsp.server.documents import Documents
from gepa_lsp.text.problems import BadInput, Problem

# How far to look past runs that scored nothing, such as those with a wrong key.
_LOOK_BACK = 5


class Stored:
    """A run in the store. `stamp` is its journal's at the time that `record` is true of."""

    def __init__(self, record: Record, stamp: Hashable = None) -> None:
        self.record, self._stamp = record, stamp
        self.damage: tuple[Problem, ...] = ()
        self._reader: Reader | None = None

    @classmethod
    def open(cls, run: Run) -> Self:
        """Raises BadInput if the run's inputs are lost."""
        frozen = run.project()
        return cls(Record(run, RunState(), frozen, Rows(frozen.splits)))

    def read(self) -> Record:
        run = self.record.run
        # Asked first, or a run that ends while its journal is being read would look cut short.
        live = run.live
        if (stamp := DISK.stamp(run.journal)) != self._stamp:
            # Only a journal that is being written is sure to have kept the lines that were read before.
            reader = self._reader if self._reader and live else Reader(run.journal)
            self._reader, self._stamp, self.damage = reader, stamp, ()
            try:
                reader.replay()
            except BadInput as error:
                self.damage = error.problems
            self.record = replace(self.record, state=reader.state)
        if (can_resume := not (live or self.damage) and resumable(run, self.record.state)) != self.record.resumable:
            self.record = replace(self.record, resumable=can_resume)
        return self.record


class History:
    """A job reports to it on the event loop, and `runs` is called on the thread that analyses."""

    def __init__(self) -> None:
        self.running = False
        self.awaiting: Command | None = None
        self._watched: frozenset[Path] = frozenset()
        self._live: Record | None = None
        self._ended: deque[Stored] = deque()
        self._kind: Kind = "optimize"
        # Why the last command failed, each with what it rested on when it was first shown.
        self._failures: dict[Problem, object] = {}
        self._stored: dict[Run, Stored] = {}
        self._unreadable: list[Problem] = []

    @property
    def watched(self) -> frozenset[Path]:
        """What changes in the store when another process runs this prompt."""
        return frozenset() if self.running else self._watched

    def begin(self, kind: Kind) -> None:
        self.running, self.awaiting, self._kind, self._failures = True, None, kind, {}

    def follow(self, record: Record) -> None:
        """This server's own run has moved on. Its state is kept up by the job, so its journal is not read again."""
        self._live = record

    def end(self, failures: Sequence[Problem]) -> None:
        if self._live:
            self._ended.append(Stored(self._live, DISK.stamp(self._live.run.journal)))
        self._live, self.running = None, False
        self._failures = dict.fromkeys(failures)

    def runs(self, project: Project, documents: Documents, rescan: bool) -> Runs:
        running, live = self.running, self._live
        while self._ended:
            ended = self._ended.popleft()
            self._stored[ended.record.run] = ended
        if not running and (rescan or not self._watched):
            self._scan(project)
        records = {run: stored.record for run, stored in self._stored.items()} | ({live.run: live} if live else {})
        problems = [
            *self._standing(project, documents),
            *(problem for stored in self._stored.values() for problem in stored.damage),
            *self._unreadable,
        ]
        newest_first = sorted(records.values(), key=lambda record: record.run.id, reverse=True)
        return Runs(newest_first, running, problems, self.awaiting)

    def _standing(self, project: Project, documents: Documents) -> Iterator[Problem]:
        """A failure stands until the text of its file changes, or a change elsewhere lifts the refusal."""
        failures = self._failures
        blockers = set(project.blockers(self._kind)) if failures else set()
        for problem, first in failures.items():
            basis = documents.lines(problem.file).text, problem in blockers
            if first is None:
                failures[problem] = basis
            if failures[problem] == basis:
                yield problem

    def _scan(self, project: Project) -> None:
        known, self._stored, self._unreadable = self._stored, {}, []
        folder = runs_folder(project)
        newest = max(folder.glob("*-*"), default=None)
        self._watched = frozenset([folder, Run(newest).journal] if newest else [folder])
        for kind in ("optimize", "evaluate"):
            for run in list_runs(project, kind)[:_LOOK_BACK]:
                try:
                    self._stored[run] = known.get(run) or Stored.open(run)
                except BadInput as error:
                    self._unreadable += error.problems
                    continue
                state = self._stored[run].read().state
                if state.candidates if kind == "optimize" else state.metric_calls:
                    break
        # An optimization can be resumed although a later run has been made.
        self._watched |= {run.journal for run in self._stored}
