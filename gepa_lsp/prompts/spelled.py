"""Values that a file shows in one way and stores in another, as `3.10` is the number 3.1, and which a prompt gets."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from gepa_lsp.prompts.model import Schema, Use
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.yaml import Node

Purpose = Literal[
    "text",  # printed
    "tested",  # read by a condition or a loop too, so that zero and false must stay so
    "computed",  # given to an expression or to code, which may expect either
    "value",  # compared as a number or as JSON
    "reference",  # compared as text, unless it is a list or an object
]

_PRINTED = re.compile(r"(?:\{\{[{~&-]?\s*\.?|\{|\$\{input:)\Z")
_TESTED = re.compile(
    r"(?:\{\{[~-]?\s*(?:[#^]|(?:#|else )?(?:if|unless|each|with|range) +\.?)|\{%-?\s*(?:el)?if +(?:not +)?)\Z"
)
_TAG_END = re.compile(r"(?:\.\w+|\[\d+\])*+\s*+(?:[~-]?%?\}|as +\|)")


@dataclass(frozen=True, slots=True)
class Spelled:
    """`exact` says that `text` is the same amount as `value`, unlike a percentage or a rounded figure."""

    value: Any
    text: str
    exact: bool = True


@dataclass(frozen=True, slots=True)
class Want:
    """A type in the `schema` counts for more than the `purpose`. A part of the schema may be a `Want` of its own."""

    purpose: Purpose
    schema: Any = None


def spelled(node: Node) -> Any:
    """`node.value`, with a `Spelled` for each number or boolean that would not print as it was typed."""
    if isinstance(node.value, dict):
        return {name: spelled(part) for name, part in node.fields.items()}
    if isinstance(node.value, list):
        return [spelled(item) for item in node.items]
    respelled = isinstance(node.value, int | float) and as_text(node.value) != node.text
    return Spelled(node.value, node.text) if respelled else node.value


def variable_wants(source: str, uses: Iterable[Use], input_schema: Schema | None) -> dict[str, Want]:
    """What a template does with each of its variables."""
    purposes: dict[str, Purpose] = {}
    for use in uses:
        before = source[max(use.span.start - 40, 0) : use.span.start]
        alone = _TAG_END.match(source, use.span.end) or before.endswith("${input:")
        purpose: Purpose = "computed"
        if alone and _PRINTED.search(before):
            purpose = "text"
        elif alone and _TESTED.search(before):
            purpose = "tested"
        purposes[use.name] = max(purpose, purposes.get(use.name, purpose), key=get_args(Purpose).index)
    properties = _part(input_schema, "properties")
    declared = properties if isinstance(properties, dict) else {}
    return {name: Want(purposes.get(name, "text"), declared.get(name)) for name in [*purposes, *declared]}


def chosen(item: Any, want: Want, doubts: list[Spelled]) -> Any:
    """`item` as plain data. Each value that was kept although the user may have meant its text joins `doubts`."""
    want = want.schema if isinstance(want.schema, Want) else want
    if want.purpose == "reference":
        purposes: dict[type, Purpose] = {dict: "value", list: "computed"}
        want = Want(purposes.get(type(item), "text"), want.schema)
    if isinstance(item, dict):
        properties = _part(want.schema, "properties")
        return {name: chosen(it, Want(want.purpose, _part(properties, name)), doubts) for name, it in item.items()}
    if isinstance(item, list):
        return [chosen(it, Want(want.purpose, _part(want.schema, "items")), doubts) for it in item]
    if not isinstance(item, Spelled):
        return item
    purpose = _declared(want.schema, item) or want.purpose
    if purpose == "text" or (purpose == "tested" and item.value):
        return item.text
    if not item.exact or (purpose == "computed" and not isinstance(item.value, bool)):
        doubts.append(item)
    return item.value


def chosen_defaults(defaults: Mapping[str, Any], wants: Mapping[str, Want]) -> dict[str, Any]:
    return {name: chosen(item, wants.get(name, Want("value")), []) for name, item in defaults.items()}


def _part(schema: object, key: str) -> Any:
    return schema.get(key) if isinstance(schema, dict) else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _declared(schema: object, item: Spelled) -> Purpose | None:
    options = [schema, *_listed(_part(schema, "anyOf")), *_listed(_part(schema, "oneOf"))]
    types = [kind for option in options for kind in _listed(_part(option, "type"))]
    allowed = [value for option in options for value in _listed(_part(option, "enum"))]
    if "string" in types or item.text in allowed:
        return "text"
    return "value" if item.value in allowed or any(kind in types for kind in ("number", "integer", "boolean")) else None
