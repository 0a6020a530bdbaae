import asyncio
import socket
import subprocess
import sys
import time
import traceback
from email.utils import formatdate

import pytest

from gepa_lsp.models.base import ModelError, ModelSpec, Reply, SetupError
from gepa_lsp.models.catalog import price
from gepa_lsp.models.keys import API_BASE_PROVIDERS
from gepa_lsp.text.plain import without_figures
from tests.models.scripted import DROP, HANG, completion, failure

HELLO = [{"role": "user", "content": "hello"}]
AMBIENT = [
    *(f"{provider.upper()}_API_KEY" for provider in API_BASE_PROVIDERS),
    *("ANTHROPIC_AUTH_TOKEN", "AZURE_AD_TOKEN", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "GOOGLE_API_KEY"),
    *("OPENAI_ADMIN_KEY", "OPENAI_LIKE_API_KEY", "OR_API_KEY", "TOGETHERAI_API_KEY"),
]


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in AMBIENT:
        monkeypatch.delenv(name, raising=False)


async def failure_of(model):
    with pytest.raises(ModelError) as caught:
        await model.complete(HELLO, {})
    return str(caught.value)


async def test_a_call_sends_messages_and_settings(hosted, server, notes):
    schema = {"type": "json_schema", "json_schema": {"name": "out", "schema": {"type": "object"}}}
    params = {"temperature": 0, "max_tokens": 7, "top_k": 3, "stop": ["\n"], "response_format": schema}
    assert await hosted().complete(HELLO, params) == Reply("ok", prompt_tokens=1000, completion_tokens=100)
    assert [request.body for request in server.requests] == [{"model": "task", "messages": HELLO, **params}]
    assert notes == []


async def test_cost_is_the_list_price_or_unknown(hosted, server):
    known = hosted("openai/gpt-4.1-mini")
    assert (await known.complete(HELLO, {})).cost == pytest.approx((1000 * 0.4 + 100 * 1.6) / 1e6)
    server.script = [completion("ok", usage=None)]
    assert (await known.complete(HELLO, {})).cost is None
    for name in ("openai/mine", "hosted_vllm/mine"):
        unknown = hosted(name)
        assert (await unknown.complete(HELLO, {})).cost is None
        assert price(ModelSpec(name), 10, 10) is None


REFUSAL = [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": None, "refusal": "No."}}]


@pytest.mark.parametrize(
    ("step", "text", "finish", "reasoning"),
    [
        (completion(None), "", "stop", ""),
        (completion("half", "length"), "half", "length", ""),
        (completion("<think>hm</think>yes"), "yes", "stop", "hm"),
        (completion("<think>hm", "length"), "<think>hm", "length", ""),
        (completion("", "content_filter"), "", "refused", ""),
        (completion(None, choices=REFUSAL), "No.", "refused", ""),
        (failure(400, "Rejected by our safety system", "content_policy_violation"), "", "refused", ""),
        (failure(400, "This model's maximum context length is 8192 tokens"), "", "too_long", ""),
        (failure(400, "the request exceeds the available context size"), "", "too_long", ""),
        (failure(400, "The prompt is longer than the maximum model length of 4096"), "", "too_long", ""),
        (failure(413), "", "too_long", ""),
    ],
)
async def test_odd_replies_are_replies(hosted, server, step, text, finish, reasoning):
    server.script = [step]
    reply = await hosted().complete(HELLO, {})
    assert (reply.text, reply.finish, reply.reasoning, len(server.requests)) == (text, finish, reasoning, 1)


@pytest.mark.parametrize("name", ["openai/task", "hosted_vllm/task"])
@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (failure(500), "failed to answer"),
        (failure(502), "failed to answer"),
        (failure(504), "timed out"),
        (DROP, "failed to answer"),
        (completion("", choices=[]), "failed to answer"),
    ],
)
async def test_passing_faults_are_retried_visibly(hosted, server, notes, name, step, cause):
    server.script = [step, step]
    assert (await hosted(name).complete(HELLO, {})).text == "ok"
    assert len(server.requests) == 3
    assert [cause in note and f"retry {n} of" in note for n, note in enumerate(notes, 1)] == [True, True]


