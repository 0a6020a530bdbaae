"""JSONL and JSON. People mix up the two suffixes, so the content decides."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gepa_lsp.project.formats.table import (
    TOO_MANY_ROWS,
    Refused,
    Table,
    line_end,
    moved,
    refuse_columns,
    spelling,
)
from gepa_lsp.project.formats.wrapper import around, rows_key
from gepa_lsp.project.names import quoted
from gepa_lsp.text.limits import MAX_NESTING, MAX_ROWS, TOO_DEEP
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.spans import Edit, Span

# NaN is how a data frame writes an empty cell.
_DECODER = json.JSONDecoder(parse_constant=lambda name: None)
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonFault(Exception):
    """The message gives the cause and the next step."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


def parse_json(text: str) -> Any:
    """The one value in `text`, within our limits. Raises JsonFault."""
    value, end = _value(text, _skip(text, 0))
    if (rest := _skip(text, end)) < len(text):
        raise JsonFault("This is not valid JSON: there is more text after the value. Remove it.", rest)
    return value


def json_text(value: Any) -> str:
    """On one line, also for the tools that break lines at U+2028 and the like."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda match: f"\\u{ord(match[0]):04x}", text)


def _skip(text: str, offset: int) -> int:
    match = _SPACE.match(text, offset)
    return match.end() if match else offset


def _value(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
        if _SURROGATE.search(text, start, end):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        advice = "Use straight double quotes, and no comments or trailing commas."
        raise JsonFault(f"This is not valid JSON: {cause} (column {error.colno}). {advice}", error.pos) from None
    except RecursionError:
        raise JsonFault(TOO_DEEP, start) from None
    except UnicodeEncodeError:
        raise JsonFault("A `\\u` escape here is half of a character, as in a cut emoji. Remove it.", start) from None
    except ValueError:
        raise JsonFault("A number here has too many digits. Put it in quotes.", start) from None
    if text.count("[", start, end) + text.count("{", start, end) > MAX_NESTING and _too_deep(value):
        raise JsonFault(TOO_DEEP, start)
    return value, end


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        nested = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [item for items in nested for item in items]
    return bool(level)


def _parts(text: str, start: int) -> Iterator[tuple[str, Any, Span]]:
    """The key, value and span of each part of the array or object that opens at `start`."""
    closing = "]" if text[start] == "[" else "}"
    at = _skip(text, start + 1)
    while not text.startswith(closing, at):
        key = ""
        if closing == "}":
            key, at = _value(text, at)
            at = _skip(text, _skip(text, at) + 1)
        value, end = _value(text, at)
        yield key, value, Span(at, end)
        at = _skip(text, end)
        if text.startswith(",", at):
            at = _skip(text, at + 1)
        elif not text.startswith(closing, at):
            raise JsonFault(f"This is not valid JSON: a `,` or `{closing}` is missing after this row. Add it.", end)


class JsonRows:
    """An array of rows, an object around one such array, or rows one after another."""

    def __init__(self, text: str, suffix: str) -> None:
        self._text = text
        self._start = _skip(text, 0)
        self._is_document = suffix == ".json"

    def table(self) -> Table:
        text, table = self._text, Table()
        if text.count("\n{") > MAX_ROWS:
            raise Refused(TOO_MANY_ROWS)
        lines = Lines(text)
        try:
            if found := self._array():
                array, table.around = found
                end = array + 1
                for _, row, span in _parts(text, array):
                    table.add(lines.number(span.start), span.start, row)
                    end = span.end
                if array == self._start and not re.compile(r"[\s,]*\]\s*").fullmatch(text, end):
                    message = "There is more text after the array of rows. Keep one array, or one object on each line."
                    raise JsonFault(message, end)
            elif self._is_document or re.compile(r"\{\s*?[\r\n]").match(text, self._start):
                at = self._start
                while at < len(text):
                    row, end = _value(text, at)
                    table.add(lines.number(at), at, row)
                    at = _skip(text, end)
            else:
                self._read_lines(lines, table)
        except JsonFault as fault:
            raise Refused(str(fault), lines.number(min(fault.offset, len(text.rstrip())))) from None
        return table

    def _read_lines(self, lines: Lines, table: Table) -> None:
        """One bad line leaves the others readable."""
        for number in range(1, len(lines) + 1):
            span = lines.span(number)
            line = self._text[span.start : span.end]
            if (indent := _skip(line, 0)) < len(line):
                try:
                    table.add(number, span.start + indent, parse_json(line))
                except JsonFault as fault:
                    table.reject(number, "invalid-json", str(fault))

    def _array(self) -> tuple[int, dict[str, Any]] | None:
        """Where the array of rows opens, if they are in one, and the other keys of an object around it."""
        if self._text.startswith("[", self._start):
            return self._start, {}
        if not self._is_document or not self._text.startswith("{", self._start):
            return None
        whole, end = _value(self._text, self._start)
        if _skip(self._text, end) < len(self._text):
            return None
        if (key := rows_key(whole)) is not None:
            starts = [span.start for name, _, span in _parts(self._text, self._start) if name == key]
            if len(starts) > 1:
                raise JsonFault(f"{quoted(key)} is given twice. Join the two lists.", starts[1])
            return starts[0], around(whole, key)
        refuse_columns(whole)
        return None

    def set(self, offset: int, column: str, value: Any) -> list[Edit]:
        try:
            spans = {key: span for key, _, span in _parts(self._text, offset)} if self._opens_row(offset) else {}
        except JsonFault:
            spans = {}
        if not spans:
            raise moved()
        if span := spans.get(spelling(column, list(spans))):
            return [Edit(span, json_text(value))]
        end = max(spans.values()).end
        gap = self._text[offset + 1 : _skip(self._text, offset + 1)] or " "
        return [Edit(Span(end, end), f",{gap}{json_text(column)}: {json_text(value)}")]

    def _opens_row(self, offset: int) -> bool:
        return self._text.startswith("{", offset) and isinstance(_value(self._text, offset)[0], dict)

    def append(self, rows: Sequence[Mapping[str, Any]]) -> list[Edit]:
        text, newline, columns = self._text, line_end(self._text), self.table().columns
        written = [json_text({spelling(name, columns): value for name, value in row.items()}) for row in rows]
        if found := self._array():
            array = found[0]
            spans = [span for _, _, span in _parts(text, array)]
            end = spans[-1].end if spans else array + 1
            gap = text[array + 1 : spans[0].start] if spans else ""
            gap = gap if gap.strip(" ") else newline + "  "
            return [Edit(Span(end, end), "," * bool(spans) + ",".join(gap + row for row in written))]
        if self._is_document and self._start == len(text):
            written = ["[", f",{newline}".join(f"  {row}" for row in written), "]"]
        opening = "" if self._start == len(text) or text.endswith(("\n", "\r")) else newline
        return [Edit(Span(len(text), len(text)), opening + "".join(row + newline for row in written))]
