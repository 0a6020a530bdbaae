"""Runs that are cancelled, killed, resumed or refused, and runs side by side."""

import json
import re
import select
import socket

import psutil
import pytest

from gepa_lsp.runs.events import Finished
from tests.editor.stored_runs import CONFIG, GOOD, NOWHERE, PROMPT, SEED, store_search, write_project
from tests.runs.support import Watched, error, reply
from tests.runs.test_program import copy_example, help_desk
from tests.support.lsp_client import DIFF_VIEW, TIMEOUT, path_of


def hold_after(editor, gated, calls, *command):
    """Give a command, and return once the endpoint is keeping a call waiting."""
    gated.open(gated.arrived + calls)
    since = len(editor.received)
    editor.command(*command)
    assert gated.held.wait(TIMEOUT)
    return since


def closing(editor, since):
    return editor.wait(lambda: editor.progress("end", since))[0]["value"]["message"]


def candidates(editor, prompt):
    return [action["title"] for action in editor.actions(prompt) if action["title"].startswith("Apply")]


def hung_up(connection):
    try:
        return select.select([connection], [], [], TIMEOUT)[0] and connection.recv(1, socket.MSG_PEEK) == b""
    except ConnectionError:
        return True


def test_a_run_survives_cancel_a_killed_worker_and_a_killed_server(start, gated, finished, tmp_path):
    prompt = gated.world.write_project(tmp_path, gated.url)
    editor = start(tmp_path)
    editor.open(prompt)

    since = hold_after(editor, gated, 90, "gepa.optimize", prompt)
    editor.command("gepa.evaluate", prompt)
    editor.wait_message("route.prompt already has a run.")
    editor.notify("window/workDoneProgress/cancel", {"token": editor.progress("begin")[0]["token"]})
    assert closing(editor, since).startswith("Cancelled.")
    assert gated.waiting and all(map(hung_up, gated.waiting))
    arrived, kept = gated.arrived, candidates(editor, prompt)
    gated.open()
    assert kept and editor.action(prompt, "Resume the unfinished run")
    assert gated.arrived == arrived

    since = hold_after(editor, gated, 10, "gepa.resume", prompt)
    for worker in psutil.Process(editor.process.pid).children():
        worker.kill()
    assert re.match(r"route\.prompt:1: The worker process ended unexpectedly", closing(editor, since))
    assert editor.wait_diagnostics(prompt, "ended unexpectedly")[0]["severity"] == 1
    assert set(kept) <= set(candidates(editor, prompt))

    gated.open()
    hold_after(editor, gated, 10, "gepa.resume", prompt)
    workers = psutil.Process(editor.process.pid).children(recursive=True)
    editor.process.kill()
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert len(workers) == 2 and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)

    gated.open()
    editor = start(tmp_path, answers=["Resume"])
    editor.open(prompt)
    # That run followed an evaluation, so it has one more caveat.
    unbroken = re.sub(r"The original prompt's replies came from the cache.*?\. ", "", finished.closing)
    unbroken = unbroken.partition(" metric calls")[0]
    assert closing(editor, 0).startswith(unbroken)
    (offer,) = editor.sent("window/showMessageRequest")
    assert re.match(r"Optimizing route\.prompt was cut short after \d+ of 150 metric calls", offer["message"])

    editor.command("gepa.resume", prompt)
    editor.wait_message("The run is finished. To search further, raise `max_metric_calls`")
    editor.open(config := tmp_path / "gepa.toml", config.read_text().replace("= 150", "= 200"))
    since = len(editor.received)
    editor.take(editor.action(prompt, "Continue the last run to 200 metric calls"))
    assert 150 < int(re.search(r"(\d+) of 200 metric calls", closing(editor, since))[1]) <= 200


