"""GitHub Models' `.prompt.yml`: messages, with test data and evaluators beside them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from gepa_lsp.prompts import model_settings, picoschema, scalars
from gepa_lsp.prompts.body import Part, role_of
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.fields import Fields, place
from gepa_lsp.prompts.model import CheckKind, EmbeddedCheck, EmbeddedRow, Reading, Schema
from gepa_lsp.prompts.spelled import Want, chosen, spelled
from gepa_lsp.prompts.syntax.literal import substituting
from gepa_lsp.prompts.template import Template
from gepa_lsp.text import yaml
from gepa_lsp.text.spans import Span

_PLACEHOLDER = re.compile(r"\{\{\s*+(?P<name>\w[\w.-]*+)\s*+\}\}")


def recognizes(text: str) -> bool:
    return bool(re.search(r"^messages: *\n *- +(?:role|content):", text, re.MULTILINE))


def read(document: Document) -> Reading:
    fields = Fields.parse(document, Span(0, len(document.text)))
    fields.skip("name", "description")
    parts = list(_messages(fields))
    if not parts and not document.problems:
        message = "A GitHub Models prompt needs `messages`. Add a list of items with `role` and `content`."
        document.report(document.rest_of_line(0), message)
    form = fields.value("responseFormat", str)
    schema, options = _output_schema(fields) if form == "json_schema" else (None, {})
    if form not in (None, "text", "json_object", "json_schema") or (form == "json_schema" and schema is None):
        fields.warn("responseFormat", "must be text, json_object, or json_schema with a `jsonSchema`.", blocks_run=True)
    model = model_settings.with_model(fields, fields.get("model", str))
    settings = replace(
        model_settings.with_params(model, fields.child("modelParameters")),
        output_schema=schema,
        schema_options=options,
        json_output=form in ("json_object", "json_schema"),
    )
    settings = model_settings.with_tools(settings, fields, "tools")
    rows = []
    for node, row in fields.each("testData"):
        row.skip(*row.nodes)
        # GitHub Models only prints values, and compares them as text.
        values = {name: chosen(spelled(cell), Want("reference"), []) for name, cell in node.fields.items()}
        rows.append(EmbeddedRow(document.line(node.span), values))
    checks = tuple(_checks(fields))
    fields.finish()
    return Reading(parts, settings, tuple(rows), checks, head=Span(0, len(document.text)))


def _compile(passage: Passage) -> Template:
    for half in re.finditer(r"\{\{\s*+[#/>]?\w[\w.-]*+(?!\s*+(?:\}\}|:))|\{\{\s*+[#/>]\w+", passage.text):
        passage.count_tag(Span(*half.span()))
        passage.warn(Span(*half.span()), "This is sent as it is. GitHub Models only fills in `{{name}}`.")
    return substituting(passage, _PLACEHOLDER, "A word between `{{` and `}}` counts as a placeholder.")


def _messages(fields: Fields) -> Iterator[Part]:
    document = fields.document
    for node, message in fields.each("messages"):
        role, content = message.get("role", str), message.get("content")
        if role and content and not isinstance(content.value, list | dict):
            name = role_of(document.passage(0), role.span, role.text)
            yield scalars.part(document, content, name, _compile)
        else:
            document.report(place(document, node), "A message needs a `role`, and text as its `content`. Add them.")


def _output_schema(fields: Fields) -> tuple[Schema | None, dict[str, Any]]:
    node = fields.get("jsonSchema", str | dict)
    if not node:
        return None, {}
    try:
        # Read as YAML first, for its limit on nesting.
        value = (
            node.value
            if isinstance(node.value, dict)
            else yaml.load(node.text.replace("\t", " ")) and json.loads(node.text)
        )
    except (yaml.YamlError, ValueError) as error:
        fields.document.report(place(fields.document, node), f"`jsonSchema` is not valid JSON. Correct it. {error}")
        return {}, {}
    schema = value.get("schema", value) if isinstance(value, dict) else value
    return picoschema.json_schema(fields.document, node, schema), model_settings.schema_options(value)


def _checks(fields: Fields) -> Iterator[EmbeddedCheck]:
    for node, evaluator in fields.each("evaluators"):
        label, string = evaluator.get("name"), evaluator.child("string")
        for key in ("llm", "uses"):
            evaluator.warn(key, "is not run: only `string` evaluators are. Add a `judge` scorer to gepa.toml instead.")
        given = [(kind, value.text) for kind in get_args(CheckKind) if (value := string.get(kind)) and value.text]
        for kind, text in given[:1]:
            yield EmbeddedCheck(label.text if label else kind, fields.document.line(node.span), kind, text)
        for kind, _ in given[1:]:
            string.warn(kind, f"is not checked: GitHub Models stops at `{given[0][0]}`. Give it its own evaluator.")
