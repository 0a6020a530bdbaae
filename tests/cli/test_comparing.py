"""Where a prompt fails, and which model or version is the better one."""

import json
import re

import pytest

from gepa_lsp.project.load import load
from tests.runs.support import edit
from tests.support.desk import PROMPT, REWRITE, SEED, Desk, number

VAL = '[data]\nval = "d.jsonl"\n'
PETS = [
    {"question": f"Q{n}", "expected": ("Cat", "Dog", "Eel")[n % 3], "meta": {"Lang": "en" if n < 9 else "fr"}}
    for n in range(12)
]


def confuses_pets(messages, _):
    n = number(messages[-1]["content"])
    return "I wonder <b>|`" if n == 11 else ("cat.", "cat" if n < 9 else "dog", "eel")[n % 3]


def test_labels_get_their_recall_and_confusions_and_any_column_its_scores(bench):
    bench.files(PROMPT, VAL, d_jsonl=PETS).task = confuses_pets
    result = bench.evaluate("--by", "meta.Lang")
    found = {name: [tuple(it.values()) for it in its] for name, its in result["breakdown"].items() if name != "by"}
    assert found == {
        "labels": [("Dog", 4, 0.25), ("Eel", 4, 0.75), ("Cat", 4, 1)],
        "confusions": [("Dog", "Cat", 3), ("Eel", '"I wonder <b>|`"', 1)],
        "fields": [],
        "groups": [("en", 9, 6 / 9), ("fr", 3, 2 / 3)],
    }
    assert result["examples"][1].items() >= {"input": {"question": "Q1"}, "expected": "Dog"}.items()
    shown = bench.cli("eval", "--by", "Expected").stdout
    assert "0.25  Dog (4 rows)" in shown and "3  Dog → Cat" in shown and "Score by Expected" in shown
    assert bench.report("--by", "meta.Lang")["failures"]["val"] == [result["breakdown"]]
    bench.cli("report", "-o", "out.md")
    assert '| `Eel` | `` "I wonder <b>\\|`" `` | 1 |' in (bench.folder / "out.md").read_text()


def test_an_unknown_column_is_refused_before_any_call(bench):
    assert "`question`" in bench.files(PROMPT, VAL, d_jsonl=PETS).cli("eval", "--by", "lang", code=2).stderr
    assert not bench.sent["task"]


def test_json_gets_a_score_for_each_field_and_free_text_no_labels(bench):
    rows = [{"question": f"Q{n}", "expected": {"name": "Ann", "home": {"city": "Oslo", "zip": n}}} for n in range(4)]
    bench.files(PROMPT, VAL + '[scorer]\ntype = "json"', d_jsonl=rows)
    reply = {"name": "Ann", "home": {"city": "Oslo", "zip": 1}}
    bench.task = lambda messages, _: {"Q0": "?", "Q1": json.dumps(reply | {"age": 3})}.get(
        messages[-1]["content"], json.dumps(reply)
    )
    fields = {it["name"]: (it["rows"], it["score"]) for it in bench.evaluate()["breakdown"]["fields"]}
    assert fields == {"age": (1, 0), "home.zip": (4, 0.25), "home.city": (4, 0.75), "name": (4, 0.75)}
    bench.files(PROMPT, VAL, d_jsonl=[{"question": f"Q{n}", "expected": f"A{n}"} for n in range(4)])
    assert bench.evaluate()["breakdown"]["labels"] == []


def test_choices_are_counted_as_the_scorer_read_them(bench):
    rows = [{"question": f"Q{n}", "expected": n % 2} for n in range(4)]
    bench.files(PROMPT, VAL + '[scorer]\ntype = "choice"', d_jsonl=rows).task = lambda *_: "So the answer is (A)."
    assert bench.evaluate()["breakdown"]["confusions"] == [{"expected": "B", "given": "A", "rows": 2}]


@pytest.fixture
def two_models(bench):
    bench.files(PROMPT, VAL, d_jsonl=[{"question": f"Q{n}", "expected": "yes"} for n in range(20)])
    bench.task = lambda messages, model: "yes" if model == "gpt-4.1" or REWRITE in messages[0]["content"] else "no"
    return bench


