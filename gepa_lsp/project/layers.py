"""The config files that apply to a prompt: finding them, merging them, and pointing at a key in them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import tomli

from gepa_lsp.models.base import Role
from gepa_lsp.project.formats.table import line_end
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.toml_spans import Entry, Key, entries
from gepa_lsp.prompts.parse import prompt_name
from gepa_lsp.text.address import file_of, string_name
from gepa_lsp.text.limits import MAX_CONFIG_BYTES
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.plain import printable
from gepa_lsp.text.problems import Fix, Problem, Severity
from gepa_lsp.text.settings import Written
from gepa_lsp.text.spans import Edit, Span

SERVER_KEYS = ("api_base", "api_key_env")
_SPLITS = {"train", "val", "test"}
# A key, a value with no quotes around it, and a comment.
_BARE = re.compile(r"""(\s*[\w.-]+\s*=\s*)([^\s"'\[{#][^"'#]*?)(\s+#.*|\s*)""")


@dataclass(frozen=True)
class Layer:
    """One config file. With an `error` it has no values."""

    path: Path
    text: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    error: Problem | None = None

    @cached_property
    def entries(self) -> Mapping[Key, Entry]:
        return entries(self.text)

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.text)

    @property
    def source(self) -> Path | None:
        """The prompt that this file's own `[prompt] source` names."""
        return next(self._paths("prompt", "source"), None)

    @property
    def named(self) -> list[Path]:
        """Every prompt that this file names."""
        return [*self._paths("prompt", "source"), *self._paths("program", "prompts")]

    def _paths(self, table: str, key: str) -> Iterator[Path]:
        value = found.get(key) if isinstance(found := self.values.get(table), dict) else None
        for text in value if isinstance(value, list) else [value]:
            with suppress(ValueError):
                if isinstance(text, str) and text.strip():
                    yield Written.of(text, self.path.parent, self.path.name.removesuffix(".gepa.toml")).resolve(text)

    def find(self, key: Key) -> tuple[int, Entry | None]:
        """The entry for `key`, else for the nearest table around it, and how many parts of `key` that covers."""
        lone = key[:2] == ("scorer", 0) and isinstance(self.values.get("scorer"), dict)
        own = (key[0], *key[2:]) if lone else key
        for length in range(len(own), 0, -1):
            if entry := self.entries.get(own[:length]):
                return length + lone, entry
        return 0, None


@dataclass(frozen=True)
class Layers:
    """`files` are `gepa.toml` and then the prompt's own config, of those that exist."""

    prompt: Path
    files: tuple[Layer, ...] = ()

    def find(self, key: Key) -> tuple[Layer, Entry | None]:
        """Where `key` was last set, else its table."""
        found = [(*layer.find(key), layer) for layer in reversed(self.files)]
        _, entry, layer = max(found, key=lambda it: it[0], default=(0, None, Layer(file_of(self.prompt))))
        return layer, entry

    def problem(
        self,
        key: Key,
        message: str,
        severity: Severity = "error",
        *,
        code: str = "",
        within: str | None = None,
        instead: Iterable[str] = (),
    ) -> Problem:
        """A problem on the value of `key`, or on the text `within` it. Each text `instead` is offered as a fix."""
        layer, entry = self.find(key)
        if entry is None:
            return Problem(layer.path, 1, message, severity, code=code)
        span = entry.value or entry.key
        at = layer.text.find(within, span.start, span.end) if within else -1
        if within and at >= 0:
            span = Span(at, at + len(within))
        exact = layer.find(key)[0] == len(key) and entry.value and (at >= 0 or not within)
        fixes = tuple(replacement(span, text) for text in instead if exact)
        return Problem(layer.path, layer.lines.number(span.start), message, severity, span, fixes, code)

    def lacking(self, table: str, message: str, lines: Mapping[str, str], severity: Severity = "error") -> Problem:
        """A problem on a table. Each of `lines`, by the title of its fix, is offered to be added to it."""
        problem, (layer, entry) = self.problem((table,), message, severity), self.find((table,))
        line = layer.lines.span(problem.line)
        if not (entry and re.match(r"[\s\ufeff]*\[", layer.text[line.start : line.end])):
            return problem
        end, newline = Span(line.end, line.end), line_end(layer.text)
        return replace(problem, fixes=tuple(Fix(title, (Edit(end, newline + text),)) for title, text in lines.items()))

    def merged(self) -> dict[str, Any]:
        """A fresh copy of the values, key by key, with the scorers as a list."""
        merged: dict[str, Any] = {}
        for layer in self.files:
            for name, table in _written(layer.values, layer.path.parent, prompt_name(self.prompt), 0).items():
                under = merged.get(name)
                both = isinstance(under, dict) and isinstance(table, dict)
                merged[name] = {**_inherited(name, merged[name], table), **table} if both else table
        for table in (it for role in get_args(Role) if isinstance(it := merged.get(role), dict)):
            # TOML has no null, so an empty text takes back what the shared config sets.
            for key in (key for key in SERVER_KEYS if table.get(key) == ""):
                del table[key]
        if isinstance(merged.get("scorer"), dict):
            merged["scorer"] = [merged["scorer"]]
        for scorer in merged["scorer"] if isinstance(merged.get("scorer"), list) else ():
            if isinstance(scorer, dict):
                scorer.setdefault("type", "exact")
        return merged


def replacement(span: Span, text: str) -> Fix:
    return Fix(f"Change to {printable(text)}", (Edit(span, text),))


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def is_config(path: Path) -> bool:
    return path.name == "gepa.toml" or path.name.endswith(".gepa.toml")


def shared_layer(prompt: Path, reader: Reader, workspace: Path | None) -> Layer | None:
    """The nearest `gepa.toml`."""
    folders = [folder for folder in prompt.parents if workspace and folder.is_relative_to(workspace)] or prompt.parents
    return next(filter(None, (read_layer(folder / "gepa.toml", reader) for folder in folders)), None)


def find_layers(prompt: Path, reader: Reader, workspace: Path | None) -> Layers:
    shared = shared_layer(prompt, reader, workspace)
    own = (read_layer(path, reader) for path in reversed(own_configs(prompt)))
    mine = next((it for it in own if it and (not string_name(prompt) or it.source in (None, prompt))), None)
    return Layers(prompt, tuple(filter(None, (shared, mine))))


def own_configs(prompt: Path) -> list[Path]:
    """A string may have its file's name in front, for when another file has a string of the same name."""
    name = prompt_name(prompt)
    stems = [name, f"{file_of(prompt).stem}.{name}"] if string_name(prompt) else [name]
    return [prompt.parent / f"{stem}.gepa.toml" for stem in stems]


def _inherited(name: str, under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """The shared keys that still make sense beside a prompt's own."""
    if name == "scorer" and over.get("type", under.get("type")) != under.get("type"):
        return {key: value for key, value in under.items() if key == "python"}
    if name == "data":
        displaced = _SPLITS if "path" in over else {"path", "split_by"} if _SPLITS & over.keys() else set()
        return {key: value for key, value in under.items() if key not in displaced}
    return under


def _written(value: Any, folder: Path, name: str, depth: int) -> Any:
    """A copy in which each string knows its file. Nothing valid lies deeper than a list in a table."""
    if isinstance(value, str):
        return Written.of(value, folder, name)
    if isinstance(value, dict) and depth < 3:
        return {key: _written(item, folder, name, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and depth < 3:
        return [_written(item, folder, name, depth + 1) for item in value]
    return value


def read_layer(path: Path, reader: Reader) -> Layer | None:
    try:
        text = reader.text(path, MAX_CONFIG_BYTES)
    except OSError as error:
        return Layer(path, error=Problem(path, 1, f"This config cannot be read: {error.strerror}."))
    return None if text is None else reader.remember(("layer", path), text, lambda: _parse(path, text))


def _parse(path: Path, text: str) -> Layer:
    try:
        return Layer(path, text, tomli.loads(re.sub(r"\r(?!\n)", "\n", text.removeprefix("\ufeff"))))
    except tomli.TOMLDecodeError as error:
        return Layer(path, text, error=_syntax_problem(path, text, error))
    except (RecursionError, ValueError):
        message = "A value here is past the limits of TOML: too deeply nested, or a number too long. Remove it."
        return Layer(path, text, error=Problem(path, 1, message))


def _syntax_problem(path: Path, text: str, error: tomli.TOMLDecodeError) -> Problem:
    lines = Lines(text)
    # What is left open is only noticed at the end of the file.
    number = min(error.lineno, lines.number(len(text.rstrip())))
    span = lines.span(number)
    line = text[span.start : span.end]
    advice, fixed = "Write each setting as `key = value` under a `[table]`, with text in quotes.", line
    if re.match("Cannot (declare|overwrite)", error.msg):
        advice = "Set each key and each `[table]` once. Several scorers are written `[[scorer]]`."
    elif line.startswith("```"):
        advice, fixed = "Remove this Markdown code fence.", ""
    elif re.search("[“”‘’\xa0]", line):
        advice = "Use straight quotes and plain spaces, not typographic ones."
        fixed = line.translate(str.maketrans("“”‘’\xa0", "\"\"'' "))
    elif "\\" in line and re.search("(?i)escape|hex value", error.msg):
        advice = "A backslash in double quotes starts an escape. Use single quotes, or / in a path."
        fixed = line.replace('"', "'") if line.count('"') == 2 and "'" not in line else line
    elif re.match("Invalid value|Expected newline", error.msg) and len(line) < 500 and (bare := _BARE.fullmatch(line)):
        advice = "Put text in quotes, write `true` and `false` in lower case, and numbers as in 1000 or 0.5."
        value = bare[2].lower() if bare[2].lower() in ("true", "false") else toml_string(bare[2])
        fixed = line if re.fullmatch(r"[0-9.,\s]+", bare[2]) else bare[1] + value + bare[3]
    fixes = (Fix("Correct this line", (Edit(span, fixed),)),) if fixed != line else ()
    return Problem(path, number, f"This is not valid TOML: {printable(error.msg[:200])}. {advice}", fixes=fixes)
