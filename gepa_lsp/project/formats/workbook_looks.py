"""What a workbook's cells show beyond their values: number formats, errors, and formulas that were never worked out.

The native reader gives none of these. openpyxl does, but is many times slower, so it reads only a sheet that needs it.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from gepa_lsp.project.formats.table import MAX_CELLS

# A row and a column, both from 1.
Place = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Looks:
    formats: dict[Place, str] = field(default_factory=dict)
    errors: dict[Place, str] = field(default_factory=dict)
    unworked: set[Place] = field(default_factory=set)


def read_looks(data: bytes, sheet: str, has_formulas: bool) -> Looks | None:
    """None if they cannot be read."""
    looks, empty = Looks(), set()
    try:
        with warnings.catch_warnings(action="ignore"):
            for cell in _cells(data, sheet, formulas=False):
                if cell.data_type == "e":
                    looks.errors[cell.row, cell.column] = str(cell.value or "#VALUE!")
                elif cell.data_type == "n" and cell.value is None:
                    empty.add((cell.row, cell.column))
                elif cell.data_type in ("n", "d") and cell.number_format != "General":
                    looks.formats[cell.row, cell.column] = cell.number_format
            if has_formulas and empty:
                formulas = (cell for cell in _cells(data, sheet, formulas=True) if cell.data_type == "f")
                looks.unworked.update(empty.intersection((cell.row, cell.column) for cell in formulas))
    except Exception:  # openpyxl names no errors of its own for a file that it does not understand
        return None
    return looks


def _cells(data: bytes, name: str, *, formulas: bool) -> Iterator[Any]:
    import openpyxl
    from openpyxl.cell.read_only import EMPTY_CELL

    with closing(openpyxl.load_workbook(io.BytesIO(data), True, data_only=not formulas, keep_links=False)) as book:
        sheet, seen = book[name], 0
        # Some programs state a wrong size.
        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            seen += len(row) or 1
            if seen > MAX_CELLS:
                raise OverflowError
            yield from (cell for cell in row if cell is not EMPTY_CELL)
