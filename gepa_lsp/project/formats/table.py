"""The rows of one dataset file, before anything is known of the prompt that reads them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from gepa_lsp.project.names import fold, identifier
from gepa_lsp.scorers.reference import is_blank
from gepa_lsp.text.limits import MAX_ROWS
from gepa_lsp.text.problems import Fix, Severity
from gepa_lsp.text.spans import Edit

MOST_OF_A_KIND = 20
MAX_CELLS = 20_000_000
TOO_MANY_CELLS = f"This file is past the limit of {MAX_CELLS:,} cells (rows times columns). Use a part of it."
TOO_MANY_ROWS = f"This file is past the limit of {MAX_ROWS:,} rows. Use a sample of it."


class Refused(Exception):
    """The file cannot be read or edited at all. The message gives the cause and the next step."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class TableRow(NamedTuple):
    line: int
    offset: int
    cells: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Finding:
    line: int
    message: str
    severity: Severity
    code: str
    fixes: tuple[Fix, ...] = ()


class Findings:
    """What is wrong with rows. The first few of each kind are kept, and the rest are counted."""

    def __init__(self) -> None:
        self._kept: list[Finding] = []
        self._first_dropped: dict[str, Finding] = {}
        self._counts: Counter[str] = Counter()

    def add(self, line: int, code: str, message: str, severity: Severity = "error", *fixes: Fix) -> None:
        self._counts[code] += 1
        if self._counts[code] <= MOST_OF_A_KIND:
            self._kept.append(Finding(line, message, severity, code, fixes))
        elif code not in self._first_dropped:
            self._first_dropped[code] = Finding(line, message, severity, code, fixes)

    def all(self) -> list[Finding]:
        last = []
        for code, it in self._first_dropped.items():
            more = self._counts[code] - MOST_OF_A_KIND - 1
            message = f"{it.message} The same goes for {more:,} more below." if more else it.message
            last.append(Finding(it.line, message, it.severity, code, it.fixes))
        return [*self._kept, *last]


class Table:
    """`textual` says that cells have no types of their own, as in CSV. `sheet` is set for a workbook.

    `around` holds the other keys of a file that is an object around its rows.
    """

    def __init__(self, columns: Sequence[str] = (), *, textual: bool = False, sheet: str | None = None) -> None:
        self.records: list[TableRow] = []
        self.findings = Findings()
        self.textual = textual
        self.sheet = sheet
        self.around: dict[str, Any] = {}
        self._columns: dict[str, object] = dict.fromkeys(columns)
        self._rows = 0
        self._complete: dict[str, bool] = {}

    def add(self, line: int, offset: int, cells: Any) -> None:
        """A row with nothing in it still names the columns."""
        if not isinstance(cells, dict):
            message = 'A row must be an object with a value for each column, as in {"input": "…", "expected": "…"}.'
            self.reject(line, "not-a-row", message)
        else:
            self._columns.update(cells)
            self._count(line)
            if not all(map(is_blank, cells.values())):
                self.records.append(TableRow(line, offset, cells))

    def with_records(self, records: Iterable[TableRow]) -> "Table":
        """A copy with these rows, which may have further columns."""
        table = Table(self.columns, textual=self.textual, sheet=self.sheet)
        table.records, table.around, table.findings = list(records), self.around, deepcopy(self.findings)
        for record in table.records:
            table._columns.update(record.cells)
        return table

    def reject(self, line: int, code: str, message: str) -> None:
        self._count(line)
        self.findings.add(line, code, message)

    def _count(self, line: int) -> None:
        self._rows += 1
        if self._rows > MAX_ROWS:
            raise Refused(TOO_MANY_ROWS, line)
        if self._rows * len(self._columns) > MAX_CELLS:
            raise Refused(TOO_MANY_CELLS, line)

    def merge_spellings(self) -> None:
        """Keys such as `Ticket` and `ticket` that no row has together are one column, in its commonest spelling."""
        groups = {name: folded for folded, names in _by_fold(self._columns).items() if names[1:] for name in names}
        if not groups:
            return
        uses, distinct = Counter[str](), set[str]()
        for record in self.records:
            uses.update(own := [name for name in record.cells if name in groups])
            distinct.update(folded for folded, count in Counter(map(groups.__getitem__, own)).items() if count > 1)
        commonest = {groups[name]: name for name, _ in reversed(uses.most_common()) if groups[name] not in distinct}
        renamed = {name: commonest.get(folded, name) for name, folded in groups.items()}
        self._columns = {renamed.get(name, name): None for name in self._columns}
        self.records = [
            TableRow(line, offset, {renamed.get(name, name): cell for name, cell in cells.items()})
            for line, offset, cells in self.records
        ]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._columns)

    def matching(self, name: str) -> list[str]:
        """The column of exactly this name, else those that differ only in letter case, spacing or punctuation."""
        return [name] if name in self._columns else self._folded.get(fold(name), [])

    def in_every_row(self, column: str) -> bool:
        if column not in self._complete:
            self._complete[column] = all(record.cells.get(column) is not None for record in self.records)
        return self._complete[column]

    @cached_property
    def _folded(self) -> Mapping[str, list[str]]:
        return _by_name(self._columns)


def _by_fold(columns: Iterable[str], spell: Callable[[str], str] = fold) -> dict[str, list[str]]:
    folded: dict[str, list[str]] = {}
    for column in columns:
        folded.setdefault(spell(column), []).append(column)
    return folded


def _by_name(columns: Collection[str]) -> dict[str, list[str]]:
    return _by_fold(columns, identifier) | _by_fold(columns)


class TextRows(Protocol):
    """A dataset's text. Each method raises Refused."""

    def table(self) -> Table: ...

    def set(self, offset: int, column: str, value: Any) -> list[Edit]:
        """Give the row that starts at `offset` this value, adding the column if need be."""

    def append(self, rows: Sequence[Mapping[str, Any]]) -> list[Edit]: ...


def holds_rows(key: str, value: object) -> bool:
    """Whether this part of a file's one object may be its list of rows."""
    return key != "assert" and isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def refuse_columns(whole: object) -> None:
    """A file's one object with a list of cells for each column, as a data frame saves it, would pass for one row."""
    parts = list(whole.values()) if isinstance(whole, dict) else []
    shapes = {len(it) if isinstance(it, list) else tuple(it) if isinstance(it, dict) else None for it in parts}
    if len(parts) > 1 and len(shapes) == 1 and None not in shapes:
        raise Refused(
            "This file holds whole columns, not rows. Save it as a list with an object for each row; "
            'in pandas, that is `orient="records"`.'
        )


def spelling(name: str, columns: Sequence[str]) -> str:
    """`name` as the file spells it."""
    return name if name in columns else _by_name(columns).get(fold(name), [name])[0]


def line_end(text: str) -> str:
    found = re.search(r"\r\n|\r|\n", text)
    return found[0] if found else "\n"


def moved() -> Refused:
    return Refused("This row has moved or changed since it was read. Try again.")
