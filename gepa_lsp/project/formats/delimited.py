"""CSV, TSV, and the tab-delimited text that Excel saves as `.txt`."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from gepa_lsp.project.formats.fused_rows import looks_fused
from gepa_lsp.project.formats.grid import HEADER_ROWS, fill, find_header, header_names
from gepa_lsp.project.formats.table import TOO_MANY_ROWS, Refused, Table, line_end, moved, spelling
from gepa_lsp.text.limits import MAX_DATASET_BYTES, MAX_ROWS
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.spans import Edit, Span

_LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")
# What a spreadsheet would run as a formula. We write a `'` before such a cell, and drop it again on reading.
_FORMULA = re.compile(r"(?![-+]?[0-9.]+\Z)'*(?:\s*[=+\-@]|[\t\r])")
# The header is looked for in this many characters, so that looking stays cheap.
_HEAD = 65_536


@dataclass(frozen=True, slots=True)
class Layout:
    """Where the header is, and how cells are set apart. `padded` cells have spaces around them to line them up."""

    delimiter: str
    line: int = 1
    offset: int = 0
    padded: bool = False


def find_layout(text: str, usual: str, wanted: Collection[str]) -> Layout:
    """`usual` is the delimiter that the file's suffix promises. The header decides, as cells may hold any of them."""
    start = int(text.startswith("\ufeff"))
    declared = re.compile(r"""\"?sep=([^\w"\r\n])"?[,;\t]*(?:\r\n|\r|\n)""").match(text, start)
    head = text[:_HEAD]
    best, layout = (-1, -1), Layout(usual, 1, start)
    for delimiter in declared[1] if declared else dict.fromkeys(usual + ",;\t|"):
        top = Layout(delimiter, 2, declared.end()) if declared else Layout(delimiter, 1, start)
        rows: list[tuple[int, int, list[str]]] = []
        with suppress(Refused):
            filled = (row for row in _rows(head, top, strict=False) if "".join(row[2]).strip())
            rows.extend(islice(filled, HEADER_ROWS))
        if rows and (found := find_header([[cell.strip(' "') for cell in row[2]] for row in rows], wanted))[1] > best:
            (line, offset, cells), best = rows[found[0]], found[1]
            padded = len(cells) > 1 and any(cell != cell.strip(" ") for cell in cells)
            layout = Layout(delimiter, line, offset, padded)
    return layout


def _rows(text: str, layout: Layout, strict: bool = True) -> Iterator[tuple[int, int, list[str]]]:
    """(line, offset, cells), from the header on."""
    end = layout.offset

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(text, layout.offset):
            end = match.end()
            yield match[0].rstrip("\r\n") + "\n"

    csv.field_size_limit(MAX_DATASET_BYTES)
    delimiter, padded = layout.delimiter, layout.padded
    # Lining up leaves spaces after a closing quote, which a strict reader refuses. So such a row is read twice.
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=padded, strict=strict and not padded)
    padding = re.compile(rf'("(?:[^"]++|"")*+")|(?:(?<! ) ++)?({re.escape(delimiter)}) *+')
    line, offset = layout.line, layout.offset
    try:
        for cells in reader:
            if padded:
                row = padding.sub(r"\1\2", re.sub(r"\r\n?", "\n", text[offset:end]).strip(" \n"))
                cells = next(csv.reader([row], delimiter=delimiter, strict=strict), [])
            yield line, offset, [_unguarded(cell) if cell[:1] == "'" else cell for cell in cells]
            line, offset = layout.line + reader.line_num, end
    except csv.Error:
        message = (
            "A double quote opens a cell in this row, and is not closed right before a delimiter or the line's end. "
            'Put quotes around the whole cell, and double those inside it: "say ""hi""".'
        )
        raise Refused(message, line) from None


def _unguarded(cell: str) -> str:
    return cell[1:] if _FORMULA.match(cell, 1) else cell


