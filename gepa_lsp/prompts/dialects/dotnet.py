"""DotPrompt for .NET: a `.prompt` file that is all YAML. Its Liquid is read as Jinja, which shares the basics."""

import re
from collections.abc import Callable
from dataclasses import replace

from gepa_lsp.prompts import model_settings, picoschema, scalars
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.fields import Fields
from gepa_lsp.prompts.model import Reading, Schema
from gepa_lsp.prompts.spelled import spelled
from gepa_lsp.prompts.syntax import jinja, literal
from gepa_lsp.prompts.template import Template
from gepa_lsp.text.spans import Span

_TYPES = {"string": "string", "datetime": "string", "number": "number", "bool": "boolean"}


def recognizes(text: str) -> bool:
    return bool(re.search(r"^prompts: *\n +(?:system|user):", text, re.MULTILINE))


def read(document: Document) -> Reading:
    fields = Fields.parse(document, Span(0, len(document.text)))
    config, prompts = fields.child("config"), fields.child("prompts")
    inputs, outputs = config.child("input"), config.child("output")
    fields.skip("name")
    config.skip("name")
    turns: list[tuple[Fields, str, str, Callable[[Passage], Template]]] = [(prompts, "system", "system", jinja.compile)]
    for _, shot in fields.each("fewShots"):
        turns += [(shot, "user", "user", literal.compile), (shot, "response", "assistant", literal.compile)]
    turns.append((prompts, "user", "user", jinja.compile))
    parts = [
        scalars.part(document, node, role, compile)
        for source, key, role, compile in turns
        if (node := source.get(key, str))
    ]
    if not parts and not document.problems:
        message = "A DotPrompt file for .NET needs `prompts`. Add it, with `system` or `user` under it."
        document.report(document.rest_of_line(0), message)
    forms = [outputs.value("format", str), config.value("outputFormat", str)]
    form = next(filter(None, forms), "text").lower()
    schema = outputs.get("schema", dict)
    if form == "text":
        outputs.warn("schema", "is not sent, because the format is `text`. Change that to `jsonSchema`.")
    settings = replace(
        model_settings.with_params(model_settings.with_model(fields, fields.get("model", str)), config),
        defaults=spelled(default) if (default := inputs.get("default", dict)) else {},
        input_schema=_input_schema(inputs.value("parameters", dict) or {}),
        output_schema=picoschema.json_schema(document, schema, schema.value) if schema and form != "text" else None,
        json_output=form != "text",
    )
    fields.finish()
    return Reading(parts, settings)


def _input_schema(parameters: dict[str, object]) -> Schema:
    properties = {
        name.removesuffix("?"): {"type": _TYPES[str(kind)]} if str(kind) in _TYPES else {}
        for name, kind in parameters.items()
    }
    return {"type": "object", "properties": properties, "required": [name for name in parameters if name[-1:] != "?"]}
