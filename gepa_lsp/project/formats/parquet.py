"""Parquet, through pyarrow, which is an optional extra."""

import math
import re
import struct
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from gepa_lsp.project.formats.spellings import Caution, SpelledTable
from gepa_lsp.project.formats.table import MAX_CELLS, TOO_MANY_CELLS, TOO_MANY_ROWS, Refused, Table
from gepa_lsp.project.names import quoted
from gepa_lsp.prompts.spelled import Spelled
from gepa_lsp.text.limits import MAX_DATASET_BYTES, MAX_NESTING, MAX_ROWS, TOO_DEEP
from gepa_lsp.text.plain import as_text, excerpt

_TOO_LARGE = f"Unpacked, this file is past the limit of {MAX_DATASET_BYTES:,} bytes. Use a part of it."
_BINARY = "holds bytes that are not text, so it is read as blank. Store text, or a URL or `data:` URI for an image."
# How pandas saves a data frame's unnamed index.
_INDEX = re.compile(r"__index_level_\d+__")


def parquet_table(data: bytes | str) -> Table:
    """Like a workbook's sheet with no name: a row's line is its number, from 1. Raises Refused."""
    if isinstance(data, str):
        raise Refused("This Parquet file is open as text in the editor, which cannot read it. Close it there.")
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        message = "Reading Parquet needs pyarrow. Run `pip install 'gepa-lsp[parquet]'`, or save the rows as JSONL."
        raise Refused(message) from None
    try:
        about = pq.read_metadata(pa.BufferReader(data))
        _check_limits(about)
        # Repeated text stays packed until it has been measured.
        paths = [about.schema.column(at).path for at in range(about.num_columns)]
        return _table(pq.ParquetFile(pa.BufferReader(data), read_dictionary=paths))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Refused(f"This cannot be read as Parquet: {excerpt(str(error), 160)} Export it again.") from None


def _check_limits(about: Any) -> None:
    groups = [about.row_group(at) for at in range(about.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    if sum(group.num_rows for group in groups) > MAX_ROWS:
        raise Refused(TOO_MANY_ROWS)
    if sum(chunk.num_values for chunk in chunks) > MAX_CELLS:
        raise Refused(TOO_MANY_CELLS)
    if sum(chunk.total_uncompressed_size for chunk in chunks) > MAX_DATASET_BYTES:
        raise Refused(_TOO_LARGE)


def _table(file: Any) -> Table:
    kinds = {field.name: field.type for field in file.schema_arrow if not _INDEX.fullmatch(field.name)}
    if twice := [name for name in kinds if len(file.schema_arrow.get_all_field_indices(name)) > 1]:
        raise Refused(f"Two columns are named {quoted(twice[0])}. Rename one.")
    table, number, size = SpelledTable(list(kinds), sheet=""), 0, 0
    for index in range(file.num_row_groups):
        group = file.read_row_group(index, use_threads=False)
        size += sum(sum(_sizes(chunk, 0)) for column in group.columns for chunk in column.chunks)
        if size > MAX_DATASET_BYTES:
            raise Refused(_TOO_LARGE)
        for cells in zip(*(_values(group[name]) for name in kinds), strict=True):
            number, row = number + 1, {}
            for (name, kind), cell in zip(kinds.items(), cells, strict=True):
                try:
                    row[name] = _plain(cell, kind)
                except UnicodeDecodeError:
                    row[name] = None
                    table.cautions.append(Caution(number, name, "binary-value", _BINARY))
                if isinstance(cell, Decimal) and (text := f"{cell:f}") != as_text(row[name]):
                    table.spelled.setdefault((number, 0), {})[name] = Spelled(row[name], text)
            table.add(number, 0, row)
    return table


def _sizes(array: Any, depth: int) -> Iterator[int]:
    """The bytes of each part of `array`, with repeated text written out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if depth > MAX_NESTING:
        raise Refused(TOO_DEEP)
    if isinstance(array, pa.ExtensionArray):
        yield from _sizes(array.storage, depth)
    elif isinstance(array, pa.DictionaryArray):
        yield pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    elif isinstance(array, pa.StructArray):
        for part in array.flatten():
            yield from _sizes(part, depth + 1)
    elif array.type.num_fields:
        yield from _sizes(array.values, depth + 1)
    else:
        yield array.nbytes


def _values(column: Any) -> list[Any]:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.large_binary() if "binary" in str(column.type.value_type) else pa.large_string())
    elif pa.types.is_timestamp(column.type) and column.type.unit == "ns":  # finer than Python's times
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return list(column.to_pylist())


def _plain(value: Any, kind: Any) -> Any:
    """A JSON value, from one of the Arrow type `kind`. Raises UnicodeDecodeError."""
    if value is None or isinstance(value, str | int):
        return value
    kind = getattr(kind, "storage_type", kind)
    if isinstance(value, float):
        # NaN is how a data frame writes an empty cell.
        return None if not math.isfinite(value) else _short(value) if kind == "float32" else value
    if isinstance(value, dict):
        return {name: _plain(item, kind.field(name).type) for name, item in value.items()}
    if isinstance(value, list) and hasattr(kind, "key_type"):
        return {as_text(_plain(key, kind.key_type)): _plain(item, kind.item_type) for key, item in value}
    if isinstance(value, list):
        return [_plain(item, kind.value_type) for item in value]
    if isinstance(value, Decimal):
        return int(value) if kind.scale <= 0 else float(value)
    return value.decode() if isinstance(value, bytes) else str(value).removesuffix(" 00:00:00")


def _short(value: float) -> float:
    """The shortest number with the same 32 bits: 0.1, not 0.10000000149011612."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(6, 10))
    return next((it for it in rounded if struct.pack("f", it) == struct.pack("f", value)), value)
