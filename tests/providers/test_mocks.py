"""The mocks themselves, over plain HTTP: every rule can be broken, and the books add up."""

import json
import threading
from contextlib import closing
from datetime import date
from http.client import HTTPConnection

import pytest

from tests.providers.mocks import MOCKS, Answer, DeepSeek
from tests.providers.mocks.base import Reply, listed

ALL = {**MOCKS, "deepseek": DeepSeek}
HOSTED = [name for name in MOCKS if name != "ollama"]
MODELS = {
    "openai": "gpt-6-luna",
    "azure": "prod",
    "anthropic": "claude-haiku-4-5",
    "gemini": "gemini-3.8-flash",
    "openrouter": "openai/gpt-6.2-sol",
    "ollama": "llama3.2",
    "deepseek": "deepseek-flash",
}
PATHS = {
    "azure": "/openai/deployments/{}/chat/completions?api-version=2025-04-01-preview",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/{}:generateContent",
    "openrouter": "/api/v1/chat/completions",
    "ollama": "/api/chat",
}
KEY_HEADERS = {"azure": "api-key", "anthropic": "x-api-key", "gemini": "x-goog-api-key"}
FAULTS = ["overloaded", "daily_quota", "out_of_credit", "above_token_limit", "moderated", "filtered", "dead_image"]
FAULTS += ["no_access", "error_in_200"]
LONG = "word " * 4000
STRING = {"type": "string"}


@pytest.fixture
def start(serve):
    def start(name):
        mock = serve(ALL[name]())
        mock.today = date(2026, 12, 25)
        return mock

    return start


def post(mock, text="Hello", model=None, key=None, path=None, **fields):
    name, key = mock.provider, key or mock.key or ""
    model = model or MODELS[name]
    body = {"model": model, "messages": [{"role": "user", "content": text}]}
    if name == "gemini":
        body = {"contents": [{"role": "user", "parts": [{"text": text}]}]}
    body |= {"max_tokens": 2000} if name == "anthropic" else {}
    headers = {KEY_HEADERS[name]: key} if name in KEY_HEADERS else {"Authorization": f"Bearer {key}"}
    path = path or PATHS.get(name, "/v1/chat/completions").format(model)
    with closing(HTTPConnection("127.0.0.1", mock.server_port, timeout=30)) as connection:
        connection.request("POST", path, json.dumps(body | fields), headers)
        response = connection.getresponse()
        return Reply(response.status, {k.lower(): v for k, v in response.getheaders()}, json.load(response))


def closed(child):
    return {"type": "object", "properties": {"a": child}, "required": ["a"], "additionalProperties": False}


def strict(schema, name="reply"):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}}


def claude_schema(schema):
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def config(**fields):
    return {"generationConfig": fields}


def gemini_schema(schema):
    return config(response_mime_type="application/json", response_schema=schema)


def prefill(text):
    return {"messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": text}]}


