"""YAML: a list of rows, a mapping around one such list (as a prompt is around its `testData`), or a row a document."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from gepa_lsp.project.formats.json_rows import json_text
from gepa_lsp.project.formats.spellings import SpelledTable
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
from gepa_lsp.prompts.spelled import spelled
from gepa_lsp.text.limits import MAX_ROWS
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.spans import Edit, Span
from gepa_lsp.text.yaml import Node, YamlError, load, load_all

# As in `ticket: Order #12 is late`.
_CUT = re.compile(r" #\w")


class YamlRows:
    """Values are written as JSON, which is YAML too and leaves no doubt about their types."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._lines = Lines(text)

    @cached_property
    def _found(self) -> tuple[Node | None, Sequence[Node], dict[str, Any]]:
        """The list that holds the rows, if one does; the rows; and the other keys of a mapping around that list."""
        if self._text.count("\n- ") > MAX_ROWS:
            raise Refused(TOO_MANY_ROWS)
        try:
            documents = load_all(self._text)
        except YamlError as error:
            raise Refused(str(error), self._lines.number(error.offset)) from None
        if len(documents) == 1:
            top = documents[0]
            if isinstance(top.value, list):
                return top, top.items, {}
            if top.fields and (key := "testData" if top.get("testData") else rows_key(top.value)) is not None:
                return top.fields[key], top.fields[key].items, around(top.value, key)
            refuse_columns(top.value)
        return None, documents, {}

    def table(self) -> Table:
        table = SpelledTable()
        _, rows, table.around = self._found
        for row in rows:
            line = self._lines.number(row.span.start)
            table.add(line, row.span.start, {} if row.value is None else row.value)
            if differing := {name: it for name, cell in row.fields.items() if (it := spelled(cell)) != cell.value}:
                table.spelled[line, row.span.start] = differing
            for cell in row.fields.values():
                if not cell.style and _CUT.match(self._text, cell.span.end):
                    message = (
                        "YAML drops the `#` and the rest of this line. Quote the value, or start a comment with `# `."
                    )
                    table.findings.add(self._lines.number(cell.span.end), "cut-value", message, "warning")
        return table

    def set(self, offset: int, column: str, value: Any) -> list[Edit]:
        row = next((row for row in self._rows_near(offset) if row.span.start >= offset), None)
        if not row or not row.fields or self._lines.number(row.span.start) != self._lines.number(offset):
            raise moved()
        own = {name: it for name, it in row.fields.items() if it.key and row.span.start <= it.key.start < row.span.end}
        if not own:
            raise Refused("This row is an alias of another. Write it out first.", self._lines.number(offset))
        name = spelling(column, list(row.fields))
        if (old := own.get(name)) and old.key:
            return [
                Edit(
                    Span(old.key.end, max(self._end(old), self._text.index(":", old.key.end) + 1)),
                    f": {json_text(value)}",
                )
            ]
        # Before the first key, since where a block of text ends is a subtle matter.
        first = min(it.key for it in own.values() if it.key).start
        gap = ", " if row.style == "{" else line_end(self._text) + " " * self._column(first)
        return [Edit(Span(first, first), _pair(name, value) + gap)]

    def append(self, rows: Sequence[Mapping[str, Any]]) -> list[Edit]:
        (holder, old, _), newline, columns = self._found, line_end(self._text), self.table().columns
        pairs = [[_pair(spelling(name, columns), value) for name, value in row.items()] for row in rows]
        if holder and holder.style == "[":
            end = old[-1].span.end if old else holder.span.end - 1
            return [Edit(Span(end, end), ", " * bool(old) + ", ".join(f"{{{', '.join(row)}}}" for row in pairs))]
        if old and not holder:
            end, lines = len(self._text), [line for row in pairs for line in ("---", *row)]
        else:
            end = self._after(old[-1]) if old else len(self._text)
            indent = " " * self._column(self._text.rindex("-", 0, old[0].span.start)) if old else ""
            lines = [f"{indent}{'  ' if at else '- '}{pair}" for row in pairs for at, pair in enumerate(row)]
        opening = "" if self._text[:end].lstrip("\ufeff")[-1:] in ("", "\n", "\r") else newline
        return [Edit(Span(end, end), opening + "".join(line + newline for line in lines))]

    def _rows_near(self, offset: int) -> Sequence[Node]:
        """An item of a block list is parsed alone, unless it needs the rest of the file, as an alias does."""
        start = self._lines.span(self._lines.number(offset)).start
        if dash := re.fullmatch(r"( *)- +", self._text[start:offset]):
            following = re.compile(rf"[\r\n] {{0,{len(dash[1])}}}[^\s#]").search(self._text, offset)
            with suppress(YamlError):
                return load(self._text, Span(start, following.start() if following else len(self._text))).items
        return self._found[1]

    def _end(self, node: Node) -> int:
        """A block of text takes in the line ends after it."""
        return node.span.start + len(self._text[node.span.start : node.span.end].rstrip())

    def _after(self, node: Node) -> int:
        """The start of the first line that holds nothing of `node`."""
        rest = re.compile(r"(?<=[\r\n])|[^\r\n]*(?:\r\n|\r|\n)?").match(self._text, node.span.end)
        return rest.end() if rest else node.span.end

    def _column(self, offset: int) -> int:
        start = self._lines.span(self._lines.number(offset)).start
        return len(self._text[start:offset].lstrip("\ufeff"))


def _pair(name: str, value: Any) -> str:
    return f"{name if re.fullmatch(r'[A-Za-z_][A-Za-z0-9_]*', name) else json_text(name)}: {json_text(value)}"
