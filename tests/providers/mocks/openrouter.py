"""OpenRouter. It ignores settings that a model does not take, so it has few rules of its own."""

import json
import math
import time

from .base import LIST, Reply, Rule, fault, listed, marks, rule
from .openai import REQUEST, Compatible

ERRORS = "OpenRouterTeam/docs: api_reference/errors-and-debugging.mdx"
RULES = []


@rule(RULES, ERRORS, 401, error_type="authentication")
def key(mock, call):
    return call.headers.get("authorization") != f"Bearer {mock.key}" and "Missing Authentication header"


@rule(RULES, f"{ERRORS}, {LIST}")
def model(mock, call):
    return not call.info and f"{call.model} is not a valid model ID"


@rule(RULES, ERRORS, error_type="invalid_request")
def no_messages(mock, call):
    return not call.messages and 'Input required: specify "prompt" or "messages"'


@rule(RULES, ERRORS, error_type="context_length_exceeded")
def context(mock, call):
    # Unlike the others, it counts the room that the reply may take.
    asked = call.tokens + (call.max_tokens or 0)
    return asked > call.context and (
        f"This endpoint's maximum context length is {call.context} tokens. However, you requested about {asked} "
        f"tokens ({call.tokens} of text input, {call.max_tokens or 0} in the output). "
        "Please reduce the length of either one."
    )


def passed_on(upstream):
    def check(mock, call):
        return call.model.startswith("openai/") and upstream.check(mock, call)

    source = f"{upstream.source}, github.com/moeru-ai/xsai/issues/202"
    return Rule(upstream.name, source, check, fields={"upstream": upstream.fields})


class OpenRouter(Compatible):
    provider, prefix, route = "openrouter", "/api/v1", "/api/v1/chat/completions"
    variables = "OPENROUTER_API_BASE", "OPENROUTER_API_KEY"
    RULES = (*RULES, *(passed_on(each) for each in REQUEST if each.name.startswith(("json_", "schema_", "strict_"))))

    def row(self, model):
        # It resells OpenAI's models, and the list has only a few of them under its name.
        resold = listed("openai").get(model.removeprefix("openai/"), {}) if model.startswith("openai/") else {}
        return super().row(model) or ({} if "deprecation_date" in resold else resold)

    def caches_at_breakpoints(self, call):
        return call.model.startswith("openai/") and "cache_creation_input_token_cost" in call.info

    def cache_points(self, call):
        if call.model.startswith("anthropic/"):
            return marks([message.get("content") for message in call.body["messages"]], "cache_control")
        return super().cache_points(call)

    def error(self, status, message, headers=None, upstream=None, **metadata):
        if upstream is not None:
            raw = json.dumps(super().error(status, message, **upstream).body, indent=2)
            message, metadata = "Provider returned error", {"raw": raw, "provider_name": "OpenAI"}
        error = {"code": status, "message": message} | ({"metadata": metadata} if metadata else {})
        return Reply(status, headers or {}, {"error": error})

    def success(self, call, outcome, finish=None, **choice):
        body = super().success(call, outcome, finish, **choice)
        body["usage"]["cost"] = outcome.cost
        return body

    def _limited(self, message, limit, wait):
        # Its own limits give no Retry-After, only the time of the reset in milliseconds since 1970.
        values = {"Limit": limit, "Remaining": 0, "Reset": math.ceil((time.time() + wait) * 1000)}
        headers = {f"X-RateLimit-{name}": value for name, value in values.items()}
        return self.error(429, message, headers, error_type="rate_limit_exceeded")

    def too_fast(self, call, window):
        if not window:
            return self.error(429, "Rate limit exceeded", error_type="rate_limit_exceeded")
        return self._limited("Rate limit exceeded", window.limit, window.wait)

    @fault
    def daily_quota(self, call):
        message = "Rate limit exceeded: free-models-per-day. Add 10 credits to unlock 1000 free model requests per day"
        return self._limited(message, 50, 12 * 3600)

    @fault
    def overloaded(self, call):
        return self.error(503, "Provider returned error", error_type="provider_overloaded")

    @fault
    def out_of_credit(self, call):
        message = "Insufficient credits. Add more using https://openrouter.ai/credits"
        return self.error(402, message, error_type="payment_required")

    @fault
    def moderated(self, call):
        message = f'{call.model} requires moderation on OpenAI. Your input was flagged for "violence".'
        flagged = {"reasons": ["violence"], "flagged_input": call.messages[-1]["content"][:100]}
        return self.error(403, message, **flagged, provider_name="OpenAI", model_slug=call.model)

    @fault
    def dead_image(self, call):
        return self.error(400, "Failed to download the image from its URL", error_type="image_download_failed")

    @fault
    def no_access(self, call):
        return self.error(403, "This key may not use this model", error_type="permission_denied")

    @fault
    def error_in_200(self, call, partial=None):
        """The error is the whole body or, given `partial` text, sits in the choice beside that text."""
        body = self.error(502, "Provider disconnected mid-stream", error_type="provider_unavailable").body
        if partial is not None:
            body = self.success(call, self.generate(call, partial), "error", **body)
        return Reply(200, {}, body)
