"""A value inside a row, named by a dotted path such as `answer.aliases` or `choices.0`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_INDEX = re.compile(r"-?[0-9]{1,9}")


def steps_of(path: str) -> list[str]:
    """`a.0.b` and `a[0].b` are the same path."""
    return [step for step in re.split(r"[.\[\]]", path) if step]


def value_at(value: Any, steps: list[str]) -> Any:
    """A name steps into each item of a list. Raises LookupError."""
    for taken, step in enumerate(steps):
        value = unpacked(value)
        if isinstance(value, Mapping):
            # Traces have keys with dots in them, such as `input.value`.
            if step not in value and (rest := ".".join(steps[taken:])) in value:
                return value[rest]
            value = value[step]
        elif not isinstance(value, list):
            raise KeyError(step)
        elif _INDEX.fullmatch(step):
            value = value[int(step)]
        else:
            return [value_at(item, steps[taken:]) for item in value]
    return value


def paths_in(row: Mapping[str, Any], depth: int = 3) -> Iterator[str]:
    """Each column, followed by the paths inside it."""
    for name, cell in row.items():
        yield name
        if depth > 1 and isinstance(inner := unpacked(cell), Mapping):
            yield from (f"{name}.{path}" for path in paths_in(inner, depth - 1))


def unpacked(cell: Any) -> Any:
    """The list or object that a spreadsheet's cell spells as JSON. Any other value stays as it is."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{"):
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            return cell
    return cell
