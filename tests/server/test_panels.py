"""The list of runs, and rows as tests."""

import shutil
from types import SimpleNamespace

import pytest

from gepa_lsp.runs.events import Finished, HeldOut
from gepa_lsp.server.shelf import Shelf
from tests.editor.stored_runs import GOOD, PROMPT, SEED, store_run, store_search, write_project
from tests.support.desk import number


def ask(editor, method, prompt, **params):
    return editor.request(f"gepa/{method}", {"uri": prompt.as_uri(), **params})


def test_a_cancelled_run_hides_nothing_of_the_one_before(editor, prompt):
    first = store_search(prompt, then=[HeldOut(2, 0.5, 0.9, 0.2, 0.6, "better", 60), Finished("done")])
    second = store_run(prompt, {SEED: range(4), "Say billing.": range(5)}, then=[Finished("cancelled")])
    editor.open(prompt)
    new, old = ask(editor, "runs", prompt)["runs"]
    assert (new["run"], new["status"], new["resumable"]) == (second.id, "cancelled", True)
    assert (old["run"], old["finding"], old["model"], old["candidates"]) == (first.id, "better", "openai/task", 2)
    assert [it["candidate"] for it in ask(editor, "candidates", prompt, run=first.id)["candidates"]] == [2, 1]
    assert ask(editor, "report", prompt, run=first.id)["run"] == first.id
    editor.take(editor.action(prompt, f"Apply candidate 2 of the earlier run {first.id}"))
    assert editor.buffers[prompt] == PROMPT.replace(SEED, GOOD)


def test_the_best_candidate_counts_as_applied_under_an_edit(editor, prompt):
    store_search(prompt)
    editor.open(prompt)
    assert ask(editor, "candidates", prompt)["applied"] is None
    editor.change(prompt, PROMPT.replace(SEED, f"{GOOD} Be brief."))
    assert ask(editor, "candidates", prompt)["applied"] == 2


def test_old_and_damaged_runs_are_listed_too(editor, prompt):
    runs = [store_search(prompt) for _ in range(6)]
    (runs[1].folder / "inputs.json").write_text("{")
    assert ask(editor, "runs", prompt, limit=5)["more"]
    found = ask(editor, "runs", prompt, limit=6)
    assert not found["more"] and [it["status"] for it in found["runs"]] == ["done"] * 4 + ["unreadable", "done"]
    assert ask(editor, "diff", prompt, run=runs[0].id)["files"][0]["text"] == PROMPT.replace(SEED, GOOD)


def test_two_runs_are_compared_row_by_row(editor, prompt):
    old = store_run(prompt, {SEED: range(4)}, kind="evaluate")
    prompt.write_text(PROMPT.replace(SEED, GOOD))
    new = store_run(prompt, {GOOD: range(1, 9)}, kind="evaluate")
    text = editor.command("gepa.compare", prompt, {"run": new.id, "against": old.id})["text"]
    assert "breaks 1 row\n  val.jsonl:1: billing → shipping" in text and "fixes 5 rows" in text


def test_results_outlast_a_dataset_that_is_saved_again_unchanged(editor, prompt):
    store_run(prompt, {SEED: range(4)}, kind="evaluate")
    editor.open(prompt)
    before = ask(editor, "examples", prompt)
    (val := prompt.with_name("val.jsonl")).write_text(val.read_text() + "\n")
    editor.open(val)
    assert "result" in before["sets"][0]["rows"][0] and ask(editor, "examples", prompt) == before


def test_a_row_keeps_its_name_and_its_result_when_it_moves(editor, prompt):
    store_run(prompt, {SEED: range(4)}, kind="evaluate")
    val = prompt.with_name("val.jsonl")

    def listed():
        return next(it["rows"] for it in ask(editor, "examples", prompt)["sets"] if it["id"] == "val")

    before = listed()
    assert before[5]["result"] == {
        "status": "failed",
        "score": 0,
        "input": "ticket: new ticket 5",
        "output": "shipping",
        "expected": "billing",
        "feedback": "Not shipping.",
    }
    editor.open(val, val.read_text().partition("\n")[2])
    assert listed() == [row | {"line": row["line"] - 1} for row in before[1:]]
    editor.open(prompt, PROMPT.replace(SEED, GOOD))
    assert not any("result" in row for row in listed())