def test_models_get_the_paired_verdict_and_a_cost_and_latency_that_the_cache_does_not_change(two_models):
    flags = ("--model", "openai/gpt-4.1", "--model", "openai/gpt-4.1-nano")
    fresh, cached = ([*map(json.loads, two_models.cli("eval", "--json", *flags).stdout.splitlines())] for _ in range(2))
    assert [(it["model"], it["score"], round(it["cost_per_1000_rows"], 6)) for it in fresh] == [
        (flags[1], 1, 2),
        (flags[3], 0, 0.1),
    ]
    assert (
        fresh[1]["comparison"]["verdict"] == "worse" and fresh[1]["verdict"]["breaks"] == 20 and fresh[0]["latency"] > 0
    )
    assert [it | {"run": ""} for it in fresh] == [it | {"run": ""} for it in cached] and len(
        two_models.sent["task"]
    ) == 40
    shown = two_models.cli("eval", *flags).stdout
    assert "openai/gpt-4.1-nano is worse than openai/gpt-4.1" in shown and re.search(
        r"1\.00 +\$2\.00 +\d\.\d\d s", shown
    )


def test_another_model_changes_no_judge_and_gets_no_other_providers_server(two_models):
    scorer = '[scorer]\ntype = "judge"\nrubric = "Kind."'
    two_models.config.write_text(f'[task]\nmodel = "openai/judge"\napi_base = "{two_models.url}"\n{VAL}{scorer}')
    two_models.evaluate("--model", "openai/gpt-4.1")
    assert [len(two_models.sent[role]) for role in ("task", "judge")] == [20, 20]
    project = load(two_models.prompt, model="anthropic/some-model")
    assert (project.model("task").api_base, project.model("judge").api_base) == (None, two_models.url)


def test_compare_shows_a_cheap_model_with_a_better_prompt_beside_a_dear_one(two_models):
    dear = two_models.evaluate("--model", "openai/gpt-4.1")
    old = two_models.evaluate("--model", "openai/gpt-4.1-nano")
    edit(two_models.prompt, SEED, REWRITE)
    new = two_models.evaluate("--model", "openai/gpt-4.1-nano")
    found = json.loads(two_models.cli("compare", dear["run"], new["run"], "--json").stdout)
    assert (found["comparison"]["after"], found["verdict"]["finding"], found["broken"]) == (1, "inconclusive", [])
    assert [(it["prompt_version"], it["cost_per_1000_rows"]) for it in found["runs"]] == [
        (it["prompt_version"], it["cost_per_1000_rows"]) for it in (dear, new)
    ]
    shown = two_models.cli("compare", old["run"], new["run"]).stdout
    assert (
        "Fixed d.jsonl:1: no → yes" in shown
        and "The second is better than the first" in shown
        and "different times" in shown
    )

    runs = json.loads(two_models.cli("runs", "--json").stdout)["runs"]
    assert [[it[name] for name in ("run", "model", "prompt_version", "score")] for it in runs] == [
        [it[name] for name in ("run", "model", "prompt_version", "score")] for it in (new, old, dear)
    ]
    assert new["prompt_version"] != old["prompt_version"] == dear["prompt_version"]


def test_compare_claims_no_gain_from_another_scorer_or_other_references(two_models):
    old = two_models.evaluate()["run"]
    two_models.files(PROMPT, d_jsonl=[{"question": f"Q{n}", "expected": "no"} for n in range(20)])
    found = json.loads(two_models.cli("compare", old, two_models.evaluate()["run"], "--json").stdout)
    assert found["comparison"] is None and "changed between them" in found["verdict"]["caveats"][0]
    two_models.files(PROMPT, VAL + '[scorer]\ntype = "length"\nmax = 5')
    assert "--rescore" in two_models.cli("compare", old, two_models.evaluate()["run"], code=2).stderr


def test_a_winner_is_compared_only_on_rows_that_did_not_choose_it_and_has_a_summary(tmp_path, serve):
    desk = serve(Desk(tmp_path)).write(test=12)
    desk.reflect = lambda request: f"{REWRITE}\n@team `now`"
    before = json.loads(desk.cli("eval", "--json", "--split", "all").stdout)["run"]
    search = desk.optimize()["run"]
    found = json.loads(desk.cli("compare", before, search, "--json").stdout)["verdict"]
    assert (found["finding"], found["rows"], found["used_before"]) == ("better", 12, 1) and found["left_out"] >= 10
    assert [it["score"] for it in json.loads(desk.cli("runs", "--run", search, "--json").stdout)["candidates"]] == [
        1,
        0,
    ]

    desk.cli("report", "-o", "pr.md")
    text = (tmp_path / "pr.md").read_text()
    assert "**Held-out test: better." in text and "| Score on test rows | 0.00 → **1.00** | 12 rows" in text
    assert "@team" in text and "@team" not in re.sub(r"(?s)```diff.*?\n```", "", text)
    assert '| `yes` | `"no"` | 12 | 0 |' in text
