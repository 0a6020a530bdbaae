"""A model behind an HTTP API, called through LiteLLM."""

import logging
import os
import warnings
from asyncio import sleep
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any
from urllib.parse import urlsplit

from gepa_lsp.models import faults, keys
from gepa_lsp.models.base import Message, ModelError, ModelSpec, Pause, Reply, SetupError

# LiteLLM reads these as it is imported. Without them it downloads prices and loads a .env from above its own folder.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")
os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm.exceptions import (
    BadRequestError,
    ContentPolicyViolationError,
    ContextWindowExceededError,
    UnsupportedParamsError,
)
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.llms.custom_httpx.async_client_cleanup import close_litellm_async_clients
from litellm.utils import get_optional_params, validate_environment

litellm.suppress_debug_info = True
# Its log goes to stdout, and is not cleared of keys.
logging.getLogger("LiteLLM").disabled = True
# Pydantic remarks on LiteLLM's own types, which no user can act on.
warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")

DEFAULT_TIMEOUT = 300.0
# LiteLLM takes settings and its own controls, such as `base_url`, as keywords alike. A prompt may choose only these.
_SETTINGS = frozenset({
    "frequency_penalty", "logit_bias", "max_completion_tokens", "max_tokens", "presence_penalty", "reasoning_effort",
    "response_format", "seed", "stop", "temperature", "thinking", "top_k", "top_p", "verbosity",
})  # fmt: skip
_TAKE_TOP_K = frozenset({"anthropic", "gemini", "ollama", "ollama_chat", "openrouter", "together_ai", "vertex_ai"})
_LONGEST_QUOTE = 300


class HostedModel:
    def __init__(
        self, spec: ModelSpec, env: Mapping[str, str], notify: Callable[[str], None], pause: Pause | None
    ) -> None:
        self._spec, self._env, self._notify, self._pause = spec, env, notify, pause
        try:
            self._name, self._provider, _, _ = get_llm_provider(spec.model)
        except BadRequestError:
            raise SetupError(
                f"{spec.model!r} names no known provider. Write it as PROVIDER/MODEL, such as openai/gpt-4.1-mini; "
                "an OpenAI-compatible api_base takes openai/MODEL."
            ) from None
        absent = validate_environment(spec.model)["missing_keys"]
        self._variable = keys.key_variable(spec, self._provider, absent, env)
        self._key = keys.key_to_send(spec, self._variable, env)
        host = urlsplit(spec.api_base or "").netloc.rpartition("@")[2]
        self._title = f"{spec.model} at {host}" if host else spec.model
        self._sent: dict[str, Mapping[str, Any]] = {}

    async def complete(self, messages: Sequence[Message], params: Mapping[str, Any]) -> Reply:
        settings = self.sent(params)
        attempt = 0
        while True:
            attempt += 1
            try:
                return self._reply(await self._call(messages, settings))
            except Exception as error:
                if isinstance(error, ContextWindowExceededError) or faults.is_overflow(error):
                    return Reply("", "too_long", cost=0.0)
                if isinstance(error, ContentPolicyViolationError) or faults.is_refusal(error):
                    return Reply("", "refused", cost=0.0)
                wait = self._wait(error, attempt)
            await (self._pause or sleep)(wait)

    def sent(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
        asked = repr(params)
        if asked not in self._sent:
            self._sent[asked] = {name: value for name, value in params.items() if self._is_supported(name, value)}
        return self._sent[asked]

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        # LiteLLM's own lookup asks some providers' servers, and answers 0 for models that it does not know.
        rates = litellm.model_cost.get(f"{self._provider}/{self._name}") or litellm.model_cost.get(self._name, {})
        if "input_cost_per_token" not in rates:
            return None
        reading, writing = float(rates["input_cost_per_token"]), float(rates.get("output_cost_per_token", 0))
        return prompt_tokens * reading + completion_tokens * writing

    async def _call(self, messages: Sequence[Message], settings: Mapping[str, Any]) -> Any:
        return await litellm.acompletion(
            model=self._spec.model,
            # LiteLLM edits messages and schemas in place for some providers.
            messages=[deepcopy(dict(message)) for message in messages],
            api_base=self._spec.api_base,
            api_key=self._key,
            timeout=self._spec.timeout or DEFAULT_TIMEOUT,
            max_retries=0,
            drop_params=True,
            **deepcopy(settings),
        )

    def _reply(self, response: Any) -> Reply:
        if not response.choices:
            raise ValueError("the reply held no choices")
        choice, usage = response.choices[0], response.usage
        refusal = getattr(choice.message, "refusal", None)
        refused = refusal or choice.finish_reason == "content_filter"
        # Missing usage reads as 0 tokens, which is no reason to call the reply free.
        listed = self.price(usage.prompt_tokens, usage.completion_tokens) if usage.total_tokens else None
        return Reply(
            text=choice.message.content or refusal or "",
            finish="refused" if refused else "length" if choice.finish_reason == "length" else "stop",
            reasoning=getattr(choice.message, "reasoning_content", None) or "",
            prompt_tokens=usage.prompt_tokens,
            completion_tokens=usage.completion_tokens,
            cost=response._hidden_params.get("response_cost") or listed,
        )

    def _wait(self, error: Exception, attempt: int) -> float:
        """Seconds until the next attempt. Raises `ModelError` if there is to be none."""
        fault = faults.diagnose(error, self._key_advice())
        wait = faults.wait_before_retry(error, attempt)
        if attempt < fault.attempts and wait <= faults.LONGEST_WAIT:
            self._notify(f"{self._title} {fault.cause}; retry {attempt} of {fault.attempts - 1} in {wait:.1f} s.")
            return wait
        words = keys.redact(faults.provider_words(error), self._key, self._env)[:_LONGEST_QUOTE]
        tried = f", after {attempt} attempts" if attempt > 1 else ""
        # The original error may hold the key, so no traceback may show it.
        raise ModelError(f"{self._title} {fault.cause}{tried}. {fault.advice} Details: {words}") from None

    def _key_advice(self) -> str:
        if self._variable:
            return f"Check the key in {self._variable}."
        if self._spec.api_base:
            return "An api_base gets only the key that api_key_env names: set it to the variable that holds the key."
        return f"Check your credentials for {self._provider}."

    def _is_supported(self, name: str, value: Any) -> bool:
        # LiteLLM forwards top_k to anyone, and a provider that does not know it rejects the request.
        takes_top_k = self._provider in _TAKE_TOP_K or (self._spec.api_base and self._provider != "azure")
        if name not in _SETTINGS or (name == "top_k" and not takes_top_k):
            return False
        try:
            get_optional_params(self._name, custom_llm_provider=self._provider, **{name: deepcopy(value)})
        except UnsupportedParamsError:
            return False
        return True


async def close_connections() -> None:
    await close_litellm_async_clients()  # type: ignore[no-untyped-call]
