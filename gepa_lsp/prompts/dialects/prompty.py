"""Microsoft's `.prompty`, in its first and second versions: front matter, then lines such as `user:`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gepa_lsp.models.schemas import strict_fault
from gepa_lsp.prompts import front_matter, model_settings, picoschema
from gepa_lsp.prompts.body import Part, role_of
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.fields import Fields, place
from gepa_lsp.prompts.model import Reading, Schema, Settings
from gepa_lsp.prompts.output import role_mark
from gepa_lsp.prompts.spelled import spelled
from gepa_lsp.prompts.syntax import handlebars, jinja
from gepa_lsp.prompts.template import RoleLine, Tag, squeezed
from gepa_lsp.text.spans import Span
from gepa_lsp.text.yaml import Node

# A role may come from a loop over earlier turns, as in `{{item.role}}:`.
_ROLE_LINE = re.compile(
    r"^[ \t\xa0]*+#?[ \t\xa0]*+(?:(?P<role>system|user|assistant|developer|function|tool)(?P<attributes>\[[^\]\n]*+\])?"
    r"|(?P<tag>\{\{ *+[\w.]*role *+\}\}))[ \t\xa0]*+:[ \t\xa0]*+$",
    re.MULTILINE | re.IGNORECASE | re.ASCII,
)
_TYPES = {"float": "number", "thread": "array"} | {name: name for name in picoschema.TYPES}
_IN_CONFIG = "Set `model` and `api_base` under `[task]` in gepa.toml."


def read(document: Document) -> Reading:
    fields, start = front_matter.read(document)
    fields.skip("$schema", "name", "displayName", "description", "version", "authors", "tags", "metadata")
    fields.warn("sample", "is not used. Put its values in the dataset.")
    fields.warn("base", "names another file, which is not read. Copy its settings here.", blocks_run=True)
    settings = model_settings.with_tools(_model(fields), fields, "tools", _tool)
    inputs, outputs = _properties(fields, "inputs"), _properties(fields, "outputs")
    typed = _named(spelled(fields.nodes["inputs"])) if inputs else {}
    defaults = {name: it["default"] for name, it in typed.items() if "default" in it and not _refers(it["default"])}
    settings = replace(settings, defaults=defaults, input_schema=_object(inputs) if inputs else None)
    # The first version's outputs are only documentation. The second, which says `kind`, sends them.
    if any("kind" in about for about in outputs.values()):
        schema = _object(outputs, strict=True)
        options = {} if strict_fault(schema) else {"strict": True}
        settings = replace(settings, output_schema=schema, schema_options=options, json_output=True)
    passage = document.passage(start)
    lines = list(_role_lines(passage))
    if _is_mustache(fields):
        template = handlebars.compile(passage, [line for line in lines if line.tag.role], mustache=True)
        for line in lines:
            if not line.tag.role:
                passage.error(line.tag.span, "A role can come from the row only in Jinja. Write the role out.")
    else:
        template = jinja.compile(passage, lines)
    for name in [name for name, about in inputs.items() if about.get("kind") in ("thread", "image", "file", "audio")]:
        for read in template.reads:
            if read.name == name:
                way_out = "Loop over earlier turns with `{{turn.role}}:` lines, or use a Dotprompt file for media."
                passage.warn(read.span, f"`{name}` would be sent as text. {way_out}", blocks_run=True)
    for image in re.finditer(r"!\[[^\[\]\n]*+\]\(", passage.text):
        passage.warn(
            Span(*image.span()), "This image is sent as text. To send it, use `{{media}}` in a Dotprompt file."
        )
    fields.finish()
    rule = "Write no line that reads just `system:`, `user:` or `assistant:`."
    head = front_matter.settings_span(document.text)
    return Reading([Part(passage, template)], settings, rule=rule, first_role="system", head=head)


def _tool(given: Any) -> Any:
    """The second version gives a tool a `kind`, and lists its parameters as it does a prompt's inputs."""
    if not isinstance(given, dict) or "kind" not in given:
        return given
    listed = given.get("parameters")
    properties = _named(listed.get("properties", listed) if isinstance(listed, dict) else listed)
    schema = _object({name: {"required": False, **about} for name, about in properties.items()})
    return {**given, "type": given["kind"], "parameters": schema}


def _role_lines(passage: Passage) -> Iterator[RoleLine]:
    for match in _ROLE_LINE.finditer(passage.text):
        span = Span(match.start("tag") if match["tag"] else match.start(), match.end())
        passage.count_tag(span)
        role = role_of(passage, span, match["role"]) if match["role"] else ""
        if match["attributes"]:
            passage.warn(Span(*match.span("attributes")), "A role's attributes are not sent. Remove them.")
        yield RoleLine(Tag(span, "role", squeezed(match[0]), role), role_mark(role or match["tag"]))


