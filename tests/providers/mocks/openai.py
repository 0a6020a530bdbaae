"""OpenAI's Chat Completions and Responses, and the part of them that compatible servers share."""

import math
import re
import time

from .base import LIST, OVERFLOW, Answer, Mock, Reply, fault, is_a, marks, nodes, outside, rule, turn

PARAMS = "openai/types/chat/completion_create_params.py"
FORMAT = "openai/types/shared_params/response_format_json_schema.py"
REASONING = "litellm/llms/openai/chat/gpt_reasoning_transformation.py"
SCHEMAS = "MicrosoftDocs/azure-ai-docs: articles/ai-services/openai/how-to/structured-outputs.md"
CHAT_FIELDS = re.compile(
    "messages|model|audio|frequency_penalty|function_call|functions|logit_bias|logprobs|max_completion_tokens"
    "|max_tokens|metadata|modalities|moderation|n|parallel_tool_calls|prediction|presence_penalty|prompt_cache_key"
    "|prompt_cache_options|prompt_cache_retention|reasoning_effort|response_format|safety_identifier|seed"
    "|service_tier|stop|store|stream|stream_options|temperature|tool_choice|tools|top_logprobs|top_p|user|verbosity"
    "|web_search_options"
)
NOT_STRICT = re.compile("allOf|oneOf|not|if|then|else|dependentRequired|dependentSchemas")
BAD_SCHEMA = {"param": "response_format", "code": "invalid_json_schema"}
ACCESS, REQUEST, DEEPSEEK = [], [], []


def on_responses(call):
    return call.path.endswith("/responses")


def effort(call):
    return call.settings.get("reasoning_effort") or call.info.get("default_reasoning_effort")


def format_type(call):
    return (call.settings.get("response_format") or {}).get("type")


def spec(call):
    return call.settings["response_format"].get("json_schema") or {} if format_type(call) == "json_schema" else {}


def strict(call, problem):
    """The message for the first node of a strict schema in which `problem` finds one."""
    for path, node in nodes(spec(call).get("schema") if spec(call).get("strict") else None):
        if found := problem(path, node):
            return f"Invalid schema for response_format '{spec(call)['name']}': In context={path}, {found}."
    return None


def unsupported(call, *names):
    name = next((name for name in names if call.settings.get(name)), None)
    return name and f"Unsupported parameter: '{name}' is not supported with this model."


@rule(ACCESS, "openai/_exceptions.py", 401, code="invalid_api_key")
def key(mock, call):
    return call.headers.get("authorization") != f"Bearer {mock.key}" and "Incorrect API key provided."


@rule(ACCESS, LIST, 404, code="model_not_found")
def model(mock, call):
    return not call.info and f"The model `{call.model}` does not exist or you do not have access to it."


@rule(REQUEST, LIST, 404, param="model")
def responses_only(mock, call):
    wrong = call.info["mode"] == "responses" and not on_responses(call)
    return wrong and "This model is only supported in v1/responses and not in v1/chat/completions."


@rule(REQUEST, PARAMS, code="unknown_parameter")
def unknown_field(mock, call):
    name = next((name for name in call.body if not CHAT_FIELDS.fullmatch(name)), None)
    return name and not on_responses(call) and f"Unknown parameter: '{name}'."


@rule(REQUEST, PARAMS, param="messages", code="empty_array")
def no_messages(mock, call):
    return not call.messages and "Invalid 'messages': empty array. Expected an array with minimum length 1."


@rule(REQUEST, PARAMS, code="invalid_value")
def ranges(mock, call):
    penalties = {"presence_penalty": (-2, 2), "frequency_penalty": (-2, 2)}
    name = outside(call.settings, temperature=(0, 2), top_p=(0, 1), **penalties)
    return name and f"Invalid '{name}': {call.settings[name]} is out of range."


@rule(REQUEST, REASONING, param="max_tokens", code="unsupported_parameter")
def reasoning_max_tokens(mock, call):
    message = call.info.get("supports_reasoning") and unsupported(call, "max_tokens")
    return message and f"{message} Use 'max_completion_tokens' instead."


@rule(REQUEST, REASONING, param="temperature", code="unsupported_value")
def reasoning_temperature(mock, call):
    value = call.settings.get("temperature")
    return (mock.reasons(call) and value not in (None, 1)) and (
        f"Unsupported value: 'temperature' does not support {value} with this model. "
        "Only the default (1) value is supported."
    )


