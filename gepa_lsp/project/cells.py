"""A spreadsheet's cells are text. The prompt says which of them stand for lists, numbers and the like."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from gepa_lsp.project.formats.json_rows import JsonFault, parse_json
from gepa_lsp.project.names import quoted
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.paths import unpacked
from gepa_lsp.text.plain import as_text

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SHAPES = {
    "array": 'a JSON list, as in ["art", "food"]',
    "object": 'a JSON object, as in {"name": "Ann"}',
    "boolean": "true or false",
    "integer": "a whole number in plain digits, as in 1200",
    "number": "a number in plain digits with a decimal point, as in 1200.5",
}
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,100}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
# What stands before and after the name of a variable that a Handlebars or Jinja loop goes over.
_LOOP_START = re.compile(r"(?:#each|\bfor\b[\w, ]+\bin)\s+\Z")
_LOOP_END = re.compile(r"\s*(?:[~-]?[}%]\}|as\b|if\b)")
# For a variable that the template looks into: a cell that spells a list or an object is one, and any other stays text.
NESTED = ("nested",)


def cell_types(prompt: Prompt) -> dict[str, tuple[str, ...]]:
    """The JSON types that each variable may have: by the input schema, else by being looped over or looked into."""
    types: dict[str, tuple[str, ...]] = {"history": ("array",)} if "history" in prompt.optional_columns else {}
    for use in prompt.uses:
        start, end = use.span.start, use.span.end
        if _LOOP_END.match(prompt.source, end) and _LOOP_START.search(prompt.source, max(start - 80, 0), start):
            types[use.name] = ("array", "object")
        elif prompt.source.startswith((".", "["), end):
            types.setdefault(use.name, NESTED)
    properties = (prompt.settings.input_schema or {}).get("properties")
    declared = {name: _declared(it) for name, it in properties.items()} if isinstance(properties, dict) else {}
    return types | {name: it for name, it in declared.items() if it}


def _declared(schema: object) -> tuple[str, ...]:
    if not isinstance(schema, dict):
        return ()
    options = [schema, *(it for key in ("anyOf", "oneOf") if isinstance(schema.get(key), list) for it in schema[key])]
    declared = [option.get("type") for option in options if isinstance(option, dict)]
    types = [kind for it in declared for kind in (it if isinstance(it, list) else [it])]
    return tuple(kind for kind in (*_SHAPES, "string") if kind in types)


def typed_cell(column: str, cell: Any, types: Sequence[str]) -> Any:
    """Raises ValueError for a cell that is none of the `types`."""
    if types == NESTED:
        return unpacked(cell)
    text = as_text(cell).strip()
    if "string" in types:
        return as_text(cell)
    if not text:
        return None
    if "boolean" in types and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if ("integer" in types or "number" in types) and _NUMBER.fullmatch(text):
        number = int(text) if text.lstrip("+-").isdigit() else float(text)
        if number == int(number):
            return int(number)
        if "number" in types:
            return number
    if ("array" in types and text[0] == "[") or ("object" in types and text[0] == "{"):
        with suppress(JsonFault):
            return parse_json(text)
    raise ValueError(f"The prompt needs {quoted(column)} to be {_SHAPES[types[0]]}, not {quoted(text)}.")
