"""What is wrong with a user's file, where, and what to do about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gepa_lsp.text.spans import Edit, Span

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, slots=True)
class Fix:
    """Edits to the problem's own file."""

    title: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True, slots=True)
class Problem:
    """`message` gives the cause and the next step. `line` counts from 1; without a `span` it is meant whole."""

    file: Path
    line: int
    message: str
    severity: Severity = "error"
    span: Span | None = None
    fixes: tuple[Fix, ...] = ()
    code: str = ""
    # A warning about a file that is valid, but that a run could not honour.
    blocks_run: bool = False

    @property
    def stops_a_run(self) -> bool:
        return self.severity == "error" or self.blocks_run

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity}: {self.message}"


class BadInput(Exception):
    """Work cannot go on until the user has fixed these problems."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))