@rule(REQUEST, REASONING, code="unsupported_parameter")
def reasoning_top_p(mock, call):
    return mock.reasons(call) and unsupported(call, "top_p", "logprobs", "top_logprobs")


@rule(REQUEST, REASONING, code="unsupported_parameter")
def reasoning_penalties(mock, call):
    names = "presence_penalty", "frequency_penalty", "logit_bias"
    return call.info.get("supports_reasoning") and unsupported(call, *names)


@rule(REQUEST, f"{PARAMS}, {REASONING}", param="stop", code="unsupported_parameter")
def reasoning_stop(mock, call):
    return call.info.get("supports_reasoning") and unsupported(call, "stop")


@rule(REQUEST, f"{LIST}, {REASONING}", param="reasoning_effort", code="unsupported_value")
def reasoning_effort(mock, call):
    level = call.settings.get("reasoning_effort")
    if not level or not call.info.get("supports_reasoning"):
        return unsupported(call, "reasoning_effort")
    levels = ["none", "minimal", "low", "medium", "high", "xhigh", *["max"] * on_responses(call)]
    levels = [name for name in levels if call.info.get(f"supports_{name}_reasoning_effort") is not False]
    wrong = level not in call.info.get("reasoning_effort_levels", levels)
    return wrong and f"Unsupported value: 'reasoning_effort' does not support '{level}' with this model."


@rule(REQUEST, PARAMS, param="n", code="unsupported_parameter")
def explicit_n(mock, call):
    # The source says only "newer models". The GPT-6 family is a guess at which.
    return mock.base_model(call).startswith("gpt-6") and unsupported(call, "n")


@rule(REQUEST, PARAMS, param="stop", code="array_above_max_length")
def stop_count(mock, call):
    return len(call.stop) > 4 and "Invalid 'stop': array too long. Expected an array with maximum length 4."


@rule(REQUEST, "github.com/tailcallhq/forgecode/issues/1185", param="max_tokens", code="invalid_value")
def output_limit(mock, call):
    asked, most = call.max_tokens or 0, call.info.get("max_output_tokens", math.inf)
    return asked > most and (
        f"max_tokens is too large: {asked}. This model supports at most {most} completion tokens, "
        f"whereas you provided {asked}."
    )


@rule(REQUEST, "litellm/llms/openai/responses/transformation.py", code="integer_below_min_value")
def output_minimum(mock, call):
    wrong = outside(call.settings, max_output_tokens=(16, math.inf))
    return wrong and "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."


@rule(REQUEST, "litellm/llms/openai/common_utils.py")
def no_room(mock, call):
    return (mock.reasons(call) and call.max_tokens == 1) and (
        "Could not finish the message because max_tokens or model output limit was reached. "
        "Please try again with higher max_tokens."
    )


@rule(DEEPSEEK, "github.com/BerriAI/litellm/pull/31466", param="messages")
@rule(REQUEST, "github.com/simonw/llm/issues/373", param="messages")
def json_word(mock, call):
    return (format_type(call) == "json_object" and "json" not in call.text.lower()) and (
        "'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'."
    )


@rule(REQUEST, FORMAT, param="response_format.json_schema.name", code="invalid_value")
def schema_name(mock, call):
    wrong = format_type(call) == "json_schema" and not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", spec(call).get("name", ""))
    return wrong and "Invalid 'response_format.json_schema.name': string does not match pattern '^[a-zA-Z0-9_-]+$'."


@rule(REQUEST, "github.com/clay-good/OpenLore/issues/52", param="response_format")
def schema_root(mock, call):
    kind = spec(call).get("schema", {"type": "object"}).get("type")
    return kind != "object" and (
        f"Invalid schema for response_format '{spec(call)['name']}': "
        f"""schema must be a JSON Schema of 'type: "object"', got 'type: "{kind}"'."""
    )


@rule(REQUEST, f"{SCHEMAS}, github.com/saeedkolivand/ai-job-hunter-app/pull/964", **BAD_SCHEMA)
def strict_keywords(mock, call):
    return strict(call, lambda _, node: next((f"'{k}' is not permitted" for k in node if NOT_STRICT.fullmatch(k)), ""))


@rule(REQUEST, "github.com/FlowiseAI/Flowise/issues/4502", **BAD_SCHEMA)
def strict_type(mock, call):
    return strict(call, lambda _, node: not node.keys() & {"type", "anyOf", "$ref"} and "schema must have a 'type' key")


