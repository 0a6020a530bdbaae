"""A request as LiteLLM's keyword arguments. It takes no import of LiteLLM to work them out."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from gepa_lsp.models.base import Message, Params
from gepa_lsp.models.providers import COMMON_SETTINGS, FOR_LITELLM, OLLAMA_OPTIONS, Traits
from gepa_lsp.models.schemas import asked_in_words, schema_in, type_enums


def arguments(traits: Traits, messages: Sequence[Message], params: Params) -> dict[str, Any]:
    # LiteLLM edits messages and schemas in place for some providers.
    turns, settings = [deepcopy(dict(message)) for message in messages], deepcopy(dict(params))
    if schema := schema_in(form := settings.get("response_format", {})):
        if not traits.takes_a_schema:
            turns.append({"role": "user", "content": asked_in_words(form)})
            settings["response_format"] = {"type": "json_object"}
        elif traits.provider != "openai" or form["json_schema"].get("strict"):
            type_enums(schema)
    for tool in settings.get("tools", ()) if traits.provider != "openai" else ():
        type_enums(tool.get("function", {}).get("parameters", {}))
    keywords, body = COMMON_SETTINGS | FOR_LITELLM, {}
    if traits.provider == "ollama":
        # It would otherwise drop the start of a long request, and answer as if it had read all of it.
        keywords, body = keywords | OLLAMA_OPTIONS, {"truncate": False, "shift": False}
        if isinstance(settings.get("stop"), str):
            settings["stop"] = [settings["stop"]]
    forced = [name for name in settings if is_forced(traits, name)]
    body |= settings.pop("extra_body", {})
    body |= {name: settings.pop(name) for name in settings.keys() - keywords - {*forced}}
    optional = {"extra_body": body, "allowed_openai_params": forced, "base_model": traits.spec.base_model}
    given = {name: value for name, value in optional.items() if value}
    return {"model": traits.spec.model, "messages": turns, **settings, **given, "drop_params": True}


def is_forced(traits: Traits, name: str) -> bool:
    """LiteLLM has to see these, to price a tier, but would drop them for a name that it does not know."""
    unknown = name == "reasoning_effort" and traits.listed is None
    return traits.provider in ("openai", "azure") and (unknown or name == "service_tier")
