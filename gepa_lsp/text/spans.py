"""Places in a text, and changes to it."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """Offsets into a `str` exactly as it was read, so a byte-order mark and each `\\r` count."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Edit:
    span: Span
    text: str


def apply_edits(source: str, edits: Iterable[Edit]) -> str:
    """`source` after edits that do not overlap."""
    parts: list[str] = []
    done = 0
    for edit in sorted(edits, key=lambda edit: edit.span):
        parts += [source[done : edit.span.start], edit.text]
        done = edit.span.end
    return "".join([*parts, source[done:]])
