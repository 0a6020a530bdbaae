"""Marks keep up with typing in a dataset, and settle on what a fresh load gives."""

import json
import random

import pytest

from tests.editor.stored_runs import CONFIG, PROMPT, SEED, rows, store_run, write_project
from tests.support.lsp_client import path_of

PIECES = [*'\n\n\r",{}xé😀\f\x85\u2028', "\r\n", "", "", "", "billing", "a,b\n", rows("new", 2)]


def marks(diagnostics):
    return {it["range"]["start"]["line"]: it["message"][:10] for it in diagnostics if "Score" in it["message"]}


def published(editor, path, since):
    return [it for it in editor.sent("textDocument/publishDiagnostics", since) if path_of(it["uri"]) == path]


def scored(editor, prompt, text, right, name="val.jsonl"):
    (val := prompt.with_name(name)).write_bytes(text.encode())
    prompt.with_name("gepa.toml").write_text(CONFIG.replace("val.jsonl", name))
    store_run(prompt, {SEED: right}, kind="evaluate")
    since = len(editor.received)
    editor.open(val)
    editor.wait(lambda: any(marks(it["diagnostics"]) for it in published(editor, val, since)))
    return val


def tickets(*pairs):
    return "".join(json.dumps({"ticket": ticket, "expected": expected}) + "\n" for ticket, expected in pairs)


@pytest.mark.parametrize(
    ("other", "deleted", "left"),
    [
        ("billing", 0, [1, 0, 0]),
        ("refunds", 0, [1, 0, 0]),
        ("billing", 1, [0, 0, 0]),
        ("refunds", 1, [0, 0, 0]),
        ("billing", 3, [0, 1, 0]),
    ],
)
def test_two_rows_with_one_input_keep_their_own_marks(editor, prompt, other, deleted, left):
    pairs = [("top", "billing"), ("twin", "billing"), ("between", "billing"), ("twin", other)]
    val = scored(editor, prompt, tickets(*pairs), right=[1])
    del pairs[deleted]
    since = len(editor.received)
    editor.change(val, tickets(*pairs))
    found = editor.wait(lambda: [it for it in published(editor, val, since) if it["version"] == 1])[0]
    assert marks(found["diagnostics"]) == {line: f"Score {score}.00" for line, score in enumerate(left)}
    assert [editor.hover(val, line)[2:12] for line in range(3)] == [f"Score {score}.00" for score in left]


def test_marks_move_at_once_and_the_edited_row_is_checked_after_a_pause(editor, prompt):
    val = scored(editor, prompt, rows("new", 4), right=[2])
    row, since = len(rows("new", 1)), len(editor.received)
    editor.type(val, (row, 2 * row, ""), (0, 0, "{\n\n"), (row, row, "s"))
    editor.wait_diagnostics(val, "not valid JSON")
    first, *_, last = published(editor, val, since)
    assert first["version"] == last["version"] == 1
    assert marks(first["diagnostics"]) == {2: "Score 0.00", 3: "Score 1.00", 4: "Score 0.00"}


def test_a_command_sees_the_last_keystroke(editor, prompt):
    editor.open(val := prompt.with_name("val.jsonl"))
    assert editor.action(val, "Preview")
    at = editor.buffers[val].index("new")
    editor.type(val, (at, at + 3, "fresh"))
    assert "fresh ticket 0" in editor.command("gepa.preview", prompt)["text"]


def test_a_prompt_can_be_typed_in_change_by_change(editor, prompt):
    editor.open(prompt, text := PROMPT.replace("Route", "\f😀\u2028Route"))
    at = text.index("{{ticket}}") + 2
    editor.type(prompt, (at, at + 6, "tiket"))
    (problem,) = editor.wait_diagnostics(prompt, "Did you mean `ticket`?")
    assert editor.text_at(prompt, problem["range"]) == "tiket"


def random_edit(text, chance):
    def place(at):
        """No position lies inside a line break."""
        return at - (text[at - 1 : at + 1] == "\r\n")

    start = chance.choice([chance.randint(0, len(text)), text.rfind("\n", 0, chance.randint(0, len(text))) + 1])
    end = min(start + chance.choice([0, 0, 1, 3, 50]), len(text))
    return place(start), place(end), chance.choice(PIECES)


@pytest.mark.parametrize(("name", "encoding"), [("val.jsonl", "utf-16"), ("val.csv", "utf-8")])
def test_random_edits_end_as_a_fresh_load_does(shared, tmp_path, name, encoding):
    editor, chance = shared(encoding), random.Random(name)
    table = "ticket,expected\r\n" + "".join(f"é😀 ticket {row // 2},billing\r\n" for row in range(40))
    text = table if name.endswith("csv") else rows("é😀", 20) * 2
    typed = scored(editor, write_project(tmp_path / "typed"), text, range(0, 40, 3), name)
    for number in range(3):
        for _ in range(5):
            edits, buffer = [], editor.buffers[typed]
            for _ in range(chance.randint(1, 2)):
                edits.append(edit := random_edit(buffer, chance))
                buffer = buffer[: edit[0]] + edit[2] + buffer[edit[1] :]
            editor.type(typed, *edits)
            if chance.random() < 0.3:
                editor.hover(typed)
        prompt = write_project(tmp_path / f"fresh{number}")
        (fresh := prompt.with_name(name)).write_bytes(text.encode())
        prompt.with_name("gepa.toml").write_text(CONFIG.replace("val.jsonl", name))
        store_run(prompt, {SEED: range(0, 40, 3)}, kind="evaluate")
        editor.open(fresh, editor.buffers[typed])
        editor.wait(lambda fresh=fresh: editor.diagnostics.get(fresh) == editor.diagnostics[typed])
        for line in range(0, 40, 5):
            assert editor.hover(typed, line) == editor.hover(fresh, line)
        editor.close(fresh)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("shipping", "Score 0.00 · Not shipping."),
        ("x" * 200, f"Score 0.00 · Not {'x' * 200}."),
        ("", "output “” · Not"),
    ],
)
def test_a_message_has_the_output_once_and_a_passed_row_is_barely_marked(editor, prompt, output, message):
    (val := prompt.with_name("val.jsonl")).write_text("  " + rows("new", 2))
    store_run(prompt, {SEED: [0]}, kind="evaluate", wrong=output)
    editor.open(val)
    failed, passed = editor.wait_diagnostics(val, "Score")
    assert message in failed["message"] and editor.text_at(val, failed["range"]) == rows("new", 2).split("\n")[1]
    assert passed["message"] == "Score 1.00 · output “billing” · Correct."
    assert editor.text_at(val, passed["range"]) == "{"
