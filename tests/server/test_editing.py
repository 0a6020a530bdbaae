"""What needs no run: problems, quick fixes, completion, definitions, previews and `init`."""

import json
import re
import shutil

import pytest

from tests.editor.stored_runs import CONFIG, PROMPT, SEED, rows, write_project
from tests.support.lsp_client import path_of
from tests.support.workspace import ROOT


def complete(editor, path, text):
    """The completions at the `|` in `text`, by label."""
    editor.open(path, text.replace("|", ""))
    found = editor.at("completion", path, editor.after(path, text.partition("|")[0]))
    return {item["label"]: item for item in found}


def problem_lines(editor, path):
    return [it["range"]["start"]["line"] for it in editor.diagnostics.get(path, [])]


def accept(editor, path, item):
    editor.apply_edit({"changes": {path.as_uri(): [item["textEdit"]]}})
    return editor.buffers[path]


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("route.prompt", PROMPT + "{{#if urgent", 4),
        ("route.prompt", f"---\nmodel: [\n---\n{PROMPT}", 1),
        ("gepa.toml", CONFIG.replace('"exact"', '"exa'), 9),
        ("val.jsonl", rows("new", 10) + '{"ticket": ', 10),
    ],
)
def test_a_half_typed_file_gets_a_located_error_until_it_is_whole(editor, prompt, name, text, line):
    path = prompt.with_name(name)
    editor.open(path, text)
    error = editor.wait_diagnostics(path)[0]
    assert error["severity"] == 1 and error["range"]["start"]["line"] in (line, line + 1)
    assert editor.run("gepa.evaluate", prompt).startswith(f"{name}:{error['range']['start']['line'] + 1}: ")
    editor.change(path, path.read_text())
    editor.wait(lambda: editor.diagnostics[path] == [])


def test_a_config_key_gets_a_quick_fix_also_before_there_is_a_prompt(editor, tmp_path):
    config = tmp_path / "gepa.toml"
    editor.open(config, "[optimize]\nmax_metric_cals = 50\n")
    (problem,) = editor.wait_diagnostics(config, "max_metric_cals")
    assert editor.text_at(config, problem["range"]) == "max_metric_cals"
    editor.take(editor.action(config, "max_metric_calls", line=1))
    assert editor.buffers[config] == "[optimize]\nmax_metric_calls = 50\n"


def test_files_that_no_project_names_are_left_alone(editor, prompt):
    other = prompt.with_name("package.json")
    editor.open(other, "{broken")
    assert editor.actions(other) == [] and editor.hover(other) is None and editor.lenses(other) == []
    editor.notify(
        "textDocument/didOpen", {"textDocument": {"uri": "untitled:1", "languageId": "", "version": 0, "text": "{{"}}
    )
    assert editor.request("gepa/candidates", {"uri": "untitled:1"}) is None
    editor.open(prompt)
    editor.wait(lambda: prompt in editor.diagnostics)
    assert other not in editor.diagnostics


def test_closing_a_prompt_takes_its_diagnostics_away(editor, prompt):
    editor.open(prompt, "{{#if")
    editor.wait_diagnostics(prompt)
    editor.close(prompt)
    editor.wait(lambda: editor.diagnostics[prompt] == [])


def test_changes_on_disk_are_noticed_also_in_a_folder_that_is_made_or_replaced(editor, prompt):
    config, data = prompt.with_name("gepa.toml"), prompt.parent / "data" / "new"
    editor.open(prompt)
    editor.wait(lambda: prompt in editor.diagnostics)
    config.write_text(
        CONFIG.replace('"val', '"data/new/val').replace('"exact"', '"python"\nfunction = "score.py:score"')
    )
    editor.wait_diagnostics(config, "score.py")
    for broken in (10, 12):
        shutil.rmtree(data.parent, ignore_errors=True)
        data.mkdir(parents=True)
        (data / "val.jsonl").write_text(rows("new", broken) + "{\n")
        editor.wait(lambda line=broken: problem_lines(editor, data / "val.jsonl") == [line])
    prompt.with_name("score.py").write_text("def score(output, example):\n    return 1\n")
    editor.wait(lambda: editor.diagnostics[config] == [])


def test_each_workspace_folder_bounds_the_search_for_a_config(start, tmp_path):
    outer = write_project(tmp_path)
    (inner := tmp_path / "in ner é%20").mkdir()
    (prompt := inner / "route.prompt").write_text(PROMPT)
    other = write_project(tmp_path / "other")
    editor = start(inner, other.parent)
    editor.open(prompt)
    editor.open(other)
    editor.wait_diagnostics(prompt, "No config")
    assert editor.action(other, "Optimize prompt")
    added = {"added": [{"uri": outer.parent.as_uri(), "name": "outer"}], "removed": []}
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": added})
    editor.wait(lambda: editor.diagnostics[prompt] == [])


@pytest.mark.parametrize(
    ("typed", "done"),
    [("😀 {{|}}", "😀 {{ticket}}"), ("{{#if ti|k}}", "{{#if ticket}}"), ("{ticket} and {t|}", "{ticket} and {ticket}")],
)
def test_columns_are_completed_in_placeholders(editor, prompt, typed, done):
    found = complete(editor, prompt, f"{SEED} {typed}")
    assert list(found) == ["ticket"] and found["ticket"]["detail"] == "new ticket 0"
    assert accept(editor, prompt, found["ticket"]) == f"{SEED} {done}"


