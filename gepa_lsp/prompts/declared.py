"""A model and default values as tools other than Dotprompt write them in front matter."""

from typing import Any

from gepa_lsp.prompts import model_settings
from gepa_lsp.prompts.fields import Fields, place
from gepa_lsp.prompts.model import Settings
from gepa_lsp.prompts.spelled import spelled
from gepa_lsp.text.yaml import Node

_NAMES = ("name", "id", "model", "model_name", "modelName", "default")
_PARAMETERS = ("parameters", "params", "options", "settings", "config")
_VARIABLES = ("variables", "vars", "arguments", "args", "inputs", "parameters", "params")


def model(fields: Fields) -> Settings:
    """`model` as a name, or as a mapping with a name, a provider and sampling parameters."""
    node = fields.get("model", str | dict)
    sources = [fields.child(key) for key in ("parameters", "params") if _holds_params(fields.nodes.get(key))]
    if node and isinstance(node.value, dict):
        inner = fields.child("model")
        name = next(filter(None, (inner.get(key, str) for key in _NAMES)), None)
        provider = inner.value("provider", str)
        settings = model_settings.with_model(fields, name, provider and provider.lower())
        if not name:
            message = "This `model` has no `name`. Add one, or set `[task] model` in gepa.toml."
            fields.document.report(place(fields.document, node), message, "warning")
        inner.skip("description")
        sources += [inner, *map(inner.child, _PARAMETERS)]
    else:
        settings = model_settings.with_model(fields, node)
    return model_settings.with_params(settings, *sources, fields, fields.child("config"))


def defaults(fields: Fields) -> dict[str, Any]:
    """Those under `defaults`, and each declared variable's `default`.

    In `variables: {tone: dry}` the text is as likely a description or a type, so it is no default.
    """
    found: dict[str, Any] = {}
    for key in _VARIABLES:
        if (node := fields.nodes.get(key)) and not _holds_params(node):
            fields.skip(key)
            named = {name.text: item for item in node.items if (name := item.get("name"))} | dict(node.fields)
            found |= {name: spelled(it) for name, about in named.items() if (it := about.get("default"))}
    if (node := fields.get("defaults")) and isinstance(node.value, dict):
        found |= spelled(node)
        # Some tools keep the model's defaults here.
        for key in model_settings.SPELLINGS & node.fields.keys() | {"model"} & node.fields.keys():
            message = (
                f"`defaults.{key}` is read as a variable's default, and not sent as a setting. Move it to the top."
            )
            fields.document.report(place(fields.document, node.fields[key]), message, "warning")
    return {name: value for name, value in found.items() if value is not None}


def _holds_params(node: Node | None) -> bool:
    fields = node.fields if node else {}
    return any(key in model_settings.SPELLINGS and not isinstance(it.value, dict) for key, it in fields.items())
