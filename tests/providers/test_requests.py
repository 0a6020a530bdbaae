"""What is sent: a default of ours never makes a valid prompt fail, and `check` knows what providers refuse."""

import json
import re

import pytest

import gepa_lsp
from gepa_lsp.models.base import ModelError
from tests.providers.conftest import gains, is_reflection
from tests.providers.mocks import MOCKS, Answer
from tests.runs.support import edit
from tests.support.desk import PROMPT, REWRITE, SEED

HAIKU = "anthropic/claude-haiku-4-5"
JSON_MODE = "output:\n  format: json"
ENUM = "output:\n  schema:\n    queue(enum): [a, b]\n    size?(enum): [S, M]"
CLOSED = {"type": "object", "properties": {"a": {"enum": ["x"]}}, "required": ["a"], "additionalProperties": False}
GITHUB = """\
messages:
  - role: user
    content: "Answer {{question}}"
responseFormat: json_schema
jsonSchema: |
  %s
"""
PROMPTY = """\
---
model:
  parameters:
    response_format: {"type": "json_schema", "json_schema": %s}
---
user:
Answer {{question}}
"""


def temperatures(mock):
    return set(re.findall(r'"temperature": ([\d.]+)', json.dumps([call.body for call in mock.calls])))


@pytest.mark.parametrize(
    ("name", "model", "settings", "sent"),
    [
        ("anthropic", HAIKU, {}, {"0"}),
        ("anthropic", HAIKU, {"front": "config:\n  topP: 0.9"}, set()),
        ("anthropic", HAIKU, {"task": 'reasoning_effort = "low"'}, set()),
        ("anthropic", HAIKU, {"task": 'params = { thinking = { type = "enabled", budget_tokens = 2000 } }'}, set()),
        ("anthropic", HAIKU, {"task": 'temperature = "default"', "front": "config:\n  temperature: 0.3"}, set()),
        ("gemini", "gemini/gemini-2.5-flash-lite", {}, {"0"}),
        ("gemini", "gemini/gemini-3.5-flash", {}, set()),
        ("gemini", "gemini/gemini-flash-latest", {}, set()),
        ("gemini", "gemini/gemini-3.5-flash", {"task": "temperature = 0.2"}, {"0.2"}),
        ("openai", "openai/gpt-6-luna", {}, set()),
        ("openai", "openai/gpt-6-luna", {"task": 'reasoning_effort = "none"'}, {"0"}),
        ("openai", "openai/gpt-5.4-mini", {"task": 'reasoning_effort = "low"'}, set()),
        ("azure", "azure/prod", {"task": 'max_tokens = 900\nparams = { base_model = "gpt-6-luna" }'}, set()),
    ],
)
def test_our_temperature_goes_only_where_it_suits(account, name, model, settings, sent):
    user = account(name).write(model=model, **settings)
    said = user.cli("eval").said
    assert (user.mock.refusals, temperatures(user.mock), "is not sent" in said) == ([], sent, False)


def test_a_setting_of_the_users_that_is_left_out_is_named(account):
    user = account("openai").write("temperature = 0.7")
    assert "openai/gpt-6-luna does not take temperature = 0.7, so it is not sent." in user.cli("eval").said


def test_an_azure_deployment_that_reasons_is_found_out_by_its_refusals(account):
    user = account("azure").write('max_tokens = 900\nreasoning_effort = "low"', val=30, optimize="concurrency = 1")
    assert "Score 0.00 on 30 examples" in user.cli("eval").said
    assert sorted(rule for rule, _ in user.mock.refusals) == ["reasoning_max_tokens", "reasoning_temperature"]
    assert {(it.body["max_completion_tokens"], it.body["reasoning_effort"]) for it in user.mock.calls} == {(900, "low")}


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN"])
@pytest.mark.parametrize("place", ["the environment", ".env"])
def test_azure_takes_its_other_credentials(account, variable, place):
    user = account("azure").write()
    key = user.env.pop("AZURE_API_KEY")
    if place == ".env":
        (user.folder / ".env").write_text(f"{variable}={key}\n")
    else:
        user.env[variable] = key
    user.cli("eval")
    assert user.mock.calls[0].headers["authorization" if "TOKEN" in variable else "api-key"].endswith(key)


def test_azure_without_an_address_says_where_to_give_one(account):
    user = account("azure").write()
    address = user.env.pop("AZURE_API_BASE")
    assert "Set AZURE_API_BASE" in user.cli("eval", code=2).said
    user.env["AZURE_OPENAI_ENDPOINT"] = address
    user.cli("eval")


@pytest.mark.parametrize(("name", "model"), [*((name, None) for name in MOCKS), ("anthropic", HAIKU)])
def test_the_rules_style_gets_a_rule_from_every_provider(account, name, model):
    user = account(name).write(reflection='style = "rules"', model=model)
    rule = "Think first about the answer."

    def answer(call):
        return (
            Answer(f"{rule}\n" + "And more. " * 30, 200)
            if is_reflection(call)
            else "yes"
            if rule in call.text
            else "no"
        )

    user.mock.answer = answer
    assert rule in user.optimize()["best_prompt"]
    assert name == "azure" or not user.mock.refusals


