"""The extension's main flows, in one VS Code window. Each test has a project of its own."""

import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.editors.routing import OPENING, PROMPT, REWORDED, TYPED
from tests.editors.tools import SERVER, environment, wait_for
from tests.editors.vscode import vscode
from tests.support.workspace import write_files

pytestmark = pytest.mark.editors

CANDIDATE = re.compile(r"↔ Candidate \d+")
DONE = "Validation score"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    (folder / "notes.txt").touch()
    return folder


@pytest.fixture(scope="module")
def session(workspace, tmp_path_factory):
    with vscode(tmp_path_factory.mktemp("home"), workspace) as window:
        yield window


@pytest.fixture
def window(session, routing):
    yield session
    routing.release()
    session.tidy()


@pytest.fixture
def prompt(window, workspace, routing, request):
    """A prompt that has never run, in front."""
    file = routing.write(workspace / request.node.name)
    window.open(file)
    return file


@pytest.fixture(scope="module")
def stored_run(tmp_path_factory, routing):
    file = routing.write(tmp_path_factory.mktemp("stored"))
    subprocess.run([SERVER, "optimize", file], env=environment(tmp_path_factory.mktemp("home")), check=True)
    return file


@pytest.fixture
def reviewing(window, workspace, stored_run, request):
    """The best candidate of a finished run, open in the diff."""
    file = shutil.copytree(stored_run.parent, workspace / request.node.name) / stored_run.name
    window.open(file)
    window.command("GEPA: Review candidates")
    expect(window.lens("Accept")).to_be_visible()
    return file


def test_optimize_review_accept_and_undo(window, prompt, routing):
    routing.hold()
    window.command("GEPA: Optimize prompt")
    expect(window.notification(re.compile(r"\d+/150 calls.*best 0\.\d\d"))).to_be_visible()
    expect(window.status).to_contain_text("optimizing")
    window.type_at_end(TYPED)
    routing.release()
    expect(window.notification(DONE)).to_contain_text("likely optimistic")
    expect(window.status).to_contain_text(re.compile(r"\d+ candidates, best 0\.\d\d"))
    assert prompt.read_text(encoding="utf-8") == PROMPT

    window.code_action("Review candidate")
    expect(window.tab).to_contain_text(CANDIDATE)
    expect(window.diff.locator(".char-insert").first).to_be_attached()
    expect(window.diff).not_to_have_class(re.compile("side-by-side"))
    expect(window.lens(re.compile(r"Scores 0\.\d\d"))).to_be_visible()
    window.lens("Accept").click()
    expect(window.diff).to_have_count(0)
    routing.assert_improved(window.saved(prompt), typed=TYPED)

    window.keys.press("Control+z")
    assert window.saved(prompt) == PROMPT + TYPED


def test_cancel_keeps_the_candidates_and_resume_finishes(window, prompt, routing):
    earlier = routing.calls["task"]
    routing.hold(after_reflections=3)
    window.page.get_by_role("button", name="Optimize prompt").first.click()
    wait_for(routing.waiting.is_set, window.log)
    # Each report redraws the notification, which takes the focus from its button. This is the last before the hold.
    last_report = re.compile(rf"reflecting\D+{routing.calls['task'] - earlier}/150 calls")
    window.answer(last_report, "Cancel")
    expect(window.notification("Cancelled").get_by_role("button", name="Review")).to_be_visible()
    expect(window.notification("/150 calls")).to_have_count(0)
    expect(window.status).to_contain_text("candidate")

    routing.release()
    window.command("Notifications: Clear All Notifications")
    window.command("GEPA: Resume")
    window.answer(DONE, "Review")
    expect(window.tab).to_contain_text(CANDIDATE)


def test_scores_are_in_problems_and_lead_to_their_rows(window, prompt):
    window.command("GEPA: Evaluate prompt")
    window.answer("on 20 examples", "Show scores")
    window.page.get_by_placeholder("Filter (e.g. text").fill(f"**/{prompt.parent.name}/val.jsonl")
    expect(window.problem("").first).to_contain_text(prompt.parent.name)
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


def test_next_previous_and_reject(window, reviewing):
    best = window.tab.inner_text()
    window.lens("Next").click()
    expect(window.lens(re.compile(r"^2\sof"))).to_be_visible()
    expect(window.tab).not_to_have_text(best)
    expect(window.page.locator(".tab", has_text="↔")).to_have_count(1)
    window.keys.press("Alt+[")
    expect(window.tab).to_have_text(best)

    window.lens("Reject").click()
    expect(window.diff).to_have_count(0)
    expect(window.candidates).to_have_count(0)
    expect(window.tab).not_to_have_class(re.compile("dirty"))
    expect(window.editor).not_to_contain_text("Tickets about")


