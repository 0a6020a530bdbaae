"""Ordinary situations that must not pass for a gain, or hide a loss."""

import json
import os
import re

import pytest

from tests.runs.support import edit, error
from tests.support.desk import PROMPT, REWRITE, SEED, gains_everywhere, gains_except_in_the_test, number, rows
from tests.support.lsp_client import LspClient


def test_errors_on_the_seeds_test_rows_are_no_gain(desk):
    def answer(system, question):
        trips = system == SEED and question.startswith("test") and number(question) < 12
        return "crash" if trips else gains_except_in_the_test(system, question)

    desk.write(test=40).score_with('return {"yes": 1, "no": 0}[output]')
    desk.answer = answer
    result = desk.optimize("--apply")
    assert (result["held_out"]["verdict"], result["held_out"]["before"]) == ("inconclusive", 1)
    assert "Left out 12 rows: 12 that the original prompt could not be scored on" in result["said"]
    assert desk.prompt.read_text() == PROMPT
    assert "Left out 12 rows" in desk.report()["decision"]["caveats"][0]


def test_errors_on_the_seeds_validation_rows_are_no_gain(desk):
    desk.write().score_with('return {"yes": 1, "no": 0}[output]')
    answers = {"train": "no", "val": "yes"}
    desk.answer = lambda system, question: (
        "yes"
        if system != SEED
        else "crash"
        if question in ("val question 3", "val question 4")
        else answers[question.split()[0]]
    )
    result = desk.optimize("--apply")
    assert desk.prompt.read_text() == PROMPT
    assert result["verdict"]["finding"] == "no_gain" and "2 validation rows" in result["said"]


def test_one_row_in_twelve_spellings_counts_once_and_is_paid_for_once(desk):
    spellings = [
        {"question": f"{'TEST' if n % 2 else 'test'} {' ' * n}question 0", "expected": "yes"} for n in range(12)
    ]
    desk.write(test=spellings)
    result = desk.optimize()
    assert result["held_out"]["verdict"] == "inconclusive"
    assert (result["verdict"]["rows"], result["verdict"]["left_out"]) == (1, 11)
    assert (
        "test.jsonl:2: warning: This row is a duplicate of test.jsonl:1, apart from case and spacing" in result["said"]
    )
    assert sum(question.lower().startswith("test") for _, question in desk.asked) == 2


@pytest.mark.parametrize("own", [0, 10])
def test_test_rows_that_the_search_saw_are_left_out(desk, own):
    desk.write(test=[*rows("train", 6), *rows("VAL", 10), *rows("test", own)])
    desk.answer = gains_except_in_the_test
    result = desk.optimize()
    assert result["held_out"]["verdict"] == "inconclusive"
    assert result["verdict"]["rows"] == own and "16 that are also training or validation rows" in result["said"]


def test_a_row_that_the_prompt_answers_is_pointed_out_and_left_out(desk):
    desk.write(test=12)
    desk.answer = lambda system, question: "yes" if "Think first" in system else "no"
    block = "Examples:\nInput: test question 3\nOutput: yes"
    desk.prompt.write_text(desk.prompt.read_text().replace('{{role "user"}}', block + '\n{{role "user"}}'))
    result = desk.optimize()
    assert "test.jsonl:4: warning: This row stands in the prompt as an example" in result["said"]
    assert (result["verdict"]["rows"], result["verdict"]["left_out"]) == (11, 1)


def test_a_new_model_behind_the_same_name_is_no_gain(desk):
    desk.write(test=20)
    desk.answer = lambda *_: "no"
    desk.cli("eval", "--split", "all")
    desk.answer = lambda *_: "yes"
    result = desk.optimize()
    assert (result["held_out"]["verdict"], result["held_out"]["before"]) == ("inconclusive", 1)
    assert "This test set was used 1 time before" in result["said"]