@pytest.mark.parametrize(
    ("name", "task", "path", "value"),
    [
        ("openai", 'reasoning_effort = "high"', ["reasoning_effort"], "high"),
        ("openai", 'params = { service_tier = "flex" }', ["service_tier"], "flex"),
        ("openai", 'params = { extra_body = { prompt_cache_key = "k" } }', ["prompt_cache_key"], "k"),
        ("openrouter", 'params = { provider = { sort = "price" } }', ["provider", "sort"], "price"),
        ("anthropic", 'reasoning_effort = "low"', ["output_config", "effort"], "low"),
        ("anthropic", 'params = { service_tier = "auto" }', ["service_tier"], "auto"),
        ("gemini", 'reasoning_effort = "low"', ["generationConfig", "thinkingConfig", "thinkingLevel"], "low"),
        ("gemini", "params = { generationConfig = { seed = 4 } }", ["generationConfig", "seed"], 4),
        ("ollama", "params = { num_ctx = 16384 }", ["options", "num_ctx"], 16384),
        ("ollama", 'params = { keep_alive = "1h" }', ["keep_alive"], "1h"),
    ],
)
def test_settings_reach_the_provider_in_its_own_shape(account, name, task, path, value):
    user = account(name).write(task)
    user.cli("eval")
    found = user.mock.calls[0].body
    for key in path:
        found = found[key]
    assert found == value


def test_a_role_without_a_model_keeps_the_servers_settings_and_not_the_tasks(account):
    user = account("ollama").write("max_tokens = 5\nparams = { num_ctx = 16384 }")
    edit(user.config, '[reflection]\nmodel = "ollama_chat/llama3.2"', "")
    user.optimize()
    assert next(filter(is_reflection, user.mock.calls)).body["options"] == {"num_ctx": 16384}


@pytest.mark.parametrize(
    "params", ['api_base = "http://127.0.0.1:9"', 'extra_body = { model = "x" }', "day = 2026-01-01", "extra_body = 1"]
)
def test_params_cannot_replace_the_request_or_its_address(account, params):
    user = account("openai").write(f"params = {{ {params} }}")
    assert "gepa.toml:3: error: `params` in [task]" in user.cli("check", code=1).said


@pytest.mark.parametrize("file", ["ask.prompt.yml", "ask.prompty", "schema.json"])
def test_strict_is_sent_when_the_file_asks_for_it_and_checked(account, file):
    user = account("openai").write(reflection='[prompt]\noutput_schema = "schema.json"' * (file == "schema.json"))

    def write(schema):
        wrapper = json.dumps({"name": "ticket", "strict": True, "schema": schema})
        (user.folder / file).write_text({"ask.prompt.yml": GITHUB, "ask.prompty": PROMPTY}.get(file, "%s") % wrapper)

    user.prompt = user.prompt if file == "schema.json" else user.folder / file
    write(CLOSED)
    user.cli("eval")
    sent = user.mock.calls[0].body["response_format"]["json_schema"]
    assert (sent["name"], sent["strict"], user.mock.refusals) == ("ticket", True, [])
    write(CLOSED | {"required": []})
    assert "does not list `a` under `required`" in user.cli("check", code=1).said


@pytest.mark.parametrize("model", ["gemini/gemini-flash-latest", "gemini/gemini-3.8-flash"])
def test_an_enum_reaches_gemini_whole(account, model):
    user = account("gemini").write(model=model, front=ENUM)
    user.cli("eval")
    config = json.dumps(user.mock.calls[0].body["generationConfig"])
    assert '"enum": ["a", "b"]' in config and '"enum": ["S", "M"' in config


def test_deepseek_gets_json_mode_and_the_schema_in_words(account):
    user = account("deepseek").write(front=ENUM)
    assert "ask.prompt:3: warning: deepseek/deepseek-flash takes no JSON Schema" in user.cli("eval").said
    call = user.mock.calls[0]
    assert call.body["response_format"] == {"type": "json_object"} and '"enum": ["a", "b"]' in call.text


