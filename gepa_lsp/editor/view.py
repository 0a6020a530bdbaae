"""Everything that is known about one prompt at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gepa_lsp.editor.items import Command
from gepa_lsp.editor.scores import Scores, current_scores
from gepa_lsp.engine.events import Accepted
from gepa_lsp.meaning.choice import to_resume, to_show
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.resume import Resumption, resumption
from gepa_lsp.meaning.verdict import Verdict, verdict
from gepa_lsp.project.row_index import RowIndex
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.text.problems import Problem


@dataclass(frozen=True)
class Runs:
    """A prompt's recent runs, newest first. `problems` are damaged journals, and why the last command failed."""

    records: Sequence[Record] = ()
    running: bool = False
    problems: Sequence[Problem] = ()
    # The last command again, with the consent that it lacks, for an editor that does not put the question.
    awaiting: Command | None = None


@dataclass(frozen=True, eq=False)
class View:
    project: Project
    runs: Runs
    examples: RowIndex
    scores: Scores | None

    @property
    def unconfigured(self) -> bool:
        return any(problem.code == "no-config" for problem in self.project.problems)

    @property
    def quiet(self) -> bool:
        """A Copilot prompt is seldom meant for us, so until it has a config it is not urged to get one."""
        return self.project.prompt.dialect == "copilot" and self.unconfigured

    @cached_property
    def search(self) -> Record | None:
        """The optimization whose candidates are on offer."""
        return record if (record := to_show(self.searches)) and record.state.candidates else None

    @property
    def searches(self) -> list[Record]:
        return [record for record in self.runs.records if record.state.kind == "optimize"]

    @property
    def to_resume(self) -> Record | None:
        return to_resume(self.searches)

    @cached_property
    def resumption(self) -> Resumption:
        record = self.to_resume
        # With only its first line, a run's worker is still starting or never paid for anything.
        if record is None or record.state.revision <= 1:
            return Resumption("refused", "There is no run to resume. Start one with Optimize prompt.")
        return resumption(record, self.project)

    @cached_property
    def changes(self) -> Sequence[str]:
        """What makes the verdict of `search` outdated."""
        return self.search.changes(self.project) if self.search else ()

    @property
    def verdict(self) -> Verdict | None:
        return verdict(self.search.state, self.changes) if self.search else None

    @cached_property
    def applied(self) -> tuple[Record, Accepted] | None:
        """The rewrite that the prompt now is, and the search that chose it. Evaluating it again does not undo that."""
        for record in (record for record in self.runs.records if record.state.candidates):
            if (candidate := record.nearest(self.project)).index and record.measured(candidate.texts, self.project):
                return record, candidate
        return None

    def example_at(self, file: Path, line: int) -> Example | None:
        example = self.examples.at(file, line)
        # A workbook's rows are all placed on one line of the config, and a prompt goes on below its own rows.
        if example is None or file in self.project.config_files or (file == self.project.path and example.line != line):
            return None
        # A row that cannot be read is no example, and must not pass for the one above it.
        unread = (it for it in self.project.problems if it.severity == "error" and example.line < it.line <= line)
        return None if any(problem.file == file for problem in unread) else example


def view_of(project: Project, runs: Runs, last: View | None = None) -> View:
    """`last` is the same prompt's previous view, from which this one takes whatever still holds."""
    examples = last.examples if last and last.examples.splits == project.splits else RowIndex(project.splits)
    return View(project, runs, examples, current_scores(project, examples, runs.records, last.scores if last else None))
