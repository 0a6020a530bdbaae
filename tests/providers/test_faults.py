"""Limits, outages and refusals, in each provider's own words."""

import json
import threading

import pytest

from tests.providers.conftest import MODELS, gains, is_reflection
from tests.providers.mocks import MOCKS
from tests.runs.support import edit, events_of, start
from tests.support.desk import PROMPT, REWRITE, rows


def those_with(*faults):
    return [(name, fault) for name, mock in MOCKS.items() for fault in faults if hasattr(mock, fault)]


def test_200_rows_at_concurrency_64_under_5_a_second_meet_fewer_than_100_refusals(account):
    user = account("openai").write(val=200, optimize="concurrency = 64")
    user.mock.limit(5, per=1)
    said = user.cli("eval").said
    assert "Score 0.00 on 200 examples." in said and len(user.mock.calls) == 200
    assert 0 < len(user.mock.refusals) < 100
    assert len([line for line in said.splitlines() if "rate limited" in line and " calls · " not in line]) == 1


@pytest.mark.parametrize("name", [name for name in MOCKS if name != "ollama"])
def test_each_providers_way_of_naming_the_wait_is_understood(account, name):
    user = account(name).write(
        val=3, optimize="concurrency = 1", task='params = { base_model = "gpt-6-luna" }' * (name == "azure")
    )
    user.mock.limit(2, per=4)
    user.cli("eval")
    # Guessing would take three more.
    assert (len(user.mock.calls), len(user.mock.refusals)) == (3, 1)


def test_requests_per_minute_sets_the_pace_for_every_role_that_shares_the_model(account):
    user = account("ollama").write("requests_per_minute = 900", budget=26)
    edit(user.config, '[reflection]\nmodel = "ollama_chat/llama3.2"', "")
    user.mock.limit(18, per=1)
    assert len(user.optimize()["candidates"]) == 2 and not user.mock.refusals


@pytest.mark.parametrize("name", MOCKS)
def test_an_overload_is_waited_out_in_one_line(account, name):
    user, left = account(name).write(), iter(range(10))
    user.mock.answer = lambda call: gains(call) if next(left, None) is None else user.mock.overloaded()
    lines = [line for line in user.cli("eval").said.splitlines() if " calls · " not in line]
    assert len([line for line in lines if "HTTP" in line and f"{MODELS[name][0]} at 127.0.0.1" in line]) == 1


@pytest.mark.parametrize(("name", "fault"), those_with("daily_quota", "out_of_credit", "no_access"))
def test_what_cannot_pass_stops_at_once_with_the_providers_reason(account, name, fault):
    user = account(name).write(optimize="concurrency = 1")
    user.mock.answer = lambda call: getattr(user.mock, fault)()
    said = user.cli("eval", code=3).said
    reasons = {
        "daily_quota": ["per day", "86400 seconds", "usage limits", "PerDay", "per-day"],
        "out_of_credit": ["used up its quota"],
        "no_access": ["no access"],
    }
    assert any(reason in said for reason in reasons[fault]) and "refused the key" not in said
    assert len(user.mock.calls) <= 1 + (fault == "no_access")


@pytest.mark.parametrize("name", MOCKS)
def test_a_missing_model_stops_at_once(account, name):
    user = account(name).write(model=f"{MODELS[name][0]}-typo", optimize="concurrency = 1")
    assert "is unknown there" in user.cli("eval", code=3).said and len(user.mock.refusals) == 1


@pytest.mark.parametrize(("name", "fault"), those_with("moderated", "filtered", "dead_image"))
def test_a_refused_row_is_named_with_the_reason_and_is_not_cached(account, name, fault):
    user = account(name).write()
    user.failing("val question 4", getattr(user.mock, fault)())
    [(line, error)] = user.errors().items()
    assert line == 5 and MODELS[name][0] in error and "key" not in error
    reasons = {
        "moderated": ["usage policy", "violence", "content filtering", "SAFETY", "PROHIBITED"],
        "filtered": ["violence", "SAFETY", "refusal", *["no reason given", "content_filter"] * ("open" in name)],
        "dead_image": ["ownload", "fetch"],
    }
    assert any(reason in error for reason in reasons[fault]), error
    user.mock.answer, before = gains, len(user.mock.calls)
    assert not user.errors() and len(user.mock.calls) == before + 1


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini"])
def test_one_request_above_the_token_limit_is_one_bad_row(account, name):
    user = account(name).write(val=[*rows("val", 9), {"question": "long " * 250_000, "expected": "yes"}])
    user.failing("long long", user.mock.above_token_limit())
    assert [*user.errors()] == [10] and len(user.mock.refusals) == 1


@pytest.mark.parametrize("name", MOCKS)
def test_a_row_that_overflows_is_one_bad_row(account, name):
    user = account(name).write(val=[*rows("val", 9), {"question": "long " * 4000, "expected": "yes"}])
    user.mock.context = 4096
    assert [(line, "context" in error) for line, error in user.errors().items()] == [(10, True)]


def test_bad_rows_in_every_set_are_named_and_the_search_ends_with_its_verdict(account):
    user = account("openrouter").write(test=30, budget=60)
    user.mock.answer = lambda call: user.mock.moderated() if call.text.endswith("question 3") else gains(call)
    result = user.optimize()
    assert (result["held_out"]["verdict"], result["verdict"]["left_out"]) == ("better", 1)
    for name in ("val", "test"):
        assert f"{name}.jsonl:4: warning: Not scored: openrouter/" in result["said"]