def test_one_action_edits_every_prompt_of_a_program_open_or_not(editor, serve, tmp_path):
    answer, search = copy_example(tmp_path, serve(Watched(help_desk)).url), tmp_path / "search.prompt"
    editor.open(answer)
    assert editor.run("gepa.optimize", answer).startswith("Validation score 0.00 → 1.00.")
    assert "run program.py:run on this computer" in editor.sent("window/showMessageRequest")[0]["message"]

    action = editor.actions(answer)[0]
    files = {
        path_of(it["textDocument"]["uri"]): it["textDocument"]["version"] for it in action["edit"]["documentChanges"]
    }
    assert files == {search: None, answer: 0}
    editor.take(action)

    assert "Name the help page." in editor.buffers[search] and "the amount alone." in editor.buffers[answer]
    assert editor.wait_diagnostics(search, "Score 1.00") and editor.wait_diagnostics(answer, "Score 1.00")


def test_two_prompts_run_at_once_and_a_diff_view_client_hears_of_each(shared, gated, tmp_path):
    editor = shared(diff_view=True)
    one, two = (gated.world.write_project(tmp_path / name, gated.url) for name in ("one", "two"))
    editor.open(one)
    editor.open(two, two.read_text().replace("Route", "Kindly route"))
    hold_after(editor, gated, 0, "gepa.evaluate", one)
    editor.command("gepa.evaluate", two)
    editor.take(editor.action(one, "Cancel the run"))

    def ended(prompt):
        return next(
            (it for it in editor.sent("gepa/status") if it["uri"] == prompt.as_uri() and not it["running"]), None
        )

    assert editor.wait(lambda: ended(one))["status"] == "cancelled"
    gated.open()
    status = editor.wait(lambda: ended(two))
    assert (status["status"], status["kind"], status["candidates"], status["better"]) == ("done", "evaluate", 0, False)
    assert status["message"].startswith("Score ") and status["message"] not in editor.messages()
    assert "Outdated" not in editor.wait_diagnostics(two, "Score")[0]["message"]
    editor.change(two, two.read_text())
    assert editor.wait_diagnostics(two, "Outdated")


def test_drafted_rows_are_added_unsaved_and_marked_until_reviewed(editor, serve, prompt):
    rows = "\n".join(json.dumps({"ticket": f"drafted {row}", "expected": "billing"}) for row in range(10))
    endpoint = serve(Watched(lambda *_: reply(rows)))
    prompt.with_name("gepa.toml").write_text(CONFIG.replace(NOWHERE, endpoint.url))
    train, val = prompt.with_name("train.jsonl"), prompt.with_name("val.jsonl")
    val.unlink()
    editor.open(prompt)

    assert editor.run("gepa.draft", prompt).startswith("Drafted 10 rows")

    assert editor.buffers[train].startswith(train.read_text()) and editor.buffers[train].count("drafted") == 5
    assert "drafted" not in train.read_text() and val.read_text().count("drafted") == 5
    assert len(editor.wait_diagnostics(train, "not yet reviewed")) == 5
    editor.take(editor.action(train, "Mark as reviewed", line=10))
    editor.wait(lambda: len(editor.diagnostics[train]) == 4)


def test_a_failure_in_the_worker_is_shown_on_its_line_until_that_file_changes(editor, endpoint, prompt):
    config = prompt.with_name("gepa.toml")
    config.write_text(CONFIG.replace(f'{NOWHERE}"', f'{endpoint.url}"\napi_key_env = "GEPA_TEST_ABSENT_KEY"'))
    assert re.match(r"gepa\.toml:2: .*GEPA_TEST_ABSENT_KEY", editor.run("gepa.evaluate", prompt))
    since = len(editor.received)
    editor.open(config)
    editor.wait(
        lambda: any(path_of(it["uri"]) == config for it in editor.sent("textDocument/publishDiagnostics", since))
    )
    assert editor.diagnostics[config][0]["range"]["start"]["line"] == 1
    assert not endpoint.calls
    editor.change(config, CONFIG)
    editor.wait(lambda: editor.diagnostics[config] == [])


SCORER = "from pathlib import Path\n\nPath('ran').touch()\nraise SystemExit\n\n\ndef score(output, example): ...\n"


