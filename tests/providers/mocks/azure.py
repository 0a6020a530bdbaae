"""Azure OpenAI: OpenAI's models and rules behind deployment names."""

import math
import re

from .base import LIST, Reply, fault, rule
from .openai import REQUEST, SCHEMAS, OpenAIModels, format_type

ACCESS = []


@rule(ACCESS, SCHEMAS, 401, code="401")
def key(mock, call):
    known = call.headers.get("api-key") == mock.key or call.headers.get("authorization") == f"Bearer {mock.key}"
    return not known and "Access denied due to invalid subscription key or wrong API endpoint."


@rule(ACCESS, SCHEMAS, 404, code="404")
def api_version(mock, call):
    return "/v1/" not in call.path and not call.query.get("api-version") and "Resource not found"


@rule(ACCESS, LIST, 404, code="DeploymentNotFound")
def deployment(mock, call):
    return not call.info and "The API deployment for this resource does not exist."


@rule(ACCESS, "litellm/llms/azure/chat/gpt_transformation.py", code="BadRequest")
def schema_api_version(mock, call):
    return (format_type(call) == "json_schema" and call.query.get("api-version", "v1") < "2024-08") and (
        "response_format value as json_schema is enabled only for api versions 2024-08-01-preview and later"
    )


def verdicts():
    safe = {name: {"filtered": False, "severity": "safe"} for name in ("hate", "self_harm", "sexual")}
    return safe | {"violence": {"filtered": True, "severity": "medium"}}


class Azure(OpenAIModels):
    provider, route = "azure", "/openai/((deployments/[^/]+|v1)/chat/completions|(v1/)?responses)"
    variables = "AZURE_API_BASE", "AZURE_API_KEY"
    RULES = (*ACCESS, *REQUEST)

    def __init__(self):
        super().__init__()
        self.deployments = {name: name for name in self._listed if "/" not in name} | {"prod": "gpt-6-luna"}

    def base_model(self, call):
        return self.deployments.get(call.model, "")

    def read(self, call):
        if named := re.search("/deployments/([^/]+)/", call.path):
            call.model = named[1]
        super().read(call)

    def _limited(self, call, what, seconds, headers):
        message = (
            "Requests to the ChatCompletions_Create Operation under Azure OpenAI API version "
            f"{call.query.get('api-version', 'v1')} have exceeded {what} rate limit of your current OpenAI S0 "
            "pricing tier." + (f" Please retry after {seconds} seconds." if seconds else "")
        )
        return Reply(429, headers or {}, {"error": {"code": "429", "message": message}})

    def too_fast(self, call, window):
        return self._limited(call, "call", window and math.ceil(window.wait), window and self.wait_headers(window))

    @fault
    def daily_quota(self, call):
        return self._limited(call, "token", 86400, {"retry-after": 86400})

    @fault
    def above_token_limit(self, call):
        # Nothing in it tells this refusal from one that a wait would cure.
        return self._limited(call, "token", 60, {"retry-after": 60})

    @fault
    def overloaded(self, call):
        message = "The system is currently experiencing high demand and cannot process your request."
        return Reply(429, {}, {"error": {"code": "NoCapacity", "message": message}})

    @fault
    def moderated(self, call):
        message = (
            "The response was filtered due to the prompt triggering Azure OpenAI's content management policy. "
            "Please modify your prompt and retry."
        )
        inner = {"code": "ResponsibleAIPolicyViolation", "content_filter_result": verdicts()}
        reply = self.error(400, message, type=None, param="prompt", code="content_filter", innererror=inner)
        reply.body["error"]["status"] = 400
        return reply

    @fault
    def filtered(self, call):
        body = self.success(call, self.generate(call, ""), "content_filter", content_filter_results=verdicts())
        return Reply(200, {}, body)