@pytest.mark.parametrize(
    ("name", "task", "words", "limit"),
    [
        ("anthropic", "", 400_000, "reads 200,000"),
        ("ollama", "params = { num_ctx = 2048 }", 4000, "reads 2,048. Raise that with `params = { num_ctx"),
    ],
)
def test_a_row_that_cannot_fit_is_found_before_any_call_and_never_sent(account, name, task, words, limit):
    test = [*rows("test", 10), {"question": "long " * words, "expected": "yes"}]
    user = account(name).write(task, model="anthropic/claude-haiku-4-5" * (name == "anthropic"), test=test)
    assert "test.jsonl:11: warning: The request for test.jsonl:11 has about" in (said := user.cli("check").said)
    assert limit in said and user.optimize()["said"].startswith("test.jsonl:11: warning")
    assert not user.mock.refusals and not any("long long" in call.text for call in user.mock.calls)


def test_ollamas_default_context_is_warned_about_and_an_image_is_not_taken_for_text(account):
    user = account("ollama").write(val=[*rows("val", 9), {"question": "long " * 4000, "expected": "yes"}])
    assert "Ollama may read only 4,096 by default. Raise that with `params = { num_ctx" in user.cli("check").said
    image = {"question": "data:image/png;base64," + "A" * 100_000, "expected": "yes"}
    user.write(body=PROMPT.replace("{{question}}", "{{media url=question}}"), val=[image])
    assert "tokens" not in user.cli("check").said


def test_a_rewrite_that_the_provider_refuses_is_rejected_and_the_run_goes_on(account):
    user, rewrites = account("azure").write(), iter(["Be violent about it.", REWRITE])

    def answer(call):
        if is_reflection(call):
            return f"```\n{next(rewrites, REWRITE)}\n```"
        return user.mock.moderated() if "violent" in call.text else gains(call)

    user.mock.answer = answer
    result = user.optimize()
    assert result["best_candidate"] == {"system": REWRITE} and "Not scored" not in result["said"]
    assert "content management policy" in events_of(user.prompt, "rejected")[0]["detail"]


def test_a_seed_that_is_refused_on_every_row_stops_the_run_at_the_models_line(account):
    user = account("openai").write()
    user.failing("question", user.mock.moderated())
    assert "gepa.toml:2: error: None of the first 8 rows" in user.optimize(code=3)["said"]
    user.mock.answer = gains
    assert len(user.optimize("--resume")["candidates"]) == 2


@pytest.mark.parametrize(("name", "fault"), those_with("content_parts"))
def test_content_that_comes_as_a_list_of_parts_is_read(account, name, fault):
    user = account(name).write()
    user.failing("", user.mock.content_parts("yes"))
    assert json.loads(user.cli("eval", "--json").stdout)["score"] == 1 and len(user.mock.calls) == 10


@pytest.mark.parametrize("partial", [(), ("ye",)])
def test_an_error_inside_a_success_is_retried(account, partial):
    user, faults = account("openrouter").write(), iter([True])
    user.mock.answer = lambda call: user.mock.error_in_200(*partial) if next(faults, False) else "yes"
    assert json.loads(user.cli("eval", "--json").stdout)["score"] == 1


@pytest.mark.parametrize("role", ["task", "reflection", "judge"])
def test_a_wrong_key_for_any_role_is_found_within_a_few_calls(account, role):
    user = account("openai").write(val=100, budget=300, optimize="concurrency = 64")
    user.env["OTHER_KEY"] = "wrong-key-0123456789"
    judged = f'[judge]\nmodel = "{MODELS["openai"][0]}"\n[scorer]\ntype = "judge"\nrubric = "Good?"\n[data]'
    edit(user.config, "[data]", judged)
    edit(user.config, f"[{role}]", f'[{role}]\napi_key_env = "OTHER_KEY"')
    assert "Check the key in OTHER_KEY" in user.optimize(code=3)["said"]
    assert len(user.mock.calls) <= (8 if role == "judge" else 1)


def test_a_reflection_model_is_checked_first_only_where_the_task_model_leaves_a_doubt(account):
    user = account("openai").write()
    user.optimize()
    assert not any("only checks" in call.text for call in user.mock.calls)
    edit(user.config, MODELS["openai"][1], "openai/gpt-misspelt")
    before = len(user.mock.calls)
    assert "is unknown there" in user.optimize("--no-cache", code=3)["said"] and len(user.mock.calls) == before


def test_a_silent_server_is_named_with_its_host_the_time_and_what_to_do(account, monkeypatch):
    user, release = account("anthropic").write(), threading.Event()
    user.mock.answer = lambda call: release.wait(60) and "yes"
    for name, value in user.mock.env.items():
        monkeypatch.setenv(name, value)
    with start("eval", user.prompt) as process:
        line = next(line for line in process.stderr if "Waiting" in line)
        release.set()
        process.communicate()
    assert line.startswith(f"Waiting for {MODELS['anthropic'][0]} at 127.0.0.1:{user.mock.server_port}: no reply for ")
    assert "`timeout` is 300 s" in line and "cancel and check the server" in line and process.returncode == 0
