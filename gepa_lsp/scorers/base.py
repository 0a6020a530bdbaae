"""What a scorer is given and gives back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from gepa_lsp.models.base import Message, Reply

# Calls the judge model, within the run's concurrency, cost and journal.
AskJudge = Callable[[Sequence[Message]], Awaitable[Reply]]


@dataclass(frozen=True, slots=True)
class Case:
    """One output to score. `row` is every column; `inputs` leaves out the reference."""

    output: str
    expected: Any
    inputs: Mapping[str, Any]
    row: Mapping[str, Any]
    ask_judge: AskJudge


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    feedback: str
    objectives: Mapping[str, float] = field(default_factory=dict)


class RowError(Exception):
    """This row could not be scored; others may be."""


class BrokenCode(Exception):
    """The user's code cannot be loaded at all, so no row can be scored. `line` is in the code's own file."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class Scorer(Protocol):
    async def __call__(self, case: Case) -> Score: ...
