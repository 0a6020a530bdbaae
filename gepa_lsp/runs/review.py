"""What a person needs to know before accepting a candidate."""

from dataclasses import dataclass

from gepa_lsp.engine.events import Accepted
from gepa_lsp.runs.events import Copied
from gepa_lsp.runs.state import RunState


@dataclass(frozen=True, slots=True)
class Review:
    """`fixes` and `breaks` are the validation rows that score higher and lower. `length_change` is in characters."""

    fixes: tuple[int, ...]
    breaks: tuple[int, ...]
    length_change: int
    copied: tuple[Copied, ...]


def review(state: RunState, candidate: Accepted, against: Accepted | None = None) -> Review:
    """`candidate` beside another, by default the seed."""
    against = against or state.candidates[0]
    gains = [after - before for before, after in zip(against.scores, candidate.scores, strict=False)]
    return Review(
        fixes=tuple(row for row, gain in enumerate(gains) if gain > 0),
        breaks=tuple(row for row, gain in enumerate(gains) if gain < 0),
        length_change=sum(map(len, candidate.texts.values())) - sum(map(len, against.texts.values())),
        copied=tuple(copied for copied in state.copied if copied.index == candidate.index),
    )


def ranked(state: RunState) -> list[Accepted]:
    """The pool, best first; the earlier on a tie."""
    return sorted(state.candidates, key=lambda candidate: -candidate.mean)