def test_a_model_that_changed_before_a_run_went_on_is_no_gain(desk):
    desk.write(budget=26, test=20)
    desk.reflect = lambda request: REWRITE + " More." * (REWRITE in request)
    skill = {SEED: 0, REWRITE: 5}
    desk.answer = lambda system, question: "yes" if number(question) % 3 < skill.get(system, 9) / 3 else "no"
    desk.optimize()
    desk.answer = lambda system, question: "yes" if question.startswith("test") or system not in skill else "no"
    result = desk.optimize("--resume", "--max-metric-calls", 100)
    assert result["best_idx"] == 2 and result["held_out"]["before"] == result["held_out"]["after"] == 1
    assert result["verdict"]["used_before"] == 1


def test_against_never_sets_a_cached_side_beside_a_fresh_one(desk):
    desk.write(val=20).commit()
    desk.answer = lambda *_: "no"
    desk.cli("eval")
    desk.answer = lambda *_: "yes"
    edit(desk.prompt, SEED, REWRITE)
    assert json.loads(desk.cli("eval", "--against", "HEAD", "--json").stdout)["against"]["verdict"] == "inconclusive"


def test_against_counts_repeats_once_and_leaves_leaks_out(desk):
    desk.write(test=[*rows("train", 6), *rows("test", 2), *rows("Test ", 2) * 5]).commit()
    edit(desk.prompt, SEED, REWRITE)
    found = json.loads(desk.cli("eval", "--against", "HEAD", "--split", "test", "--json").stdout)
    assert found["against"]["verdict"] == "inconclusive"
    assert (found["verdict"]["rows"], found["verdict"]["left_out"]) == (2, 16)


@pytest.mark.parametrize("lazily", [False, True])
def test_stored_replies_are_scored_again_once_a_module_of_the_scorer_is_fixed(desk, lazily):
    desk.write("concurrency = 1", test=20)
    helper = desk.folder / "helper.py"
    helper.write_text("def grade(output):\n    return 0.0\n")
    desk.score_with('return __import__("helper").grade(output)', "" if lazily else "import helper")
    desk.answer = lambda system, question: "yes" if system == SEED else error(401)
    desk.cli("optimize", code=3)

    helper.write_text("def grade(output):\n    return 0.8 * (output == 'yes')\n")
    desk.answer, paid = lambda *_: "yes", list(desk.asked)
    result = desk.optimize("--resume")
    assert result["val_aggregate_scores"] == [pytest.approx(0.8)] and result["held_out"] is None
    assert not {asked for asked in desk.asked[len(paid) :] if asked[0] == SEED} & set(paid)
    assert result["total_metric_calls"] <= 60


def test_a_finished_run_is_outdated_by_its_scorers_module_and_is_rescored_for_free(desk):
    desk.write(budget=26, test=20)
    (helper := desk.folder / "helper.py").write_text("TOP = 1\n")
    desk.score_with('return helper.TOP * (output == "yes")', "import helper")
    first = desk.optimize()
    helper.write_text("TOP = 0.5\n")
    assert "Outdated: helper.py has changed" in desk.cli("runs", "--run", first["run"]).stdout
    paid = len(desk.asked)
    again = desk.optimize("--resume")
    assert (again["candidates"], again["val_aggregate_scores"]) == (first["candidates"], [0, 0.5])
    assert (again["held_out"]["after"], again["verdict"]["outdated"], len(desk.asked)) == (0.5, False, paid)
    assert again["total_metric_calls"] == 26


def test_a_module_edited_while_the_run_goes_on_stops_it(desk):
    desk.write("concurrency = 1")
    (helper := desk.folder / "helper.py").write_text("TOP = 1\n")
    desk.score_with('return os._exit(1) if output == "exit" else helper.TOP', "import helper, os")
    desk.answer = lambda _, question: helper.write_text("TOP = 0.5\n") and "exit" if number(question) == 9 else "yes"
    assert "helper.py:1: error: This module changed during the run" in desk.cli("optimize", code=3).stderr


