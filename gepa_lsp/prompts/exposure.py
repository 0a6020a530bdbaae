"""Which parts of a row's values a template really uses. No model is sent the rest.

Each template language has its own ways into a value, so this does not read the template. It changes one part of the
value at a time, and sees whether the request changes.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.problems import BadInput

# True for all of a value, or else the masks of the parts that are used, by key or index.
_Mask = bool | dict[Any, "_Mask"]
_Path = tuple[Any, ...]
# After so many trials on one row, a part counts as used only if its text stands in the request.
_MOST_TRIALS = 200
_SHORTEST_TELLING = 4
_MOST_SHAPES = 1000


class Exposure:
    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._masks: dict[Hashable, _Mask] = {}

    def of(self, values: Mapping[str, Any], whole: Collection[str] = ()) -> dict[str, Any]:
        """Those named in `whole` are known to be sent as they are."""
        prompt = self._prompt
        names = dict.fromkeys(
            [*whole, *prompt.optional_columns, *prompt.variables, *(values if prompt.reads_row else ())]
        )
        given = {name: values[name] for name in names if name in values}
        sure = {
            *whole,
            *(name for name in (*prompt.optional_columns, *prompt.variables) if not _parts(given.get(name))),
        }
        if not (doubtful := {name: value for name, value in given.items() if name not in sure}):
            return given
        if (mask := self._masks.get(shape := _shape(given))) is None:
            trial = _Trial(prompt, values)
            mask = {name: found for name, value in doubtful.items() if (found := trial.mask((name,), value))}
            if trial.left and trial.request and len(self._masks) < _MOST_SHAPES:
                self._masks[shape] = mask
        used = _cut(doubtful, mask)
        return {name: used.get(name, value) for name, value in given.items() if name in sure or name in used}


class _Trial:
    def __init__(self, prompt: Prompt, values: Mapping[str, Any]) -> None:
        self._prompt, self._values, self.left = prompt, dict(values), _MOST_TRIALS
        self.request = self._render(self._values)

    def mask(self, path: _Path, value: Any) -> _Mask:
        if not self.request:
            return False
        if not (parts := _parts(value)):
            if not self.left:
                return len(text := as_text(value)) >= _SHORTEST_TELLING and text in self.request
            # One stand-in is false and one true, so that a condition on the value shows too.
            return self._matters(path, None) or self._matters(path, "\0")
        if self.left and not self._matters(path, None):
            return False
        if as_text(value) in self.request:
            return True
        return {key: found for key, part in parts if (found := self.mask((*path, key), part))}

    def _matters(self, path: _Path, stand_in: Any) -> bool:
        self.left = max(self.left - 1, 0)
        return self._render(_replaced(self._values, path, stand_in)) != self.request

    def _render(self, values: Mapping[str, Any]) -> str:
        try:
            return "\0".join(f"{it['role']}\0{as_text(it['content'])}" for it in self._prompt.render(values))
        except BadInput:
            return ""


def _parts(value: Any) -> list[tuple[Any, Any]]:
    parts: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, Mapping | list):
        parts = value.items() if isinstance(value, Mapping) else enumerate(value)
    return list(parts)


def _shape(value: Any) -> Hashable:
    """Rows of one shape have the same parts named, so the trials on one serve for all."""
    return tuple((key, _shape(part)) for key, part in _parts(value)) or bool(value)


def _replaced(value: Any, path: _Path, stand_in: Any) -> Any:
    if not path:
        return stand_in
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], stand_in)
    return copy


def _cut(value: Any, mask: _Mask) -> Any:
    if not isinstance(mask, dict):
        return value
    parts = {key: _cut(part, mask[key]) for key, part in _parts(value) if key in mask}
    return parts if isinstance(value, Mapping) else list(parts.values())
