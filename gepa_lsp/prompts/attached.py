"""The JSON files that a config adds to a prompt: its tools, and the schema of its reply."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from gepa_lsp.prompts import descriptions
from gepa_lsp.prompts.descriptions import Description
from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.model import Reading, Settings
from gepa_lsp.prompts.model_settings import schema_options
from gepa_lsp.prompts.tools import name_of, tools_in
from gepa_lsp.text.spans import Span

_SCHEMA_KEYS = {"type", "properties", "$ref", "anyOf", "oneOf", "allOf", "enum"}


@dataclass(frozen=True, slots=True)
class Attached:
    """Unless the prompt is `alone`, each file serves only one that names tools or a schema without defining them."""

    sources: Mapping[Path, str]
    tools: Path | None = None
    schema: Path | None = None
    alone: bool = True

    def edited(self, sources: Mapping[Path, str]) -> Self:
        return replace(self, sources={path: sources.get(path, source) for path, source in self.sources.items()})


def attach(
    attached: Attached, own: Document, reading: Reading
) -> tuple[Settings, dict[str, Description], list[Document]]:
    """The settings with the files' contents, every description in them or in the prompt, and the files in use."""
    settings, documents = reading.settings, {}
    wanted = {
        "tools": attached.tools if attached.alone or settings.tool_names else None,
        "schema": attached.schema if attached.alone or settings.unresolved_schema else None,
    }
    for kind, path in wanted.items():
        # One that could not be read has its problem already.
        if path and path in attached.sources:
            documents[kind] = document = Document(path, attached.sources[path], own.read_partial)
            try:
                settings = (_with_tools if kind == "tools" else _with_schema)(settings, json.loads(document.text))
            except (ValueError, RecursionError) as error:
                document.report(document.rest_of_line(getattr(error, "pos", 0)), str(error))
    found: dict[str, Description] = {}
    described = {
        "tools": descriptions.of_tools(settings.tools),
        "schema": descriptions.of_schema(settings.output_schema),
    }
    for kind, texts in described.items():
        document = documents.get(kind, own)
        span = reading.head if document is own else Span(0, len(document.text))
        found |= descriptions.located(texts, document, span, is_json=document is not own)
    return settings, found, [*documents.values()]


def _with_tools(settings: Settings, value: Any) -> Settings:
    """A prompt that names its tools gets only those."""
    tools = {name_of(tool): tool for tool in tools_in(value)}
    if absent := [name for name in settings.tool_names if name not in tools]:
        raise ValueError(f"The prompt names the tool `{absent[0][:60]}`, which is not here. Add it.")
    return replace(settings, tools=[tools[name] for name in settings.tool_names or tools])


def _with_schema(settings: Settings, value: Any) -> Settings:
    # OpenAI's `json_schema` wraps it, to give it a name and to make it strict.
    schema = value.get("schema", value) if isinstance(value, dict) else None
    if not isinstance(schema, dict) or not schema.keys() & _SCHEMA_KEYS:
        raise ValueError('This is not a JSON Schema. Write one, as in {"type": "object", "properties": {…}}.')
    options = {**settings.schema_options, **schema_options(value)}
    return replace(settings, output_schema=schema, schema_options=options, unresolved_schema=False)
