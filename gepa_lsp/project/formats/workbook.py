"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from gepa_lsp.project.formats.grid import HEADER_ROWS, fill, find_header
from gepa_lsp.project.formats.table import MAX_CELLS, TOO_MANY_CELLS, TOO_MANY_ROWS, Refused, Table
from gepa_lsp.scorers.reference import is_blank
from gepa_lsp.text.limits import MAX_DATASET_BYTES, MAX_ROWS


@dataclass(frozen=True, slots=True)
class Sheet:
    """The rows that are not blank, each with the number that the spreadsheet shows for it."""

    name: str
    rows: list[tuple[int, int, list[Any]]]


def read_sheets(data: bytes) -> list[Sheet]:
    """The visible sheets that hold anything. Raises Refused."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        _check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        grids = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except (Refused, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in the native reader is no Exception
        message = "This is not an xlsx workbook, or it is damaged or has a password. Save it again as xlsx or as CSV."
        raise Refused(message) from None
    sheets = []
    for name, grid in grids.items():
        rows = [(at, 0, [*map(_cell, row)]) for at, row in enumerate(grid, 1) if not all(map(is_blank, row))]
        if len(rows) > MAX_ROWS + HEADER_ROWS:
            raise Refused(TOO_MANY_ROWS)
        sheets += [Sheet(name, rows)] if rows else []
    return sheets


def find_sheet(sheets: list[Sheet], wanted: Collection[str]) -> tuple[int, int]:
    """The first sheet to name most of the `wanted` columns, and the index of its header."""
    headers = [find_header([cells for _, _, cells in sheet.rows[:HEADER_ROWS]], wanted) for sheet in sheets]
    index = max(range(len(sheets)), key=lambda at: headers[at][1][0])
    return index, headers[index][0]


def sheet_table(sheets: list[Sheet], index: int, header: int) -> Table:
    sheet = sheets[index]
    line, _, names = sheet.rows[header]
    table = fill(names, line, sheet.rows[header + 1 :], sheet.name)
    if len(sheets) > 1:
        table.findings.add(line, "other-sheets", "Only this sheet is read, not the workbook's others.", "info")
    return table


def _check_size(data: bytes) -> None:
    """The native reader sets aside room for every cell up to the furthest, and ends the process if there is none."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_DATASET_BYTES:
            raise Refused(f"Unpacked, this workbook is past the limit of {MAX_DATASET_BYTES:,} bytes. Use a part.")
        cells = 0
        for part in archive.infolist():
            xml = archive.read(part)
            # A cell that is only styled closes itself, and takes no room.
            found = re.findall(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Za-z]+)([0-9]+)["'][^<>]*+(?<!/)>""", xml)
            if found:
                furthest = max({letters.upper() for letters, _ in found}, key=lambda it: (len(it), it))
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(furthest[:9])))
                cells += width * max(int(row) for _, row in found)
        if cells > MAX_CELLS:
            raise Refused(TOO_MANY_CELLS)


def _cell(value: Any) -> Any:
    """A JSON value. A workbook stores every number as a float."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.15g}")
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value if isinstance(value, str | int) else str(value)