@pytest.mark.parametrize(
    ("name", "settings", "place", "words"),
    [
        ("anthropic", {"body": '{{role "system"}}\nAnswer {{question}}'}, "ask.prompt:1", "needs a user message"),
        ("anthropic", {"body": PROMPT + '{{role "model"}}\nA:'}, "ask.prompt:1", "ends with an assistant message"),
        ("gemini", {"body": PROMPT + '{{role "model"}}\nA:'}, "ask.prompt:1", "ends with an assistant message"),
        ("anthropic", {"front": 'config:\n  stopSequences: ["\\n"]'}, "ask.prompt:3", "only white space"),
        ("anthropic", {"model": HAIKU, "task": "temperature = 0", "front": "topP: 0.9"}, "gepa.toml:3", "`top_p`"),
        ("anthropic", {"model": HAIKU, "task": 'temperature = 0\nreasoning_effort = "low"'}, "gepa.toml:3", "thinks"),
        ("anthropic", {"model": HAIKU, "task": 'max_tokens = 500\nreasoning_effort = "low"'}, "gepa.toml:3", "1,024"),
        ("anthropic", {"model": HAIKU, "task": "temperature = 1.5"}, "gepa.toml:3", "above 1"),
        ("openai", {"front": JSON_MODE}, "ask.prompt:1", 'the word "JSON"'),
        ("openai", {"front": "config:\n  maxOutputTokens: 999999"}, "ask.prompt:3", "at most 128,000"),
    ],
)
def test_check_catches_what_the_provider_would_refuse(account, name, settings, place, words):
    user = account(name).write(**settings)
    assert re.search(rf"{place}: error: .*{re.escape(words)}", user.cli("check", code=1).said)
    user.cli("eval", code=2)
    assert not user.mock.calls + user.mock.refusals
    # Behind an api_base the rule may not hold, so the request is made. Here it does hold.
    edit(user.config, "[task]", f'[task]\napi_base = "{user.mock.url}"\napi_key_env = "{[*user.mock.env][1]}"')
    assert "1 warning" in user.cli("check").said
    user.cli("eval", code=3)
    assert all("only checks the connection" in call.text for call in user.mock.calls)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("openai", {"task": 'reasoning_effort = "minimal"'}, "gepa.toml:3: warning: openai/gpt-6-luna has no"),
        (
            "gemini",
            {"front": "stop: [a, b, c, d, e, f]"},
            "ask.prompt:2: warning: gemini/gemini-3.5-flash-lite takes at",
        ),
    ],
)
def test_a_setting_that_has_to_be_altered_is_warned_about_and_the_prompt_runs(account, name, settings, words):
    user = account(name).write(**settings)
    assert words in user.cli("eval").said and not user.mock.refusals


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("openai", {"model": "openai/my-own", "front": JSON_MODE}),
        ("azure", {"model": "azure/gpt-4", "task": "max_tokens = 8000"}),
        ("openrouter", {"model": "openrouter/anthropic/claude-3.5-haiku", "front": "temperature: 0\ntopP: 0.9"}),
    ],
)
def test_a_rule_that_may_not_hold_behind_a_name_blocks_nothing(account, name, settings):
    assert "0 errors" in account(name).write(**settings).cli("check").said


def test_a_rewrite_that_drops_the_word_json_is_rejected_unrun(account):
    user = account("openai").write(front=JSON_MODE, body=PROMPT.replace(SEED, f"{SEED} Use JSON."))
    rewrites = iter([REWRITE, f"{REWRITE} Use JSON."])
    user.mock.answer = lambda call: f"```\n{next(rewrites, SEED)}\n```" if is_reflection(call) else gains(call)
    assert user.optimize()["best_candidate"] == {"system": f"{REWRITE} Use JSON."}
    assert not user.mock.refusals


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini"])
def test_a_long_system_message_is_read_from_the_providers_cache(account, name):
    model = "gemini/gemini-3.8-flash" if name == "gemini" else None
    user = account(name).write(model=model, body=PROMPT.replace(SEED, f"{SEED} " * 600), val=30)
    user.cli("eval")
    assert user.mock.cached_tokens > 0.85 * sum(call.tokens for call in user.mock.calls)


def test_the_python_api_passes_settings_on_and_names_those_that_it_does_not(account, caplog):
    mock = account("openai").mock
    given = {"api_base": mock.url, "api_key": mock.key, "service_tier": "flex", "extra_body": {"user": "me"}}
    examples = [{"input": f"question {row}", "answer": "yes"} for row in range(3)]
    models = {"task_lm": "openai/gpt-6-luna", "reflection_lm": "openai/gpt-6.1-sol"}
    settings = {"task_lm_kwargs": given | {"aws_secret_access_key": "mine"}, "reflection_lm_kwargs": given}

    result = gepa_lsp.optimize({"system": SEED}, examples, max_metric_calls=12, **models, **settings)

    assert result.best_candidate == {"system": REWRITE} and not mock.refusals
    assert {(call.body["service_tier"], call.body["user"]) for call in mock.calls} == {("flex", "me")}
    assert "does not take aws_secret_access_key from task_lm_kwargs" in caplog.text
    with pytest.raises(ModelError, match="refused the key"):
        settings["reflection_lm_kwargs"], before = given | {"api_key": "wrong"}, len(mock.calls)
        gepa_lsp.optimize({"system": SEED}, examples, max_metric_calls=12, **models, **settings)
    assert len(mock.calls) == before
