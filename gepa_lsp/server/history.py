"""One prompt's recent runs: those that this server follows, and those that it finds in the store."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from gepa_lsp.editor.record import Record
from gepa_lsp.editor.rows import Rows
from gepa_lsp.editor.view import Runs
from gepa_lsp.project.files import DISK, Files
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.journal import Reader
from gepa_lsp.runs.store import Run, list_runs, resumable
from gepa_lsp.text.problems import BadInput, Problem

# How far to look past runs that scored nothing, such as those with a wrong key.
_LOOK_BACK = 5


class Stored:
    """A stored run, read on from where it was left. It cannot be made, with BadInput, if its inputs are lost."""

    def __init__(self, run: Run) -> None:
        self._reader = Reader(run.journal)
        frozen = run.project()
        self.record = Record(run, self._reader.state, frozen, Rows(frozen.splits))
        self.damage: tuple[Problem, ...] = ()

    def read(self) -> Record:
        record, revision = self.record, self.record.state.revision
        try:
            self._reader.replay()
            self.damage = ()
        except BadInput as error:
            self.damage = error.problems
        can_resume = not self.damage and resumable(record.run, record.state)
        if (record.state.revision, can_resume) != (revision, record.resumable):
            self.record = replace(record, resumable=can_resume)
        return self.record


class History:
    """A job reports to it on the event loop, and `runs` is called on the thread that analyses."""

    def __init__(self) -> None:
        self.running = False
        # The files in the store that change when another process runs this prompt.
        self.watched: frozenset[Path] = frozenset()
        self._own: Record | None = None
        # Its journal's stamp when our own run ended.
        self._left: Hashable = None
        self._failures: Mapping[Problem, Hashable] = {}
        self._stored: dict[Run, Stored] = {}
        self._unreadable: list[Problem] = []

    def begin(self) -> None:
        self.running, self._failures = True, {}

    def follow(self, record: Record) -> None:
        """This server's own run has moved on. Its state is kept up by whoever follows it, not read again."""
        self._own, self._left = record, None

    def end(self, failures: Iterable[Problem], files: Files) -> None:
        """`failures` are shown until their file changes or another run begins."""
        self.running, self._failures = False, {problem: files.stamp(problem.file) for problem in failures}
        if self._own and self._left is None:
            self._left = DISK.stamp(self._own.run.journal)
            self._own = replace(self._own, resumable=resumable(self._own.run, self._own.state))

    def runs(self, project: Project, files: Files, rescan: bool) -> Runs:
        own = self._own
        if own and not self.running and self._left != DISK.stamp(own.run.journal):
            own = None
        if rescan or not self.watched:
            self._scan(project, own)
        records = {**{run: stored.record for run, stored in self._stored.items()}, **({own.run: own} if own else {})}
        problems = [
            *(problem for problem, stamp in self._failures.items() if files.stamp(problem.file) == stamp),
            *(problem for stored in self._stored.values() for problem in stored.damage),
            *self._unreadable,
        ]
        return Runs(sorted(records.values(), key=lambda record: record.run.id, reverse=True), self.running, problems)

    def _scan(self, project: Project, own: Record | None) -> None:
        known, self._stored, self._unreadable = self._stored, {}, []
        for kind in ("optimize", "evaluate"):
            for run in list_runs(project, kind)[:_LOOK_BACK]:
                record = own if own and own.run == run else self._read(run, known)
                if record and (record.state.candidates or (kind == "evaluate" and record.state.metric_calls)):
                    break
        self.watched = frozenset([project.root / ".gepa"])

    def _read(self, run: Run, known: Mapping[Run, Stored]) -> Record | None:
        try:
            self._stored[run] = known.get(run) or Stored(run)
            return self._stored[run].read()
        except BadInput as error:
            self._unreadable += error.problems
            return None