@pytest.mark.parametrize("text", ["{{ticket}} and|", '{{role "|"}}', "{{#|}}", "{{ticket.|}}"])
def test_nothing_is_completed_elsewhere_in_a_prompt(editor, prompt, text):
    assert complete(editor, prompt, text) == {}


@pytest.mark.parametrize(
    ("typed", "label", "done", "absent"),
    [
        ("[opt|]", "optimize", "[optimize]", "seed"),
        ("[optimize]\nseed = 1\nmax_m|", "max_metric_calls", "[optimize]\nseed = 1\nmax_metric_calls = ", "seed"),
        ('[optimize]\nstrategy = "|"', '"thrifty"', '[optimize]\nstrategy = "thrifty"', '"pareto"'),
        ("[optimize]\nuse_merge = |", "true", "[optimize]\nuse_merge = true", '"classic"'),
        (
            '[[scorer]]\n[[scorer]]\ntype = "judge"\n|',
            "rubric",
            '[[scorer]]\n[[scorer]]\ntype = "judge"\nrubric = ',
            "pattern",
        ),
    ],
)
def test_config_tables_keys_and_values_are_completed(editor, tmp_path, typed, label, done, absent):
    found = complete(editor, tmp_path / "gepa.toml", typed)
    assert absent not in found
    assert accept(editor, tmp_path / "gepa.toml", found[label]) == done


def test_a_config_key_explains_itself(editor, prompt):
    editor.open(config := prompt.with_name("gepa.toml"))
    hover = editor.hover(config, line=12)
    assert "hard cap" in hover and "Default: `300`." in hover


def test_the_config_leads_to_its_datasets_and_its_scorer(editor, prompt):
    config, scorer = prompt.with_name("gepa.toml"), prompt.with_name("score.py")
    editor.open(scorer, "def scored(): ...\n\n\nasync def score(output, example):\n    return 1\n")
    editor.open(config, CONFIG.replace('"exact"', '"python"\nfunction = "score.py:score"'))
    (dataset,) = editor.at("definition", config, editor.after(config, '"val.'))
    (function,) = editor.at("definition", config, editor.after(config, "score.p"))
    assert path_of(dataset["uri"]) == prompt.with_name("val.jsonl")
    assert path_of(function["uri"]) == scorer and function["range"]["start"] == {"line": 3, "character": 10}
    assert editor.at("definition", config, editor.after(config, "openai")) == []


def test_the_request_for_a_row_is_previewed_from_the_unsaved_buffers(editor, prompt):
    editor.open(prompt, PROMPT.replace("one", "the right"))
    editor.open(val := prompt.with_name("val.jsonl"), rows("new", 3).replace("new ticket 2", "a < b {{x"))
    editor.take(editor.action(val, "Preview the request of route.prompt", line=2))
    text = path_of(editor.sent("window/showDocument")[0]["uri"]).read_text(encoding="utf-8")
    assert text.startswith("row: val.jsonl:3\nmodel: openai/task\ntemperature: 0\n")
    assert re.search(r"--- system ---\nRoute the ticket to the right queue.\s+--- user ---\na < b {{x\n", text)
    assert "new ticket 0" in editor.command("gepa.preview")["text"]


def test_init_is_a_quick_fix_on_a_prompt_with_no_config(editor, tmp_path):
    editor.open(prompt := tmp_path / "new.prompt", PROMPT)
    editor.wait_diagnostics(prompt, "No config")
    (action,) = editor.actions(prompt, only=["quickfix"])
    editor.take(action)
    assert editor.wait_message("Created gepa.toml and new.jsonl.")
    assert json.loads((tmp_path / "new.jsonl").read_text()) == {"ticket": "", "expected": ""}
    editor.wait(lambda: editor.diagnostics[prompt] == [])
    editor.command("gepa.init", prompt)
    assert editor.wait_message("already has its config")


def test_a_copilot_prompt_is_not_urged_to_get_a_config_but_can_get_one(editor, tmp_path):
    editor.open(prompt := tmp_path / "review.prompt.md", "Review ${input:code} for faults, and be brief.\n")
    editor.wait(lambda: editor.diagnostics.get(prompt) == [])
    assert editor.lenses(prompt) == []
    editor.take(editor.action(prompt, "Create a config"))
    assert "Evaluate prompt" in [lens["title"] for lens in editor.lenses(prompt)]


def test_a_partial_is_checked_and_its_commands_go_to_a_prompt_that_includes_it(editor, prompt):
    editor.open(prompt, PROMPT + "{{> tone}}")
    editor.open(partial := prompt.with_name("_tone.prompt"), "Be kind.")
    assert editor.lenses(partial) == []
    assert "Be kind." in editor.command("gepa.preview", partial)["text"]


def test_the_reference_lists_exactly_the_commands_and_requests(editor):
    page = (ROOT / "docs" / "lsp.md").read_text(encoding="utf-8")
    table = page.partition("## Commands")[2].partition("\n## ")[0]
    documented = re.findall(r"^\| `(gepa\.\w+)`", table, re.MULTILINE)
    assert sorted(documented) == sorted(editor.capabilities["executeCommandProvider"]["commands"])
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "gepa_lsp" / "server").glob("*.py"))
    assert set(re.findall(r"`(gepa/\w+)`", page)) == set(re.findall(r'"(gepa/\w+)"', source))
