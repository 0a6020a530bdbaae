"""Strings in source files, and texts, through the protocol."""

import json
import sys

import pytest

from tests.support.bench import jsonl

APP = """# 🎫 Routing
SYSTEM_PROMPT = "Answer the question with one word."
OTHER_PROMPT = f"Think about {topic} for a while, and then {2 if topic else 1} times more."
NAME = "a short name"
"""
BETTER = 'Answer the question.\nSay "yes".'


@pytest.fixture
def app(bench):
    (bench.folder / "gepa.toml").write_text(f"{bench.models}[optimize]\nmax_metric_calls = 40\n")
    (bench.folder / "rows.jsonl").write_text(jsonl({"question": f"Why {n}?", "expected": "yes"} for n in range(40)))
    bench.task = lambda messages, _: "yes" if '"yes"' in messages[0]["content"] else "no"
    bench.reflection = lambda *_: f"```\n{BETTER}\n```"
    (file := bench.folder / "app.py").write_text(APP, encoding="utf-8")
    return file


def prompts(editor, file, line):
    return editor.request("gepa/prompts", {"uri": file.as_uri(), "position": {"line": line, "character": 0}})


def test_a_file_that_no_config_names_gets_only_an_offer_on_its_prompts(editor, app):
    editor.open(app)
    offers = [[it["title"] for it in editor.actions(app, line)] for line in (0, 1, 3)]
    assert offers == [[], ["Optimize SYSTEM_PROMPT as a prompt"], []]
    editor.change(app, APP + "x = (")
    assert editor.lenses(app) == [] and editor.hover(app, 1) is None and not editor.diagnostics.get(app)
    assert prompts(editor, app, 1) == [f"{app.as_uri()}#SYSTEM_PROMPT"] and len(prompts(editor, app, 0)) == 2

    editor.take(editor.action(app, "OTHER_PROMPT", 2))
    assert "app.py:3: `OTHER_PROMPT` cannot be rewritten safely: it has logic inside" in editor.messages()[-1]
    assert editor.lenses(app) == [] and not [*app.parent.glob("*.gepa.toml")]


def test_from_the_offer_to_an_applied_rewrite_while_the_user_types(editor, app):
    editor.open(app)
    editor.answers = ["Optimize"]
    editor.take(editor.action(app, "SYSTEM_PROMPT", 1))
    editor.change(app, f"import os\n{APP}")
    assert "Held-out test: better" in editor.wait(lambda: editor.progress("end"))[0]["value"]["message"]
    assert "Created SYSTEM_PROMPT.gepa.toml." in editor.sent("window/showMessageRequest")[0]["message"]
    [summary] = editor.wait_diagnostics(app, "Score 0.00")
    lenses = editor.request("textDocument/codeLens", {"textDocument": {"uri": app.as_uri()}})
    assert {it["range"]["start"]["line"] for it in (summary, *lenses)} == {2}
    assert "Best: candidate 1" in editor.hover(app, 2) and editor.hover(app, 0) is None
    editor.wait_diagnostics(app.parent / "rows.jsonl", "Score 0.00")

    editor.take(editor.action(app, "Apply candidate 1", 2))
    expected = APP.replace('"Answer the question with one word."', f'"""{BETTER}"""')
    assert editor.buffers[app] == f"import os\n{expected}"
    editor.wait_diagnostics(app, "This is candidate 1")


def test_a_named_text_has_lenses_until_its_config_goes(editor, app):
    (skill := app.with_name("SKILL.md")).write_text("---\nname: a\n---\nAnswer with {one} word.\n")
    (notes := app.with_name("notes.md")).write_text("Some notes on the project.\n")
    for file in (skill, notes):
        editor.open(file)
    assert editor.actions(notes) == editor.lenses(skill) == [] and editor.action(skill, "Optimize SKILL.md")
    config = app.with_name("SKILL.gepa.toml")
    config.write_text(text := '[prompt]\nsource = "SKILL.md"\n[data]\npath = "rows.jsonl"\n')
    editor.open(config)
    assert editor.lenses(skill)[0]["title"] == "Optimize prompt"
    editor.change(config, text.replace('source = "SKILL.md"', ""))
    assert editor.lenses(skill) == []


def test_a_command_is_asked_about_again_when_its_code_changes_but_not_its_prompt(start, app):
    editor, uri = start(app.parent), f"{app.as_uri()}#SYSTEM_PROMPT"
    app.write_text(source := 'SYSTEM_PROMPT = "Answer with one word."\nprint("yes")\n')
    config = '[prompt]\nsource = "app.py:SYSTEM_PROMPT"\n[data]\npath = "rows.jsonl"\n[program]\n'
    app.with_name("gepa.toml").write_text(f"{config}command = {json.dumps([sys.executable, '-I', 'app.py'])}")
    for text, questions in ((source, 1), (source.replace("one", "a"), 1), (source + "print()\n", 2)):
        app.write_text(text)
        assert "Score 1.00" in editor.run("gepa.evaluate", uri)
        assert len(asked := editor.sent("window/showMessageRequest")) == questions and "app.py" in asked[-1]["message"]
