"""Stored scores, as diagnostics and hovers that follow the files."""

import json
import re

import openpyxl
import pytest
from markdown_it import MarkdownIt

from tests.editor.stored_runs import CONFIG, PROMPT, SEED, rows, store_run, store_search, write_project

MARKUP = "```\n[a](command:gepa.optimize) $(zap) <img src=x> ![b](c.png)\n````\n# big \x1b[31m \u202e"


def scores(editor, path):
    return {
        it["range"]["start"]["line"]: it["message"]
        for it in editor.diagnostics.get(path, [])
        if re.match(r"(Outdated: )?Score \S+ ·", it["message"])
    }


def outdated(editor, path):
    return [line for line, message in sorted(scores(editor, path).items()) if message.startswith("Outdated")]


@pytest.fixture
def val(editor, prompt):
    store_search(prompt)
    editor.open(prompt)
    editor.wait_diagnostics(prompt.parent / "val.jsonl", "Score")
    return prompt.parent / "val.jsonl"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("route.prompt", PROMPT.replace("one", "a")),
        ("route.prompt", PROMPT.replace("{{ticket}}", "Ticket: {{ticket}}")),
        ("route.prompt", PROMPT.replace("{{ticket}}", "{{ticket}} {{#if")),
        ("route.prompt", f"---\nconfig:\n  temperature: 1\n---\n{PROMPT}"),
        ("gepa.toml", CONFIG.replace("exact", "contains")),
        ("gepa.toml", CONFIG.replace("openai/task", "openai/other")),
    ],
)
def test_an_edit_marks_scores_outdated_and_undoing_it_brings_them_back(editor, val, name, text):
    path = val.parent / name
    editor.open(path)
    editor.change(path, text)
    editor.wait(lambda: outdated(editor, val) == list(range(10)))
    editor.wait_diagnostics(val.parent / "route.prompt", "Outdated: Score 0.40")
    titles = [lens["title"] for lens in editor.lenses(val.parent / "route.prompt")]
    assert "Score 0.40 · outdated · score this text" in titles
    editor.change(path, path.read_text())
    editor.wait(lambda: len(scores(editor, val)) == 10 and not outdated(editor, val))


def test_a_failure_is_a_warning_only_until_it_is_outdated(editor, prompt, val):
    assert {it["severity"] for it in editor.diagnostics[val]} == {2, 3}
    editor.change(prompt, PROMPT.replace("one", "a"))
    editor.wait(lambda: outdated(editor, val) == list(range(10)))
    assert {it["severity"] for it in editor.diagnostics[val]} == {3}


def test_an_edit_that_changes_no_request_leaves_scores_as_they_are(editor, prompt, val):
    editor.change(prompt, "{{! a note }}\n" + PROMPT)
    editor.open(
        val.parent / "gepa.toml",
        "# a note\n" + CONFIG.replace("100_000", "5_000").replace("[task]", "[task]\ntimeout = 5"),
    )
    assert "Score 0.40" in [lens["title"] for lens in editor.lenses(prompt)]


def test_scores_follow_their_rows_when_the_file_changes_on_disk(editor, val):
    first, *rest, last = val.read_text().splitlines(keepends=True)
    saved = val.with_suffix(".tmp")
    saved.write_text("".join([last.replace("billing", "shipping"), "\n", *rest, first]))
    saved.replace(val)
    editor.wait(lambda: outdated(editor, val) == [0])
    assert scores(editor, val)[10].startswith("Score 1.00") and 1 not in scores(editor, val)


def test_a_row_hover_has_the_input_the_output_the_feedback_and_every_candidate(editor, val):
    editor.open(val)
    sections = dict(re.findall(r"(\w+)\n```text\n(.*?)\n```", editor.hover(val, line=5), re.DOTALL))
    assert sections == {
        "Prompt": "route.prompt",
        "Input": "ticket: new ticket 5",
        "Expected": "billing",
        "Output": "shipping",
        "Feedback": "Not shipping.",
        "Candidates": "1.00  candidate 2, the best, likely optimistic: billing\n"
        "0.00  the original: shipping\n0.00  candidate 1: shipping",
    }
    assert editor.hover(val, line=10) is None


