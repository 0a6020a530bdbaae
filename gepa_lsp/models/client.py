"""One request to a hosted model through LiteLLM, with no retry."""

import json
import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from gepa_lsp.models import keys
from gepa_lsp.models.arguments import arguments, is_forced
from gepa_lsp.models.base import NOTHING, Message, ModelSpec, Params, Reply, SetupError
from gepa_lsp.models.catalog import price
from gepa_lsp.models.faults import filters_in, find
from gepa_lsp.models.providers import COMMON_SETTINGS, FOR_LITELLM, RESERVED, Traits, redirect
from gepa_lsp.models.recommended import USUAL
from gepa_lsp.text.paths import unpacked

# LiteLLM reads these as it is imported. Without them it downloads prices and loads a .env from above its own folder.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")
os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm.exceptions import BadRequestError, UnsupportedParamsError
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.llms.custom_httpx.async_client_cleanup import close_litellm_async_clients
from litellm.types.utils import all_litellm_params
from litellm.utils import get_optional_params, validate_environment

litellm.suppress_debug_info = True
# Its log goes to stdout, and is not cleared of keys.
logging.getLogger("LiteLLM").disabled = True
# Pydantic remarks on LiteLLM's own types and on replies that do not fit them, which no user can act on.
warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier|Pydantic serializer warnings")

_DEFAULT_TIMEOUT = 300.0
_TAKE_TOP_K = frozenset({"anthropic", "gemini", "ollama", "ollama_chat", "openrouter", "together_ai", "vertex_ai"})
_CONTROLS = frozenset({*all_litellm_params, *RESERVED, "drop_params", "additional_drop_params"}) - FOR_LITELLM
# What providers put beside a reply that their filter has blocked.
_FILTER_WORDS = ("blockReason", "finishReason", "finishMessage", "native_finish_reason", "stop_reason", "explanation")


class Client:
    """Raises `SetupError` if the model cannot be called."""

    def __init__(self, spec: ModelSpec, env: Mapping[str, str]) -> None:
        self._spec, self._traits, self.timeout = spec, Traits(spec, NOTHING), spec.timeout or _DEFAULT_TIMEOUT
        try:
            self._name, self._provider, _, _ = get_llm_provider(spec.model)
        except BadRequestError:
            raise SetupError(
                f"{spec.model!r} names no known provider. Write it as PROVIDER/MODEL, such as {USUAL.task}; "
                "an OpenAI-compatible api_base takes openai/MODEL."
            ) from None
        self._address = spec.api_base or (redirect(spec) if self._provider == "azure" else None)
        if self._provider == "azure" and not self._address:
            raise SetupError(
                f"{spec.model} needs your resource's address. Set AZURE_API_BASE in the environment, "
                "or `api_base` and `api_key_env` in the config."
            )
        absent = validate_environment(spec.model)["missing_keys"]
        self.variable = keys.key_variable(spec, self._provider, absent, env)
        self.key = keys.key_to_send(spec, self.variable, env)
        self._sent: dict[str, Params] = {}

    def sent(self, params: Params) -> Params:
        asked = repr(params)
        if asked not in self._sent:
            given = {name: value for name, value in params.items() if value is not None}
            self._sent[asked] = {name: value for name, value in given.items() if self._is_supported(name, given)}
        return self._sent[asked]

    async def call(self, messages: Sequence[Message], settings: Params) -> Reply:
        """`settings` come from `sent`. Raises whatever LiteLLM does."""
        bodies: list[Any] = []

        def keep_body(details: Mapping[str, Any]) -> None:
            if details.get("log_event_type") == "post_api_call" and isinstance(details["original_response"], str):
                bodies.append(details["original_response"])

        # Never for an api_base: given no key, LiteLLM may add the one in the environment.
        is_token = self._provider == "azure" and self.variable == "AZURE_AD_TOKEN" and not self._spec.api_base
        try:
            response = await litellm.acompletion(
                api_base=self._address,
                timeout=self.timeout,
                max_retries=0,
                logger_fn=keep_body,
                **{"azure_ad_token" if is_token else "api_key": self.key},
                **arguments(self._traits, messages, settings),
            )
        except Exception:
            if not (response := _joined_parts(_parsed(bodies))):
                raise
        return self._reply(response, bodies)

    def _reply(self, response: Any, bodies: list[Any]) -> Reply:
        if not response.choices:
            raise ValueError("the reply held no choices")
        choice, usage = response.choices[0], response.usage
        refusal, reason = getattr(choice.message, "refusal", None), ""
        if choice.finish_reason == "content_filter":
            body = _parsed(bodies)
            said = dict.fromkeys([*(str(it) for name in _FILTER_WORDS for it in find(body, name)), *filters_in(body)])
            why = ", ".join(said).rstrip(".") or "no reason given"
            reason = f"The content filter of {self._spec.model} blocked it: {why}."
        # Missing usage reads as 0 tokens, which is no reason to call the reply free.
        listed = price(self._spec, usage.prompt_tokens, usage.completion_tokens) if usage.total_tokens else None
        functions = [call.function for call in getattr(choice.message, "tool_calls", None) or ()]
        calls = [{"name": it.name, "arguments": unpacked(it.arguments or "{}")} for it in functions]
        called = json.dumps(calls if calls[1:] else calls[0], ensure_ascii=False) if calls else ""
        return Reply(
            text=called or choice.message.content or refusal or "",
            called=bool(called),
            finish="refused" if refusal or reason else "length" if choice.finish_reason == "length" else "stop",
            reasoning=getattr(choice.message, "reasoning_content", None) or "",
            prompt_tokens=usage.prompt_tokens,
            completion_tokens=usage.completion_tokens,
            cost=response._hidden_params.get("response_cost") or listed,
            reason=reason,
        )

    def _is_supported(self, name: str, params: Params) -> bool:
        if name not in COMMON_SETTINGS or is_forced(self._traits, name):
            return name not in _CONTROLS and (name != "extra_body" or isinstance(params[name], dict))
        # LiteLLM forwards top_k to anyone, and a provider that does not know it rejects the request.
        own_server = self._spec.api_base and self._provider != "azure"
        if name == "top_k" and not (self._provider in _TAKE_TOP_K or own_server):
            return False
        # Whether a model takes sampling settings depends on whether it reasons.
        effort = params.get("reasoning_effort")
        reasons = effort and name != "reasoning_effort" and not is_forced(self._traits, "reasoning_effort")
        beside = {"reasoning_effort": effort} if reasons and self._is_supported("reasoning_effort", params) else {}
        try:
            asked = {**beside, name: deepcopy(params[name])}
            get_optional_params(
                self._name, custom_llm_provider=self._provider, base_model=self._spec.base_model, **asked
            )
        except UnsupportedParamsError:
            return False
        return True


def _parsed(bodies: list[Any]) -> Any:
    with suppress(IndexError, ValueError):
        return json.loads(bodies[0])
    return None


def _joined_parts(body: Any) -> Any:
    """The response of a server that sends its content as a list of parts, which LiteLLM cannot read."""
    match body:
        case {"choices": [{"message": {"content": list(parts)} as message} as choice, *_]}:
            text = "".join(it.get("text") or "" for it in parts if isinstance(it, dict) and it.get("type") == "text")
            choices = [{"finish_reason": choice.get("finish_reason"), "message": {**message, "content": text}}]
            return litellm.ModelResponse(choices=choices, usage=body.get("usage") or {})
    return None


async def close_connections() -> None:
    await close_litellm_async_clients()  # type: ignore[no-untyped-call]
