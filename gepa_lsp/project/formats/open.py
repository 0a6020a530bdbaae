"""A dataset's path to its rows, through the format that its suffix names."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from gepa_lsp.project.formats.delimited import Delimited, Layout, find_layout
from gepa_lsp.project.formats.json_rows import JsonRows
from gepa_lsp.project.formats.parquet import parquet_table
from gepa_lsp.project.formats.spellings import STORED, UNKNOWN, Wants, as_wanted
from gepa_lsp.project.formats.table import MAX_CELLS, Refused, Table, TextRows
from gepa_lsp.project.formats.workbook import find_sheet, read_sheets, sheet_table
from gepa_lsp.project.formats.workbook_looks import Looks
from gepa_lsp.project.formats.yaml_rows import YamlRows
from gepa_lsp.project.reader import Reader, encoding_doubt
from gepa_lsp.text.encoding import Decoded, decode
from gepa_lsp.text.limits import MAX_DATASET_BYTES

T = TypeVar("T")
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
TEXT_SUFFIXES = (".jsonl", ".ndjson", ".json", *_DELIMITERS, ".yaml", ".yml")
# All that a config may name as a dataset.
READABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet")
# Those that suggest a dataset by themselves. Most `.txt` files are something else.
SUFFIXES = tuple(suffix for suffix in READABLE_SUFFIXES if suffix != ".txt")


@dataclass(frozen=True, eq=False)
class Opened:
    """`text` is None for a workbook or Parquet, which have no lines."""

    table: Table
    text: str | None = None


def text_rows(path: Path, text: str, wanted: Collection[str]) -> TextRows:
    """`wanted` are columns by which a header can be told from a title."""
    suffix = path.suffix.lower()
    if layout := _layout(path, text, wanted):
        return Delimited(text, layout)
    return YamlRows(text) if suffix in (".yaml", ".yml") else JsonRows(text, suffix)


def open_dataset(path: Path, reader: Reader, wanted: Collection[str], wants: Wants = UNKNOWN) -> Opened | None:
    """None if the file is absent. It is read again only when it changes, and parsed again if its header does.

    Raises OSError.
    """
    if (stored := _open(path, reader, wanted, wants is STORED)) is None:
        return None

    def resolve() -> Opened:
        table = as_wanted(stored.table, wants)
        return stored if table is stored.table else Opened(table, stored.text)

    return reader.remember(("wanted", path), (stored, wants), resolve)


def _open(path: Path, reader: Reader, wanted: Collection[str], as_stored: bool) -> Opened | None:
    stamp = reader.stamp(path)

    def content(parse: Callable[[bytes | str], T]) -> T | Table | None:
        data = reader.read(path, MAX_DATASET_BYTES)
        return None if data is None else _or_refusal(lambda: parse(data))

    def table(header: object, parse: Callable[[], Table], text: str | None = None) -> Opened:
        return reader.remember(("table", path), (stamp, header), lambda: Opened(_or_refusal(parse), text))

    if path.suffix.lower() == ".parquet":
        rows = reader.remember(("content", path), stamp, lambda: content(parquet_table))
        return table(None, lambda: rows) if rows else None
    if path.suffix.lower() == ".xlsx":
        sheets = reader.remember(("content", path), stamp, lambda: content(_sheets))
        if not isinstance(sheets, list):
            return table(None, lambda: sheets) if sheets else None
        read = [replace(sheet, merged=(), looks=Looks) for sheet in sheets] if as_stored else sheets
        place = find_sheet(read, wanted) if read else None
        return table(place, lambda: sheet_table(read, *place) if place else Table())
    decoded = reader.remember(("content", path), stamp, lambda: content(_decode))
    if not isinstance(decoded, Decoded):
        return table(None, lambda: decoded) if decoded else None
    return table(_layout(path, decoded.text, wanted), lambda: _text_table(path, decoded, wanted), decoded.text)


def _layout(path: Path, text: str, wanted: Collection[str]) -> Layout | None:
    usual = _DELIMITERS.get(path.suffix.lower())
    return find_layout(text, usual, wanted) if usual else None


def _sheets(data: bytes | str) -> Any:
    if isinstance(data, str):
        raise Refused("This workbook is open as text in the editor, which cannot read it. Close it there.")
    return read_sheets(data)


def _decode(data: bytes | str) -> Decoded:
    if isinstance(data, bytes) and data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refused("This is a workbook under a text file's name. Save it as CSV, or as xlsx with that suffix.")
    if isinstance(data, bytes) and data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        raise Refused("This is Parquet under a text file's name. Give it the suffix `.parquet`.")
    return decode(data)


def _text_table(path: Path, decoded: Decoded, wanted: Collection[str]) -> Table:
    if "\0" in decoded.text:
        raise Refused("This is not text: it holds NUL characters. Save it again as UTF-8.")
    if max(map(decoded.text.count, "\r\n")) > MAX_CELLS:
        raise Refused(f"This file is past the limit of {MAX_CELLS:,} lines. Use a part of it.")
    if re.match(r"\s*+```", decoded.text):
        raise Refused("This file is inside a Markdown code fence. Remove its first and last lines, those with ```.")
    table = text_rows(path, decoded.text, wanted).table()
    table.merge_spellings()
    if doubt := encoding_doubt(decoded):
        table.findings.add(1, "encoding", doubt, "warning")
    return table


def _or_refusal(work: Callable[[], T]) -> T | Table:
    """A refusal is a table with no rows, so that it is remembered like any other."""
    try:
        return work()
    except Refused as refusal:
        table = Table()
        table.findings.add(refusal.line, "refused", str(refusal))
        return table
