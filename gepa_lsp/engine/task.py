"""What the engine needs from the system that it optimizes."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, Protocol

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.text.plain import as_text

Candidate = Mapping[str, str]
Split = Literal["train", "val", "test"]
# A `stop_reason`, and a sentence that says it.
Stop = tuple[str, str]
_LABEL_WORDS = 4


class Halted(Exception):
    """Raised in place of a call that a limit forbids."""

    def __init__(self, stop: Stop) -> None:
        super().__init__(stop[1])
        self.stop = stop


def candidate_id(candidate: Candidate) -> str:
    """The same for the same texts, in any run."""
    return _digest(tuple(sorted(candidate.items())))


@lru_cache(256)
def _digest(texts: tuple[tuple[str, str], ...]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Trace:
    """One use of a component on one example. `remarks` are the `feedback` as data; without them it is all prose."""

    input: str
    output: str
    feedback: str
    reasoning: str = ""
    remarks: tuple[Remark, ...] = ()

    @property
    def texts(self) -> tuple[str, str, str, str]:
        return self.input, self.output, self.feedback, self.reasoning


@dataclass(frozen=True, slots=True)
class Outcome:
    """One metric call. With an `error` the scorer gave no score, and the row ranks as the lowest."""

    score: float
    output: str = ""
    feedback: str = ""
    objectives: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None
    # By component, and for training rows only.
    traces: Mapping[str, tuple[Trace, ...]] = field(default_factory=dict)
    # Whether the error is that the task model's provider turned the request down.
    denied: bool = False


@dataclass(frozen=True, slots=True)
class Sample:
    """A training row as text, which costs nothing to read. `answer` is empty if it has no reference.

    `labels` are the names that its answer is made of: a class, or the fields of an object. It is not `readable`
    if it has no answer or validation has the same row, and not `quotable` if it holds media.
    """

    input: str
    answer: str
    labels: tuple[str, ...] = ()
    readable: bool = True
    quotable: bool = True

    @classmethod
    def of(cls, given: str, reference: object, in_validation: bool, quotable: bool = True) -> "Sample":
        try:
            answer = "" if reference is None else as_text(reference).strip()
        except (TypeError, ValueError):
            # Only the caller's evaluator knows what such an object means.
            return cls(given, "", readable=False)
        is_label = isinstance(reference, str | int) and 0 < len(answer.split()) <= _LABEL_WORDS
        labels = tuple(map(str, reference)) if isinstance(reference, Mapping) else (answer,) * is_label
        return cls(given, answer, labels, bool(answer) and not in_validation, quotable)


@dataclass(frozen=True, slots=True)
class Setting:
    """Where a component stands: the messages of its request, and how the reply is judged.

    Each message is a role and its text, which is None for the component itself.
    """

    messages: tuple[tuple[str, str | None], ...] = ()
    rubrics: tuple[str, ...] = ()
    # Whether the component holds the row's values.
    holds_input: bool = False
    # What the user has written on rows, other than test rows.
    notes: tuple[str, ...] = ()
    # For a description: what it describes, such as "the tool `search`".
    describes: str = ""


@dataclass(frozen=True, slots=True)
class ReflectionRequest:
    """`key` names the step and position, so that a replay finds the same reply."""

    key: str
    messages: tuple[Mapping[str, str], ...]
    # Sampling that a reflection style asks for, named as in the OpenAI API.
    params: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ReflectionReply:
    """`too_long` means that the request did not fit the model's context."""

    text: str
    finish: Literal["stop", "length", "refused", "too_long"] = "stop"
    # The provider's, if it turned the request down.
    reason: str = ""


def error_score(scores: Iterable[float]) -> float:
    """What a row with an error counts as, given the scores that the run has seen."""
    return min([0.0, *scores])


class Task(Protocol):
    """Methods may be awaited side by side; the task limits its own concurrency. What they raise ends the search."""

    def size(self, split: Split) -> int: ...

    async def evaluate(self, candidate: Candidate, split: Split, rows: Sequence[int]) -> Sequence[Outcome]:
        """One outcome per row, in order."""

    async def reflect(self, request: ReflectionRequest) -> ReflectionReply: ...

    def veto(self, candidate: Candidate) -> str | None:
        """Why this candidate must not be run, if it must not. Costs nothing."""

    def constraints(self, component: str) -> str:
        """What a rewrite of `component` has to keep or respect, for the reflection request."""

    def setting(self, candidate: Candidate, component: str) -> Setting: ...

    def samples(self) -> Sequence[Sample]:
        """One for each training row, or none at all if a row's reference is not simply the model's reply."""

    def halt(self, calls: int) -> Stop | None:
        """Why a step of this many metric calls must not start, such as a limit on money or time."""
