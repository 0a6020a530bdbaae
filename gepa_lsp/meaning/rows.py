"""What each row scored, and which rows a candidate fixes and breaks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate, Outcome, Split
from gepa_lsp.models.providers import tokens_in
from gepa_lsp.runs.events import Copied
from gepa_lsp.runs.state import RunState


@dataclass(frozen=True, slots=True)
class RowResult:
    """`score` is what the row counts as, also if its outcome is an error."""

    score: float
    outcome: Outcome

    def status(self, threshold: float) -> Literal["passed", "failed", "error"]:
        return "error" if self.outcome.error is not None else "passed" if self.score >= threshold else "failed"


@dataclass(frozen=True, slots=True)
class Review:
    """`fixes` and `breaks` are the validation rows that score higher and lower. `length_change` is in characters.

    `left_out` are the rows that the other text could not be scored on, and `gain` is the sum over the rest.
    """

    fixes: tuple[int, ...]
    breaks: tuple[int, ...]
    left_out: int
    gain: float
    length_change: int
    copied: tuple[Copied, ...]


def results(state: RunState, texts: Candidate, split: Split) -> dict[int, RowResult]:
    """In the order of the rows. A validated candidate's error counts as what the search counted it as."""
    counted = next((member.scores for member in state.candidates if split == "val" and member.texts == texts), ())
    found = {}
    for row, scored in sorted(state.scored(texts, split).items()):
        failure = counted[row] if 0 <= row < len(counted) else state.error_score
        found[row] = RowResult(scored.outcome.score if scored.outcome.error is None else failure, scored.outcome)
    return found


def mean(rows: Iterable[RowResult]) -> float:
    return fmean([row.score for row in rows] or [0.0])


def unscored(state: RunState, texts: Candidate) -> set[int]:
    """The validation rows on which these texts gave an error."""
    return {row for row, scored in state.scored(texts, "val").items() if scored.outcome.error is not None}


def review(
    state: RunState, candidate: Accepted, against: Accepted | None = None, errors: Collection[int] | None = None
) -> Review:
    """`candidate` beside another, by default the seed. Give that one's `errors` if it is not of this run."""
    against = against or state.candidates[0]
    errors = unscored(state, against.texts) if errors is None else errors
    pairs = enumerate(zip(against.scores, candidate.scores, strict=False))
    gains = {row: after - before for row, (before, after) in pairs if row not in errors}
    return Review(
        fixes=tuple(row for row, gain in gains.items() if gain > 0),
        breaks=tuple(row for row, gain in gains.items() if gain < 0),
        left_out=len(errors),
        gain=sum(gains.values()),
        length_change=sum(map(len, candidate.texts.values())) - sum(map(len, against.texts.values())),
        copied=tuple(copied for copied in state.copied if copied.index == candidate.index),
    )


def tokens(texts: Candidate) -> int:
    """About how many the texts add to each call."""
    return round(tokens_in(texts))