@rule(REQUEST, SCHEMAS, **BAD_SCHEMA)
def strict_closed(mock, call):
    message = "'additionalProperties' is required to be supplied and to be false"
    return strict(call, lambda _, n: is_a(n, "object") and n.get("additionalProperties") is not False and message)


@rule(REQUEST, SCHEMAS, **BAD_SCHEMA)
def strict_required(mock, call):
    def problem(path, node):
        missing = [name for name in node.get("properties", ()) if name not in node.get("required", ())]
        return missing and (
            "'required' is required to be supplied and to be an array including every key in properties. "
            f"Missing '{missing[0]}'"
        )

    return strict(call, problem)


@rule(REQUEST, "github.com/modelscope/ms-agent/pull/610", **BAD_SCHEMA)
def strict_items(mock, call):
    return strict(call, lambda _, node: is_a(node, "array") and "items" not in node and "array schema missing items")


@rule(REQUEST, "github.com/ai-dynamo/dynamo/pull/15153", **BAD_SCHEMA)
def strict_size(mock, call):
    if sum(len(node.get("enum", ())) for _, node in nodes(spec(call).get("schema"))) > 1000:
        return strict(call, lambda *_: "expected at most 1000 enum values in total")
    return strict(call, lambda path, _: path.count("properties") > 10 and "expected at most 10 levels of nesting")


@rule(DEEPSEEK, OVERFLOW)
@rule(REQUEST, OVERFLOW, param="messages", code="context_length_exceeded")
def context(mock, call):
    return call.tokens > call.context and (
        f"This model's maximum context length is {call.context} tokens. However, your messages resulted in "
        f"{call.tokens} tokens. Please reduce the length of the messages."
    )


@rule(DEEPSEEK, "github.com/llm-exe/llm-exe/issues/662", code="invalid_request_error")
def no_json_schema(mock, call):
    return format_type(call) == "json_schema" and "This response_format type is unavailable now"


class Compatible(Mock):
    """The wire format, without OpenAI's own rules and faults."""

    def base_model(self, call):
        return call.model

    def read(self, call):
        body = call.settings = call.body
        call.model = call.model or body.get("model", "")
        call.info = self.row(self.base_model(call))
        call.messages = [turn(message.get("role"), message.get("content")) for message in self._turns(call)]
        if on_responses(call):
            form = (body.get("text") or {}).get("format") or {}
            level = (body.get("reasoning") or {}).get("effort")
            call.settings = {**body, "reasoning_effort": level, "response_format": {**form, "json_schema": form}}
        call.max_tokens = body.get("max_completion_tokens") or body.get("max_tokens") or body.get("max_output_tokens")
        call.stop = body.get("stop")

    def _turns(self, call):
        if not on_responses(call):
            return call.body.get("messages") or []
        system, given = call.body.get("instructions"), call.body.get("input") or []
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return [{"role": "system", "content": system}, *given] if system else given

    def reasons(self, call):
        return super().reasons(call) and effort(call) != "none"

    def caches_at_breakpoints(self, call):
        return call.info.get("supports_prompt_cache_breakpoint")

    def cache_points(self, call):
        if not self.caches_at_breakpoints(call):
            return super().cache_points(call)
        # From GPT-5.6 on, a shared prefix is reused only if it is marked. The automatic breakpoint is at the very end.
        marked = marks([message.get("content") for message in self._turns(call)], "prompt_cache_breakpoint")
        explicit = (call.body.get("prompt_cache_options") or {}).get("mode") == "explicit"
        return marked if explicit else [*marked, len(call.text)]

    def error(self, status, message, headers=None, **fields):
        error = {"message": message, "type": "invalid_request_error", "param": None, "code": None, **fields}
        return Reply(status, headers or {}, {"error": error})

    def success(self, call, outcome, finish=None, **choice):
        finish = finish or ("length" if outcome.cut_off else "stop")
        read, wrote = ("input", "output") if on_responses(call) else ("prompt", "completion")
        usage = {
            f"{read}_tokens": outcome.prompt,
            f"{wrote}_tokens": outcome.output,
            "total_tokens": outcome.prompt + outcome.output,
            f"{read}_tokens_details": {"cached_tokens": outcome.cached, "cache_write_tokens": outcome.written},
            f"{wrote}_tokens_details": {"reasoning_tokens": outcome.reasoning},
        }
        common = {"model": self.base_model(call), "usage": usage}
        if on_responses(call):
            return {**common, **self._response(outcome, finish)}
        message = {"role": "assistant", "content": None if finish == "content_filter" else outcome.text}
        choices = [{"index": 0, "finish_reason": finish, "message": message, **choice}]
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": int(time.time()),
            "choices": choices,
        } | common

    def _response(self, outcome, finish):
        reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(finish)
        status = "incomplete" if reason else "completed"
        output = [{"type": "reasoning", "id": "rs_1", "summary": []}] if outcome.reasoning else []
        if outcome.text or not reason:
            content = [{"type": "output_text", "text": outcome.text, "annotations": []}]
            output.append({"type": "message", "id": "msg_1", "role": "assistant", "status": status, "content": content})
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": int(time.time()),
            "status": status,
            "incomplete_details": reason and {"reason": reason},
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    @fault
    def filtered(self, call):
        return Reply(200, {}, self.success(call, self.generate(call, ""), "content_filter"))

    @fault
    def content_parts(self, call, text):
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me think."}]}
        message = {"role": "assistant", "content": [thinking, {"type": "text", "text": text}]}
        return Reply(200, {}, self.success(call, self.generate(call, Answer(text)), message=message))