class Delimited:
    def __init__(self, text: str, layout: Layout) -> None:
        self._text = text
        self._layout = layout

    def table(self) -> Table:
        text = self._text
        if text.count("\n") > MAX_ROWS and re.sub(r'"[^"]*+"', "", text).rstrip().count("\n") > MAX_ROWS + HEADER_ROWS:
            raise Refused(TOO_MANY_ROWS)
        rows = _rows(text, self._layout)
        line, _, header = next(rows, (1, 0, []))
        fused: list[tuple[int, int]] = []
        table = fill(header, line, self._noting_fused(rows, header, fused) if '"' in text else rows)
        for first, last in fused:
            message = (
                f"A double quote in this row is closed on line {last}, which makes one row of lines that each look "
                'like a row. If they are rows, quote the cells that hold a quote, and double it: "5"" disk". '
                "If they are one, put quotes around each of its cells."
            )
            # Text often has a comma on each of its lines, and hardly ever a tab.
            table.findings.add(first, "fused-rows", message, "error" if self._layout.delimiter == "\t" else "warning")
        return table

    def _noting_fused(
        self, rows: Iterator[tuple[int, int, list[str]]], header: list[str], fused: list[tuple[int, int]]
    ) -> Iterator[tuple[int, int, list[str]]]:
        """`rows`. The first and last line of each that may be several join `fused`."""
        columns = header_names(header)
        for row in rows:
            line, offset, cells = row
            if breaks := "".join(cells).count("\n"):
                lines = [match[0] for match in islice(_LINE.finditer(self._text, offset), breaks + 1)]
                if looks_fused("".join(lines), self._layout.delimiter, columns):
                    fused.append((line, line + breaks))
            yield row

    def set(self, offset: int, column: str, value: Any) -> list[Edit]:
        if not self._layout.offset < offset < len(self._text) or self._text[offset - 1] not in "\r\n":
            raise moved()
        columns, edits = self._columns([column])
        index = columns.index(spelling(column, columns))
        edit = self._put(offset, index, [value])
        cells = next(_rows(self._text, replace(self._layout, offset=offset)))[2]
        *_, last = islice(_LINE.finditer(self._text, offset), "".join(cells).count("\n") + 1)
        end = last.start() + len(last[0].rstrip("\r\n"))
        written = self._text[offset : edit.span.start] + edit.text + self._text[edit.span.end : end]
        if looks_fused(written, self._layout.delimiter, columns):
            values = [*cells[:index], *[""] * (index - len(cells)), value, *cells[index + 1 :]]
            edit = Edit(Span(offset, end), self._joined(values, quote_all=True))
        return [*edits, edit]

    def append(self, rows: Sequence[Mapping[str, Any]]) -> list[Edit]:
        columns, edits = self._columns([name for row in rows for name in row])
        newline, end = line_end(self._text), len(self._text)
        lines = [] if self._text.endswith(("\n", "\r")) else [""]
        for row in rows:
            cells = {spelling(name, columns): value for name, value in row.items()}
            values = [cells.get(column) for column in columns]
            fused = looks_fused(self._joined(values), self._layout.delimiter, columns)
            lines.append(self._joined(values, quote_all=fused))
        return [*edits, Edit(Span(end, end), "".join(line + newline for line in lines))]

    def _columns(self, needed: Sequence[str]) -> tuple[list[str], list[Edit]]:
        """The header with the `needed` columns in it, and the edit that adds those it lacked."""
        columns = header_names(next(_rows(self._text, self._layout), (1, 0, []))[2])
        added = [name for name in dict.fromkeys(needed) if spelling(name, columns) not in columns]
        return columns + added, [self._put(self._layout.offset, len(columns), added)] if added else []

    def _put(self, offset: int, index: int, values: Sequence[Any]) -> Edit:
        """Write `values` in place of cell `index` of the row at `offset`."""
        delimiter = self._layout.delimiter
        padding = " *+" if self._layout.padded else ""
        cell = re.compile(rf'{padding}((?:"(?:[^"]++|"")*+")?[^{re.escape(delimiter)}\r\n]*+)')
        while (match := cell.match(self._text, offset)) and index and self._text.startswith(delimiter, match.end()):
            offset, index = match.end() + 1, index - 1
        assert match
        span = Span(match.end(), match.end()) if index else Span(*match.span(1))
        return Edit(span, delimiter * index + self._joined(values))

    def _joined(self, values: Sequence[Any], *, quote_all: bool = False) -> str:
        cells = []
        for value in values:
            cell = "" if value is None else as_text(value)
            cell = f"'{cell}" if _FORMULA.match(cell) else cell
            # Any likely delimiter is quoted, since a spreadsheet in another locale would split the cell there.
            plain = cell == cell.strip() and not re.search(r'[",;\t\r\n]', cell) and self._layout.delimiter not in cell
            cells.append(cell if plain and not quote_all else '"' + cell.replace('"', '""') + '"')
        return self._layout.delimiter.join(cells)
