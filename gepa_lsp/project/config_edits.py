"""Setting one key of a config, with the user's comments and layout left as they are."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli

from gepa_lsp.project.formats.table import line_end
from gepa_lsp.project.layers import toml_string
from gepa_lsp.project.toml_spans import entries
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.text.spans import Edit, Span, apply_edits


def with_key(path: Path, text: str, key: tuple[str, ...], value: str | None) -> str:
    """The config's `text` with `key` set, or without it if `value` is None. Raises BadInput."""
    changed = apply_edits(text, _edits(text, key, value))
    try:
        before, after = (dict(_settings(tomli.loads(it.removeprefix("\ufeff")))) for it in (text, changed))
        is_right = after.pop(key, None) == value and after == {it: before[it] for it in before if it != key}
    except tomli.TOMLDecodeError:
        is_right = False
    if not is_right:
        wish = "take it out" if value is None else f"set it to {toml_string(value)}"
        message = f"`{'.'.join(key)}` cannot be changed the way that this file is laid out. Please {wish} yourself."
        raise BadInput([Problem(path, 1, message)])
    return changed


def _settings(table: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in table.items():
        yield from _settings(value, (*above, name)) if isinstance(value, dict) else [((*above, name), value)]


def _edits(text: str, key: tuple[str, ...], value: str | None) -> list[Edit]:
    known, lines, newline = entries(text), Lines(text), line_end(text)
    written = known[key].value if key in known else None
    if value is None:
        line = lines.span(lines.number(written.start)) if written else None
        return [Edit(Span(line.start, line.end + len(newline)), "")] if line else []
    if written:
        return [Edit(written, toml_string(value))]
    for length in range(len(key) - 1, 0, -1):
        if (entry := known.get(key[:length])) is None:
            continue
        setting = f"{'.'.join(map(_spelled, key[length:]))} = {toml_string(value)}"
        if entry.value:
            inside, is_empty = entry.value.start + 1, not text[entry.value.start : entry.value.end].strip("{} \t")
            return [Edit(Span(inside, inside), f" {setting}{' ' if is_empty else ','}")]
        line = lines.span(lines.number(entry.key.start))
        if re.match(r"[\s\ufeff]*\[", text[line.start : line.end]):
            end = _table_end(lines, text, lines.number(entry.key.start))
            return [Edit(Span(end, end), newline + setting)]
    table = f"[{key[0]}]{newline}{'.'.join(map(_spelled, key[1:]))} = {toml_string(value)}{newline}"
    return [Edit(Span(len(text.rstrip()), len(text)), newline * 2 * bool(text.strip()) + table)]


def _table_end(lines: Lines, text: str, header: int) -> int:
    """The end of the last line that sets something in the table that starts on line `header`."""
    end = lines.span(header).end
    for entry in (it for it in entries(text).values() if it.key.start > end):
        line = lines.span(lines.number(entry.key.start))
        if entry.key.start > end and text[line.start : line.end].lstrip().startswith("["):
            break
        end = max(end, lines.span(lines.number((entry.value or entry.key).end)).end)
    return end


def _spelled(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_string(name)