class OpenAIModels(Compatible):
    """What OpenAI and Azure, which serve the same models, have in common."""

    def limit_headers(self, window):
        return {"x-ratelimit-limit-requests": window.limit, "x-ratelimit-remaining-requests": window.remaining}

    def wait_headers(self, window):
        waits = {"retry-after-ms": math.ceil(window.wait * 1000), "retry-after": math.ceil(window.wait)}
        return self.limit_headers(window) | waits

    @fault
    def dead_image(self, call):
        return self.error(400, "Error while downloading https://example.invalid/cat.png.", code="invalid_image_url")


class OpenAI(OpenAIModels):
    provider, prefix, route = "openai", "/v1", "/v1/(chat/completions|responses)"
    variables = "OPENAI_BASE_URL", "OPENAI_API_KEY"
    RULES = (*ACCESS, *REQUEST)

    def limit_headers(self, window):
        reset = f"{math.ceil(window.wait * 1000)}ms" if window.wait < 1 else f"{window.wait:.3f}s"
        return super().limit_headers(window) | {"x-ratelimit-reset-requests": reset}

    def _limited(self, call, lead, detail, kind, headers=None):
        message = f"{lead} for {call.model} in organization org-mock on {detail}"
        return self.error(429, message, headers, type=kind, code="rate_limit_exceeded")

    def too_fast(self, call, window):
        detail, headers = "requests per min (RPM).", window and self.wait_headers(window)
        if window:
            detail = f"requests per min (RPM): Limit {window.limit}, Used {window.limit}, Requested 1. "
            detail += f"Please try again in {headers['x-ratelimit-reset-requests']}."
        return self._limited(call, "Rate limit reached", detail, "requests", headers)

    @fault
    def overloaded(self, call):
        return self.error(503, "The engine is currently overloaded, please try again later.", type="server_error")

    @fault
    def daily_quota(self, call):
        # The daily allowance refills evenly, so the wait that it names is short.
        detail = "requests per day (RPD): Limit 2000, Used 2000, Requested 1. Please try again in 43.2s."
        return self._limited(call, "Rate limit reached", detail, "requests")

    @fault
    def above_token_limit(self, call):
        detail = f"tokens per min (TPM): Limit 30000, Requested {30000 + call.tokens}. "
        detail += "The input or output tokens must be reduced in order to run successfully."
        return self._limited(call, "Request too large", detail, "tokens")

    @fault
    def out_of_credit(self, call):
        message = "You exceeded your current quota, please check your plan and billing details."
        return self.error(429, message, type="insufficient_quota", code="insufficient_quota")

    @fault
    def moderated(self, call):
        message = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
        return self.error(400, message, code="invalid_prompt")

    @fault
    def no_access(self, call):
        message = f"Project `proj_mock` does not have access to model `{call.model}`"
        return self.error(403, message, code="model_not_found")


class DeepSeek(OpenAI):
    provider, route = "deepseek", "(/v1|/beta)?/chat/completions"
    variables = "DEEPSEEK_API_BASE", "DEEPSEEK_API_KEY"
    RULES = (*ACCESS, *DEEPSEEK)
