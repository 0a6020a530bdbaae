"""What a scorer is, what it is given and what it gives back."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import Field

from gepa_lsp.engine.feedback import Remark, in_words
from gepa_lsp.models.base import Message, Reply
from gepa_lsp.scorers.patterns import TOO_SLOW, Pattern, last_match
from gepa_lsp.text.settings import Interpreter, Keys, Text, key

# Calls the judge model, within the run's concurrency, cost and journal.
AskJudge = Callable[[Sequence[Message]], Awaitable[Reply]]
# Calls the user's function behind the scorer of this name on an output, and gives what it returned.
RunCode = Callable[[str, str], Awaitable[Any]]
# The column with the user's own words on a row.
NOTE = "_note"


@dataclass(frozen=True, slots=True)
class Case:
    """One output to score. `row` is every column; `inputs` are only the values that the task model was sent."""

    output: str
    expected: Any
    inputs: Mapping[str, Any]
    row: Mapping[str, Any]
    ask_judge: AskJudge
    run_code: RunCode
    # Whether the output is known to be the model's own words, and so no tool call, whatever it looks like.
    in_words: bool = False


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    remarks: Sequence[Remark]
    objectives: Mapping[str, float] = field(default_factory=dict)

    @property
    def feedback(self) -> str:
        return in_words(self.remarks)


class RowError(ValueError):
    """This row could not be scored; others may be."""


class BrokenCode(Exception):
    """The user's code cannot be loaded at all, so no row can be scored. `line` is in the code's own file."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class Scorer(Keys):
    """A `[scorer]` table that can score. A subclass narrows `type` to its name, and describes itself there."""

    calls_judge: ClassVar[bool] = False
    # Whether `label` gives a class as it is to be shown, and not only a form of it for comparing.
    names_classes: ClassVar[bool] = False

    type: str
    name: Text | None = key(None, "The name of this score as an objective. Default: the type.")
    weight: Annotated[float, Field(ge=0)] = key(1.0, "This scorer's share in the weighted mean of several.")
    threshold: float = key(1.0, "A row passes at or above this score.")
    extract: Pattern | None = key(
        None, "A regular expression for the answer inside a reply. The last match's group is scored instead of it."
    )
    python: Interpreter | None = key(
        None, "The interpreter for your own code. Default: the editor's, else the project's `.venv`, else ours."
    )

    @property
    def needs_reference(self) -> bool:
        return True

    @property
    def templates(self) -> Mapping[str, str]:
        """The keys whose values may hold `{{column}}`, with those values."""
        return {}

    def faults(self) -> Iterator[tuple[str, str]]:
        """Each key that is valid alone but cannot work here, with a message."""
        if not 0 <= self.threshold <= 1:
            yield "threshold", "This scorer gives 0 to 1. Set `threshold` in that range."

    def row_fault(self, expected: Any, row: Mapping[str, Any]) -> str | None:
        """Why no output could be scored on this row. It is asked before any call."""
        return None

    def fault_in(self, expected: Any, row: Mapping[str, Any]) -> str | None:
        """A blank reference is none: its row is run, so that the output can be accepted as the reference."""
        return None if self.needs_reference and is_blank(expected) else self.row_fault(expected, row)

    def model_answer(self, expected: Any, row: Mapping[str, Any]) -> Any:
        """One answer that gets the full score, as an example would show it."""
        return expected

    @property
    def can_be_quoted(self) -> bool:
        """An example with the bare answer would teach the model to leave out what `extract` looks for."""
        return not self.extract

    def class_of(self, expected: Any, row: Mapping[str, Any]) -> Any:
        """The class of a reference, as it is shown."""
        return self.model_answer(expected, row)

    def is_of_its_class(self, answer: str, expected: Any, score: float) -> bool:
        """`score` is what this scorer gave the answer."""
        return score >= 1

    def label(self, answer: str, row: Mapping[str, Any]) -> str | None:
        """The class that an answer names, if this scorer tells classes apart. Equal answers get the same."""
        return None

    def answer_in(self, output: str) -> str | None:
        """The part of a reply that is scored. None if `extract` finds none. Raises `RowError`."""
        try:
            return last_match(self.extract, output) if self.extract else output
        except TimeoutError:
            raise RowError(TOO_SLOW) from None

    async def unanswered(self, case: Case) -> Score:
        """The score of a reply in which `extract` finds nothing."""
        return Score(0.0, [])

    async def __call__(self, case: Case) -> Score:
        """Raises `RowError` if this row cannot be scored."""
        raise NotImplementedError
