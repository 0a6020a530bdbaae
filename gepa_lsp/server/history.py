"""One prompt's recent runs: the one that this server follows, and those that it finds in the store."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gepa_lsp.editor.items import Command
from gepa_lsp.editor.view import Runs
from gepa_lsp.meaning.choice import has_paid_work, has_result
from gepa_lsp.meaning.record import Record, edited_modules
from gepa_lsp.project.files import DISK
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.identity import home_of
from gepa_lsp.runs.journal import JournalReader
from gepa_lsp.runs.run import Run, runs_in
from gepa_lsp.runs.state import RunState
from gepa_lsp.server.documents import Documents
from gepa_lsp.text.problems import BadInput, Problem

# The best candidates of these stay on offer in an editor that has no list of runs.
_SEARCHES_KEPT = 3


class Stored:
    """A run in the store. `stamp` is the journal's size and time when `record` was read."""

    def __init__(self, record: Record, stamp: Hashable = None) -> None:
        self.record, self._stamp = record, stamp
        self.damage: tuple[Problem, ...] = ()
        self._reader: JournalReader | None = None

    def read(self) -> Record:
        """Raises BadInput if the run's inputs are lost."""
        record, run = self.record, self.record.run
        # Asked first, or a run that ends while its journal is being read would look cut short.
        live, _ = run.live, run.inputs
        if (stamp := DISK.stamp(run.journal)) != self._stamp:
            # Only a journal that is being written is sure to have kept the lines that were read before.
            reader = self._reader if self._reader and live else JournalReader(run.journal)
            self._reader, self._stamp, self.damage = reader, stamp, ()
            try:
                reader.replay()
            except BadInput as error:
                self.damage = error.problems
            self.record = replace(Record.of(run, reader.state, live), damaged=bool(self.damage))
        elif (live and not record.state.finished, edited_modules(run, record.state)) != (
            record.running,
            record.edited_modules,
        ):
            self.record = replace(Record.of(run, record.state, live), damaged=record.damaged)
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
        home = home_of(project)
        newest = max(home.glob("[0-9]*-*"), default=None)
        # The store's own folder too, since a renamed prompt's runs may be in any folder there.
        watched = {home, *([Run(newest).journal] if newest else [home.parent])}
        for kind in ("optimize", "evaluate"):
            results, resumes = 0, False
            for run in runs_in(home, kind):
                try:
                    if run.inputs.is_spot_check:
                        continue
                    record = (stored := known.get(run) or Stored(Record(run, RunState()))).read()
                except BadInput as error:
                    self._unreadable += error.problems
                    continue
                self._stored[run] = stored
                watched |= {run.journal, *map(run.locate, record.state.modules)}
                # An evaluation of another model or version must not hide that of the prompt itself.
                is_own = not (record.run.inputs.model or record.run.inputs.earlier)
                results += has_result(record) if kind == "optimize" else bool(record.state.metric_calls) and is_own
                resumes |= kind == "evaluate" or has_paid_work(record)
                if resumes and results >= (_SEARCHES_KEPT if kind == "optimize" else 1):
                    break
        self._watched = frozenset(watched)
