"""What providers are known to take and to refuse. `tests/providers/mocks` enforces these rules and cites each."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from gepa_lsp.models.base import Message, ModelSpec, Params
from gepa_lsp.models.catalog import Listing, listing, provider_of
from gepa_lsp.models.schemas import schema_in, strict_fault

# Each provider spells these in its own way, and LiteLLM translates them. Any other setting is sent as it is.
COMMON_SETTINGS = frozenset({
    "frequency_penalty", "logit_bias", "max_completion_tokens", "max_tokens", "presence_penalty", "reasoning_effort",
    "parallel_tool_calls", "response_format", "seed", "stop", "temperature", "thinking", "tool_choice", "tools",
    "top_k", "top_p", "verbosity",
})  # fmt: skip
# LiteLLM takes settings and its own controls, such as `base_url`, as keywords alike. So only the names that are known
# to be harmless become keywords, and any other goes into the request's body.
FOR_LITELLM = frozenset({"api_version", "base_model", "safety_settings"})
OLLAMA_OPTIONS = frozenset({
    "main_gpu", "min_p", "mirostat", "mirostat_eta", "mirostat_tau", "num_batch", "num_ctx", "num_gpu", "num_keep",
    "num_predict", "num_thread", "repeat_last_n", "repeat_penalty", "typical_p", "use_mmap",
})  # fmt: skip
KNOWN_SETTINGS = COMMON_SETTINGS | FOR_LITELLM | OLLAMA_OPTIONS | {"extra_body", "prompt_cache_key", "service_tier"}
# The request itself, and where it goes, which no setting may change.
RESERVED = frozenset(
    {"api_base", "api_key", "base_url", "contents", "extra_headers", "messages", "model", "n", "stream"}
)
OLLAMA_CONTEXT = 4096
CHARACTERS_PER_TOKEN = 4
# What an image or a file counts as, whatever the length of its encoding.
_MEDIA_TOKENS = 1000
_HOSTS = {
    "anthropic": "api.anthropic.com",
    "deepseek": "api.deepseek.com",
    "gemini": "generativelanguage.googleapis.com",
    "ollama": "localhost:11434",
    "openai": "api.openai.com",
    "openrouter": "openrouter.ai",
}
_MAKERS = ("anthropic", "deepseek", "gemini", "groq", "openai")
_MOST_STOPS = {"openai": 4, "azure": 4, "gemini": 5}
# What LiteLLM makes of `reasoning_effort` for the versions of Claude that take a budget.
_THINKING_TOKENS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096}
_HOTTEST = {"anthropic": 1, "openai": 2, "azure": 2, "gemini": 2}


def tokens_in(value: object) -> float:
    """About how many tokens a row's value or a list of messages comes to."""
    if isinstance(value, str):
        is_media = value.startswith("data:") and ";base64," in value[:100]
        return _MEDIA_TOKENS if is_media else len(value) / CHARACTERS_PER_TOKEN
    if isinstance(value, Mapping):
        return _MEDIA_TOKENS if "input_audio" in value else sum(map(tokens_in, value.values()))
    return sum(map(tokens_in, value)) if isinstance(value, list | tuple) else 1


def text_of(message: Message) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def redirect(spec: ModelSpec, variables: Mapping[str, str | None] = os.environ) -> str | None:
    """The address that a variable such as `OPENAI_BASE_URL` gives, in place of the provider's own."""
    prefix = provider_of(spec.model).removesuffix("_chat").upper()
    names = [f"{prefix}_BASE_URL", f"{prefix}_API_BASE", *(["AZURE_OPENAI_ENDPOINT"] if prefix == "AZURE" else [])]
    return None if spec.api_base else next(filter(None, map(variables.get, names)), None)