async def test_a_silent_server_times_out_and_is_retried(hosted, server, notes):
    server.script = [HANG]
    assert (await hosted(timeout=1).complete(HELLO, {})).text == "ok"
    assert "timed out" in notes[0]


@pytest.mark.parametrize("name", ["openai/task", "hosted_vllm/task"])
@pytest.mark.parametrize("status", [429, 500, 503])
@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"Retry_After": "20"}, 20, 25),
        ({"retry_after_ms": "7500", "Retry_After": "20"}, 7.5, 9.4),
        ({"Retry_After": "in 100 seconds"}, 50, 125),
        ({"Retry_After": "nonsense"}, 0.5, 1),
    ],
)
async def test_waits_are_what_the_provider_asks_for(hosted, server, clock, name, status, headers, least, most):
    soon = formatdate(time.time() + 100, usegmt=True)
    server.script = [failure(status, **{key: value.replace("in 100 seconds", soon) for key, value in headers.items()})]
    assert (await hosted(name).complete(HELLO, {})).text == "ok"
    assert least - 0.1 <= clock.skipped <= most


async def test_waits_that_the_provider_leaves_open_grow(hosted, server, clock):
    server.script = [failure(500)] * 4
    await hosted().complete(HELLO, {})
    assert 7.5 <= clock.skipped <= 7.5 * 1.25


async def test_a_complaint_about_every_request_stops_at_once(hosted, server, notes):
    server.answer = lambda body: failure(400, "temperature is out of range")
    assert "temperature is out of range" in await failure_of(hosted())
    assert (len(server.requests), notes) == (2, [])


async def test_a_complaint_about_one_request_is_told_apart_by_one_plain_call(hosted, server):
    server.answer = lambda body: failure(400, "No, not that") if "hello" in str(body) else completion("{}")
    model = hosted("openai/gpt-4.1-mini")
    replies = await asyncio.gather(*(model.complete(HELLO, {}) for _ in range(4)))
    assert {reply.denial for reply in replies} == {"openai/gpt-4.1-mini rejected the request (HTTP 400): No, not that"}
    assert (len(server.requests), sum(reply.cost for reply in replies)) == (9, pytest.approx(0.00056))


async def test_an_hour_of_retry_after_stops_the_run_instead(hosted, server):
    server.script = [failure(429, Retry_After="3600")]
    assert "rate limited" in await failure_of(hosted())


@pytest.mark.parametrize("step", [failure(500), (200, {"Content-Type": "text/html"}, b"<html>Sign in</html>")])
async def test_retries_end(hosted, server, step):
    server.answer = lambda body: step
    assert "after 6 attempts" in await failure_of(hosted())
    assert len(server.requests) == 6


@pytest.mark.parametrize("name", ["openai/task", "hosted_vllm/task", "anthropic/task"])
@pytest.mark.parametrize(
    ("step", "words"),
    [
        (failure(401), "refused the key (HTTP 401). Check the key in MINE."),
        (failure(400, "API key not valid."), "refused the key"),
        (failure(400, "No connected db."), "refused the key"),
        (failure(404, "The model was retired"), "is unknown there"),
        (failure(400, "Invalid model name passed in"), "is unknown there"),
        (failure(429, "You exceeded your current quota", "insufficient_quota"), "used up its quota"),
        (failure(400, "Your credit balance is too low"), "used up its quota"),
    ],
)
async def test_lasting_faults_stop_at_once(hosted, server, notes, name, step, words):
    server.script = [step]
    assert words in await failure_of(hosted(name, {"MINE": "secret-of-mine"}, api_key_env="MINE"))
    assert (len(server.requests), notes) == (1, [])


@pytest.mark.parametrize("name", ["openai/task", "hosted_vllm/task"])
async def test_a_refused_connection_fails_soon_and_names_the_host(hosted, clock, name):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"at {host} cannot be reached" in await failure_of(hosted(name, api_base=f"http://{host}/v1"))
    assert clock.skipped < 2


