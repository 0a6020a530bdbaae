"""Dotprompt's schemas, as JSON Schema."""

import re
from typing import Any

from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.fields import place
from gepa_lsp.prompts.model import Schema
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.yaml import Node

TYPES = ("string", "number", "integer", "boolean", "null", "object", "array")
_KEY = re.compile(r"(?P<name>[^(?]*)(?P<optional>\??) *(?:\((?P<kind>[^,]*)(?:,(?P<about>.*))?\))?", re.DOTALL)
_MAX_FIELDS = 10_000


class Converter:
    """`unresolved` collects the names of schemas that only the application defines."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._fields = 0
        self.unresolved: list[tuple[str, Node]] = []

    def convert(self, node: Node) -> Schema:
        value = node.value
        if isinstance(value, dict):
            kind = value.get("type")
            # A field may be called `type` or `properties`, so the other keys must be JSON Schema's too.
            if isinstance(value.get("properties"), dict) and kind in (None, "object"):
                return json_schema(self._document, node, {"type": "object", **value})
            if (kind in TYPES or isinstance(kind, list)) and not any(map(_is_field, node.fields.items())):
                return json_schema(self._document, node, value)
            if {"$schema", "$ref", "anyOf", "oneOf", "allOf"} & value.keys():
                return json_schema(self._document, node, value)
        return self._type(node)

    def _type(self, node: Node) -> Schema:
        self._fields += 1
        if self._fields > _MAX_FIELDS:
            self._document.refuse(node.span, f"The schema passes the limit of {_MAX_FIELDS:,} fields. Simplify it.")
        if isinstance(node.value, dict):
            return self._object(node)
        name, _, about = (part.strip() for part in node.text.partition(","))
        if not name:
            message = "A type is expected here, as in `name: string`, `tags(array): string` or `size(enum): [S, M]`."
            self._document.report(place(self._document, node), message)
        elif name not in (*TYPES, "any"):
            self.unresolved.append((name, node))
        return _described({"type": name} if name in TYPES else {}, about)

    def _object(self, node: Node) -> Schema:
        schema: Schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
        for key, child in node.fields.items():
            parts = _KEY.fullmatch(key)
            if key == "(*)":
                schema["additionalProperties"] = self._type(child)
            elif not parts or (field := self._field((parts["kind"] or "").strip(), child)) is None:
                forms = "`name`, `name?`, `name(array)`, `name(object)`, or `name(enum)` with a list"
                message = f"`{excerpt(key, 60)}` is not a Picoschema field. Write {forms}."
                self._document.report(place(self._document, child), message)
            else:
                name = parts["name"].strip()
                field = nullable(field) if parts["optional"] else field
                schema["properties"][name] = _described(field, (parts["about"] or "").strip())
                schema["required"] += [] if parts["optional"] else [name]
        return {key: value for key, value in schema.items() if value != []}

    def _field(self, kind: str, node: Node) -> Schema | None:
        if kind == "array":
            return {"type": "array", "items": self._type(node)}
        if kind == "enum" and isinstance(node.value, list):
            return {"enum": node.value}
        return self._type(node) if kind in ("", "object") else None


def json_schema(document: Document, node: Node, schema: Any) -> Schema:
    """`schema`, if the parts of it that we read have the right shape."""
    required = schema.get("required", []) if isinstance(schema, dict) else None
    names = isinstance(required, list) and all(isinstance(name, str) for name in required)
    if names and isinstance(schema.get("properties", {}), dict):
        return dict(schema)
    message = "This is not a JSON Schema. Give a mapping, with `properties` a mapping and `required` a list of names."
    document.report(place(document, node), message)
    return {}


def _is_field(entry: tuple[str, Node]) -> bool:
    key, node = entry
    return key != "type" and (key.endswith(("?", ")")) or node.text.partition(",")[0] in TYPES[:4])


def nullable(schema: Schema) -> Schema:
    if "enum" in schema and None not in schema["enum"]:
        schema = schema | {"enum": [*schema["enum"], None]}
    return schema | {"type": [schema["type"], "null"]} if schema.get("type", "null") != "null" else schema


def _described(schema: Schema, about: str) -> Schema:
    return schema | {"description": about} if about else schema
