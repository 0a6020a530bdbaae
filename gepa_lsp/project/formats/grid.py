"""What CSV files and workbooks share: a header somewhere near the top, and rows of cells under it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from gepa_lsp.project.formats.spellings import SpelledTable
from gepa_lsp.project.formats.table import Refused
from gepa_lsp.project.names import fold, identifier, quoted
from gepa_lsp.prompts.spelled import Spelled
from gepa_lsp.scorers.reference import is_blank

# How far down a header is looked for, in rows that are not blank.
HEADER_ROWS = 20


def find_header(rows: Sequence[Sequence[Any]], wanted: Collection[str]) -> tuple[int, tuple[int, int]]:
    """The header's index in `rows`, and a rank for how sure that is.

    It is the first row to name most of the `wanted` columns. Failing that, a title is told by its single cell.
    """
    names = {fold(name) for name in wanted}
    filled = [[cell for cell in row[:1000] if not is_blank(cell)] for row in rows]
    texts = [[cell for cell in row if isinstance(cell, str) and len(cell) < 200] for row in filled]
    named = [len(names & {*map(fold, row), *map(identifier, row)}) for row in texts]
    index = max(range(len(rows)), key=lambda at: (named[at], not named[at] and len(filled[at]) > 1))
    return index, (named[index], len(filled[index]))


def header_names(header: Sequence[Any]) -> list[str]:
    names = [str(cell).strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    return names


def fill(
    header: Sequence[Any], line: int, rows: Iterable[tuple[int, int, list[Any]]], sheet: str | None = None
) -> SpelledTable:
    """`rows` are (line, offset, cells). An unnamed column before a named one, such as an index, is left out."""
    names = header_names(header)
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise Refused(f"Two columns are named {quoted(twice[0])}. Rename one.", line)
    table = SpelledTable([name for name in names if name], textual=True, sheet=sheet)
    width = len(names)
    leading = [(at, name) for at, name in enumerate(names) if name][:2]
    for number, offset, cells in rows:
        if len(cells) > width and not all(map(is_blank, cells[width:])):
            advice = "Name every column" + (
                "" if sheet else ", and put double quotes around a cell that holds the delimiter"
            )
            message = f"This row has {len(header_names(cells))} cells, but the header has {width}. {advice}."
            table.reject(number, "extra-cells", message)
        elif cells and not _repeats(cells, leading):
            row = dict(zip(names, cells + [""] * (width - len(cells)), strict=False))
            row.pop("", None)
            if sheet and (spelled := {name: cell for name, cell in row.items() if isinstance(cell, Spelled)}):
                table.spelled[number, offset] = spelled
                row |= {name: cell.value for name, cell in spelled.items()}
            table.add(number, offset, row)
    return table


def _repeats(cells: Sequence[Any], leading: Sequence[tuple[int, str]]) -> bool:
    """Joined exports repeat the header. `leading` are its first names, with their places."""
    return all(at < len(cells) and str(cells[at]).strip() == name for at, name in leading)
