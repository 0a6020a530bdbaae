"""A file that the editor has read in a wrong encoding reaches no model, and gets no edit."""

import pytest

from tests.editor.stored_runs import CONFIG, PROMPT, SEED, store_run, store_search

TABLE = "ticket,expected\r\nplain,billing\r\nCafé crème très chère à régler,billing\r\nDéjà payé en été,billing\r\n"
FRENCH = "Répondez en français, s'il vous plaît, à côté de la référence."
REOPEN = "Reopen it as Windows-1252"


def open_as_utf8(editor, path):
    editor.open(path, path.read_bytes().decode(errors="replace"))
    return editor.wait(lambda: [it for it in editor.diagnostics.get(path, []) if it.get("code") == "misread"])[0]


@pytest.fixture
def table(prompt):
    prompt.with_name("gepa.toml").write_text(CONFIG.replace("val.jsonl", "val.csv"))
    prompt.with_name("val.csv").write_bytes(TABLE.encode("cp1252"))
    return prompt.with_name("val.csv")


def test_a_misread_dataset_is_neither_run_nor_edited_until_it_is_reopened(editor, prompt, table):
    store_run(prompt, {SEED: []}, kind="evaluate")
    problem = open_as_utf8(editor, table)
    assert problem["severity"] == 1 and REOPEN in problem["message"]
    assert problem["range"]["start"] == {"line": 2, "character": 3}
    for command in ("gepa.evaluate", "gepa.optimize", "gepa.draft"):
        assert editor.run(command, prompt) == f"val.csv:3: {problem['message']}"
    since = len(editor.received)
    assert editor.command("gepa.preview", prompt) is None and editor.wait_message(REOPEN, since)
    editor.command("gepa.disagree", prompt, {"file": table.as_uri(), "line": 2, "note": "Fine."})
    assert editor.actions(table, line=1) == [] and not editor.sent("workspace/applyEdit")

    editor.change(table, TABLE)
    editor.take(editor.action(table, "Accept", line=2))
    assert editor.buffers[table] == TABLE.replace("régler,billing", "régler,shipping")
    editor.wait(lambda: not any(REOPEN in it["message"] for it in editor.diagnostics[table]))


def test_a_closed_file_that_the_editor_may_misread_gets_no_edit_and_no_paid_draft(editor, prompt, table):
    store_run(prompt, {SEED: []}, kind="evaluate")
    assert editor.run("gepa.draft", prompt).startswith("val.csv:1: This file is not UTF-8, so the editor may garble")
    since = len(editor.received)
    editor.command("gepa.disagree", prompt, {"file": table.as_uri(), "line": 2, "note": "Fine."})
    assert editor.wait_message("Open it first", since) and not editor.sent("workspace/applyEdit")


def test_a_misread_prompt_is_not_run_and_takes_no_candidate(editor, prompt):
    prompt.write_bytes(f"{{{{! {FRENCH} }}}}\n{PROMPT}".encode("cp1252"))
    store_search(prompt)
    open_as_utf8(editor, prompt)
    assert REOPEN in editor.run("gepa.evaluate", prompt)
    assert not any(action["title"].startswith("Apply") for action in editor.actions(prompt))
    since = len(editor.received)
    assert editor.command("gepa.apply", prompt) is False and editor.wait_message(REOPEN, since)
    assert not editor.sent("workspace/applyEdit")


def test_a_misread_config_is_not_run_and_gets_no_quick_fix(editor, prompt):
    config = prompt.with_name("gepa.toml")
    config.write_bytes(f"# {FRENCH}\n{CONFIG}seeed = 1\n".encode("cp1252"))
    open_as_utf8(editor, config)
    assert editor.run("gepa.evaluate", prompt).startswith("gepa.toml:1: This file is saved as Windows-1252")
    assert editor.actions(config, line=14) == []
    editor.change(config, config.read_bytes().decode("cp1252"))
    assert editor.action(config, "seed", line=14)


def test_utf8_that_lost_its_letters_in_another_encoding_is_misread_too(editor, table):
    table.write_bytes(TABLE.encode())
    editor.open(table, TABLE.encode().decode("ascii", "replace"))
    assert editor.wait_diagnostics(table, "Reopen it as UTF-8")


@pytest.mark.parametrize("saved", [TABLE, TABLE.replace("é", "\ufffd"), "ticket,expected\r\n"])
def test_a_replacement_character_in_a_utf8_file_is_the_users_own(editor, prompt, table, saved):
    table.write_bytes(saved.encode())
    editor.open(table, f"{saved}What is \ufffd?,billing\r\n")
    line = saved.count("\n") + 1
    assert "What is \ufffd?" in editor.command("gepa.preview", prompt, {"file": table.as_uri(), "line": line})["text"]