def marked(text):
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
BREAKS = {
    "key": {"key": "wrong"},
    "model": {"model": "no-such-model"},
    "deployment": {"model": "no-such-deployment"},
    "api_version": {"path": "/openai/deployments/prod/chat/completions"},
    "schema_api_version": {"path": "/openai/deployments/prod/chat/completions?api-version=2024-06-01", **strict({})},
    "responses_only": {"model": "gpt-5.5-pro"},
    "unknown_field": {"topK": 3},
    "no_messages": {"messages": []},
    "ranges": {"temperature": 2.5},
    "reasoning_max_tokens": {"max_tokens": 100},
    "reasoning_temperature": {"temperature": 0},
    "reasoning_top_p": {"top_p": 0.5},
    "reasoning_penalties": {"presence_penalty": 0.5},
    "reasoning_stop": {"stop": "\n"},
    "reasoning_effort": {"reasoning_effort": "minimal"},
    "explicit_n": {"n": 1},
    "stop_count": {"model": "gpt-4.1", "stop": list("abcde")},
    "output_limit": {"max_completion_tokens": 10**6},
    "no_room": {"max_completion_tokens": 1},
    "json_word": {"response_format": {"type": "json_object"}},
    "no_json_schema": strict(closed(STRING)),
    "schema_name": strict(closed(STRING), "route.prompt"),
    "schema_root": strict({"type": "array", "items": STRING}),
    "strict_keywords": strict(closed({"oneOf": [STRING]})),
    "strict_type": strict(closed({"enum": ["a"]})),
    "strict_closed": strict(closed({"type": "object"})),
    "strict_required": strict(closed(STRING) | {"required": []}),
    "strict_items": strict(closed({"type": "array"})),
    "strict_size": strict(closed({"type": "integer", "enum": list(range(1001))})),
    "context": {"text": LONG},
}
OWN_BREAKS = {
    "openai": {"output_minimum": {"path": "/v1/responses", "input": "Hello", "max_output_tokens": 15}},
    "azure": {"output_minimum": {"path": "/openai/v1/responses", "input": "Hello", "max_output_tokens": 15}},
    "anthropic": {
        "max_tokens_required": {"max_tokens": None},
        "output_limit": {"max_tokens": 10**6},
        "roles": {"messages": [{"role": "system", "content": "Hello"}]},
        "empty_message": {"text": ""},
        "blank_text": {"text": " "},
        "prefill": {"model": "claude-sonnet-5", **prefill("{")},
        "prefill_with_schema": prefill("{") | claude_schema(closed(STRING)),
        "trailing_space": prefill("Label: "),
        "blank_stop": {"stop_sequences": ["\n"]},
        "no_sampling": {"model": "claude-sonnet-5", "temperature": 0},
        "ranges": {"temperature": 1.5},
        "temperature_with_top_p": {"temperature": 0, "top_p": 0.5},
        "thinking_type": {"model": "claude-sonnet-5", **THINKING},
        "thinking_budget": {"max_tokens": 1024, **THINKING},
        "thinking_temperature": {"temperature": 0, **THINKING},
        "thinking_top_k": {"top_k": 3, **THINKING},
        "effort": {"output_config": {"effort": "low"}},
        "cache_marks": {"system": marked("a") * 5},
        "schema_keywords": claude_schema(closed({"type": "integer", "minimum": 1})),
        "schema_closed": claude_schema({"type": "object"}),
        "schema_recursion": claude_schema(closed({"$ref": "#"})),
    },
    "gemini": {
        "no_contents": {"contents": []},
        "no_parts": {"contents": [{"role": "user", "parts": []}]},
        "roles": {"contents": [{"role": "system", "parts": [{"text": "Hello"}]}]},
        "prefill": {"contents": [{"role": role, "parts": [{"text": "Hello"}]} for role in ("user", "model")]},
        "stop_count": config(stopSequences=list("abcdef")),
        "ranges": config(temperature=2.5),
        "penalties": config(presence_penalty=0.5),
        "thinking_level": config(thinkingConfig={"thinkingLevel": "minimal"}),
        "schema_mime_type": config(responseSchema=STRING),
        "schema_fields": gemini_schema(closed(STRING)),
        "schema_enum": gemini_schema({"type": "object", "enum": ["a"]}),
        "schema_type": gemini_schema({"description": "Anything"}),
        "schema_properties": gemini_schema({"type": "object"}),
    },
    "ollama": {
        "option_types": {"options": {"stop": "\n"}},
        "think": {"think": True},
        "format_value": {"format": "yaml"},
        "no_truncate": {"text": LONG, "truncate": False},
        "no_shift": {"text": LONG, "shift": False},
    },
}


@pytest.mark.parametrize("name", ALL)
def test_each_rule_refuses_the_request_that_breaks_it(start, name):
    mock = start(name)
    mock.context = 4096
    for rule in mock.RULES:
        reply = post(mock, **(BREAKS | OWN_BREAKS.get(name, {}))[rule.name])
        assert mock.refusals.pop() == (rule.name, rule.status) == (rule.name, reply.status)
        assert reply.body["error"] and rule.source
    assert (mock.calls, mock.billed) == ([], 0)


@pytest.mark.parametrize("name", ALL)
def test_a_valid_request_is_answered(start, name):
    mock = start(name)
    reply = post(mock)
    assert (reply.status, mock.refusals) == (200, [])
    assert '"ok"' in json.dumps(reply.body)
    assert [(c.model, c.messages) for c in mock.calls] == [(MODELS[name], [{"role": "user", "content": "Hello"}])]


