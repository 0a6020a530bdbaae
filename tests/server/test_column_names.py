"""Completion and quick fixes write names that work, whatever a spreadsheet calls its columns."""

import pytest

from tests.editor.stored_runs import CONFIG, PROMPT, SEED
from tests.server.test_editing import accept, complete

ROW = {
    "Ticket ID": "T-1",
    "Customer Message": "My invoice is wrong again",
    "Price ($)": "12",
    "2nd line": "Ann",
    "else": "none",
    "Größe": "XL",
    "Correct Queue": "billing",
    "Date": "2024-01-02",
    "_note": "Checked",
}
NAMES = ["ticket_id", "customer_message", "price_", "_2nd_line", "ELSE", "Größe", "Date"]


def use_sheet(prompt, data='expected = "correct queue"\n'):
    prompt.with_name("val.csv").write_text(f"{','.join(ROW)}\n{','.join(ROW.values())}\n", encoding="utf-8")
    config = CONFIG.replace('train = "train.jsonl"\nval = "val.jsonl"\n', f'val = "val.csv"\n{data}')
    prompt.with_name("gepa.toml").write_text(config)
    return prompt.with_name("gepa.toml")


def fixes(editor, path, line):
    return [action["title"] for action in editor.actions(path, line, only=["quickfix"])]


@pytest.mark.parametrize(
    ("dialect", "typed"), [("dotprompt", "{{|}}"), ("jinja", "{{ | }}"), ("format", "{|}"), ("copilot", "${input:|}")]
)
def test_each_completed_column_reaches_the_request(editor, prompt, dialect, typed):
    use_sheet(prompt, f'expected = "correct queue"\n[prompt]\ndialect = "{dialect}"\n')
    found = complete(editor, prompt, text := f"{SEED} <{typed}>")
    assert list(found) == NAMES
    values = [value for column, value in ROW.items() if column not in ("Correct Queue", "_note")]
    for item, value in zip(found.values(), values, strict=True):
        editor.change(prompt, text.replace("|", ""))
        accept(editor, prompt, item)
        assert f"<{value}>" in editor.command("gepa.preview", prompt)["text"] and item["detail"] == value


@pytest.mark.parametrize("typed", ["{{|}}", "{{.cu|s}}"])
def test_a_go_template_gets_its_dot(editor, prompt, typed):
    use_sheet(prompt, 'expected = "Correct Queue"\n[prompt]\ndialect = "go"\n')
    found = complete(editor, prompt, f"{SEED} {typed}")
    assert accept(editor, prompt, found[".customer_message"]) == f"{SEED} {{{{.customer_message}}}}"


@pytest.mark.parametrize("data", ["", 'expected = "Corect Queue"\n', 'columns = { expected = "Correct Queue" }\n'])
def test_the_reference_is_not_offered_however_the_config_names_it(editor, prompt, data):
    use_sheet(prompt, data)
    assert list(complete(editor, prompt, f"{SEED} {{{{|}}}}")) == NAMES


def test_a_column_is_offered_by_the_name_that_the_config_gives_it(editor, prompt):
    use_sheet(prompt, 'columns = { question = "Customer Message" }\n')
    assert list(complete(editor, prompt, f"{SEED} {{{{|}}}}"))[:2] == ["ticket_id", "question"]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("ticket", "customer_message"),
        ("correct_queu", "customer_message"),
        ("price", "price_"),
        ("tiket_id", "ticket_id"),
    ],
)
def test_an_unknown_placeholder_can_become_any_column_but_the_reference(editor, prompt, name, first):
    use_sheet(prompt)
    editor.open(prompt, PROMPT.replace("{{ticket}}", f"{{{{{name}}}}}"))
    titles = fixes(editor, prompt, 3)
    assert titles[0] == f"Change to {first}" and sorted(titles) == sorted(f"Change to {it}" for it in NAMES)
    editor.take(editor.action(prompt, titles[0], line=3))
    assert editor.command("gepa.preview", prompt)["text"] and not fixes(editor, prompt, 3)


def test_any_column_can_become_the_reference(editor, prompt):
    editor.open(prompt, PROMPT.replace("{{ticket}}", "{{customer_message}}"))
    editor.open(config := use_sheet(prompt, ""))
    (problem,) = editor.wait_diagnostics(config, "The reference is missing")
    titles = fixes(editor, config, line := problem["range"]["start"]["line"])
    columns = [title.split("`")[1] for title in titles]
    assert columns[0] == "Correct Queue" and columns[-3:] == ["Date", "Ticket ID", "Customer Message"]
    assert {*columns} == ROW.keys() - {"_note"}
    editor.take(editor.action(config, titles[0], line))
    editor.wait(lambda: editor.diagnostics[config] == [])


@pytest.mark.parametrize(
    ("typed", "label", "done"),
    [
        ('type = "e|xact"', '"contains"', 'type = "contains"'),
        ('type = "|exact" # or "regex"', '"exact"', 'type = "exact" # or "regex"'),
        ('type = |"exact"', '"regex"', 'type = "regex"'),
        ("type = 'ex|act'", '"regex"', 'type = "regex"'),
        ('type = "ex|a\nweight = 1', '"exact"', 'type = "exact"\nweight = 1'),
        ("case_sensitive = tr|ue", "false", "case_sensitive = false"),
        ("wei|ght = 1", "threshold", "threshold = 1"),
        ("wei|ght = 1", "weight", "weight = 1"),
        ("[opt|imise]", "optimize", "[optimize]"),
    ],
)
def test_completion_inside_a_word_of_the_config_replaces_all_of_it(editor, tmp_path, typed, label, done):
    found = complete(editor, config := tmp_path / "gepa.toml", f"[scorer]\n{typed}\n")
    assert accept(editor, config, found[label]) == f"[scorer]\n{done}\n"


@pytest.mark.parametrize("column", ["Ticket #", "Ticket No.", "ticket_number"])
def test_a_column_that_numbers_the_rows_is_not_the_first_guess(editor, prompt, column):
    use_sheet(prompt)
    sheet = prompt.with_name("val.csv")
    sheet.write_text(sheet.read_text(encoding="utf-8").replace("Ticket ID", column), encoding="utf-8")
    editor.open(prompt)
    assert fixes(editor, prompt, 3)[0] == "Change to customer_message"
