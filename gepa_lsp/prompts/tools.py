"""Tool definitions as each maker writes them, in OpenAI's shape."""

import re
from typing import Any

Tool = dict[str, Any]
_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema")


def tools_in(value: Any) -> list[Tool]:
    """From a list of tools, or the result of MCP's `tools/list`. Raises ValueError."""
    match value:
        case {"result": {"tools": list(listed)}} | {"tools": list(listed)} | list(listed) if listed:
            tools = [*map(as_tool, listed)]
        case _:
            raise ValueError("This is no list of tools. Give OpenAI's `tools`, or the result of MCP's `tools/list`.")
    names = [name_of(tool) for tool in tools]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"Two tools are named `{twice}`. Rename one.")
    return tools


def as_tool(given: Any) -> Tool:
    """Raises ValueError."""
    function = given.get("function", given) if isinstance(given, dict) else None
    name = function.get("name") if isinstance(function, dict) else None
    if not isinstance(function, dict) or not isinstance(name, str) or given.get("type") not in ("function", None):
        raise ValueError("Each tool must be a function with a `name`. A provider's built-in tools cannot be scored.")
    if not re.fullmatch(r"[\w.:-]{1,128}", name):
        raise ValueError(f"`{name[:60]}` cannot be a tool's name. Use letters, digits, `_` and `-`.")
    schema = next((function[key] for key in _SCHEMA_KEYS if function.get(key)), {"type": "object", "properties": {}})
    if not isinstance(schema, dict):
        raise ValueError(f"The parameters of `{name}` must be a JSON Schema.")
    kept = {key: function[key] for key in ("description", "strict") if function.get(key) is not None}
    return {"type": "function", "function": {"name": name, **kept, "parameters": schema}}


def name_of(tool: Tool) -> str:
    return str(tool["function"]["name"])
