"""Starting, answering, stopping and finding runs."""

import re
import shutil
import threading

import pytest
from playwright.sync_api import expect

from tests.editors.routing import CANDIDATE, DONE, PROMPT, REWORDED, TYPED
from tests.editors.tools import PATIENCE, wait_for
from tests.runs.support import error
from tests.support.lsp_client import KEY
from tests.support.workspace import write_files

pytestmark = [pytest.mark.editors, pytest.mark.xdist_group("window")]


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
    window.accept.click()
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
    window.answer("They are not saved yet", "Save all")
    wait_for(lambda: all(REWORDED in file.read_text(encoding="utf-8") for file in (check, prompt)), window.log)
    routing.assert_improved(prompt.read_text(encoding="utf-8"))


def test_every_run_is_listed_and_can_be_reviewed_compared_and_started_from(window, folder, routing, stored_run):
    window.open(prompt := shutil.copytree(stored_run.parent, folder) / stored_run.name)
    expect(window.lens(re.compile(r"Best\sof"))).to_be_visible()
    window.command("GEPA: Focus on Runs View")
    finished = window.runs.filter(has_text="Optimize: unconfirmed gain")
    expect(window.runs.filter(has_text="openai/task")).to_have_count(1)
    routing.hold()
    finished.click(button="right")
    window.menu("Optimize from this run's candidates")
    wait_for(routing.waiting.is_set, window.log)
    window.command("GEPA: Cancel")
    expect(window.runs.first).to_contain_text("Optimize: cancelled")

    finished.click(button="right")
    window.menu("Compare with another run")
    window.choose("Optimize: cancelled")
    expect(window.editor).to_contain_text("Earlier run:")
    finished.hover()
    finished.get_by_label("Review candidates").click()
    window.accept.click()
    expect(window.diff).to_have_count(0)
    routing.assert_improved(window.saved(prompt))


def test_a_silent_model_is_named_and_a_resume_takes_up_the_repair(window, desk):
    desk.write(budget=12, val=2)
    released = threading.Event()
    desk.answer = lambda *_: released.wait(PATIENCE) and "no"
    window.command("GEPA: Optimize prompt")
    waiting = window.notification(f"Waiting for openai/gpt-4.1 at 127.0.0.1:{desk.server_port}: no reply for")
    expect(waiting).to_contain_text("cancel and check the server")
    desk.answer = lambda *_: error(401, "Incorrect API key provided")
    window.command("GEPA: Cancel")
    # Released before the cancel arrives, the run would go on to the refusal and fail.
    expect(window.notification("Cancelled")).to_be_visible()
    released.set()
    window.answer("Cancelled", "Resume")
    expect(window.notification("api_key_env")).to_be_visible()

    desk.config.write_text(desk.config.read_text().replace("api_base", 'api_key_env = "DESK_KEY"\napi_base'))
    desk.answer = lambda *_: "no"
    window.answer("api_key_env", "Resume")
    window.answer("DESK_KEY", "Enter the key")
    window.fill("Enter the key", KEY)
    expect(window.notification("No rewrite beat")).to_be_visible()
    assert len(desk.run_ids()) == 1


def test_a_burst_of_notifications_loses_no_message_progress_bar_or_question(window, desk):
    desk.score_with("return 1")
    window.keys.press("Control+Alt+9")
    expect(window.notification("Put the cursor on a row")).to_be_visible()
    expect(window.notification("Evaluating ask.prompt").get_by_role("button", name="Cancel")).to_be_visible()
    window.answer("score.py:score", "Allow")
    expect(window.notification("Score 1.00")).to_be_visible()


def test_a_hidden_question_can_be_reached_and_the_unsaved_scorer_is_marked_where_it_raises(window, desk):
    desk.score_with("return 1")
    window.open(scorer := desk.folder / "score.py")
    window.replace_text(
        "def score(output, example):\n    a = 1\n    b = 2\n    c = 3\n    raise ValueError('unsaved')\n"
    )
    window.open(desk.prompt)
    window.command("GEPA: Evaluate prompt")
    expect(window.notification("score.py:score")).to_be_visible()
    window.keys.press("Escape")
    expect(window.notification("score.py:score")).to_be_hidden()
    window.command("GEPA: Focus on Runs View")
    expect(window.runs.first).to_contain_text("Evaluate: running")
    expect(window.status).to_contain_text("waiting for your answer")
    window.status.click()
    window.confirm("score.py:score", "Allow")
    window.answer("ValueError: unsaved", "Open score.py")
    expect(window.cursor).to_contain_text("Ln 5,")
    expect(window.editor.locator(".squiggly-error")).to_have_count(1)
    window.saved(scorer)
