import json

from tests.runs.support import Watched, edit, optimize, search_of
from tests.support.workspace import run_cli


def score(prompt, *flags):
    done = run_cli("eval", prompt, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["score"]


def test_a_changed_scorer_rescores_for_free_unless_the_cache_is_off(tmp_path, serve):
    endpoint = serve(Watched())
    prompt = endpoint.project(tmp_path)
    assert score(prompt) < 1
    edit(tmp_path / "gepa.toml", 'type = "exact"', 'type = "regex"\npattern = "[a-z]"')

    assert score(prompt) == 1 and endpoint.calls["task"] == 20
    assert score(prompt, "--no-cache") == 1 and endpoint.calls["task"] == 40


def test_sampled_replies_are_not_reused(tmp_path, serve):
    endpoint = serve(Watched())
    prompt = endpoint.project(tmp_path)
    edit(tmp_path / "gepa.toml", "[task]", "[task]\ntemperature = 0.7")
    assert score(prompt) == score(prompt)
    assert endpoint.calls["task"] == 40


def test_the_cache_changes_the_bill_and_not_the_search(tmp_path, serve, unbroken):
    endpoint = serve(Watched())
    prompt = endpoint.project(tmp_path)
    score(prompt, "--split", "all")
    result = optimize(prompt)
    assert search_of(result) == unbroken()[0]
    assert set(endpoint.requests.values()) == {1}


def test_twin_rows_are_paid_for_once_and_a_damaged_cache_is_only_a_miss(tmp_path, serve):
    endpoint = serve(Watched(latency=0.05))
    prompt = endpoint.project(tmp_path)
    (tmp_path / "val.jsonl").write_text((json.dumps(endpoint.world.val[0]) + "\n") * 6)
    first = score(prompt)
    assert endpoint.calls["task"] == 1
    (tmp_path / ".gepa" / "replies.sqlite").write_bytes(b"not a database" * 100)
    assert score(prompt) == first


def test_concurrency_bounds_calls_of_every_kind(tmp_path, serve):
    endpoint = serve(Watched(latency=0.02))
    optimize(endpoint.project(tmp_path, 'concurrency = 3\nstrategy = "thrifty"\n'))
    assert endpoint.peak == 3


def test_the_plan_prices_a_known_model_and_a_cost_limit_stops_it(tmp_path, serve):
    prompt = serve(Watched()).project(tmp_path, "max_cost = 0.0015\n")
    edit(tmp_path / "gepa.toml", "openai/task", "openai/gpt-4.1")
    done = run_cli("optimize", prompt, "--json")
    assert "Estimated cost: unknown" in done.stderr and "cannot count calls that have no known price" in done.stderr
    assert json.loads(done.stdout)["stop_reason"] == "max_cost"
