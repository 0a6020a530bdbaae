"""Excel workbooks."""

import io
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from gepa_lsp.project.formats.grid import HEADER_ROWS, fill, find_header, header_names
from gepa_lsp.project.formats.spellings import Caution
from gepa_lsp.project.formats.table import MAX_CELLS, TOO_MANY_CELLS, TOO_MANY_ROWS, Refused, Table
from gepa_lsp.project.formats.workbook_cells import shown, stored
from gepa_lsp.project.formats.workbook_looks import Looks, Place, read_looks
from gepa_lsp.project.names import quoted
from gepa_lsp.prompts.spelled import Spelled
from gepa_lsp.scorers.reference import is_blank
from gepa_lsp.text.limits import MAX_DATASET_BYTES, MAX_ROWS
from gepa_lsp.text.plain import as_text

_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
# A cell with an error, or a style with a number format other than General and Text.
_LOOKS = re.compile(rb"""\st=["']e["']|\snumFmtId=["'](?!(?:0|49)["'])""")
_UNWORKED = "is a formula with no stored result, so it is read as blank. Open the file in a spreadsheet and save it."
_ACROSS = "is covered by a merged cell to its left, so it is read as blank. Unmerge the cells, or remove the row."
_NO_LOOKS = (
    "This sheet's number formats and errors cannot be read, so a cell may differ from what it shows. Save it as CSV."
)


@dataclass(frozen=True, slots=True)
class Sheet:
    """`rows` are those that are not blank, by the number that the spreadsheet shows. `merged` has pairs of corners."""

    name: str
    rows: dict[int, list[Any]]
    merged: Sequence[tuple[Place, Place]]
    looks: Callable[[], Looks | None]


def read_sheets(data: bytes) -> list[Sheet]:
    """The visible sheets that hold anything. Raises Refused."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets = []
    try:
        has_looks, has_formulas = _survey(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            grid = enumerate(sheet.to_python(skip_empty_area=False), 1)
            rows: dict[int, list[Any]] = {at: row for at, row in grid if not all(map(is_blank, row))}
            if len(rows) > MAX_ROWS + HEADER_ROWS:
                raise Refused(TOO_MANY_ROWS)
            merged = [((a + 1, b + 1), (c + 1, d + 1)) for (a, b), (c, d) in sheet.merged_cell_ranges or ()]
            looks = cache(partial(read_looks, data, name, has_formulas)) if has_looks or has_formulas else Looks
            sheets += [Sheet(name, rows, merged, looks)] if rows else []
    except (Refused, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in the native reader is no Exception
        message = "This is not an xlsx workbook, or it is damaged or has a password. Save it again as xlsx or as CSV."
        raise Refused(message) from None
    return sheets


def find_sheet(sheets: list[Sheet], wanted: Collection[str]) -> tuple[int, int]:
    """The first sheet to name most of the `wanted` columns, and the number of its header row."""
    tops = [dict(zip(sheet.rows, range(HEADER_ROWS), strict=False)) for sheet in sheets]
    headers = []
    for sheet, top in zip(sheets, tops, strict=True):
        rows = {at: [*sheet.rows[at]] for at in top}
        _fill_down(rows, sheet.merged)
        headers.append(find_header(list(rows.values()), wanted))
    index = max(range(len(sheets)), key=lambda at: headers[at][1][0])
    return index, list(tops[index])[headers[index][0]]


def sheet_table(sheets: list[Sheet], index: int, header: int) -> Table:
    sheet = sheets[index]
    looks = sheet.looks()
    rows, cautions = _as_shown(sheet, looks or Looks())
    # A header cell that is merged downwards is no value for the rows under it.
    _fill_down({at: row for at, row in rows.items() if at <= header}, sheet.merged)
    below = {at: row for at, row in rows.items() if at > header}
    _fill_down(below, sheet.merged)
    names = header_names([cell.text if isinstance(cell, Spelled) else cell for cell in rows[header]])
    for (top, left), (_, right) in sheet.merged:
        covered = range(left + 1, min(right, len(names)) + 1) if top in below else ()
        cautions += [((top, column), "merged-cell", _ACROSS) for column in covered]
    table = fill(names, header, ((at, 0, row) for at, row in below.items()), sheet.name)
    table.cautions += [
        Caution(row, names[column - 1], code, message)
        for (row, column), code, message in sorted(cautions)
        if row > header and column <= len(names)
    ]
    if looks is None:
        table.findings.add(header, "no-formats", _NO_LOOKS, "warning")
    if len(sheets) > 1:
        table.findings.add(header, "other-sheets", "Only this sheet is read, not the workbook's others.", "info")
    return table


def _as_shown(sheet: Sheet, looks: Looks) -> tuple[dict[int, list[Any]], list[tuple[Place, str, str]]]:
    """The rows, and the place, code and message of each warning about a cell."""
    rows = {at: [*map(stored, row)] for at, row in sheet.rows.items()}
    cautions = [(place, "no-stored-value", _UNWORKED) for place in looks.unworked]
    for (row, column), code in looks.formats.items():
        if column > len(rows.get(row, ())):
            continue
        if (cell := shown(sheet.rows[row][column - 1], code)) is not None:
            rows[row][column - 1] = cell
        else:
            message = (
                f"is read as {quoted(as_text(rows[row][column - 1]))}, not as its format {quoted(code)} shows it. "
                "Enter it as text if you mean what is shown."
            )
            cautions.append(((row, column), "cell-format", message))
    for (row, column), error in looks.errors.items():
        cells = rows.setdefault(row, [])
        cells += [""] * (column - len(cells))
        cells[column - 1] = error
        message = f"holds the spreadsheet error {quoted(error)}. Correct the cell, or remove the row."
        cautions.append(((row, column), "cell-error", message))
    return dict(sorted(rows.items())), cautions


def _fill_down(rows: dict[int, list[Any]], merged: Sequence[tuple[Place, Place]]) -> None:
    """A merged cell is stored in its first row only, and belongs to each."""
    numbers, filled = list(rows), 0
    for (top, left), (bottom, _) in merged:
        covered = numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        if (filled := filled + len(covered)) > MAX_CELLS:
            return
        if left <= len(rows.get(top, ())):
            for row in covered:
                rows[row] += [""] * (left - len(rows[row]))
                rows[row][left - 1] = rows[top][left - 1]


def _survey(data: bytes) -> tuple[bool, bool]:
    """Whether the workbook may have number formats or errors, and whether it has formulas. Raises Refused.

    The native reader sets aside room for every cell up to the furthest, and ends the process if there is none.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_DATASET_BYTES:
            raise Refused(f"Unpacked, this workbook is past the limit of {MAX_DATASET_BYTES:,} bytes. Use a part.")
        cells, has_looks, has_formulas = 0, False, False
        for part in archive.infolist():
            xml = archive.read(part)
            has_looks = has_looks or bool(_LOOKS.search(xml))
            has_formulas = has_formulas or bool(_FORMULA.search(xml))
            # A cell that is only styled closes itself, and takes no room.
            found = re.findall(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Za-z]+)([0-9]+)["'][^<>]*+(?<!/)>""", xml)
            if found:
                furthest = max({letters.upper() for letters, _ in found}, key=lambda it: (len(it), it))
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(furthest[:9])))
                cells += width * max(int(row) for _, row in found)
        if cells > MAX_CELLS:
            raise Refused(TOO_MANY_CELLS)
    return has_looks, has_formulas
