"""What the installed LiteLLM's model list says. The file is read as data, since importing LiteLLM takes seconds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gepa_lsp.models.base import LOCAL_PREFIX, ModelSpec

# A model that retires within this time is warned about, and is not recommended.
NOTICE_PERIOD = timedelta(days=90)
_FILE = "model_prices_and_context_window_backup.json"
_MODES = ("chat", "completion", "responses")
_EFFORTS = ("none", "minimal", "low", "xhigh", "max")


@dataclass(frozen=True, slots=True)
class Listing:
    """Prices are in dollars for one token, and sizes in tokens."""

    provider: str
    reading: float | None = None
    writing: float = 0.0
    cached_reading: float | None = None
    context: int | None = None
    longest_reply: int | None = None
    shortest_cached: int | None = None
    caches_at_breakpoints: bool = False
    sees: bool = False
    reasons: bool = False
    # How much it reasons when it is not told, if the list knows.
    default_effort: str | None = None
    refused_efforts: tuple[str, ...] = ()
    thinks_adaptively: bool = False
    takes_sampling: bool = True
    takes_prefill: bool = True
    retires: date | None = None
    successor: str | None = None

    def price(self, prompt_tokens: float, completion_tokens: float) -> float | None:
        return None if self.reading is None else prompt_tokens * self.reading + completion_tokens * self.writing

    def retired(self, today: date) -> bool:
        return self.retires is not None and self.retires < today

    def retiring(self, today: date) -> bool:
        """Also once it has retired."""
        return self.retires is not None and self.retires <= today + NOTICE_PERIOD


def provider_of(model: str) -> str:
    """Empty for a bare name that is not listed."""
    if "/" in model:
        return model.partition("/")[0]
    return found.provider if (found := _listings().get(model)) else ""


def listing(spec: ModelSpec) -> Listing | None:
    """A name that is listed only for another provider gives that provider's entry."""
    if spec.model.startswith(LOCAL_PREFIX):
        return Listing("local", reading=0.0)
    model, listed = spec.base_model or spec.model, _listings()
    provider, _, name = model.partition("/")
    names = [f"{provider_of(spec.model)}/{model}", model, name]
    if provider == "openrouter":
        # It resells each maker's models at the maker's prices, as MAKER/NAME, and writes Claude's versions with dots.
        name = name.partition("/")[2]
        names += [f"gemini/{name}", name, name.replace(".", "-")]
    return next((listed[name] for name in names if name in listed), None)


def price(spec: ModelSpec, prompt_tokens: float, completion_tokens: float) -> float | None:
    """Dollars for a call of this size, or None if unknown."""
    return found.price(prompt_tokens, completion_tokens) if (found := listing(spec)) else None


def replacement(model: str, today: date) -> str | None:
    """The first of a model's successors, at the same provider, that is not retiring too."""
    provider, seen = provider_of(model), {model}
    while (found := listing(ModelSpec(model))) and found.provider == provider:
        if not found.retiring(today):
            return model
        if not found.successor or found.successor in seen:
            break
        seen.add(found.successor)
        model = found.successor if "/" in found.successor else f"{provider}/{found.successor}"
    return None


@cache
def _listings() -> Mapping[str, Listing]:
    package = find_spec("litellm")
    assert package and package.origin
    entries = json.loads(Path(package.origin).with_name(_FILE).read_bytes())
    return {name: _listing(entry) for name, entry in entries.items() if entry.get("mode") in _MODES}


def _listing(entry: Mapping[str, Any]) -> Listing:
    retires = entry.get("deprecation_date")
    return Listing(
        provider=entry.get("litellm_provider", ""),
        reading=entry.get("input_cost_per_token"),
        writing=entry.get("output_cost_per_token", 0.0),
        cached_reading=entry.get("cache_read_input_token_cost"),
        context=entry.get("max_input_tokens"),
        longest_reply=entry.get("max_output_tokens"),
        shortest_cached=entry.get("prompt_cache_min_tokens"),
        caches_at_breakpoints=entry.get("supports_prompt_cache_breakpoint", False),
        sees=entry.get("supports_vision", False),
        reasons=entry.get("supports_reasoning", False),
        default_effort=entry.get("default_reasoning_effort"),
        refused_efforts=tuple(it for it in _EFFORTS if entry.get(f"supports_{it}_reasoning_effort") is False),
        thinks_adaptively=entry.get("supports_adaptive_thinking", False),
        takes_sampling=entry.get("supports_sampling_params", True),
        takes_prefill=entry.get("supports_assistant_prefill", True),
        retires=date.fromisoformat(retires) if retires else None,
        successor=entry.get("successor_model"),
    )
