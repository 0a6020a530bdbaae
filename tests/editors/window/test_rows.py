"""Datasets, their scores, and rows as tests."""

import json
import re
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.editor.stored_runs import CONFIG, SEED, store_run, write_project
from tests.support.desk import gains_everywhere

pytestmark = [pytest.mark.editors, pytest.mark.xdist_group("window")]


def test_scores_are_in_problems_and_lead_to_their_rows(window, prompt):
    window.command("GEPA: Evaluate prompt")
    window.answer("on 20 examples", "Show scores")
    window.show_problems_of(prompt.parent / "val.jsonl")
    failure = window.problem(re.compile(r"0\.00")).nth(2)
    line = int(re.search(r"Ln (\d+)", failure.inner_text())[1])
    row = json.loads((prompt.parent / "val.jsonl").read_text().splitlines()[line - 1])
    expect(failure).to_contain_text(row["expected"])
    failure.dblclick()
    expect(window.tab).to_contain_text("val.jsonl")
    expect(window.cursor).to_contain_text(f"Ln {line},")
    window.command("View: Toggle Panel Visibility")

    window.code_action("Disagree with this score")
    window.page.locator(".quick-input-box input").fill("It is fine")
    window.page.keyboard.press("Enter")
    expect(window.notification(f"Your note is in `_note` at val.jsonl:{line}")).to_be_visible()
    expect(window.cursor).to_contain_text(f"Ln {line},")
    window.saved(prompt.parent / "val.jsonl")

    window.command("GEPA: Preview request")
    expect(window.tab).not_to_contain_text("val.jsonl")
    expect(window.editor).to_contain_text(row["ticket"])


def test_a_search_leaves_no_held_out_row_among_the_failures(window, desk):
    desk.write(val=4, test=2, budget=24)
    desk.answer = lambda system, question: "no" if "test" in question else gains_everywhere(system, question)
    window.command("GEPA: Optimize prompt")
    expect(window.notification("Held-out test")).to_be_visible()
    window.command("View: Show Testing")
    window.expand(window.tests.filter(has_text=desk.folder.name))
    sets = window.tests.filter(has_text=re.compile("Validation|held out"))
    expect(sets.first).to_have_attribute("aria-label", re.compile("Failed"))
    expect(sets.last).to_have_attribute("aria-label", re.compile("Not yet run"))
    window.tests.filter(has_text=desk.folder.name).locator(".monaco-tl-twistie").click()


def test_rows_are_tests_that_run_one_by_one_and_show_what_went_wrong(window, desk):
    window.command("View: Show Testing")
    window.command("Test: Clear All Results")
    window.expand(window.tests.filter(has_text=desk.folder.name))
    window.expand(window.tests.filter(has_text="Validation").last)
    first = window.tests.filter(has_text="val question 0")
    first.hover()
    first.get_by_label("Run Test").click()
    expect(first).to_have_attribute("aria-label", re.compile("Failed"))
    assert [question for _, question in desk.asked] == ["val question 0"]
    first.click()
    table = window.page.locator(".test-output-peek-message-container table").first
    expect(table.locator("th")).to_have_text(["Input", "Output", "Reference", "Feedback"])
    expect(table.locator("td")).to_contain_text(["val question 0", "no", "yes", "yes"])

    prompt = window.tests.filter(has_text=desk.folder.name)
    prompt.hover()
    prompt.get_by_label("Run Test").click()
    expect(window.tests.filter(has_text="val question 3")).to_have_attribute("aria-label", re.compile("Passed"))
    assert len(desk.asked) == 10 and not any("test" in question for _, question in desk.asked)

    window.open(desk.prompt)
    window.replace_text(desk.prompt.read_text().replace("one word", "yes"))
    desk.answer = lambda *_: "yes"
    window.command("Test: Rerun Failed Tests")
    expect(first).to_have_attribute("aria-label", re.compile("Passed"))
    assert sorted(question for _, question in desk.asked[10:]) == ["train question 0", "val question 0"]
    first.click()
    expect(window.tab).to_contain_text("val.jsonl")


def test_a_changed_model_is_asked_again_from_its_own_dataset(window, desk, workspace):
    window.command("GEPA: Evaluate prompt")
    expect(window.notification("Score 0.75")).to_be_visible()
    window.open(other := write_project(workspace / uuid4().hex[:12]))
    window.open(desk.folder / "val.jsonl")
    desk.answer = lambda *_: "yes"
    window.command("GEPA: Evaluate without the cache")
    expect(window.notification("Score 1.00")).to_be_visible()
    assert not other.with_name(".gepa").exists()


def test_a_windows_1252_file_is_not_sent_until_it_is_reopened(window, desk):
    table = "question,expected\r\n" + "".join(f"Déjà payé en été {row} à côté ?,yes\r\n" for row in range(1, 5))
    (file := desk.folder / "val.csv").write_bytes(table.encode("cp1252"))
    desk.config.write_text(desk.config.read_text().replace("val.jsonl", "val.csv"))
    window.open(file)
    window.command("GEPA: Draft examples")
    expect(window.notification("Reopen it as Windows-1252")).to_be_visible()
    expect(window.tab).not_to_have_class(re.compile("dirty"))
    assert not desk.started

    window.command("Change File Encoding")
    window.choose("Reopen with Encoding")
    window.choose("Western (Windows 1252)")
    expect(window.editor).to_contain_text("Déjà")
    window.command("GEPA: Evaluate prompt")
    expect(window.notification("Score 1.00")).to_be_visible()
    assert desk.asked[0][1].startswith("Déjà payé") and file.read_bytes() == table.encode("cp1252")


def test_completion_writes_a_valid_name_and_replaces_a_value(window, folder):
    prompt = write_project(folder)
    (folder / "val.csv").write_text("Ticket ID,Customer Message,Correct Queue\nT-1,Charged twice,billing\n")
    config = CONFIG.replace('train = "train.jsonl"\nval = "val.jsonl"', 'val = "val.csv"\nexpected = "Correct Queue"')
    (folder / "gepa.toml").write_text(config)
    window.open(prompt)
    window.replace_text("Route it: {{}}")
    assert window.complete(2, "customer_message") == ["customer_message", "ticket_id"]
    assert window.saved(prompt) == "Route it: {{customer_message}}"
    window.open(folder / "gepa.toml")
    window.replace_text('[scorer]\ntype = "exact"')
    window.complete(len('xact"'), "exact")
    assert window.saved(folder / "gepa.toml") == '[scorer]\ntype = "exact"'


def test_marks_follow_two_rows_with_one_input(window, folder):
    prompt = write_project(folder, val=3)
    (val := folder / "val.jsonl").write_text(val.read_text().replace("ticket 2", "ticket 1"))
    store_run(prompt, {SEED: [0, 1]}, kind="evaluate")
    window.open(val)
    expect(window.editor.locator(".squiggly-warning")).to_have_count(1)
    window.keys.press("Control+Shift+k")
    window.saved(val)
    window.command("View: Focus Problems (Errors, Warnings, Infos)")
    window.show_problems_of(val)
    expect(window.problem("Score 0.00")).to_contain_text("Ln 2,")
    expect(window.problem("Score 1.00")).to_contain_text("Ln 1,")
    window.command("View: Toggle Panel Visibility")
