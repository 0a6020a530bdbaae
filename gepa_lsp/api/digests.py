"""Telling the caller's examples apart, whatever kind of object they are."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from inspect import isclass, ismodule, isroutine
from typing import Any

from gepa_lsp.text.limits import MAX_NESTING

# Further down, an example's attributes lead into clients and the like rather than to its data.
_DEEPEST_OBJECT = 4


def digest(value: Any) -> str:
    return _hashed(json.dumps(described(value)))


def format_1_digest(value: Any) -> str:
    """It went by `repr`, so it cannot tell apart objects that have none of their own."""

    def describe(part: Any) -> Any:
        return sorted(map(format_1_digest, part)) if isinstance(part, set | frozenset) else _without_address(part)

    return _hashed(json.dumps(value, default=describe, skipkeys=True))


def described(value: Any, within: tuple[int, ...] = (), objects: int = 0) -> Any:
    """As JSON values, without what differs between processes: the order of a set, and addresses.

    `within` are the ids of the values that lead to this one, and `objects` counts those that are no containers.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in within or len(within) > MAX_NESTING:
        return type(value).__name__
    within = (*within, id(value))
    if isinstance(value, Mapping):
        return {_name(name): described(item, within, objects) for name, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [described(item, within, objects) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=json.dumps)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isclass(value) or isroutine(value) or ismodule(value) or objects >= _DEEPEST_OBJECT:
        return _without_address(value)
    # An array or a table prints only its edges, and an image only its size.
    for method in ("tolist", "to_dict", "tobytes"):
        with suppress(Exception):
            return described(getattr(type(value), method)(value), within, objects + 1)
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    parts = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    if " at 0x" in repr(value):
        return described({name: part for name, part in parts.items() if not name.startswith("__")}, within, objects + 1)
    # Beside a `repr` of the object's own, private attributes are more likely caches than data.
    public = {name: part for name, part in parts.items() if not name.startswith("_")}
    return [repr(value), described(public, within, objects + 1)]


def _name(key: Any) -> str:
    return key if isinstance(key, str) else _without_address(key)


def _without_address(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
