"""Telling the caller's examples apart, whatever kind of object they are."""

import hashlib
import json
import re
from collections.abc import Mapping
from inspect import isclass, ismodule, isroutine
from typing import Any

# Further down, an example's attributes lead into clients and the like rather than to its data.
_DEEPEST_OBJECT = 4


def digest(value: Any) -> str:
    return _hashed(json.dumps(described(value)))


def format_1_digest(value: Any) -> str:
    """It went by `repr`, so it cannot tell apart objects that have none of their own."""

    def describe(part: Any) -> Any:
        return sorted(map(format_1_digest, part)) if isinstance(part, set | frozenset) else _without_address(part)

    return _hashed(json.dumps(value, default=describe, skipkeys=True))


def described(value: Any, depth: int = 0) -> Any:
    """As JSON values, without what differs between processes: the order of a set, and addresses."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {_without_address(name): described(item, depth) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item, depth) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((described(item, depth) for item in value), key=json.dumps)
    if isclass(value) or isroutine(value) or ismodule(value) or depth >= _DEEPEST_OBJECT:
        return _without_address(value)
    # An array or a table prints only its edges, and an image only its size.
    for method in ("tolist", "to_dict", "tobytes"):
        if callable(getattr(type(value), method, None)):
            return described(getattr(value, method)(), depth + 1)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    slots = {
        name: getattr(value, name, None) for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())
    }
    parts = {name: part for name, part in (slots | getattr(value, "__dict__", {})).items() if not name.startswith("__")}
    # Private attributes are often caches, so they count only where there is nothing else to go by.
    public = {name: part for name, part in parts.items() if not name.startswith("_")}
    if not public and " at 0x" not in repr(value):
        return _without_address(value)
    return described(public or parts, depth + 1) or _without_address(value)


def _without_address(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
