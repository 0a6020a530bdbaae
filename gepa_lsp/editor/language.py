"""Completion, hovers on config keys, and go to definition."""

import json
import re
from collections.abc import Mapping

from gepa_lsp.editor.items import Completion, Place
from gepa_lsp.editor.view import View
from gepa_lsp.project.schema import KeyInfo, keys
from gepa_lsp.project.toml_spans import Entry, Key, cursor, entries
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.spans import Edit, Span

# Up to the name being typed: after `{{`, `{{#each`, `{{json` or `{% if`; in a `{var}` prompt, after one brace.
_IN_TAG = re.compile(r"(?:\{\{|\{%)[^{}\"'\n]*?(?<![\w.#/>@])(\w*)\Z")
_IN_DIALECT = {
    "format": re.compile(r"(?<!\{)\{(\w*)\Z"),
    "go": re.compile(r"\{\{[^{}\"\n]*?(?<![\w.$)])(\.?\w*)\Z"),
    "copilot": re.compile(r"\$\{input:(\w*)\Z"),
}
_WORD = re.compile(r"\w*")
_EQUALS = re.compile(r"[ \t]*=")
_LOOK_BACK = 200


def column_completions(view: View, text: str, offset: int) -> list[Completion]:
    """The dataset's columns, inside a placeholder. The reference is left out: the model must not see it."""
    project, start = view.project, max(offset - _LOOK_BACK, 0)
    dialect = project.prompt.dialect
    patterns = (_IN_DIALECT.get(dialect, _IN_TAG), _IN_TAG)
    typed = next(filter(None, (pattern.search(text, start, offset) for pattern in patterns)), None)
    if typed is None:
        return []
    rest = _WORD.match(text, offset)
    word = Span(typed.start(1), rest.end() if rest else offset)
    row = view.examples.first.row if view.examples.first else {}
    columns = {name: column for dataset in project.datasets for name, column in dataset.placeholders.items()}
    dot = "." * (dialect == "go")
    return [
        Completion(dot + name, "column", excerpt(as_text(row.get(column, "")), 60), Edit(word, dot + name))
        for name, column in columns.items()
    ]


def config_completions(text: str, offset: int) -> list[Completion]:
    at = cursor(text, offset)
    if at is None:
        return []
    known = entries(text)
    valid = _keys(at.table, text, known)
    if at.kind == "value":
        info = valid.get(at.key or "")
        choices = () if info is None else (True, False) if isinstance(info.default, bool) else info.choices
        return [Completion(value, "value", "", Edit(at.word, value)) for value in map(json.dumps, choices)]
    taken = {key for key, entry in known.items() if entry.key != at.word}
    ending = "" if at.kind == "table" or _EQUALS.match(text, at.word.end) else " = "
    return [
        Completion(name, "key", info.description, Edit(at.word, name + ending))
        for name, info in valid.items()
        if info.is_table == (at.kind == "table") and (info.is_table or (*at.table, name) not in taken)
    ]


def config_hover(text: str, offset: int) -> str | None:
    known = entries(text)
    for key, entry in known.items():
        if _holds(entry.key, offset) and (info := _keys(key[:-1], text, known).get(str(key[-1]))):
            parts = [f"**{key[-1]}**", info.description]
            if info.choices:
                parts.append(f"One of {', '.join(f'`{json.dumps(choice)}`' for choice in info.choices)}.")
            if info.default not in (None, "", [], {}):
                parts.append(f"Default: `{json.dumps(info.default)}`.")
            return "\n\n".join(parts)
    return None


def definitions(view: View, text: str, offset: int) -> list[Place]:
    """The file that the config names here and, in a Python file, the function."""
    project = view.project
    for key, entry in reversed(list(entries(text).items())):
        if entry.value and _holds(Span(entry.key.start, entry.value.end), offset):
            # One `[scorer]` table is read as the first of several.
            path = project.paths.get(key) or project.paths.get((key[0], 0, *key[1:]))
            if path is None:
                return []
            source = project.sources.get(path, "")
            name = text[entry.value.start : entry.value.end].strip("\"'").rpartition(":")[2]
            found = re.search(rf"^(?:async +)?def +({re.escape(name)})\b", source, re.MULTILINE)
            return [Place(path, Lines(source).number(found.start()), Span(*found.span(1))) if found else Place(path)]
    return []


def _keys(table: Key, text: str, known: Mapping[Key, Entry]) -> Mapping[str, KeyInfo]:
    """A scorer's keys depend on its type."""
    kind = known[*table, "type"].value if (*table, "type") in known else None
    return keys(table, text[kind.start : kind.end].strip("\"'") if kind else None)


def _holds(span: Span, offset: int) -> bool:
    return span.start <= offset <= span.end
