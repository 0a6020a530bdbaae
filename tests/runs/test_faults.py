import json
import time

import pytest

from tests.runs.support import Watched, edit, error, events_of, optimize, reply, search_of, with_env
from tests.support.workspace import run_cli


def test_one_call_in_eleven_failing_changes_no_score(tmp_path, serve, unbroken):
    def hang():
        time.sleep(4)

    def drop():
        raise ConnectionResetError

    faults = [lambda: error(429, headers={"Retry-After": "0"}), lambda: error(503), drop]

    def fault(number, body):
        if number % 11 == 0:
            return hang() if number in (11, 77) else faults[number // 11 % 3]()
        return None

    prompt = serve(Watched(fault)).project(tmp_path)
    edit(tmp_path / "gepa.toml", "api_base =", "timeout = 3\napi_base =")

    done = run_cli("optimize", prompt, "--json")

    assert search_of(json.loads(done.stdout)) == unbroken()[0]
    notices = " ".join(notice["message"] for notice in events_of(prompt, "notice"))
    assert all(cause in notices for cause in ("rate limited", "timed out", "failed to answer"))
    assert "retry" in done.stderr


@pytest.mark.parametrize(("role", "line"), [("task", 2), ("reflection", 7)])
def test_a_wrong_key_stops_the_run_at_once_and_is_written_nowhere(tmp_path, serve, unbroken, role, line):
    key, refused = "wrong-key-0123456789", []

    def fault(number, body):
        if body["model"] == role:
            refused.append(number)
            return error(401, f"Incorrect API key provided: {key}")
        return None

    endpoint = serve(Watched(fault))
    prompt = endpoint.project(tmp_path, "concurrency = 64\n")
    edit(tmp_path / "gepa.toml", "api_base =", 'api_key_env = "ROUTER_ACCESS"\napi_base =')
    (tmp_path / ".env").write_text(f"ROUTER_ACCESS={key}\n")

    failed = run_cli("optimize", prompt, **with_env(OPENAI_API_KEY="ambient-0123456789"))

    assert failed.returncode == 3 and 0 < len(refused) <= 16
    assert f"gepa.toml:{line}" in failed.stderr and "refused the key" in failed.stderr
    assert endpoint.credentials == {f"Bearer {key}"}
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".gepa").rglob("*") if path.is_file())
    assert key not in failed.stderr + failed.stdout and key.encode() not in stored
    endpoint.fault = None
    assert search_of(optimize(prompt, "--resume")) == unbroken()[0]


def test_replies_on_their_way_are_kept_when_another_call_fails(tmp_path, serve):
    endpoint = serve(Watched(lambda number, _: number == 12 and error(429, code="insufficient_quota"), latency=0.2))
    prompt = endpoint.project(tmp_path)
    failed = run_cli("optimize", prompt)
    assert failed.returncode == 3 and "quota" in failed.stderr
    assert len(events_of(prompt, "called")) == endpoint.calls["task"] >= 11


def use_scorer(folder, body):
    edit(folder / "gepa.toml", 'type = "exact"', 'type = "python"\nfunction = "score.py:score"')
    (folder / "score.py").write_text(f"import os\n\n\ndef score(output, example):\n    {body}\n")


def test_a_wholly_broken_scorer_stops_the_run_and_a_resume_scores_those_rows_afresh(tmp_path, serve):
    endpoint = serve(Watched())
    prompt = endpoint.project(tmp_path)
    use_scorer(tmp_path, 'return os.environ["GRADER"] and output == example["expected"]')

    failed = run_cli("optimize", prompt)

    assert failed.returncode == 3 and "GRADER" in failed.stderr and "score.py:5:" in failed.stderr
    assert endpoint.calls == {"task": 8}
    result = optimize(prompt, "--resume", **with_env(GRADER="ready"))
    assert not any(scored["outcome"]["error"] for scored in events_of(prompt, "scored"))
    assert endpoint.calls["task"] == result["total_metric_calls"]


def test_a_key_in_a_scorers_error_is_hidden(tmp_path, serve):
    prompt = serve(Watched()).project(tmp_path)
    use_scorer(tmp_path, 'return 1 if "200003" not in example["ticket"] else int(os.environ["GRADER_TOKEN"])')

    done = run_cli("eval", prompt, "--json", **with_env(GRADER_TOKEN="token-0123456789"))

    examples = json.loads(done.stdout)["examples"]
    assert [example["score"] for example in examples] == [1, 1, 1, 0] + [1] * 16
    assert "ValueError" in examples[3]["feedback"] and "0123456789" not in done.stdout + done.stderr


def test_a_row_too_long_for_the_task_model_is_never_a_score(tmp_path, serve):
    too_long = error(400, "This model's maximum context length is 10 tokens")
    prompt = serve(Watched(lambda _, body: "200004" in str(body) and too_long)).project(tmp_path)
    rows = json.loads(run_cli("eval", prompt, "--json").stdout)["examples"]
    assert [(row["line"], "context length is 10" in row["error"]) for row in rows if "error" in row] == [(5, True)]


def test_traces_too_long_for_reflection_are_shortened_and_the_run_goes_on(tmp_path, serve):
    def fault(_, body):
        too_long = body["model"] == "reflection" and len(json.dumps(body["messages"])) > 8000
        return too_long and error(400, "This model's maximum context length is 2000 tokens")

    endpoint = serve(Watched(fault))
    prompt = endpoint.project(tmp_path)
    edit(tmp_path / "train.jsonl", "stopped working", "stopped working" + " again" * 2000)
    assert len(optimize(prompt)["candidates"]) > 1
    assert events_of(prompt, "shortened")


def test_rewrites_that_break_a_guard_cost_no_metric_call(tmp_path, serve):
    rewrites = [
        "Route {{foo}}. Reply with the name of one queue.",
        '{{role "user"}} Reply with the name of one queue.',
        "Route the ticket to a queue.",
        "Reply with the name of one queue." + " Be brief." * 30,
    ]

    def fault(_, body):
        if body["model"] != "reflection":
            return None
        asked.append(body["messages"][-1]["content"])
        return reply(f"```\n{rewrites[len(asked) % 4]}\n```")

    asked = []
    endpoint = serve(Watched(fault))
    prompt = endpoint.project(tmp_path, 'keep = ["the name of one queue"]\nmax_length = 200\n')

    result = optimize(prompt)

    assert len(result["candidates"]) == 1
    assert {rejected["reason"] for rejected in events_of(prompt, "rejected")} == {"guard"}
    assert len({scored["candidate"] for scored in events_of(prompt, "scored")}) == 1
    assert len(asked) >= 4 and all("200" in request for request in asked)