async def test_cancelling_drops_the_call(hosted, server, notes):
    server.script = [HANG]
    call = asyncio.create_task(hosted().complete(HELLO, {}))
    assert await asyncio.to_thread(server.hanging.wait, 60)
    call.cancel()
    assert await asyncio.to_thread(server.hung_up.wait, 60)
    assert (call.cancelled(), len(server.requests), notes) == (True, 1, [])


@pytest.mark.parametrize("provider", API_BASE_PROVIDERS)
async def test_an_api_base_gets_only_the_named_key(hosted, server, monkeypatch, provider):
    env = dict.fromkeys(AMBIENT, "ambient-secret") | {"MINE": "named-secret"}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    server.answer = lambda body: failure(401)
    assert "api_key_env" in await failure_of(hosted(f"{provider}/task", env))
    assert "secret" not in repr(server.requests)
    await failure_of(hosted(f"{provider}/task", env, api_key_env="MINE"))
    assert "named-secret" in repr(server.requests)
    assert "ambient-secret" not in repr(server.requests)


@pytest.mark.parametrize("name", ["azure/task", "azure/responses/task"])
async def test_naming_an_azure_token_for_an_api_base_sends_it_no_other_key(hosted, server, monkeypatch, name):
    monkeypatch.setenv("AZURE_API_KEY", "ambient-secret")
    server.answer = lambda body: failure(401)
    await failure_of(hosted(name, {"AZURE_AD_TOKEN": "named-secret"}, api_key_env="AZURE_AD_TOKEN"))
    assert "named-secret" in repr(server.requests) and "ambient-secret" not in repr(server.requests)


@pytest.mark.parametrize("step", [failure(400, "Odd"), failure(499), failure(503, "Unable to process the content")])
async def test_a_fault_that_does_not_come_again_is_no_refusal(hosted, server, step):
    server.script = [step]
    assert (await hosted().complete(HELLO, {})).text == "ok"


async def test_an_account_that_is_refused_everything_stops_the_run(hosted, server):
    server.answer, model = lambda body: failure(400, "Blocked under our usage policy"), hosted()
    assert [(await model.complete(HELLO, {})).finish for _ in range(3)] == ["refused"] * 3
    assert "usage policy" in await failure_of(model)


async def test_calls_in_flight_go_on_without_cache_marks_that_a_server_refuses(hosted, server):
    server.answer = lambda body: (
        failure(400, "Unknown: prompt_cache_x") if "prompt_cache" in str(body) else completion("ok")
    )
    model, long = hosted("openai/gpt-6-luna"), [{"role": "system", "content": "rule " * 2000}, *HELLO]
    replies = await asyncio.gather(*(model.complete(long, {}) for _ in range(8)))
    assert {reply.text for reply in replies} == {"ok"}


async def test_a_server_that_borrows_a_listed_name_is_sent_a_long_row(hosted):
    assert (await hosted("openai/gpt-4").complete([{"role": "user", "content": "long " * 20_000}], {})).text == "ok"


async def test_a_provider_with_a_cloud_login_takes_no_api_base(hosted):
    with pytest.raises(SetupError, match="cannot have an api_base"):
        hosted("bedrock/task")


async def test_no_key_reaches_a_message_or_traceback(hosted, server):
    env = {"MINE": "hunter2", "OTHER_TOKEN": "another-secret"}
    server.script = [failure(401, "Bad: hunter2, another-secret, sk-proj-ab****yz, https://u:pw1@h/v1?key=zzz9")]
    with pytest.raises(ModelError) as caught:
        await hosted(env=env, api_key_env="MINE").complete(HELLO, {})
    shown = "".join(traceback.format_exception(caught.value))
    assert "Bad: [hidden key]" in shown
    assert [part for part in ("hunter2", "another-secret", "sk-proj", "pw1", "zzz9") if part in shown] == []