def test_an_output_is_accepted_as_the_expected_value(editor, val):
    editor.open(val)
    assert not any("Accept" in action["title"] for action in editor.actions(val, line=0))
    editor.take(editor.action(val, "Accept “shipping” as the expected value", line=5))
    expected = [json.loads(line)["expected"] for line in editor.buffers[val].splitlines()]
    assert expected == ["billing"] * 5 + ["shipping"] + ["billing"] * 4


def test_a_half_typed_row_does_not_pass_for_the_one_above(editor, val):
    editor.open(val, rows("new", 10) + '{"ticket": ')
    assert editor.action(val, "Accept", line=9)
    assert editor.actions(val, line=10) == [] and editor.hover(val, line=10) is None


def test_an_accepted_output_keeps_the_type_of_the_reference(editor, prompt):
    val = prompt.parent / "val.jsonl"
    val.write_text('{"ticket": "a", "expected": {"queue": "billing"}}\n')
    store_run(prompt, {SEED: []}, kind="evaluate", wrong='{"queue": "shipping"}')
    editor.open(val)
    editor.take(editor.action(val, "Accept"))
    assert json.loads(editor.buffers[val])["expected"] == {"queue": "shipping"}


def test_failures_come_first_and_the_rows_past_the_limit_are_counted(editor, tmp_path):
    prompt = write_project(tmp_path, val=1200)
    store_run(prompt, {SEED: range(1100)}, kind="evaluate")
    editor.open(prompt)
    (rest,) = editor.wait_diagnostics(tmp_path / "val.jsonl", "not listed")
    assert rest["message"].startswith("450 more scored rows not listed: 0 failed and 450 passed.")
    listed = scores(editor, tmp_path / "val.jsonl")
    assert len(listed) == 750 and set(range(1100, 1200)) <= set(listed)
    assert "Score 1.00: passed" in editor.hover(tmp_path / "val.jsonl", line=1000)


def test_prompts_that_share_a_dataset_each_show_their_scores_and_its_problems_once(editor, prompt):
    other, val = prompt.with_name("other.prompt"), prompt.with_name("val.jsonl")
    other.write_text(PROMPT)
    store_run(prompt, {SEED: []}, kind="evaluate")
    store_run(other, {SEED: range(10)}, kind="evaluate")
    editor.open(val, rows("new", 10) + "{broken\n")
    editor.wait(lambda: len(editor.diagnostics.get(val, [])) == 21)
    found = [(it.get("code"), it["severity"]) for it in editor.diagnostics[val]]
    assert found.count(("route.prompt", 2)) == found.count(("other.prompt", 3)) == 10


def test_a_run_made_by_another_process_shows_up(editor, prompt):
    editor.open(prompt)
    editor.wait(lambda: editor.diagnostics.get(prompt) == [])
    store_search(prompt)
    editor.wait_diagnostics(prompt, "Score 0.40")
    editor.wait(lambda: editor.sent("workspace/codeLens/refresh"))


def test_a_damaged_journal_is_named_and_keeps_what_came_before(editor, prompt):
    journal = store_search(prompt).journal
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join([*lines[:-1], b"{torn\n", lines[-1]]))
    editor.open(prompt)
    (damage,) = editor.wait_diagnostics(journal, "damaged")
    assert damage["range"]["start"]["line"] == len(lines) - 1
    assert editor.actions(prompt)[0]["title"].startswith("Apply candidate 2")
    journal.write_bytes(b"".join(lines))
    editor.wait(lambda: editor.diagnostics[journal] == [])


def test_dataset_text_and_model_output_stay_text(editor, prompt):
    val = prompt.parent / "val.jsonl"
    val.write_text(json.dumps({"ticket": MARKUP, "expected": MARKUP + "?"}) + "\n")
    store_run(prompt, {SEED: [], f"{SEED}\n{MARKUP}": [0]}, wrong=MARKUP)
    editor.open(prompt)
    editor.open(val)
    for hover in (editor.hover(val), editor.hover(prompt)):
        html = MarkdownIt().render(hover)
        assert "command:gepa.optimize" in html
        assert not re.search("<(a|img|h1)|\x1b|\u202e", html)
    editor.command("gepa.apply", prompt, {"run": MARKUP})
    titles = [action["title"] for action in editor.actions(val)]
    assert "[a] (command:gepa.optimize) $ (zap" in titles[0]
    assert not re.search(r"\]\(|\$\(|\x1b", "".join([*titles, editor.wait_message("has no run")]))
    assert not re.search("[\x1b\u202e\n]", editor.wait_diagnostics(val, "Score")[0]["message"])