@pytest.mark.parametrize(
    "score", ['0.9 if output == "no" else 0.85', 'len(example["question"]) / 20 - (output == "yes") / 1000']
)
def test_a_small_loss_on_every_row_is_worse(desk, score):
    desk.write(val=40, budget=100).score_with(f"return {score}")
    desk.commit()
    edit(desk.prompt, SEED, REWRITE)
    assert json.loads(desk.cli("eval", "--against", "HEAD", "--json", code=1).stdout)["against"]["verdict"] == "worse"


def test_an_error_among_negative_scores_counts_as_one_figure(desk):
    desk.write(budget=26).score_with("return float(output)")
    answers = {SEED: {"val": "-10", "train": "-10"}, REWRITE: {"val": "-1", "train": "-1"}}
    desk.answer = lambda system, question: (
        "crash"
        if system == REWRITE and question in ("val question 8", "val question 9")
        else answers[system][question.split()[0]]
    )
    result = desk.optimize("--apply")
    assert result["val_aggregate_scores"] == [-10, -2.8]
    assert desk.report()["outcomes"]["val"][1]["9"][0] == -10
    with LspClient(desk.folder) as editor:
        editor.open(desk.prompt)
        assert any(title.startswith("Score -2.80") for title in lens_titles(editor, desk.prompt))


def lens_titles(editor, prompt):
    lenses = editor.request("textDocument/codeLens", {"textDocument": {"uri": prompt.as_uri()}})
    return [lens["command"]["title"] for lens in lenses]