@pytest.mark.parametrize(
    ("name", "env", "spec", "words"),
    [
        ("openai/gpt-4.1-mini", {}, {}, "OPENAI_API_KEY is not set"),
        ("openai/gpt-4.1-mini", {"OPENAI_API_KEY": " "}, {}, "OPENAI_API_KEY is not set"),
        ("openai/gpt-4.1-mini", {"OPENAI_API_KEY": "“sk”"}, {}, "Copy the key again"),
        ("gemini/gemini-2.5-flash", {}, {}, "GEMINI_API_KEY is not set"),
        ("openai/gpt-4.1-mini", {"OPENAI_API_KEY": "k"}, {"api_key_env": "MINE"}, "MINE is not set"),
        ("nobody/model", {}, {}, "names no known provider"),
        ("", {}, {}, "names no known provider"),
    ],
)
async def test_what_cannot_work_is_refused_before_any_call(hosted, name, env, spec, words):
    with pytest.raises(SetupError, match=words):
        hosted(name, env, api_base=None, **spec)


async def test_a_dotenv_supplies_the_key_but_cannot_redirect_it(hosted, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    dotenv = {"OPENAI_API_KEY": "from-dotenv\n", "OPENAI_BASE_URL": f"{server.url}/elsewhere"}
    await hosted("openai/gpt-4.1-mini", dotenv, api_base=None).complete(HELLO, {"top_k": 3})
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", "Bearer from-dotenv")
    assert "top_k" not in request.body


async def test_a_model_says_which_settings_it_drops(hosted, server):
    model, params = hosted("openai/o3"), {"temperature": 0, "max_tokens": 9}
    assert model.sent(params) == {"max_tokens": 9}
    assert model.sent({"temperature": 1}) == {"temperature": 1}
    await model.complete(HELLO, params)
    assert server.requests[0].body == {"model": "o3", "messages": HELLO, "max_completion_tokens": 9}


@pytest.mark.parametrize(("name", "sent"), [("gemini/gemini-2.5-flash", {"top_k": 3}), ("groq/task", {})])
async def test_top_k_goes_only_to_providers_that_know_it(hosted, name, sent):
    assert hosted(name, {"MINE": "key"}, api_base=None, api_key_env="MINE").sent({"top_k": 3}) == sent


async def test_settings_cannot_steer_litellm(hosted, server):
    reply = await hosted().complete(HELLO, {"mock_response": "made up", "base_url": f"{server.url}/elsewhere"})
    assert (reply.text, server.requests[0].path) == ("ok", "/v1/chat/completions")


def test_nothing_is_printed_and_litellm_loads_only_on_demand(server):
    server.script = [failure(500, Retry_After="0"), completion("ok"), failure(401)]
    script = f"""
import asyncio, contextlib, sys
from gepa_lsp.models.base import ModelError, ModelSpec
from gepa_lsp.models.open import close_models, open_model, preload
assert "litellm" not in sys.modules
preload()
assert "litellm" in sys.modules and "torch" not in sys.modules
async def main():
    model = open_model(ModelSpec("openai/task", {server.url!r}), {{}}, lambda note: None)
    await model.complete({HELLO}, {{}})
    with contextlib.suppress(ModelError):
        await model.complete({HELLO}, {{}})
    await close_models()
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr, len(server.requests)) == (0, "", "", 3)


@pytest.mark.parametrize(
    ("status", "cause"), [(529, "is overloaded"), (503, "is overloaded"), (429, "is rate limited")]
)
async def test_minutes_of_overload_are_waited_out_but_not_for_ever(hosted, server, clock, notes, status, cause):
    server.answer = lambda body: failure(status) if clock.skipped < 240 else completion("ok")
    model = hosted()
    assert (await model.complete(HELLO, {})).text == "ok" and len(server.requests) < 20
    assert len({without_figures(note) for note in notes}) == 1 and cause in notes[0]
    server.answer = lambda body: failure(status)
    assert f"{cause} (HTTP {status}), and has been for 10 minutes" in await failure_of(model)