def test_the_list_gives_the_verdict_and_opens_a_fixed_example(window, reviewing):
    expect(window.page.locator(".tree-explorer-viewlet-tree-view .message")).to_contain_text("likely optimistic")
    fixed = window.candidates.get_by_role("treeitem").filter(has_text="val.jsonl:").first
    number = re.search(r"Ticket 2000(\d\d)", fixed.inner_text())[1]
    fixed.click()
    expect(window.tab).to_contain_text("val.jsonl")
    expect(window.cursor).to_contain_text(f"Ln {int(number) + 1},")


def test_typing_during_a_review_is_kept(window, reviewing, routing):
    window.open(reviewing)
    window.type_at_end(TYPED)
    window.page.locator(".tab", has_text="↔").click()
    expect(window.proposed).to_contain_text(TYPED)
    window.proposed.click()
    window.keys.press("Control+Enter")
    expect(window.diff).to_have_count(0)
    routing.assert_improved(window.saved(reviewing), typed=TYPED)


def test_a_broken_prompt_is_given_as_the_reason_for_no_review(window, reviewing):
    window.open(reviewing)
    window.type_at_end("{{#if ticket}}")
    window.page.locator(".tab", has_text="↔").click()
    expect(window.lens("warning")).to_be_visible()
    window.lens("Reject").click()
    expect(window.diff).to_have_count(0)
    window.command("GEPA: Review candidates")
    expect(window.notification("#if")).to_be_visible()
    window.saved(reviewing)


def test_a_partly_reverted_candidate_is_unscored_and_accepted_as_it_stands(window, reviewing, routing):
    hunks = window.diff.locator(".gutterItem")
    expect(hunks).to_have_count(2)
    hunks.first.hover()
    hunks.first.get_by_label("Revert Block").click()
    expect(window.lens("Unscored")).to_be_visible()
    expect(window.lens("Scores")).to_have_count(0)
    expect(window.candidates).to_contain_text("unscored")
    window.lens("Accept").click()
    expect(window.diff).to_have_count(0)
    routing.assert_improved(window.saved(reviewing), opening=OPENING)


def test_the_report_follows_the_run_and_its_clicks_open_editors(window, prompt, routing):
    routing.hold()
    window.command("GEPA: Optimize prompt")
    wait_for(routing.waiting.is_set, window.log)
    window.command("GEPA: Show report")
    expect(window.report.locator("#verdict")).to_contain_text("No rewrite has beaten")
    policy = window.report.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    routing.release()
    expect(window.notification(DONE)).to_be_visible()
    expect(window.report.locator("#verdict")).to_contain_text("likely optimistic")
    expect(window.report.locator("body")).to_contain_text("Finished")
    window.command("Notifications: Clear All Notifications")

    window.report.locator("#open-diff").click()
    expect(window.tab).to_contain_text(CANDIDATE)
    place = window.report.locator("#examples button.where").nth(2)
    line = re.search(r"val\.jsonl:(\d+)", place.inner_text())[1]
    place.click()
    expect(window.tab).to_contain_text("val.jsonl")
    expect(window.cursor).to_contain_text(f"Ln {line},")


def test_a_program_runs_once_allowed_and_one_accept_edits_both_prompts(window, prompt, routing):
    check = write_files(
        prompt.parent,
        """
        //- check.prompt
        //- program.py
        def run(example, call):
            call("check", ticket=example["ticket"])
            return call("route", ticket=example["ticket"])
        """,
    )
    check.write_text(PROMPT, encoding="utf-8")
    with (prompt.parent / "gepa.toml").open("a") as config:
        config.write('module_selector = "all"\n')
        config.write('[program]\nfunction = "program.py:run"\nprompts = ["check.prompt", "route.prompt"]\n')
    window.command("GEPA: Optimize prompt")
    window.answer("program.py", "Allow")
    window.answer(DONE, "Review")
    expect(window.page.locator(".tab", has_text="↔")).to_have_count(2)
    window.lens(re.compile(r"Accept\sin\s2\sfiles")).click()
    expect(window.diff).to_have_count(0)
    # VS Code opens a tab for an edited file a moment later, and saves only files that have one.
    expect(window.page.locator(".tab.dirty")).to_have_count(2)
    window.command("File: Save All Files")
    wait_for(lambda: all(REWORDED in file.read_text(encoding="utf-8") for file in (check, prompt)), window.log)
    routing.assert_improved(prompt.read_text(encoding="utf-8"))