def test_scores_are_on_the_right_lines_of_a_spreadsheets_csv_that_is_not_open(editor, prompt):
    text = 'Tickets;\r\n\r\nTicket;Expected\r\n"two\r\nlines";billing\r\n;\r\n😀 é;billing\r\n'
    (val := prompt.with_name("val.csv")).write_bytes(text.encode("utf-16"))
    prompt.with_name("gepa.toml").write_text(CONFIG.replace("val.jsonl", "val.csv"))
    store_run(prompt, {SEED: [0]}, kind="evaluate")
    editor.open(prompt)
    failed, passed = editor.wait_diagnostics(val, "Score")
    editor.open(val, text)
    assert [editor.text_at(val, it["range"]) for it in (passed, failed)] == ['"', "😀 é;billing"]
    assert "ticket: two" in editor.hover(val, line=4)


def test_a_workbooks_scores_are_on_the_config_and_name_their_rows(editor, prompt):
    book = openpyxl.Workbook()
    for row in (["ticket", "expected"], ["a", "billing"], ["b", "billing"]):
        book.active.append(row)
    book.save(prompt.with_name("val.xlsx"))
    (config := prompt.with_name("gepa.toml")).write_text(CONFIG.replace("val.jsonl", "val.xlsx"))
    store_run(prompt, {SEED: [0]}, kind="evaluate")
    editor.open(config)
    (failed,) = editor.wait_diagnostics(config, "Score 0.00")
    assert re.match(r"val\.xlsx.* 3: Score", failed["message"]) and failed["range"]["start"]["line"] == 6
    assert editor.actions(config, line=6) == []


def test_a_prompts_own_rows_show_their_scores_in_it(editor, tmp_path):
    text = (
        f"model: openai/task\ntestData:\n  - {{ticket: a, expected: billing}}\n  - {{ticket: b, expected: billing}}\n"
        f"messages:\n  - role: system\n    content: {SEED}\n  - role: user\n    content: '{{{{ticket}}}}'\n"
    )
    (prompt := tmp_path / "route.prompt.yml").write_text(text)
    store_run(prompt, {SEED: []}, kind="evaluate")
    editor.open(prompt, "# a note\n" + text)
    (failed,) = editor.wait_diagnostics(prompt, "Score 0.00 · Not shipping.")
    line = failed["range"]["start"]["line"]
    assert line in (3, 4) and "Not shipping." in editor.hover(prompt, line)
    assert editor.hover(prompt, line=7).startswith("**Score 0.00")


def test_the_prompts_hover_says_where_it_fails(editor, prompt, val):
    assert "0.40  billing (10 rows)" in editor.hover(prompt) and '6  billing → "shipping"' in editor.hover(prompt)


def test_disagreeing_with_a_score_writes_a_note_and_says_who_will_see_it(editor, prompt, val):
    editor.open(val)
    command = editor.action(val, "Disagree with this score", line=5)["command"]
    uri, row = command["arguments"]
    editor.command(command["command"], uri, row)
    editor.wait_message("Write why in `_note` at val.jsonl:6")
    for note in ('It is "fine".', "Really."):
        editor.command(command["command"], uri, row | {"note": note})
    notes = [json.loads(line).get("_note") for line in editor.buffers[val].splitlines()]
    assert notes == [None] * 5 + ['It is "fine". Really.'] + [None] * 4
    editor.wait_message("has no judge, so the score stays")
    assert "Reflection will see it" in editor.messages()[-1]

    config, test = prompt.parent / "gepa.toml", prompt.parent / "test.csv"
    test.write_text("ticket,expected\na,b\n")
    judged = (
        config.read_text()
        .replace("[data]", '[data]\ntest = "test.csv"')
        .replace('"exact"', '"judge"\nrubric = "Kind."')
    )
    editor.open(config, judged)
    editor.open(test)
    editor.command("gepa.disagree", uri, {"file": test.as_uri(), "line": 2, "note": "=Too harsh"})
    editor.wait_message("The judge will see it when you evaluate again. This is a test row, so reflection will not")
    assert editor.buffers[test] == "ticket,expected,_note\na,b,'=Too harsh\n"
    preview = editor.command("gepa.preview", uri, {"file": test.as_uri(), "line": 2})["text"]
    assert "Rubric:\nKind." in preview and "\n=Too harsh\n" in preview
