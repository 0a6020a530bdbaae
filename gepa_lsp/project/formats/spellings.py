"""Cells that show one thing and store another. What reads a column decides which of the two it gets."""

from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

from gepa_lsp.project.formats.table import Table, TableRow, spelling
from gepa_lsp.project.names import fold, identifier, quoted
from gepa_lsp.prompts.spelled import Spelled, Want, chosen
from gepa_lsp.text.plain import as_text


@dataclass(frozen=True, slots=True)
class Wants:
    """`named` is by folded column name. `others` is None if nothing reads the other columns."""

    named: Mapping[str, Want]
    others: Want | None

    def of(self, column: str) -> Want | None:
        return self.named.get(fold(column), self.named.get(identifier(column), self.others))


# For a caller that does not know what reads the columns.
UNKNOWN = Wants({}, Want("computed"))
# Each cell as the file stores it, which is how the runs of journal format 1 read it.
STORED = Wants({}, Want("value"))
_TEXT = {"type": "string", "items": {"type": "string"}}
_ASSERTIONS = Want("value", {"items": {"properties": {"value": _TEXT}}})


class Caution(NamedTuple):
    """A warning about a cell, which matters only if its column is read. The message follows the column's name."""

    line: int
    column: str
    code: str
    message: str


class SpelledTable(Table):
    """Its records hold the stored values. `spelled` has the cells with a `Spelled` in them, by line and offset."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.spelled: dict[tuple[int, int], dict[str, Any]] = {}
        self.cautions: list[Caution] = []


def as_wanted(table: Table, wants: Wants) -> Table:
    """`table` is left as it is, so that a change to the prompt does not parse the file again."""
    if not isinstance(table, SpelledTable) or not (table.spelled or table.cautions):
        return table
    result, by_column = copy(table), {column: wants.of(column) for column in table.columns}
    result.findings = deepcopy(table.findings)
    for line, column, code, message in table.cautions:
        if by_column.get(column):
            result.findings.add(line, code, f"{quoted(column)} {message}", "warning")

    def cell(line: int, column: str, item: Any) -> Any:
        want, doubts = by_column.get(column) or wants.of(column), list[Spelled]()
        # A promptfoo test keeps its columns under `vars`, and its references among the settings under `assert`.
        if column == "vars" and column not in wants.named and isinstance(item, dict):
            return {name: cell(line, name, part) for name, part in item.items()}
        if column == "assert" and isinstance(item, list):
            return chosen(item, _ASSERTIONS, [])
        value = chosen(item, want or Want("reference"), doubts)
        if want and doubts:
            result.findings.add(line, "stored-value", _doubt(column, doubts[0], table), "warning")
        return value

    def resolved(record: TableRow) -> TableRow:
        cells = dict(record.cells)
        for name, item in table.spelled[record.line, record.offset].items():
            column = name if name in cells else spelling(name, list(cells))
            cells[column] = cell(record.line, column, item)
        return record._replace(cells=cells)

    result.records = [resolved(it) if (it.line, it.offset) in table.spelled else it for it in table.records]
    return result


def _doubt(column: str, cell: Spelled, table: Table) -> str:
    if table.sheet is None:
        advice = "Put it in quotes if it is text, or else write it that way."
    else:
        advice = "Store it as text if you mean what is shown, or else as a plain number with no format."
    return f"{quoted(column)} shows {quoted(cell.text)}, but is read as the number {as_text(cell.value)}. {advice}"