@pytest.fixture
def scored_by_code(endpoint, prompt):
    """Its scorer leaves a mark and then fails to load, so no run gets as far as a model."""
    config = CONFIG.replace(NOWHERE, endpoint.url).replace('"exact"', '"python"\nfunction = "score.py:score"')
    prompt.with_name("gepa.toml").write_text(config)
    prompt.with_name("score.py").write_text(SCORER)
    return prompt


def asked(editor, *command):
    since = len(editor.received)
    editor.run(*command)
    return [question["message"] for question in editor.sent("window/showMessageRequest", since)]


def test_project_code_runs_only_once_allowed_and_the_answer_lasts_until_it_changes(
    start, scored_by_code, tmp_path_factory
):
    prompt, home = scored_by_code, tmp_path_factory.mktemp("home")
    editor = start(prompt.parent, home=home, answers=[])
    editor.open(prompt)
    assert "score.py:score" in asked(editor, "gepa.evaluate", prompt)[0]
    assert not prompt.with_name("ran").exists() and not list(prompt.parent.glob(".gepa/runs/*/*"))

    editor.answers = ["Allow"]
    assert asked(editor, "gepa.evaluate", prompt) and prompt.with_name("ran").exists()

    editor = start(prompt.parent, home=home, answers=[])
    assert not asked(editor, "gepa.evaluate", prompt)
    editor.open(prompt.with_name("score.py"), SCORER + "# changed\n")
    assert asked(editor, "gepa.evaluate", prompt)


def test_an_editor_that_cannot_ask_gets_an_action_that_allows_just_what_it_names(editor, scored_by_code):
    prompt, editor.answers = scored_by_code, None
    editor.open(prompt)
    assert '"Allow and run" to let this project run score.py:score' in editor.run("gepa.evaluate", prompt)
    earlier = editor.action(prompt, "Allow and run: run score.py:score")["command"]
    editor.open(prompt.with_name("score.py"), SCORER + "# changed\n")
    assert "Allow and run" in editor.run(earlier["command"], *earlier["arguments"])
    assert not prompt.with_name("ran").exists()
    allow = editor.action(prompt, "Allow and run")["command"]
    editor.run(allow["command"], *allow["arguments"])
    assert prompt.with_name("ran").exists()


def test_a_server_that_is_not_plainly_loopback_is_named_with_the_key_that_it_gets(editor, endpoint, prompt):
    # Another spelling of this test's own endpoint.
    url = endpoint.url.replace("127.0.0.1", "127.1")
    prompt.with_name("gepa.toml").write_text(CONFIG.replace(f'{NOWHERE}"', f'{url}"\napi_key_env = "TEAM_KEY"'))
    editor.answers = []
    (question,) = asked(editor, "gepa.evaluate", prompt)
    assert f"send your prompt and data to {url}" in question and "TEAM_KEY" in question
    assert not endpoint.calls


def test_a_resume_asks_about_the_frozen_project_not_the_one_on_disk(editor, scored_by_code, endpoint):
    prompt = scored_by_code
    store_search(prompt, then=[Finished("cancelled")])
    prompt.with_name("gepa.toml").write_text(CONFIG.replace(NOWHERE, endpoint.url))
    editor.answers = []
    assert "score.py:score" in asked(editor, "gepa.resume", prompt)[0]
    assert not prompt.with_name("ran").exists()
    assert editor.action(prompt, "Resume the unfinished run")


def test_checks_and_review_work_in_an_untrusted_workspace_and_runs_do_not(start, scored_by_code):
    prompt = scored_by_code
    store_search(prompt, then=[])
    editor = start(prompt.parent, options={"trusted": False}, capabilities=DIFF_VIEW)
    editor.open(prompt)
    for command in ("gepa.optimize", "gepa.evaluate", "gepa.draft", "gepa.resume"):
        assert "not trusted" in editor.run(command, prompt)
    assert editor.command("gepa.apply", prompt) and editor.buffers[prompt] == PROMPT.replace(SEED, GOOD)
    assert not editor.sent("window/showMessageRequest") and not prompt.with_name("ran").exists()