@dataclass(frozen=True)
class Traits:
    """A model with the user's settings for it."""

    spec: ModelSpec
    params: Params

    @cached_property
    def provider(self) -> str:
        return provider_of(self.spec.model).removesuffix("_chat")

    @cached_property
    def listed(self) -> Listing | None:
        return listing(self.spec)

    @property
    def host(self) -> str:
        address = self.spec.api_base or redirect(self.spec) or ""
        return urlsplit(address).netloc.rpartition("@")[2] or _HOSTS.get(self.provider, "")

    @property
    def is_surely_the_providers(self) -> bool:
        """Another address may lead to any server that speaks the protocol, and a reseller may mend a request."""
        if self.provider == "azure":
            return True
        is_its_own = self.listed is not None and self.listed.provider == self.provider
        return not self.spec.api_base and self.provider in _MAKERS and (is_its_own or not redirect(self.spec))

    @property
    def is_surely_as_listed(self) -> bool:
        """A deployment or an alias may have the name of another model."""
        return bool(self.spec.base_model) or (self.is_surely_the_providers and self.provider != "azure")

    @property
    def is_claude(self) -> bool:
        return self.provider == "anthropic" or "claude" in self._name

    @property
    def effort(self) -> str:
        """How much it will reason, as far as we know."""
        thinking = self.params.get("thinking")
        if asked := self.params.get("reasoning_effort"):
            return str(asked) if self.listed is None or self.listed.reasons else "none"
        if isinstance(thinking, Mapping):
            return "none" if thinking.get("type") == "disabled" else "medium"
        # The versions of Claude that still take a temperature think only when asked to.
        if not self.listed or not self.listed.reasons or (self.is_claude and self.listed.takes_sampling):
            return "none"
        return self.listed.default_effort or "medium"

    @property
    def context(self) -> int | None:
        """The most tokens that it reads. For Ollama that is a setting, whatever the model could do."""
        if self.provider == "ollama":
            chosen = self.params.get("num_ctx")
            return chosen if isinstance(chosen, int) else None
        return self.listed.context if self.listed and self.listed.provider == self.provider else None

    def usable(self, defaults: Params) -> dict[str, Any]:
        """Those of our defaults that the user has not overridden, and that this model is not known to suffer from."""
        usable = {name: value for name, value in defaults.items() if name not in self.params}
        if not self._takes_our_temperature:
            usable.pop("temperature", None)
        # Reasoning would run into either, and without the stop sequence a short limit would cut the reply off.
        if self.effort != "none" or (self.is_claude and _blank_stop(usable)):
            usable.pop("stop", None)
            usable.pop("max_tokens", None)
        if "max_completion_tokens" in self.params:
            usable.pop("max_tokens", None)
        return usable

    def refused_settings(self) -> Iterator[tuple[str, str]]:
        """Each setting that makes every request fail, with a sentence that says why and what to do."""
        params, listed = {name: value for name, value in self.params.items() if value is not None}, self.listed
        temperature = params.get("temperature")
        sampled = isinstance(temperature, int | float) and (not listed or listed.takes_sampling)
        if sampled and (hottest := _HOTTEST.get(self.provider)) and params["temperature"] > hottest:
            yield "temperature", f"takes no `temperature` above {hottest}. Lower it."
        if self.is_claude and sampled and "top_p" in params:
            yield "temperature", 'refuses `temperature` with `top_p`. Remove one, or set `temperature = "default"`.'
        elif self.is_claude and sampled and temperature != 1 and self.effort != "none":
            yield "temperature", 'takes no `temperature` but 1 while it thinks. Set `temperature = "default"`.'
        if self.is_claude and _blank_stop(params):
            yield "stop", "refuses a stop sequence that is only white space. Remove it."
        named = self.provider in ("openai", "anthropic") or (self.provider == "azure" and self.is_surely_as_listed)
        if named and listed and listed.longest_reply:
            asked = params.get("max_tokens")
            if isinstance(asked, int) and asked > listed.longest_reply:
                yield "max_tokens", f"writes at most {listed.longest_reply:,} tokens. Lower `max_tokens`."
        budget, limit = _THINKING_TOKENS.get(str(params.get("reasoning_effort")), 0), params.get("max_tokens")
        if self.is_claude and listed and not listed.thinks_adaptively and isinstance(limit, int) and limit <= budget:
            yield "max_tokens", f"may think for {budget:,} tokens, and needs `max_tokens` above that. Raise it."
        if self.provider in ("openai", "azure"):
            yield from self._refused_by_openai()

    def altered_settings(self) -> Iterator[tuple[str, str]]:
        """Each setting that the provider would refuse, and that is changed so that it does not."""
        stop, effort = self.params.get("stop"), self.params.get("reasoning_effort")
        if isinstance(stop, list) and len(stop) > (most := _MOST_STOPS.get(self.provider, len(stop))):
            yield "stop", f"takes at most {most} stop sequences, so the rest are not sent. Remove some."
        if self.provider in ("openai", "azure") and self.listed and effort in self.listed.refused_efforts:
            yield "reasoning_effort", f'has no `reasoning_effort = "{effort}"`, so it is not sent. Choose another.'
        if not self.takes_a_schema and schema_in(self.params.get("response_format")):
            yield "response_format", "takes no JSON Schema, so it gets JSON mode and the schema as a last message."

    def refused_messages(self, messages: Sequence[Message]) -> str | None:
        """Why these messages fail whatever the row, as `refused_settings` says it."""
        roles = [message["role"] for message in messages]
        if self.is_claude and "user" not in roles:
            return "needs a user message. Add one that holds the row's values."
        if roles[-1:] == ["assistant"] and not self._takes_prefill:
            return "refuses a request that ends with an assistant message. End it with a user message."
        in_json_mode = self.params.get("response_format") == {"type": "json_object"}
        needs_the_word = in_json_mode and self.provider in ("openai", "azure", "deepseek", "groq")
        if needs_the_word and not any("json" in text_of(message).lower() for message in messages):
            return 'refuses JSON mode unless the messages hold the word "JSON". Ask for JSON in the prompt.'
        return None

    @property
    def takes_a_schema(self) -> bool:
        return self.provider != "deepseek"

    @property
    def _name(self) -> str:
        return (self.spec.base_model or self.spec.model).rpartition("/")[2].lower()

    @property
    def _takes_prefill(self) -> bool:
        if self.is_claude:
            return not schema_in(self.params.get("response_format")) and (not self.listed or self.listed.takes_prefill)
        # Gemini gave it up together with its sampling settings.
        return self.provider != "gemini" or not self.listed or self.listed.takes_sampling

    @property
    def _takes_our_temperature(self) -> bool:
        if self.listed and not self.listed.takes_sampling:
            return False
        if self.is_claude:
            return self.effort == "none" and self.params.get("top_p") is None
        if self._name.startswith("gemini-"):
            # From version 3 on it may loop below its own default.
            return bool(re.match(r"gemini-[12]\b", self._name))
        return not (re.match(r"gpt-\d|o\d", self._name) and self.effort != "none")

    def _refused_by_openai(self) -> Iterator[tuple[str, str]]:
        form = self.params.get("response_format", {})
        if (schema := schema_in(form)) and form["json_schema"].get("strict") and (fault := strict_fault(schema)):
            yield "response_format", f"refuses this `strict` schema, because {fault}. Change that, or drop `strict`."


def _blank_stop(params: Params) -> bool:
    stop = params.get("stop")
    return any(isinstance(it, str) and not it.strip() for it in (stop if isinstance(stop, list | tuple) else [stop]))
