"""Google AI Studio's generateContent."""

import re

from .base import LIST, OVERFLOW, Mock, Reply, fault, is_a, nodes, outside, rule, turn

DISCOVERY = "google/generative-ai-go: genai/internal/generativelanguage/v1beta/generativelanguage-api.json"
SCHEMA_FIELDS = re.compile(
    "anyOf|default|description|enum|example|format|items|m..Items|m..Length|m..Properties|maximum|minimum|nullable"
    "|pattern|properties|propertyOrdering|required|title|type"
)
STATUSES = {403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
RPC = "type.googleapis.com/google.rpc."
RULES = []


def camel(fields):
    """The API takes a field's name in either spelling."""
    return {re.sub("_(.)", lambda match: match[1].upper(), name): value for name, value in (fields or {}).items()}


def in_schema(call, problem):
    """The message for the first node of `responseSchema` in which `problem` finds one."""
    for path, node in nodes(call.settings.get("responseSchema")):
        if found := problem(node):
            return f"* {'.'.join(('GenerateContentRequest.generation_config.response_schema', *path, found))}\n"
    return None


@rule(RULES, OVERFLOW, details=[{"@type": f"{RPC}ErrorInfo", "reason": "API_KEY_INVALID"}])
def key(mock, call):
    given = call.headers.get("x-goog-api-key") or call.query.get("key")
    return given != mock.key and "API key not valid. Please pass a valid API key."


@rule(RULES, LIST, 404)
def model(mock, call):
    return not call.info and (
        f"models/{call.model} is not found for API version v1beta, or is not supported for generateContent."
    )


@rule(RULES, "github.com/langchain-ai/langchain-google/issues/1393")
def no_contents(mock, call):
    return not call.body.get("contents") and "* GenerateContentRequest.contents: contents is not specified\n"


@rule(RULES, "github.com/egoist/chatwise-releases/issues/250")
def no_parts(mock, call):
    for index, content in enumerate(call.body["contents"]):
        if not content.get("parts"):
            return f"* GenerateContentRequest.contents[{index}].parts: contents.parts must not be empty.\n"
    return None


@rule(RULES, DISCOVERY)
def roles(mock, call):
    wrong = any(content.get("role", "user") not in ("user", "model") for content in call.body["contents"])
    return wrong and "Please use a valid role: user, model."


@rule(RULES, "github.com/langchain-ai/langchain-google/pull/1897")
def prefill(mock, call):
    # The rule came with the models that ignore sampling settings. That later ones keep it is assumed.
    recent = call.info.get("supports_sampling_params") is False or call.model.startswith("gemini-4")
    wrong = recent and call.messages[-1]["role"] == "assistant"
    return wrong and "Requests ending with a model turn are not supported."


@rule(RULES, DISCOVERY)
def stop_count(mock, call):
    return len(call.stop) > 5 and (
        "* GenerateContentRequest.generation_config.stop_sequences: the number of stop_sequences must not exceed 5.\n"
    )


@rule(RULES, DISCOVERY)
def ranges(mock, call):
    name = outside(call.settings, temperature=(0, 2), topP=(0, 1))
    return name and f"* GenerateContentRequest.generation_config.{name}: {name} is out of range.\n"


@rule(RULES, "github.com/google-gemini/cookbook/issues/1290")
def penalties(mock, call):
    wrong = call.settings.get("presencePenalty") or call.settings.get("frequencyPenalty")
    return wrong and "Penalty is not enabled for this model"


@rule(RULES, f"github.com/earendil-works/pi/issues/9455, {LIST}")
def thinking_level(mock, call):
    level = camel(call.settings.get("thinkingConfig")).get("thinkingLevel", "")
    return call.info.get(f"supports_{level.lower()}_reasoning_effort") is False and (
        f"Thinking level {level.upper()} is not supported for this model. Please retry with other thinking level."
    )


@rule(RULES, DISCOVERY)
def schema_mime_type(mock, call):
    given = call.settings.keys() & {"responseSchema", "responseJsonSchema"}
    wrong = given and call.settings.get("responseMimeType", "text/plain") == "text/plain"
    return wrong and "Response_schema with a response mime type 'text/plain' is unsupported"


@rule(RULES, "googleapis/go-genai: types.go, github.com/openswarm-ai/openswarm/issues/31")
def schema_fields(mock, call):
    for _, node in nodes(call.settings.get("responseSchema")):
        for name, value in camel(node).items():
            if not SCHEMA_FIELDS.fullmatch(name) or (name == "type" and isinstance(value, list)):
                return f"Invalid JSON payload received. Unknown name \"{name}\" at 'generation_config.response_schema'."
    return None


@rule(RULES, "github.com/decolua/9router/pull/380")
def schema_enum(mock, call):
    def problem(node):
        strings = is_a(node, "string") and all(isinstance(value, str) for value in node.get("enum", ()))
        return "enum" in node and not strings and "enum: only allowed for STRING type"

    return in_schema(call, problem)


@rule(RULES, "github.com/danny-avila/LibreChat/issues/6971")
def schema_type(mock, call):
    message = "type: must be specified when not using one_of, any_of or all_of fields"
    return in_schema(call, lambda node: not camel(node).keys() & {"type", "anyOf"} and message)


@rule(RULES, "github.com/browser-use/browser-use/issues/3786")
def schema_properties(mock, call):
    message = "properties: should be non-empty for OBJECT type"
    return in_schema(call, lambda node: is_a(node, "object") and not node.get("properties") and message)


@rule(RULES, OVERFLOW)
def context(mock, call):
    return call.tokens > call.context and (
        f"The input token count ({call.tokens}) exceeds the maximum number of tokens allowed ({call.context})."
    )


class Gemini(Mock):
    provider, prefix, route = "gemini", "/v1beta", "/v1(?:beta|alpha)?/models/([^/:]+):generateContent"
    variables = "GEMINI_API_BASE", "GEMINI_API_KEY"
    RULES = tuple(RULES)

    def read(self, call):
        body = camel(call.body)
        call.model, call.settings = re.fullmatch(self.route, call.path)[1], camel(body.get("generationConfig"))
        call.info = self.row(call.model)
        call.max_tokens, call.stop = call.settings.get("maxOutputTokens"), call.settings.get("stopSequences")
        call.messages = [turn("system", body["systemInstruction"]["parts"])] if body.get("systemInstruction") else []
        call.messages += [turn(each.get("role", "user"), each.get("parts")) for each in body.get("contents") or ()]

    def reasons(self, call):
        return super().reasons(call) and camel(call.settings.get("thinkingConfig")).get("thinkingBudget") != 0

    def cache_minimum(self, call):
        return int(call.info.get("prompt_cache_min_tokens", 4096))

    def error(self, status, message, **fields):
        error = {"code": status, "message": message, "status": STATUSES.get(status, "INVALID_ARGUMENT"), **fields}
        return Reply(status, {}, {"error": error})

    def success(self, call, outcome, **candidate):
        content = {"role": "model"} | ({"parts": [{"text": outcome.text}]} if outcome.text else {})
        candidate = candidate or {"content": content, "finishReason": "MAX_TOKENS" if outcome.cut_off else "STOP"}
        usage = {
            "promptTokenCount": outcome.prompt,
            "cachedContentTokenCount": outcome.cached,
            "candidatesTokenCount": outcome.output - outcome.reasoning,
            "thoughtsTokenCount": outcome.reasoning,
            "totalTokenCount": outcome.prompt + outcome.output,
        }
        return {
            "candidates": [{**candidate, "index": 0}],
            # A count of zero is left out, as protocol buffers do.
            "usageMetadata": {name: count for name, count in usage.items() if count},
            "modelVersion": call.model,
            "responseId": "mock",
        }

    def _quota(self, call, metric, quota, value, wait):
        metric = f"generativelanguage.googleapis.com/generate_content_free_tier_{metric}"
        violation = {"quotaMetric": metric, "quotaId": f"{quota}-FreeTier", "quotaValue": str(value)}
        details = [{"@type": f"{RPC}QuotaFailure", "violations": [violation]}]
        # The opening is kept whole, because it pushes the quota's name far into the message.
        message = (
            "You exceeded your current quota, please check your plan and billing details. For more information on "
            "this error, head to: https://ai.google.dev/gemini-api/docs/rate-limits. To monitor your current usage, "
            f"head to: https://ai.dev/rate-limit. \n* Quota exceeded for metric: {metric}, limit: {value}, "
            f"model: {call.model}"
        )
        if wait:
            message += f"\nPlease retry in {wait:.9f}s."
            # Google rounds this down, so it may be "0s".
            details.append({"@type": f"{RPC}RetryInfo", "retryDelay": f"{int(wait)}s"})
        return self.error(429, message, details=details)

    def too_fast(self, call, window):
        quota = "GenerateRequestsPerMinutePerProjectPerModel"
        return self._quota(call, "requests", quota, self._limit[0], window and window.wait)

    @fault
    def daily_quota(self, call):
        # The wait that it names is short although the quota is a day's.
        return self._quota(call, "requests", "GenerateRequestsPerDayPerProjectPerModel", 20, 36.4)

    @fault
    def above_token_limit(self, call):
        return self._quota(call, "input_token_count", "GenerateContentInputTokensPerModelPerMinute", 250000, 26.6)

    @fault
    def overloaded(self, call):
        return self.error(503, "The model is overloaded. Please try again later.")

    @fault
    def out_of_credit(self, call, status=429):
        """Users report this message with 402 as well."""
        reply = self.error(429, "Your prepayment credits are depleted.", code=status)
        return reply._replace(status=status)

    @fault
    def moderated(self, call):
        body = self.success(call, self.generate(call, ""))
        del body["candidates"]
        return Reply(200, {}, body | {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})

    @fault
    def filtered(self, call, reason="SAFETY"):
        rating = {"category": "HARM_CATEGORY_DANGEROUS_CONTENT", "probability": "HIGH", "blocked": True}
        ratings = {"safetyRatings": [rating]} if reason == "SAFETY" else {}
        return Reply(200, {}, self.success(call, self.generate(call, ""), finishReason=reason, **ratings))

    @fault
    def dead_image(self, call):
        return self.error(400, "Cannot fetch content from the provided URL.")

    @fault
    def no_access(self, call):
        return self.error(403, "The caller does not have permission")
