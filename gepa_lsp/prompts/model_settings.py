"""Other tools' names for models and their parameters, as LiteLLM and OpenAI spell them."""

import re
from collections.abc import Callable
from dataclasses import replace
from types import UnionType
from typing import Any

from gepa_lsp.prompts.fields import Fields
from gepa_lsp.prompts.model import Settings
from gepa_lsp.prompts.tools import as_tool, name_of
from gepa_lsp.text.yaml import Node

UNRESOLVED_TOOLS = "unresolved-tools"
_PROVIDERS = {
    "googleai": "gemini",
    "google": "gemini",
    "vertexai": "vertex_ai",
    "azure_openai": "azure",
    "azure-openai": "azure",
    "foundry": "azure",
    "serverless": "azure_ai",
    "aws-bedrock": "bedrock",
    "mistral-ai": "mistral",
    "mistralai": "mistral",
}
_PARAMS: dict[str, tuple[type | UnionType, *tuple[str, ...]]] = {
    "temperature": (int | float,),
    "max_tokens": (int, "maxOutputTokens", "maxTokens", "maxCompletionTokens", "max_completion_tokens"),
    "top_p": (int | float, "topP"),
    "top_k": (int, "topK"),
    "stop": (str | list, "stopSequences"),
    "seed": (int,),
    "frequency_penalty": (int | float, "frequencyPenalty"),
    "presence_penalty": (int | float, "presencePenalty"),
    "reasoning_effort": (str, "reasoningEffort"),
}
SPELLINGS = {spelling for name, (_, *others) in _PARAMS.items() for spelling in (name, *others)}


def with_model(fields: Fields, node: Node | None, provider: str | None = None) -> Settings:
    """Settings that hold only the model named by `node`."""
    if not node:
        return Settings()
    name = node.text.strip()
    if "${" in name:
        message = "Only your application can fill in this model's name. Set `[task] model` in gepa.toml."
        fields.document.report(node.span, message, "warning")
        return Settings(model_line=fields.document.line(node.span))
    prefix, slash, rest = (f"{provider}/{name.removeprefix(provider + '/')}" if provider else name).partition("/")
    model = f"{_PROVIDERS.get(prefix.lower(), prefix)}/{rest}" if slash else name
    return Settings(model=model or None, model_line=fields.document.line(node.span))


def with_params(settings: Settings, *sources: Fields) -> Settings:
    """With the sampling parameters among `sources`, the last winning. What is left unread gets a warning."""
    at_openai = (settings.model or "").startswith(("openai/", "azure/"))
    params = {
        name: node.value
        for fields in sources
        for name, (kind, *others) in _PARAMS.items()
        for spelling in (name, *others)
        if not (name == "top_k" and at_openai) and (node := fields.get(spelling, kind))
    }
    return replace(settings, params=params)


def with_tools(settings: Settings, fields: Fields, key: str, convert: Callable[[Any], Any] = lambda it: it) -> Settings:
    """With the tools that `key` defines or names. `convert` gives a definition in a shape that `as_tool` reads."""
    node = fields.get(key)
    listed = [] if node is None else node.value if isinstance(node.value, list) else [node.value]
    tools, names = [*settings.tools], [it for it in listed if isinstance(it, str)]
    try:
        tools += [as_tool(convert(it)) for it in listed if not isinstance(it, str)]
    except ValueError as error:
        fields.warn(key, f"cannot be sent. {error}", blocks_run=True)
    if names := [name for name in names if name not in map(name_of, tools)]:
        way_out = "Put their definitions in a JSON file, and name that in `[prompt] tools` in gepa.toml."
        message = f"names tools that only your application defines. {way_out}"
        fields.warn(key, message, blocks_run=True, code=UNRESOLVED_TOOLS)
    return replace(settings, tools=tools, tool_names=(*settings.tool_names, *names))


def schema_options(wrapper: object) -> dict[str, Any]:
    """From a mapping such as OpenAI's `json_schema`, which holds a `schema`."""
    given = wrapper if isinstance(wrapper, dict) and "schema" in wrapper else {}
    # OpenAI refuses any other name.
    name = {"name": given["name"]} if re.fullmatch(r"[\w-]{1,64}", str(given.get("name") or ""), re.ASCII) else {}
    return name | ({"strict": True} if given.get("strict") is True else {})
