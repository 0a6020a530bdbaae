"""The decisions that a search reports. Journals store them, so a field is only ever added, with a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

Phase = Literal["seed", "minibatch", "reflect", "gate", "validate", "merge", "held_out"]
Reason = Literal["unusable", "guard", "duplicate", "gate", "merge", "unvalidated"]


@dataclass(frozen=True, slots=True)
class Step:
    """The search has begun a phase. Iteration 0 is the seed."""

    iteration: int
    phase: Phase


@dataclass(frozen=True, slots=True)
class Lesson:
    """The feedback on one training row that a reflection was shown."""

    row: int
    feedback: str


@dataclass(frozen=True, slots=True)
class Accepted:
    """A candidate has joined the pool. The seed is index 0 and has no parents; a merged one has two."""

    index: int
    iteration: int
    parents: tuple[int, ...]
    texts: Mapping[str, str]
    scores: tuple[float, ...]
    metric_calls: int
    # The pool indexes on the frontier once this candidate has joined.
    frontier: tuple[int, ...]
    objectives: Mapping[str, float] = field(default_factory=dict)
    lessons: tuple[Lesson, ...] = ()
    # The part of `frontier` whose wins no single other candidate covers: Pareto selection draws from these.
    undominated: tuple[int, ...] = ()
    # The training rows that it quotes as examples.
    quoted: tuple[int, ...] = ()

    @property
    def mean(self) -> float:
        return fmean(self.scores)


@dataclass(frozen=True, slots=True)
class Rejected:
    """A proposal that did not join the pool. `detail` is a sentence; `texts` is empty if the reply held none."""

    iteration: int
    parents: tuple[int, ...]
    texts: Mapping[str, str]
    reason: Reason
    detail: str
    lessons: tuple[Lesson, ...] = ()


@dataclass(frozen=True, slots=True)
class Shortened:
    """Traces were cut to fit the reflection model's context."""

    iteration: int
    detail: str


@dataclass(frozen=True, slots=True)
class Stopped:
    """`reason` is the result's `stop_reason`; `detail` says it in a sentence.

    `midway` means that a limit cut a step short. That was no decision of the search, and a resume finishes the step.
    """

    reason: str
    detail: str
    metric_calls: int
    iteration: int = 0
    midway: bool = False


SearchEvent = Step | Accepted | Rejected | Shortened | Stopped
