"""The config's keys as data: a JSON Schema for other tools, and the same facts for our own editor features."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from gepa_lsp.project.config import Config
from gepa_lsp.project.toml_spans import Key

_TYPES = {
    "string": "text in quotes",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list of texts in quotes",
    "object": "a table",
}


@dataclass(frozen=True, slots=True)
class KeyInfo:
    """`type` is in words. `default` is None where there is none."""

    description: str
    type: str
    choices: tuple[str, ...] = ()
    default: Any = None
    required: bool = False
    is_table: bool = False


def json_schema() -> dict[str, Any]:
    """For one file. No key is required in it, since a prompt's own config may set part of a table."""
    schema = _plain(_generated(), drop="required")
    scorer = schema["properties"]["scorer"]
    one = {"anyOf": scorer["items"]["oneOf"]}
    schema["properties"]["scorer"] = {
        "description": scorer["description"],
        "anyOf": [one, {"type": "array", "items": one}],
    }
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "gepa.toml", **schema}


def keys(table: Key = (), scorer_type: str | None = None) -> Mapping[str, KeyInfo]:
    """The keys that `table` takes: the tables for `()`, and for a scorer those of its type, else of every type."""
    if not table:
        return _keys(_tables())
    if table[0] != "scorer":
        return _keys(_tables()["properties"].get(table[0], {})) if len(table) == 1 else {}
    types = scorer_types()
    chosen = [types[scorer_type]] if scorer_type and scorer_type in types else list(types.values())
    described = " ".join(f"`{name}`: {own['type'].description}" for name, own in types.items())
    kind = KeyInfo(described, _TYPES["string"], tuple(types), "exact")
    found = {"type": kind}
    for own in chosen:
        found |= {name: info for name, info in own.items() if name not in found}
    return found


@cache
def scorer_types() -> Mapping[str, Mapping[str, KeyInfo]]:
    variants = _tables()["properties"]["scorer"]["items"]["oneOf"]
    return {variant["properties"]["type"]["const"]: _keys(variant) for variant in variants}


def _keys(table: Mapping[str, Any]) -> dict[str, KeyInfo]:
    found = {}
    for name, key in table.get("properties", {}).items():
        kind = "object" if name == "scorer" else key["type"]
        required = name in table.get("required", ())
        choices, default = tuple(key.get("enum", ())), key.get("default")
        words = _TYPES[kind] if isinstance(kind, str) else 'a number, or "default"'
        is_table = kind == "object" and not key.get("additionalProperties")
        found[name] = KeyInfo(key["description"], words, choices, default, required, is_table)
    return found


@cache
def _generated() -> dict[str, Any]:
    return Config.model_json_schema()


@cache
def _tables() -> Any:
    return _plain(_generated())


def _plain(node: Any, drop: str = "") -> Any:
    """Pydantic's schema with references written out, and without titles or the null that TOML lacks."""
    if isinstance(node, list):
        return [_plain(item, drop) for item in node]
    if not isinstance(node, dict):
        return node
    node = {**node.get("anyOf", [{}])[0], **node}
    if "$ref" in node:
        node = {**_generated()["$defs"][node["$ref"].rpartition("/")[2]], **node}
    skipped = ("anyOf", "$ref", "$defs", "title", "discriminator", drop)
    return {name: _plain(value, drop) for name, value in node.items() if name not in skipped and value is not None}
