"""Metric calls: each is made once, charged once and kept within the cap."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite

from gepa_lsp.engine.task import Candidate, Outcome, Split, Task, candidate_id, error_score
from gepa_lsp.engine.together import together

Batch = tuple[Candidate, Split, Iterable[int]]


def finite(outcome: Outcome) -> Outcome:
    """NaN or an infinity would spoil every sum, so it becomes an error."""
    if all(map(isfinite, (outcome.score, *outcome.objectives.values()))):
        return outcome
    return replace(outcome, score=0.0, objectives={}, error=outcome.error or "The score is not a finite number.")


class Meter:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._outcomes: defaultdict[tuple[str, Split], dict[int, Outcome]] = defaultdict(dict)
        self._lowest = 0.0
        self._lowest_objectives: dict[str, float] = {}
        self.cap: int | None = None
        self.spent = 0

    @property
    def left(self) -> float:
        return inf if self.cap is None else self.cap - self.spent

    def known(self, candidate: Candidate, split: Split) -> Mapping[int, Outcome]:
        """The outcomes paid for so far, by row, as the task gave them."""
        return self._outcomes[candidate_id(candidate), split]

    def unpaid(self, candidate: Candidate, split: Split, rows: Iterable[int]) -> list[int]:
        known = self.known(candidate, split)
        return [row for row in dict.fromkeys(rows) if row not in known]

    async def pay(self, *batches: Batch) -> None:
        """Make the calls that these batches still need, side by side. No two may name the same candidate and split."""
        due = [(texts, split, new) for texts, split, rows in batches if (new := self.unpaid(texts, split, rows))]
        calls = sum(len(rows) for *_, rows in due)
        self.spent += calls
        try:
            answers = await together(self._task.evaluate(*batch) for batch in due)
        except BaseException:
            self.spent -= calls
            raise
        for (texts, split, rows), outcomes in zip(due, answers, strict=True):
            for row, outcome in zip(rows, outcomes, strict=True):
                self._outcomes[candidate_id(texts), split][row] = self._note(finite(outcome))

    def read(self, candidate: Candidate, split: Split, rows: Iterable[int]) -> list[Outcome]:
        """Outcomes already paid for, with `error_score` in place of each error."""
        known = self.known(candidate, split)
        return [
            known[row]
            if known[row].error is None
            else replace(known[row], score=self._lowest, objectives=dict(self._lowest_objectives))
            for row in rows
        ]

    def scores(self, candidate: Candidate, split: Split, rows: Iterable[int]) -> list[float]:
        return [outcome.score for outcome in self.read(candidate, split, rows)]

    async def run(self, candidate: Candidate, split: Split, rows: Sequence[int]) -> list[Outcome]:
        await self.pay((candidate, split, rows))
        return self.read(candidate, split, rows)

    def _note(self, outcome: Outcome) -> Outcome:
        if outcome.error is None:
            self._lowest = error_score([self._lowest, outcome.score])
            for name, value in outcome.objectives.items():
                self._lowest_objectives[name] = error_score([self._lowest_objectives.get(name, 0.0), value])
        return outcome
