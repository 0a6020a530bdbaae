"""Which parts of a row's values a template really uses. No model is sent the rest.

Each template language has its own ways into a value, so this does not read the template. It changes parts of the
value, and sees whether the request changes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.paths import unpacked
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.problems import BadInput

# The keys and indexes that lead to a part of a row.
_Path = tuple[Any, ...]
_Parts = dict[_Path, Any]
# After so many trials on one row, a part counts as used only if its text stands in the request.
_MOST_TRIALS = 200
_SHORTEST_TELLING = 4


def exposed(prompt: Prompt, values: Mapping[str, Any], whole: Collection[str] = ()) -> dict[str, Any]:
    """Those named in `whole` are known to be sent as they are."""
    named = (*prompt.optional_columns, *prompt.variables)
    given = {name: values[name] for name in (*whole, *named, *(values if prompt.reads_row else ())) if name in values}
    sure = {*whole, *(name for name in named if not _items(unpacked(given.get(name))))}
    if not (doubtful := {name: value for name, value in given.items() if name not in sure}):
        return given
    used = _cut(doubtful, _Trials(prompt, values).used(doubtful))
    return {name: used.get(name, value) for name, value in given.items() if name in sure or name in used}


class _Trials:
    def __init__(self, prompt: Prompt, values: Mapping[str, Any]) -> None:
        self._prompt, self._values, self._left = prompt, values, _MOST_TRIALS
        self._request = self._render(values)

    def used(self, values: Mapping[str, Any]) -> list[_Path]:
        """A field is tried in all the items of a list at once."""
        fields: dict[_Path, _Parts] = defaultdict(dict)
        for path, value in self._leaves((), values):
            fields[tuple(None if isinstance(step, int) else step for step in path)][path] = value
        return self._among(list(fields.values())) if self._request else []

    def _leaves(self, path: _Path, value: Any) -> Iterator[tuple[_Path, Any]]:
        if not (items := _items(value)) or (path and as_text(value) in self._request):
            yield path, value
        else:
            for key, part in items:
                yield from self._leaves((*path, key), part)

    def _among(self, fields: Sequence[_Parts]) -> list[_Path]:
        parts = {path: value for field in fields for path, value in field.items()}
        if not self._left:
            return self._in_request(parts, _SHORTEST_TELLING)
        if not parts or not self._matter(parts):
            return []
        if len(parts) == 1:
            return [*parts]
        if half := len(fields) // 2:
            return self._among(fields[:half]) + self._among(fields[half:])
        seen = {*self._in_request(parts, 1)}
        return [*seen, *self._among([{path: value} for path, value in parts.items() if path not in seen])]

    def _in_request(self, parts: _Parts, shortest: int) -> list[_Path]:
        return [path for path, it in parts.items() if len(text := as_text(it)) >= shortest and text in self._request]

    def _matter(self, paths: Collection[_Path]) -> bool:
        self._left -= 1
        # One stand-in is false and one true, so that a condition on the value shows too.
        return any(self._render(_replaced(self._values, paths, it)) != self._request for it in (None, "\0"))

    def _render(self, values: Mapping[str, Any]) -> str:
        try:
            return "\0".join(as_text(part) for message in self._prompt.render(values) for part in message.values())
        except BadInput:
            return ""


def _items(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list) else []


def _by_first_step(paths: Collection[_Path]) -> dict[Any, list[_Path]]:
    found = defaultdict(list)
    for path in paths:
        found[path[0]].append(path[1:])
    return found


def _replaced(value: Any, paths: Collection[_Path], stand_in: Any) -> Any:
    if () in paths:
        return stand_in
    copy = dict(value) if isinstance(value, Mapping) else list(value)
    for key, rest in _by_first_step(paths).items():
        copy[key] = _replaced(value[key], rest, stand_in)
    return copy


def _cut(value: Any, paths: Collection[_Path]) -> Any:
    if () in paths:
        return value
    below = _by_first_step(paths)
    parts = {key: _cut(part, below[key]) for key, part in _items(value) if key in below}
    return parts if isinstance(value, Mapping) else list(parts.values())
