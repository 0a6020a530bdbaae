"""Which stored scores belong to the text in the editor."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gepa_lsp.engine.task import Candidate, Split
from gepa_lsp.meaning.breakdown import Breakdown, of_texts
from gepa_lsp.meaning.record import Record, likeness, same_rows
from gepa_lsp.meaning.rows import RowResult, mean, results
from gepa_lsp.project.row_index import SPLIT_NAMES, RowIndex
from gepa_lsp.project.snapshot import Example, Project


@dataclass(slots=True)
class ScoredRow:
    """`example` is the row as it is now. `changed` means that it was scored against other values."""

    example: Example
    split: Split
    result: RowResult
    passed: bool
    changed: bool


@dataclass(frozen=True, eq=False)
class Scores:
    """What `texts` scored in one run. `edited` means that the prompt, a model or a scorer has changed since."""

    record: Record
    texts: Candidate
    edited: bool
    examples: RowIndex
    counts: tuple[int, ...]

    @cached_property
    def rows(self) -> Sequence[ScoredRow]:
        """Worst first. A row that has been deleted since is left out."""
        frozen, rows = self.record.frozen, []
        threshold = frozen.threshold
        for split in SPLIT_NAMES:
            then = frozen.splits[split]
            for row, result in results(self.record.state, self.texts, split).items():
                if example := self.examples.find(split, row, self.record.run.examples):
                    passed = result.status(threshold) == "passed"
                    rows.append(ScoredRow(example, split, result, passed, then[row].row != example.row))
        return sorted(rows, key=lambda row: (row.result.outcome.error is None, row.result.score))

    @cached_property
    def failed(self) -> Sequence[ScoredRow]:
        return [row for row in self.rows if row.split == self.split and not row.passed]

    @cached_property
    def raised(self) -> Mapping[tuple[Path, int], Sequence[ScoredRow]]:
        """The rows that each line of the user's code has failed on."""
        found = defaultdict(list)
        for row in self.rows:
            if (error := row.result.outcome.error) and (place := self.record.frozen.raised_at(error)):
                found[place].append(row)
        return found

    @cached_property
    def split(self) -> Split:
        """The split that the headline score is for."""
        return next((split for split, count in zip(SPLIT_NAMES, self.counts, strict=True) if count), "val")

    @cached_property
    def outcomes(self) -> Sequence[RowResult]:
        return list(results(self.record.state, self.texts, self.split).values())

    @cached_property
    def breakdown(self) -> Breakdown:
        return of_texts(self.record, self.texts, self.split)

    @cached_property
    def mean(self) -> float:
        return mean(self.outcomes)

    @property
    def size(self) -> int:
        """How many outcomes there are once the split has been scored whole."""
        return len(self.record.frozen.splits[self.split])

    @cached_property
    def outdated(self) -> bool:
        return self.edited or not same_rows(self.record.frozen.splits[self.split], self.examples.splits[self.split])

    def of(self, example: Example) -> ScoredRow | None:
        return self._by_place.get(example.identity)

    @cached_property
    def _by_place(self) -> dict[Hashable, ScoredRow]:
        return {row.example.identity: row for row in self.rows}


def current_scores(
    project: Project, examples: RowIndex, records: Sequence[Record], last: Scores | None
) -> Scores | None:
    """The scores of the live text or, after an edit, of the text most like it. `records` are newest first.

    It is `last` again if nothing about them has changed, so that what was worked out from them is kept.
    """
    live = {record: record.texts_in(project) for record in records}
    known = [(likeness(texts, live[record]), record, texts) for record in records for texts in record.scored_texts()]
    if not known:
        return None
    known.sort(key=lambda entry: -entry[0])
    fresh = next((entry for entry in known if entry[0] >= 1 and entry[1].measured(entry[2], project)), None)
    _, record, texts = fresh or known[0]
    counts = tuple(len(record.state.scored(texts, split)) for split in SPLIT_NAMES)
    if (
        last
        and (last.record.run, last.texts, last.edited, last.examples) == (record.run, texts, not fresh, examples)
        and (last.record.state is record.state or (record.running and last.counts == counts))
    ):
        return last
    return Scores(record, texts, not fresh, examples, counts)