def _is_mustache(fields: Fields) -> bool:
    node = fields.get("template", str | dict)
    form = node and (node.get("format", "kind") or node.get("format") or node.get("type") or node)
    if form and form.text not in ("", "jinja2", "nunjucks", "mustache"):
        message = "Only the jinja2, nunjucks and mustache formats of Prompty are supported. Use one of them."
        fields.document.report(place(fields.document, form), message)
    return bool(form and form.text == "mustache")


def _model(fields: Fields) -> Settings:
    node = fields.get("model", str | dict)
    if not node or isinstance(node.value, str):
        return model_settings.with_model(fields, node)
    model = fields.child("model")
    for key in ("api", "apiType"):
        if model.value(key, str) not in (None, "chat"):
            model.warn(key, "is not honoured: the prompt is sent as a chat request.")
    model.warn("connection", f"is not used. {_IN_CONFIG}")
    configuration = model.child("configuration")
    for key in ("azure_endpoint", "endpoint", "base_url", "api_version", "api_key"):
        configuration.warn(key, f"is not used. {_IN_CONFIG}")
    names = [model.get("id", str), *(configuration.get(key, str) for key in ("azure_deployment", "name", "model"))]
    providers = [model.value("provider", str), configuration.value("type", str)]
    settings = model_settings.with_model(fields, next(filter(None, names), None), next(filter(None, providers), None))
    parameters = model.child("parameters")
    settings = model_settings.with_tools(settings, parameters, "tools")
    settings = model_settings.with_params(settings, parameters, model.child("options"))
    form = parameters.get("response_format", str | dict)
    kind = form and form.get("type")
    if form and (schema := form.get("json_schema", "schema")):
        schema_value = picoschema.json_schema(fields.document, schema, schema.value)
        options = model_settings.schema_options(form.value["json_schema"])
        return replace(settings, output_schema=schema_value, schema_options=options, json_output=True)
    if not kind or kind.text not in ("text", "json_object"):
        parameters.warn("response_format", "cannot be read. Write the schema out here.", blocks_run=True)
    return replace(settings, json_output=bool(kind and kind.text == "json_object"))


def _properties(fields: Fields, key: str) -> dict[str, dict[str, Any]]:
    node = fields.get(key)
    for reference in _references(node):
        message = "Only Prompty can fill this in. Write the value out here, or give an input a column in the dataset."
        fields.document.report(reference.span, message, "warning", blocks_run=key == "outputs")
    return {} if not node or _refers(node.value) else _named(fields.value(key, dict | list))


def _references(node: Node | None) -> Iterator[Node]:
    if node and _refers(node.value):
        yield node
    for child in (*node.items, *node.fields.values()) if node and node.style != "*" else ():
        yield from _references(child)


def _refers(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"\$\{(?:env|file):.*\}", value, re.IGNORECASE))


def _named(properties: Any) -> dict[str, dict[str, Any]]:
    """A list of properties with names, or a mapping of names to properties or just to their defaults."""
    if isinstance(properties, list):
        return {str(about["name"]): about for about in properties if isinstance(about, dict) and "name" in about}
    entries = properties.items() if isinstance(properties, dict) else ()
    return {
        name: about
        if isinstance(about, dict) and {"kind", "type", "default", "description"} & {*about}
        else {"default": about}
        for name, about in entries
    }


def _object(properties: dict[str, dict[str, Any]], *, strict: bool = False) -> Schema:
    """For a reply Prompty is `strict`: it asks for every field, and lets those be null that do not say `required`."""
    schemas = {name: _schema(about, strict) for name, about in properties.items()}
    optional = [name for name, about in properties.items() if strict and not about.get("required")]
    return {
        "type": "object",
        "properties": schemas | {name: picoschema.nullable(schemas[name]) for name in optional},
        "required": [name for name, about in properties.items() if strict or about.get("required") is not False],
        "additionalProperties": False,
    }


def _schema(about: dict[str, Any], strict: bool) -> Schema:
    kind = _TYPES.get(str(about.get("kind", about.get("type"))))
    schema: Schema = {"type": kind} if kind else {}
    if "properties" in about:
        schema = _object(_named(about["properties"]), strict=strict)
    if isinstance(about.get("items"), dict):
        schema["items"] = _schema(about["items"], strict)
    elif strict and kind == "array":
        schema["items"] = {"type": "string"}
    if isinstance(about.get("enumValues"), list):
        schema["enum"] = about["enumValues"]
    return schema | {"description": about["description"]} if "description" in about else schema
