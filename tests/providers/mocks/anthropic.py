"""Anthropic's Messages API."""

import math
import re
from datetime import UTC, datetime, timedelta

from .base import LIST, OVERFLOW, Mock, Reply, fault, is_a, marks, nodes, outside, parts, rule, turn

PARAMS = "anthropics/anthropic-sdk-python: src/anthropic/types/message_create_params.py"
ERRORS = "anthropics/skills: skills/claude-api/shared/error-codes.md"
SCHEMAS = "anthropics/skills: skills/claude-api/shared/tool-use-concepts.md"
FIELDS = re.compile(
    "max_tokens|messages|model|cache_control|container|inference_geo|metadata|output_config|service_tier"
    "|stop_sequences|stream|system|temperature|thinking|tool_choice|tools|top_k|top_p"
    # These need a beta header, which is not checked.
    "|output_format|context_management|mcp_servers|speed"
)
NOT_SUPPORTED = re.compile(
    "minimum|maximum|exclusiveM..imum|multipleOf|m..Length|maxItems|uniqueItems|contains|m..Contains|prefixItems"
    "|m..Properties|patternProperties|propertyNames|dependentRequired|dependentSchemas|unevaluatedProperties"
    "|if|then|else|not|oneOf"
)
TYPES = {401: "authentication", 403: "permission", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
RULES = []


def contents(call):
    return [call.body.get("system") or [], *(message.get("content") for message in call.body.get("messages") or ())]


def thinking(call):
    return (call.body.get("thinking") or {}).get("type")


def prefilled(call):
    return call.messages[-1]["role"] == "assistant"


def schema(call):
    form = (call.body.get("output_config") or {}).get("format") or call.body.get("output_format") or {}
    return form.get("schema")


@rule(RULES, ERRORS, 401)
def key(mock, call):
    return call.headers.get("x-api-key") != mock.key and "invalid x-api-key"


@rule(RULES, f"{ERRORS}, {LIST}", 404)
def model(mock, call):
    return not call.info and f"model: {call.model}"


@rule(RULES, PARAMS)
def unknown_field(mock, call):
    return next((f"{name}: Extra inputs are not permitted" for name in call.body if not FIELDS.fullmatch(name)), None)


@rule(RULES, ERRORS)
def max_tokens_required(mock, call):
    return call.max_tokens is None and "max_tokens: Field required"


@rule(RULES, ERRORS)
def output_limit(mock, call):
    most = call.info["max_output_tokens"]
    return call.max_tokens > most and (
        f"max_tokens: {call.max_tokens} > {most}, which is the maximum allowed number of output tokens for {call.model}"
    )


@rule(RULES, ERRORS)
def no_messages(mock, call):
    return not call.body.get("messages") and "messages: at least one message is required"


@rule(RULES, f"{PARAMS}, {LIST}")
def roles(mock, call):
    for index, message in enumerate(call.body["messages"]):
        system = ["system"] if index and call.info.get("supports_mid_conversation_system") else []
        if message.get("role") not in ("user", "assistant", *system):
            return f'messages: Unexpected role "{message.get("role")}".'
    return None


@rule(RULES, "github.com/ding113/claude-code-hub/issues/432")
def empty_message(mock, call):
    messages = call.body["messages"][: -1 if prefilled(call) else None]
    index = next((index for index, message in enumerate(messages) if not message.get("content")), None)
    return index is not None and (
        f"messages.{index}: all messages must have non-empty content except for the optional final assistant message"
    )


@rule(RULES, "litellm/llms/anthropic/common_utils.py")
def blank_text(mock, call):
    for part in (part for content in contents(call) if content for part in parts(content)):
        if part.get("type") == "text" and not part["text"].strip():
            demand = "contain non-whitespace text" if part["text"] else "be non-empty"
            return f"messages: text content blocks must {demand}"
    return None


@rule(RULES, f"anthropics/skills: skills/claude-api/SKILL.md, {LIST}")
def prefill(mock, call):
    return (prefilled(call) and not call.info.get("supports_assistant_prefill")) and (
        "This model does not support assistant message prefill. The conversation must end with a user message."
    )


@rule(RULES, SCHEMAS)
def prefill_with_schema(mock, call):
    return prefilled(call) and schema(call) and "Pre-filling the `assistant` response is not supported with a schema."


@rule(RULES, "github.com/tailcallhq/forgecode/issues/1872")
def trailing_space(mock, call):
    wrong = prefilled(call) and call.messages[-1]["content"][-1:].isspace()
    return wrong and "messages: final assistant content cannot end with trailing whitespace"


@rule(RULES, "github.com/BerriAI/litellm/issues/3286")
def blank_stop(mock, call):
    wrong = any(not stop.strip() for stop in call.stop)
    return wrong and "stop_sequences: each stop sequence must contain non-whitespace"


@rule(RULES, f"{ERRORS}, {LIST}")
def no_sampling(mock, call):
    name = next((name for name in ("temperature", "top_p", "top_k") if name in call.body), None)
    return name and call.info.get("supports_sampling_params") is False and f"`{name}` is deprecated for this model."


@rule(RULES, PARAMS)
def ranges(mock, call):
    name = outside(call.body, temperature=(0, 1), top_p=(0, 1))
    return name and f"{name}: range: 0..1"


@rule(RULES, "github.com/BerriAI/litellm/issues/15097")
def temperature_with_top_p(mock, call):
    wrong = call.body.keys() >= {"temperature", "top_p"}
    return wrong and "`temperature` and `top_p` cannot both be specified for this model. Please use only one."


@rule(RULES, f"{ERRORS}, {LIST}")
def thinking_type(mock, call):
    adaptive = call.info.get("supports_adaptive_thinking")
    refused = {
        "enabled": adaptive and not call.info.get("supports_legacy_thinking"),
        "adaptive": not adaptive,
        "disabled": call.info.get("thinking_always_on"),
    }
    return refused.get(thinking(call)) and f'"thinking.type.{thinking(call)}" is not supported for this model.'


@rule(RULES, "anthropics/anthropic-sdk-python: src/anthropic/types/thinking_config_enabled_param.py")
def thinking_budget(mock, call):
    if thinking(call) != "enabled":
        return None
    budget = call.body["thinking"].get("budget_tokens", 0)
    if budget < 1024:
        return "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    return budget >= call.max_tokens and "`max_tokens` must be greater than `thinking.budget_tokens`."


@rule(RULES, "github.com/theopenco/llmgateway/pull/1726")
def thinking_temperature(mock, call):
    wrong = mock.reasons(call) and call.body.get("temperature", 1) != 1
    return wrong and "`temperature` may only be set to 1 when thinking is enabled."


@rule(RULES, "github.com/LostRuins/lite.koboldai.net/issues/108")
def thinking_top_k(mock, call):
    return mock.reasons(call) and "top_k" in call.body and "`top_k` must be unset when thinking is enabled."


@rule(RULES, LIST)
def effort(mock, call):
    level = (call.body.get("output_config") or {}).get("effort")
    known = level in ("low", "medium", "high") or call.info.get(f"supports_{level}_reasoning_effort")
    wrong = level and not (known and call.info.get("supports_output_config"))
    return wrong and f"This model does not support effort level '{level}'."


@rule(RULES, "anthropics/skills: skills/claude-api/shared/prompt-caching.md")
def cache_marks(mock, call):
    count = len(mock.cache_points(call))
    return count > 4 and f"A maximum of 4 blocks with cache_control may be provided. Found {count}."


@rule(RULES, f"{SCHEMAS}, litellm/llms/anthropic/chat/transformation.py")
def schema_keywords(mock, call):
    for _, node in nodes(schema(call)):
        for name, value in node.items():
            if NOT_SUPPORTED.fullmatch(name) or (name == "minItems" and value > 1):
                return f"output_format.schema: For '{node.get('type')}' type, property '{name}' is not supported"
    return None


@rule(RULES, SCHEMAS)
def schema_closed(mock, call):
    wrong = any(is_a(n, "object") and n.get("additionalProperties") is not False for _, n in nodes(schema(call)))
    return wrong and "output_format.schema: For 'object' type, 'additionalProperties' must be explicitly set to false"


@rule(RULES, SCHEMAS)
def schema_recursion(mock, call):
    # Only a reference to one of its own ancestors is found, not a longer cycle.
    wrong = any(f"{'/'.join(('#', *path))}/".startswith(f"{n.get('$ref')}/") for path, n in nodes(schema(call)))
    return wrong and "output_format.schema: Recursive schemas are not supported"


@rule(RULES, OVERFLOW)
def context(mock, call):
    return call.tokens > call.context and f"prompt is too long: {call.tokens} tokens > {call.context} maximum"


class Anthropic(Mock):
    provider, route = "anthropic", "/v1/messages"
    variables = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"
    RULES = tuple(RULES)

    def read(self, call):
        body = call.settings = call.body
        call.model, call.max_tokens = body.get("model", ""), body.get("max_tokens")
        call.info, call.stop = self.row(call.model), body.get("stop_sequences")
        call.messages = [turn("system", body["system"])] if body.get("system") else []
        call.messages += [turn(message.get("role"), message.get("content")) for message in body.get("messages") or ()]

    def reasons(self, call):
        default = call.info.get("thinking_always_on") or call.info.get("thinking_on_by_default")
        return thinking(call) != "disabled" if thinking(call) else default

    def cache_points(self, call):
        return marks(contents(call), "cache_control") + ([len(call.text)] if call.body.get("cache_control") else [])

    def write_price(self, call):
        holders = [call.body, *(part for content in contents(call) for part in parts(content))]
        hour = any((holder.get("cache_control") or {}).get("ttl") == "1h" for holder in holders)
        return super().write_price(call) + ("_above_1hr" if hour else "")

    def error(self, status, message, headers=None):
        error = {"type": f"{TYPES.get(status, 'invalid_request')}_error", "message": message}
        return Reply(status, headers or {}, {"type": "error", "error": error, "request_id": "req_mock"})

    def success(self, call, outcome):
        content = [{"type": "thinking", "thinking": "", "signature": "bW9jaw=="}] if outcome.reasoning else []
        content += [{"type": "text", "text": outcome.text}] if outcome.text else []
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": call.model,
            "content": content,
            "stop_reason": "max_tokens" if outcome.cut_off else "stop_sequence" if outcome.stopped_at else "end_turn",
            "stop_sequence": outcome.stopped_at,
            "usage": {
                "input_tokens": outcome.prompt - outcome.cached - outcome.written,
                "cache_read_input_tokens": outcome.cached,
                "cache_creation_input_tokens": outcome.written,
                "output_tokens": outcome.output,
                "output_tokens_details": {"thinking_tokens": outcome.reasoning},
            },
        }

    def limit_headers(self, window):
        reset = datetime.now(UTC) + timedelta(seconds=window.wait + 1)
        values = {"limit": window.limit, "remaining": window.remaining, "reset": f"{reset:%Y-%m-%dT%H:%M:%SZ}"}
        return {f"anthropic-ratelimit-requests-{name}": value for name, value in values.items()}

    def too_fast(self, call, window):
        headers = window and self.limit_headers(window) | {"retry-after": math.ceil(window.wait)}
        rate = f" of {window.limit} requests per minute" if window else ""
        return self.error(429, f"This request would exceed the rate limit for your organization{rate}.", headers)

    @fault
    def overloaded(self, call):
        return self.error(529, "Overloaded")

    @fault
    def daily_quota(self, call):
        # The nearest thing that Anthropic has is the spending limit that an organization sets itself.
        until = f"{self.today + timedelta(days=1)} at 00:00 UTC"
        return self.error(400, f"You have reached your specified API usage limits. You will regain access on {until}.")

    @fault
    def out_of_credit(self, call):
        return self.error(400, "Your credit balance is too low to access the Anthropic API.")

    @fault
    def above_token_limit(self, call):
        # Nothing in it tells this refusal from one that a wait would cure.
        message = (
            "This request would exceed the rate limit for your organization of 30,000 input tokens per minute. "
            "Please reduce the prompt length or the maximum tokens requested, or try again later."
        )
        return self.error(429, message, {"retry-after": 60, "anthropic-ratelimit-input-tokens-limit": 30000})

    @fault
    def moderated(self, call):
        # Anthropic's only content refusal with an error status speaks of the output.
        return self.error(400, "Output blocked by content filtering policy")

    @fault
    def filtered(self, call):
        details = {"type": "refusal", "category": "general_harms", "explanation": "This request was declined."}
        body = self.success(call, self.generate(call, ""))
        return Reply(200, {}, body | {"stop_reason": "refusal", "stop_details": details})

    @fault
    def dead_image(self, call):
        return self.error(400, "Unable to download the file. Please verify the URL and try again.")

    @fault
    def no_access(self, call):
        return self.error(403, "Your API key does not have permission to use the specified resource.")
