"""Output schemas, as providers need them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

Schema = dict[str, Any]

_ONE = ("items", "additionalProperties", "not")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "$defs", "definitions")
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def schema_in(response_format: object) -> Schema | None:
    match response_format:
        case {"json_schema": {"schema": dict(schema)}}:
            return schema
    return None


def parts(schema: object, path: str = "") -> Iterator[tuple[str, Schema]]:
    """The schema and every schema inside it, each with the dotted name of its field."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword, value in schema.items():
        if keyword in _ONE:
            yield from parts(value, path)
        elif keyword in _LISTS and isinstance(value, list):
            yield from (part for item in value for part in parts(item, path))
        elif keyword in _NAMED and isinstance(value, dict):
            yield from (part for name, item in value.items() for part in parts(item, f"{path}.{name}".lstrip(".")))


def type_enums(schema: Schema) -> None:
    """Write out the type that each enum's values imply. Without one, LiteLLM gives Gemini an object in its place."""
    for _, part in list(parts(schema)):
        if not isinstance(values := part.get("enum"), list) or isinstance(part.get("type"), str):
            continue
        by_type: dict[str | None, list[object]] = {}
        for value in values:
            by_type.setdefault(_TYPES.get(type(value)), []).append(value)
        if by_type and None not in by_type:
            choices = [{"type": kind, **({} if kind == "null" else {"enum": its})} for kind, its in by_type.items()]
            part.pop("type", None)
            del part["enum"]
            # It loses the values beside a list of types too.
            part.update(choices[0] if len(choices) == 1 else {"anyOf": choices})


def strict_fault(schema: Schema) -> str | None:
    """Why OpenAI would refuse this schema under `strict`, as the end of a sentence."""
    if schema.get("type") != "object" and "$ref" not in schema:
        return "its top level is not an object"
    for path, part in parts(schema):
        where = f"`{path}`" if path else "its top level"
        if keyword := next((it for it in ("allOf", "oneOf", "not", "if") if it in part), None):
            return f"{where} uses `{keyword}`"
        if not part.keys() & {"type", "anyOf", "$ref", "enum"}:
            return f"{where} has no `type`"
        if part.get("type") == "array" and "items" not in part:
            return f"{where} is an array with no `items`"
        if "properties" not in part and part.get("type") not in ("object", ["object", "null"]):
            continue
        if part.get("additionalProperties") is not False:
            return f"{where} lacks `additionalProperties: false`"
        fields, required = part.get("properties"), part.get("required")
        for name in fields if isinstance(fields, dict) else ():
            if not isinstance(required, list) or name not in required:
                return f"{where} does not list `{name}` under `required`"
    return None


def asked_in_words(response_format: Mapping[str, Any]) -> str:
    """For a model that cannot be held to the format."""
    schema = schema_in(response_format)
    shape = f" that follows this JSON Schema: {json.dumps(schema, ensure_ascii=False)}" if schema else "."
    return f"Reply with only JSON{shape}"