def test_a_model_is_gone_after_its_date(start):
    mock = start("openai")
    assert post(mock, model="gpt-4.1").status == 200
    mock.today = date(2027, 1, 15)
    assert post(mock, model="gpt-4.1").status == 404


@pytest.mark.parametrize("name", MOCKS)
def test_faults_are_recorded(start, name):
    mock = start(name)
    for fault in (fault for fault in FAULTS if hasattr(mock, fault)):
        mock.answer = lambda call, fault=fault: getattr(mock, fault)()
        status = post(mock).status
        assert mock.refusals.pop() == (fault, status)


@pytest.mark.parametrize("hints", [True, False])
@pytest.mark.parametrize("name", HOSTED)
def test_the_rate_limit_counts_only_what_it_served(start, name, hints):
    mock = start(name)
    mock.limit(2, per=600, hints=hints)
    mock.answer = lambda call: mock.overloaded() if call.text == "busy" else "ok"
    post(mock, key="wrong")
    post(mock, "busy")
    replies = [post(mock) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert mock.refusals[-1] == ("rate_limit", 429)
    assert any(word in str(replies[-1]).lower() for word in ("retry", "ratelimit", "try again")) == hints


@pytest.mark.parametrize("name", HOSTED)
def test_reasoning_and_cached_prefixes_are_billed_at_their_prices(start, name):
    mock = start(name)
    mock.answer = lambda call: Answer("four", reasoning_tokens=99)
    text = "x" * 4 * 4096
    for _ in range(2):
        post(mock, **({"text": marked(text), **THINKING} if name == "anthropic" else {"text": text}))
    row = listed(name)["gpt-6-luna" if name == "azure" else MODELS[name]]
    first = row.get("cache_creation_input_token_cost", row["input_cost_per_token"])
    expected = 4096 * (first + row["cache_read_input_token_cost"]) + 200 * row["output_cost_per_token"]
    assert (mock.cached_tokens, mock.billed) == (4096, pytest.approx(expected))


@pytest.mark.parametrize(
    ("name", "text"),
    [("openai", "x" * 4000), ("gemini", "x" * 16000), ("anthropic", marked("x" * 16000)), ("anthropic", LONG)],
    ids=["openai", "gemini", "anthropic", "unmarked"],
)
def test_a_short_or_unmarked_prompt_is_not_cached(start, name, text):
    mock = start(name)
    assert [post(mock, text).status, post(mock, text).status, mock.cached_tokens] == [200, 200, 0]


@pytest.mark.parametrize(
    ("model", "mark", "cached"), [("gpt-5.5", False, 4992), ("gpt-6-luna", False, 0), ("gpt-6-luna", True, 5000)]
)
def test_newer_openai_models_reuse_a_shared_prefix_only_if_it_is_marked(start, model, mark, cached):
    mock = start("openai")
    prefix = {"type": "text", "text": LONG} | ({"prompt_cache_breakpoint": {"mode": "explicit"}} if mark else {})
    for row in ("first", "second"):
        post(mock, [prefix, {"type": "text", "text": row}], model)
    assert mock.cached_tokens == cached


def test_reasoning_can_use_up_the_limit(start):
    mock = start("openai")
    mock.answer = lambda call: Answer("Billing", reasoning_tokens=100)
    (choice,) = post(mock, max_completion_tokens=32).body["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("", "length")
    (choice,) = post(mock, max_completion_tokens=32, reasoning_effort="none").body["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Billing", "stop")


def test_ollama_truncates_silently(start):
    mock = start("ollama")
    assert post(mock, LONG).body["prompt_eval_count"] == 2050
    assert post(mock, LONG, options={"num_ctx": 8192}).body["prompt_eval_count"] == 5000


def test_a_blocked_answer_holds_up_no_other(start):
    mock, entered, release = start("openai"), threading.Event(), threading.Event()

    def answer(call):
        if call.text == "slow":
            entered.set()
            release.wait(60)
        return "ok"

    mock.answer = answer
    slow = threading.Thread(target=post, args=(mock, "slow"))
    slow.start()
    try:
        assert entered.wait(30) and post(mock).status == 200
    finally:
        release.set()
        slow.join()