def test_a_client_that_declares_nothing_is_still_told_everything(mute, tmp_path):
    editor = mute
    editor.command("gepa.optimize")
    editor.wait_message("needs a saved prompt file")
    prompt = write_project(tmp_path)
    editor.open(prompt, "{{tikcet}} is to be routed well")
    editor.command("gepa.optimize")
    editor.wait_message("route.prompt:1: ")
    editor.change(prompt, PROMPT)
    uri = editor.command("gepa.preview")["uri"]
    editor.wait_message(str(path_of(uri)))
    assert {method for method, _ in editor.received} == {"window/showMessage", "textDocument/publishDiagnostics"}


def test_a_client_that_never_answers_can_still_apply_allow_and_cancel(mute, scored_by_code):
    prompt, other = scored_by_code, scored_by_code.with_name("other.prompt")
    store_search(prompt)
    mute.open(prompt)
    assert mute.command("gepa.apply", prompt) is False
    mute.wait_message("or use the code action")
    action = mute.actions(prompt)[0]
    assert list(action["edit"]) == ["changes"]
    mute.take(action)
    assert mute.buffers[prompt] == PROMPT.replace(SEED, GOOD)

    mute.command("gepa.evaluate", prompt)
    mute.open(other, PROMPT)
    mute.command("gepa.cancel", other)
    mute.wait_message("other.prompt has no run to cancel.")
    mute.command("gepa.cancel")
    mute.wait_message("Cancelled before any call was made.")

    since = len(mute.received)
    mute.command("gepa.evaluate", prompt)
    mute.wait_message('Choose the code action "Allow and run"', since)
    assert not prompt.with_name("ran").exists()
    since = len(mute.received)
    mute.take(mute.action(prompt, "Allow and run: run score.py:score"))
    mute.wait_message("score.py:", since)
    assert prompt.with_name("ran").exists()


def test_a_refusal_is_taken_back_once_another_file_has_lifted_it(editor, prompt):
    config, val = prompt.with_name("gepa.toml"), prompt.with_name("val.jsonl")
    editor.open(val, "")
    assert editor.run("gepa.evaluate", prompt).startswith("gepa.toml:7: `val.jsonl` has no rows yet.")
    editor.change(val, val.read_text())
    editor.wait(lambda: editor.diagnostics[config] == [])


def test_a_prompt_that_was_used_and_then_renamed_leaves_nothing_behind(editor, prompt):
    store_search(prompt)
    editor.command("gepa.preview", prompt)
    editor.wait_diagnostics(prompt, "Score")
    editor.wait_diagnostics(prompt.with_name("val.jsonl"), "Score")
    prompt.rename(prompt.with_name("renamed.prompt"))
    editor.wait(lambda: editor.diagnostics[prompt] == editor.diagnostics[prompt.with_name("val.jsonl")] == [])
    editor.command("gepa.evaluate", prompt)
    editor.wait_message("It does not exist")


def test_a_cancel_that_follows_its_command_at_once_is_not_lost(mute, scored_by_code):
    editor = mute
    editor.open(scored_by_code)
    for command in ("gepa.evaluate", "gepa.cancel"):
        editor.send_request("workspace/executeCommand", {"command": command, "arguments": [scored_by_code.as_uri()]})
    assert editor.wait(editor.messages) == ["Cancelled before any call was made."]


def test_rows_that_were_paid_for_are_added_although_the_draft_then_fails(editor, serve, prompt):
    row = json.dumps({"ticket": "drafted", "expected": "billing"})
    endpoint = serve(Watched(lambda number, _: reply(row) if number == 1 else error(401)))
    prompt.with_name("gepa.toml").write_text(CONFIG.replace(NOWHERE, endpoint.url))
    assert editor.run("gepa.draft", prompt).startswith("gepa.toml:2: ")
    assert "".join(editor.buffers.values()).count('"drafted"') == 1
