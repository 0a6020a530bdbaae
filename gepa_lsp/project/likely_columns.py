"""Which columns a name that matches none is likely to have meant."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice

from gepa_lsp.project.formats.table import Table
from gepa_lsp.project.names import identifier
from gepa_lsp.scorers.reference import are_classes, is_blank
from gepa_lsp.text.plain import as_text

_ROWS_TRIED = 30
_MOST_COLUMNS = 100
# How alike two names are if one is the other mistyped.
_TYPO = 0.85
_BOOKKEEPING = {"id", "uid", "uuid", "idx", "index", "date", "time", "timestamp", "created", "updated"}
# As in "Ticket #" and "Order No.", but not "Number of seats".
_NUMBERING = re.compile(r"(?i)(#|№|[\W_](no|nr|num|number)\.?)\s*$")
_ANSWER = {"answer", "answers", "correct", "expected", "gold", "ideal", "label", "reference", "target", "truth"}


class _Column:
    def __init__(self, name: str, table: Table) -> None:
        self.name, self._table = name, table
        self.words = _words(name)
        self.is_bookkeeping = _is_bookkeeping(name)

    @cached_property
    def values(self) -> list[object]:
        return [it for row in self._table.records[:_ROWS_TRIED] if not is_blank(it := row.cells.get(self.name))]

    @cached_property
    def length(self) -> int:
        return sum(len(as_text(value)) for value in self.values)

    def typo_of(self, name: str) -> float:
        """How alike the names are, or 0 if they differ by more than a slip."""
        matcher = SequenceMatcher(None, identifier(name[:100]), identifier(self.name[:100]))
        return ratio if matcher.quick_ratio() >= _TYPO and (ratio := matcher.ratio()) >= _TYPO else 0


class LikelyColumns:
    """Each method lists the likeliest first."""

    def __init__(self, table: Table, columns: Iterable[str]) -> None:
        self._columns = [_Column(name, table) for name in islice(columns, _MOST_COLUMNS)]

    def for_placeholder(self, name: str) -> list[str]:
        """Where the names say nothing, the longest text is what the model is to work on."""
        words, wants_bookkeeping = _words(name), _is_bookkeeping(name)

        def rank(it: _Column) -> tuple[float, ...]:
            fits = not it.is_bookkeeping or wants_bookkeeping
            # `ticket` is no slip for "Ticket #": it lacks just what marks that column as bookkeeping.
            typo = it.typo_of(name) if fits or not words <= it.words else 0
            return typo, fits, len(words & it.words), it.length

        return [it.name for it in sorted(self._columns, key=rank, reverse=True)]

    def for_reference(self, name: str) -> list[str]:
        def rank(it: _Column) -> tuple[float, ...]:
            return it.typo_of(name), not it.is_bookkeeping, bool(it.words & _ANSWER), are_classes(it.values)

        # People put the answer last.
        return [it.name for it in sorted(self._columns, key=rank)[::-1]]

    def named_like_reference(self, name: str) -> str | None:
        """The likeliest reference, if its name says that it is one."""
        best = self.for_reference(name)[:1]
        found = (it for it in self._columns if it.name in best and (it.typo_of(name) or it.words & _ANSWER))
        return next((it.name for it in found), None)


def _is_bookkeeping(name: str) -> bool:
    return bool(_words(name) & _BOOKKEEPING or _NUMBERING.search(name[:100]))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).casefold()))
