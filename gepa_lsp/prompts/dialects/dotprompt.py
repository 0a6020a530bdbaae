"""Dotprompt's layout: optional front matter, then a body. Other tools use it with other template languages."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches

from gepa_lsp.prompts import declared, front_matter, model_settings, picoschema
from gepa_lsp.prompts.body import Part
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.fields import Fields
from gepa_lsp.prompts.model import Reading, Schema, Settings
from gepa_lsp.prompts.spelled import spelled
from gepa_lsp.prompts.template import Template
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.spans import Edit, Span

_DESCRIPTIVE = ("name", "description", "variant", "version", "metadata", "title", "author", "authors", "tags")
_OURS = ("config", "input", "output")


def read(document: Document, compile: Callable[[Passage], Template]) -> Reading:
    fields, start = front_matter.read(document)
    settings = _settings(fields)
    passage = document.passage(start)
    return Reading([Part(passage, compile(passage))], settings, head=front_matter.settings_span(document.text))


def _settings(fields: Fields) -> Settings:
    # Dotprompt leaves keys with a dot to other tools.
    fields.skip(*_DESCRIPTIVE, *(key for key in fields.nodes if "." in key and key.split(".")[0] not in _OURS))
    inputs, outputs = fields.child("input"), fields.child("output")
    input_schema, _ = _schema(inputs, "CSV cells stay text. Write it out here to type them.")
    way_out = "Write it out here, or name a JSON Schema file in `[prompt] output_schema` in gepa.toml."
    output_schema, unresolved = _schema(outputs, way_out, code="unresolved-schema")
    form = outputs.value("format", str)
    if form not in (None, "text", "json"):
        outputs.warn("format", "is not sent: only `text` and `json` are. Ask for the format in the prompt.")
    if form == "text":
        outputs.warn("schema", "is not sent, because the format is `text`. Change that to `json`.")
    strict = outputs.value("strict", object)
    default = inputs.get("default", dict)
    settings = replace(
        declared.model(fields),
        defaults=declared.defaults(fields) | (spelled(default) if default else {}),
        input_schema=input_schema,
        output_schema=None if unresolved or form == "text" else output_schema,
        schema_options={"strict": True} if strict is True else {},
        json_output=form == "json" or (form != "text" and output_schema is not None),
        unresolved_schema=unresolved,
    )
    settings = model_settings.with_tools(model_settings.with_tools(settings, fields, "toolDefs"), fields, "tools")
    fields.finish()
    return settings


def _schema(fields: Fields, way_out: str, code: str = "") -> tuple[Schema | None, bool]:
    """The schema, and whether it names one that the application defines. With a `code`, that stops a run."""
    document = fields.document
    converter = picoschema.Converter(document)
    node = fields.get("schema", str | dict)
    schema = converter.convert(node) if node else None
    for name, where in converter.unresolved:
        message = f"Only your application defines the schema `{excerpt(name, 60)}`. {way_out}"
        fix = None
        close = get_close_matches(name.lower(), picoschema.TYPES, 1, 0.6 if name.islower() else 1)
        if close and document.text.startswith(name, where.span.start):
            message = f"`{excerpt(name, 60)}` is not a type. Did you mean `{close[0]}`? Otherwise: {way_out}"
            fix = f"Change to {close[0]}", Edit(Span(where.span.start, where.span.start + len(name)), close[0])
        document.report(where.span, message, "warning", fix=fix, code=code, blocks_run=bool(code))
    return schema, bool(converter.unresolved)
