"""What an editor shows. Lines count from 1, and spans are offsets into the file's text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gepa_lsp.text.problems import Severity
from gepa_lsp.text.spans import Edit, Span

FileEdits = Mapping[Path, Sequence[Edit]]


@dataclass(frozen=True, slots=True)
class Place:
    """Without a `span`, the whole line."""

    file: Path
    line: int = 1
    span: Span | None = None


@dataclass(frozen=True, slots=True)
class Diagnostic:
    place: Place
    message: str
    severity: Severity
    code: str = ""
    related: tuple[tuple[Place, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Command:
    """Every command is about a prompt; `details` is its second argument."""

    title: str
    name: str
    prompt: Path
    details: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Action:
    title: str
    kind: Literal["quickfix", "refactor", "refactor.rewrite"]
    edits: FileEdits = field(default_factory=dict)
    command: Command | None = None
    # The `gepa.apply` that stands for its edits, which take time to work out.
    applies: Command | None = None


@dataclass(frozen=True, slots=True)
class Choice:
    """One answer to a question. If it `asks` for a file or a text, that is the answer instead of `value`."""

    value: str
    label: str
    description: str = ""
    detail: str = ""
    asks: Literal["file", "text"] | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    label: str
    kind: Literal["column", "key", "value"]
    detail: str
    edit: Edit
