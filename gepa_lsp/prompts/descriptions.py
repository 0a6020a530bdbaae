"""The descriptions of tools, of their parameters and of a schema's fields: where each is written."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gepa_lsp.prompts import scalars
from gepa_lsp.prompts.body import Slot
from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.tools import Tool, name_of
from gepa_lsp.text import yaml
from gepa_lsp.text.limits import MAX_NESTING
from gepa_lsp.text.spans import Span
from gepa_lsp.text.yaml import Node

# The first part of a description's name as a component.
KINDS = ("tool", "schema")
# A description's name as a component, what it describes, the names that lead to it, and its text.
_Described = tuple[str, str, tuple[str, ...], str]


@dataclass(frozen=True, slots=True)
class Description:
    """`subject` is what it describes, in words."""

    subject: str
    document: Document
    slot: Slot


def of_tools(tools: list[Tool]) -> Iterator[_Described]:
    for tool in tools:
        name, function = name_of(tool), tool["function"]
        yield f"tool/{name}", f"the tool `{name}`", (name,), function.get("description", "")
        for path, text in _fields(function["parameters"], ()):
            field = ".".join(path)
            yield f"tool/{name}/{field}", f"the parameter `{field}` of the tool `{name}`", (name, *path), text


def of_schema(schema: Any) -> Iterator[_Described]:
    for path, text in _fields(schema, ()):
        yield f"schema/{'.'.join(path)}", f"the field `{'.'.join(path)}` in the JSON Schema of the reply", path, text


def without_descriptions(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_descriptions(it) for key, it in value.items() if (key, type(it)) != ("description", str)}
    return [*map(without_descriptions, value)] if isinstance(value, list | tuple) else value


def located(described: Iterator[_Described], document: Document, span: Span, is_json: bool) -> dict[str, Description]:
    """Those that are written as a text of their own in `span`, or after the type of a Picoschema field."""
    if not (wanted := [it for it in described if isinstance(it[3], str) and it[3].strip()]):
        return {}
    # JSON is YAML, apart from its tabs and its escapes for half of a character.
    text = re.sub(r"(?<=\\u)[dD]", "0", document.text.replace("\t", " ")) if is_json else document.text
    try:
        texts = _texts(yaml.load(text, span), (), document.text if is_json else None)
    except yaml.YamlError:
        return {}
    places: dict[str, list[tuple[tuple[str, ...], Node]]] = {}
    for trail, node, said in texts:
        places.setdefault(said, []).append((trail, node))
    found = {}
    for name, subject, path, said in wanted:
        fitting = [(trail, node) for trail, node in places.get(said.strip(), ()) if _leads_to(trail, path)]
        if fitting:
            node = min(fitting, key=lambda place: len(place[0]))[1]
            found[name] = Description(subject, document, _slot(document, node, said, is_json))
    return found


def _fields(schema: Any, path: tuple[str, ...], depth: int = 0) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(schema, dict) or depth > MAX_NESTING:
        return
    for key in ("properties", "$defs", "definitions"):
        for name, field in schema[key].items() if isinstance(schema.get(key), dict) else ():
            if isinstance(field, dict):
                yield (*path, name), field.get("description")
            yield from _fields(field, (*path, name), depth + 1)
    options = (it for key in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(key), list) for it in schema[key])
    for inner in (schema.get("items"), *options):
        yield from _fields(inner, path, depth + 1)


def _texts(node: Node, trail: tuple[str, ...], json_source: str | None) -> Iterator[tuple[tuple[str, ...], Node, str]]:
    """Each text that may be a description, with the keys and names above it."""
    named: Mapping[str, Node] = node.fields
    trail += (named["name"].text,) if "name" in named and named["name"].text else ()
    for key, child in named.items():
        if child.style == "*":
            continue
        if key == "description" and isinstance(child.value, str):
            said = json.loads(json_source[child.span.start : child.span.end]) if json_source else child.text
            yield trail, child, said.strip()
        elif not json_source and "," in child.text:
            yield (*trail, re.split(r" *[?(]", key)[0]), child, child.text.partition(",")[2].strip()
        yield from _texts(child, (*trail, re.split(r" *[?(]", key)[0]), json_source)
    for item in node.items:
        yield from _texts(item, trail, json_source) if item.style != "*" else ()


def _leads_to(trail: tuple[str, ...], path: tuple[str, ...]) -> bool:
    steps = iter(trail)
    return trail[-1:] == path[-1:] and all(name in steps for name in path)


def _slot(document: Document, node: Node, said: str, is_json: bool) -> Slot:
    if is_json:
        return Slot(said.strip(), node.span, lambda text: json.dumps(text, ensure_ascii=False))
    whole = scalars.slot(document, node)
    before = whole.text.removesuffix(said.strip())
    return Slot(said.strip(), whole.span, lambda text: whole.spell(before + text))