@pytest.mark.parametrize(("fixed", "verdict"), [(0, "worse"), (30, "inconclusive")])
def test_rows_broken_in_the_test_are_counted_and_applying_is_not_advised(desk, fixed, verdict):
    desk.write(test=32 + fixed)
    desk.answer = lambda system, question: (
        gains_everywhere(system, question)
        if not question.startswith("test")
        else "yes"
        if (number(question) < 32) == (system == SEED)
        else "no"
    )
    said = desk.cli("optimize").said
    desk.cli("optimize", "--resume", "--apply", code=int(verdict == "worse"))
    assert desk.prompt.read_text() == PROMPT
    assert f"Held-out test: {verdict}" in said and f"fixes {fixed} test rows and breaks 32" in said
    assert "Keep the original prompt" in said and "gepa-lsp apply" not in said


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("gepa.toml", 'gpt-4.1"', 'gpt-4o"', "the task model"),
        ("gepa.toml", '"exact"', '"contains"', "the scorer"),
        ("test.jsonl", "yes", "no", "the test set"),
        ("ask.prompt", "{{question}}", "Q: {{question}}", "the rest of the prompt"),
    ],
)
def test_apply_says_that_a_verdict_is_outdated(desk, file, old, new, named):
    desk.write(test=10).optimize()
    edit(desk.folder / file, old, new)
    said = desk.cli("apply").stdout
    assert f"Outdated: {named} has changed" in said and "Held-out test: better" not in said
    assert "outdated" in desk.cli("runs").stdout and "outdated" in desk.report()["decision"]["headline"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_scorer_that_forks_gives_each_row_its_own_score(desk):
    desk.write("concurrency = 1", val=20).score_with(
        'os.fork(); return int(example["question"].split()[-1])', "import os"
    )
    assert [row["score"] for row in json.loads(desk.cli("eval", "--json").stdout)["examples"]] == list(range(20))


def test_a_rewrite_that_mostly_trips_the_scorer_is_not_applied_on_any_scale(desk):
    desk.write(test=40).score_with('return {"yes": 90, "no": 80}[output]')
    edit(desk.config, "[optimize]", "[optimize]\nperfect_score = 100")
    desk.answer = lambda system, question: (
        "crash" if system != SEED and number(question) >= 12 else gains_everywhere(system, question)
    )
    verdict = desk.optimize("--apply")["verdict"]
    assert (verdict["finding"], verdict["breaks"], desk.prompt.read_text()) == ("inconclusive", 28, PROMPT)


def test_against_sees_the_loss_from_a_dropped_placeholder(desk):
    desk.write(
        val=[row | {"language": "French"} for row in rows("val", 12)],
        train=[{"question": "q", "language": "x", "expected": "yes"}],
    )
    edit(desk.prompt, "{{question}}", "{{language}}: {{question}}")
    desk.commit()
    edit(desk.prompt, ": {{question}}", "")
    desk.answer = lambda _, question: "yes" if "question" in question else "no"
    assert "on 12 rows" in desk.cli("eval", "--against", "HEAD", code=1).stdout


def test_against_asks_both_sides_again_if_one_of_them_is_sampled(desk):
    desk.write().commit()
    edit(desk.config, "[task]", "[task]\ntemperature = 0.3")
    for answer in ("no", "yes"):
        desk.answer = lambda *_, answer=answer: answer
        assert "no clear change" in desk.cli("eval", "--against", "HEAD", "--junit", ".gepa/junit.xml").stdout


def test_an_id_does_not_make_a_programs_row_another(desk):
    program = '[program]\nfunction = "p.py:run"\nprompts = ["ask.prompt"]'
    desk.write(program, test=[{"id": number, **rows("train", 1)[0]} for number in range(12)])
    (desk.folder / "p.py").write_text('def run(example, call): return call("ask", question=example["question"])')
    verdict = desk.optimize()["verdict"]
    assert (verdict["rows"], verdict["left_out"]) == (0, 12) and "says nothing" in verdict["next_step"]


def test_against_follows_a_rename_that_git_does_not_see(desk):
    desk.write().commit()
    desk.prompt = desk.prompt.rename(desk.folder / "renamed.prompt")
    edit(desk.prompt, SEED, REWRITE)
    desk.answer = lambda system, _: "yes" if system == SEED else "no"
    assert "worse than HEAD" in desk.cli("eval", "--against", "HEAD", code=1).stdout


def test_a_row_that_no_text_could_be_scored_on_counts_once_and_its_set_is_named(desk):
    desk.write(train=3, test=12).score_with('return {"yes": 1, "no": 0}[output]')
    desk.answer = lambda system, question: (
        "crash" if question in ("train question 0", "test question 0") else gains_everywhere(system, question)
    )
    result = desk.optimize()
    assert sum(question == "train question 0" for _, question in desk.asked) > 1
    caveat = "The run could not score 1 training row, which counted as the lowest score."
    assert caveat in result["verdict"]["caveats"] and caveat in result["said"]
    assert "and breaks 0. Left out 1 row" in result["said"] and not re.search(r"\d\. \d", result["said"])
    assert re.search(r"\. Used \d+ of 60 metric calls", result["said"])


def test_an_edit_after_a_search_with_no_gain_is_named_and_no_candidates_are_promised(desk):
    desk.write(budget=26).answer = lambda *_: "no"
    desk.optimize()
    edit(desk.prompt, SEED, f"{SEED} Be kind.")
    found = desk.report()["decision"]
    assert found["why"].startswith("Outdated: the prompt has changed since this run. At the time, no rewrite beat")
    assert found["next_step"] == "To search from today's files, start a new run."


def test_a_ref_that_ends_in_a_digit_does_not_run_into_the_score(desk):
    desk.write().commit()
    edit(desk.prompt, SEED, REWRITE)
    assert "better than HEAD~0. Score 0.00 → 1.00" in desk.cli("eval", "--against", "HEAD~0").said


def test_a_search_on_unreviewed_drafts_says_so(desk):
    marked = [row | {"_status": "model-written" if n < 4 else "reviewed"} for n, row in enumerate(rows("train", 6))]
    desk.write(budget=26, train=marked, val=[row | {"_status": "model-written"} for row in rows("val", 10)])
    caveat = "The search relied on 14 model-written rows that nobody had reviewed."
    assert caveat in desk.optimize()["said"] and caveat in desk.report()["decision"]["caveats"]