def test_a_result_is_not_shown_for_a_row_whose_reference_has_changed(editor, prompt):
    store_run(prompt, {SEED: range(4)}, kind="evaluate")
    editor.open(val := prompt.with_name("val.jsonl"), val.read_text().replace("billing", "refunds", 1))
    rows = next(it["rows"] for it in ask(editor, "examples", prompt)["sets"] if it["id"] == "val")
    assert "result" not in rows[0] and "result" in rows[1]


def test_one_row_costs_one_call_and_a_changed_model_can_be_asked_again(editor, desk):
    prompt = desk.write(val=4).prompt
    desk.answer = lambda _, question: "yes" if number(question) else "no"
    editor.open(prompt)
    assert editor.run("gepa.evaluate", prompt).startswith("Score 0.75")

    editor.change(prompt, prompt.read_text().replace("one word", "a word"))
    failing = next(it["rows"] for it in ask(editor, "examples", prompt)["sets"] if it["id"] == "val")[0]
    desk.asked.clear()
    editor.run("gepa.evaluate", prompt, {"rows": [failing["id"]]})
    assert desk.asked == [("Answer the question with a word.", "val question 0")]
    assert len(ask(editor, "runs", prompt)["runs"]) == 1

    editor.change(prompt, prompt.read_text())
    desk.answer = lambda *_: "yes"
    assert editor.run("gepa.evaluate", prompt).startswith("Score 0.75")
    editor.take(editor.action(prompt, "Evaluate prompt without the cache"))
    editor.wait_diagnostics(prompt, "Score 1.00")
    editor.wait(lambda: len(editor.progress("end")) == 4)
    assert editor.run("gepa.evaluate", prompt).startswith("Score 1.00")


@pytest.mark.parametrize("name", ["val.jsonl", "gepa.toml"])
@pytest.mark.parametrize("named", [True, False])
def test_a_command_from_another_projects_file_is_for_that_project(editor, tmp_path, name, named):
    last, other = write_project(tmp_path / "one"), write_project(tmp_path / "two", PROMPT.replace(SEED, GOOD))
    editor.open(last)
    editor.open(other.with_name(name))
    assert "Invoices" in editor.command("gepa.preview", *[other.with_name(name)] * named)["text"]
    editor.hover(last)
    assert "Invoices" not in editor.command("gepa.preview")["text"]


def test_a_deleted_run_is_answered_for_without_a_message(editor, prompt):
    store_search(prompt)
    run = store_search(prompt)
    editor.open(prompt)
    assert ask(editor, "candidates", prompt, run=run.id)
    shutil.rmtree(run.folder)
    assert [ask(editor, it, prompt, run=run.id) for it in ("candidates", "report", "examples")] == [None] * 3
    assert "has no run" in ask(editor, "diff", prompt, run=run.id, candidate=2)["withheld"]
    assert not editor.messages()


def test_the_report_is_of_the_run_that_the_command_line_would_take(editor, prompt):
    assert ask(editor, "report", prompt) is None and not editor.messages()
    store_search(prompt)
    evaluation = store_run(prompt, {SEED: range(4)}, kind="evaluate")
    store_run(prompt, {SEED: range(4)}, kind="evaluate", picked=(0,))
    assert ask(editor, "report", prompt)["run"] == evaluation.id


def test_old_runs_hold_one_copy_of_the_rows_that_they_share(prompt):
    first = store_search(prompt)
    prompt.write_text(PROMPT.replace(SEED, GOOD))
    second = store_run(prompt, {GOOD: range(4)})
    third = store_search(write_project(prompt.parent, val=12))
    shelf, view = Shelf(), SimpleNamespace(runs=SimpleNamespace(records=[]))
    one, two, three = (shelf.read(view, run).frozen for run in (first, second, third))
    assert one.splits is two.splits and one.seed != two.seed
    assert (len(one.splits["val"]), len(three.splits["val"])) == (10, 12)
