"""Prompts that live in source code, and applications that make their own calls."""

import json
import subprocess
import sys

import pytest

import gepa_lsp
from tests.support.workspace import run_cli

APP = """import os

SECRET = "never sent"


class Bot:
    RULES = (
        "Answer the question. "
        "Use one word only."
    )


def ask(question):
    return f"Think about {question} and answer in one word."


os.remove(__file__)
"""
BETTER = 'Answer the question. Say "yes".'
ROWS = [{"question": f"Question {n}?", "expected": "yes"} for n in range(40)]
DATA = '[data]\npath = "d.jsonl"\n[optimize]\nmax_metric_calls = 40\n'
RUN = """import json, sys
given = json.load(sys.stdin)
with open("log", "a") as log:
    log.write(json.dumps(given) + "\\n")
print("Starting")
print(json.dumps({"output": "yes" if '"yes"' in given["texts"]["system"] else "no", "trace": ["looked it up"]}))
"""


@pytest.fixture
def app(bench):
    (bench.folder / "app.py").write_text(APP)
    bench.files("", f'[prompt]\nsource = "app.py:Bot.RULES"\n{DATA}', d_jsonl=ROWS).prompt.unlink()
    bench.prompt = bench.folder / "app.py:Bot.RULES"
    bench.task = lambda messages, _: "yes" if '"yes"' in messages[0]["content"] else "no"
    bench.reflection = lambda *_: f"```\n{BETTER}\n```"
    return bench


def with_command(app, script=RUN, more=""):
    (app.folder / "run.py").write_text(script)
    command = json.dumps([sys.executable, "-I", "run.py"])
    app.config.write_text(f"{app.config.read_text()}[program]\ncommand = {command}\n{more}")
    return app


def runs_of_the_command(app):
    return [*map(json.loads, (app.folder / "log").read_text().splitlines())]


def test_a_string_is_rewritten_in_place_and_no_model_sees_the_code(app):
    result = app.optimize("--apply")
    assert result["best_candidate"] == {"system": BETTER} and "Held-out test: better" in result["said"]
    rewritten = APP.replace('"Use one word only."', r'"Say \"yes\"."')
    assert (app.folder / "app.py").read_text() == rewritten
    app.cli("draft", "--count", "1", code=3)
    assert "never sent" not in json.dumps(app.sent) and "never sent" not in json.dumps(app.report())
    # Its runs follow a rename, and other edits of the file leave them current.
    (app.folder / "app.py").write_text("# A comment\n" + rewritten.replace("RULES", "SYSTEM"))
    app.config.write_text(app.config.read_text().replace("RULES", "SYSTEM"))
    app.prompt = app.folder / "app.py:Bot.SYSTEM"
    assert "utdated" not in app.cli("runs", "--run", result["run"]).stdout and result["run"] in app.run_ids()
    app.cli("apply", "--candidate", "0")
    assert '"Use one word only."' in (app.folder / "app.py").read_text()


def test_a_source_file_without_a_name_is_refused_with_its_strings(app):
    app.prompt = app.folder / "app.py"
    for command in (["optimize", "--apply"], ["init"], ["render"]):
        assert "app.py:Bot.RULES" in app.cli(*command, code=2).stderr
    app.prompt = app.folder / "app.py:RULES"
    assert "Did you mean app.py:Bot.RULES?" in app.cli("eval", code=2).stderr
    assert (app.folder / "app.py").read_text() == APP and not any(app.sent.values())


def test_check_finds_the_string_that_a_config_names_and_a_config_that_cannot_apply(app):
    found = json.loads(run_cli("check", app.folder, "--json").stdout)
    assert [it["prompt"] for it in found["prompts"]] == [str(app.prompt)]
    (app.folder / "evals").mkdir()
    (app.folder / "evals" / "gepa.toml").write_text('[prompt]\nsource = "../app.py:ask"\n')
    assert "Save it as `ask.gepa.toml` beside that file" in run_cli("check", app.folder).stdout


def test_init_names_a_string_or_a_text_and_finds_its_rows(app):
    app.config.unlink()
    (app.folder / "SKILL.md").write_text("---\nname: a\n---\nAnswer with one word.\n")
    for name, config in (("app.py:ask", "ask.gepa.toml"), ("SKILL.md", "SKILL.gepa.toml")):
        app.prompt = app.folder / name
        app.cli("init")
        written = (app.folder / config).read_text()
        assert f'source = "{name}"' in written and 'path = "d.jsonl"' in written
        assert "Question" in app.cli("render").stdout


def test_strings_of_one_name_get_a_config_each_and_no_other_strings_command(app):
    with_command(app)
    for file in ("a", "b"):
        (app.folder / f"{file}.py").write_text(f'P = "Answer the question, {file}."')
        app.prompt = app.folder / f"{file}.py:P"
        app.cli("init")
        assert f"question, {file}." in app.cli("render").stdout
    assert sorted(path.name for path in app.folder.glob("*.gepa.toml")) == ["P.gepa.toml", "b.P.gepa.toml"]
    app.evaluate()
    assert app.sent["task"] and not (app.folder / "log").exists()


def test_a_commands_keys_and_logs_are_neither_stored_nor_taken_for_its_code(app):
    with_command(app)
    app.config.write_text(app.config.read_text().replace('"run.py"', '"run.py", "./log", ".env"'))
    (app.folder / ".env").write_text("MY_KEY=a-long-secret-value\n")
    (app.folder / "log").touch()
    assert all("error" not in row for row in app.evaluate()["examples"])
    assert not any(b"a-long-secret" in file.read_bytes() for file in app.folder.glob(".gepa/files/*"))


def test_against_looks_at_the_string_alone(app):
    app.commit()
    (app.folder / "app.py").write_text(APP + "# More code\n")
    assert "unchanged since HEAD" in app.cli("eval", "--against", "HEAD").said
    (app.folder / "app.py").write_text(APP.replace("Use one word only.", r"Say \"yes\"."))
    assert "better than HEAD" in app.cli("eval", "--against", "HEAD").said


def test_two_strings_of_one_file_in_a_python_program(app):
    program = """def run(example, call):
    assert call.texts["ask/user"].startswith("Think about {question}")
    return call("Bot.RULES", input=call("ask", question=example["question"]))
"""
    config = '[program]\nfunction = "run.py:run"\nprompts = ["app.py:ask", "app.py:Bot.RULES"]\n'
    (app.folder / "run.py").write_text(program)
    app.config.write_text(f'{app.models}{config}{DATA}module_selector = "all"\n')
    app.reflection = lambda it, _: f"```\n{'Think about {question}!' if 'ask/user' in part(it) else BETTER}\n```"
    app.optimize("--apply")
    text = (app.folder / "app.py").read_text()
    assert 'f"Think about {question}!"' in text and r'"Say \"yes\"."' in text


def part(messages):
    return messages[0]["content"].partition("This text is the part")[2][:20]


def test_a_command_runs_each_row_with_the_candidate_and_its_trace_reaches_reflection(app):
    result = with_command(app).optimize()
    assert result["best_candidate"] == {"system": BETTER} and not app.sent["task"]
    assert "own model calls are not in this cost" in result["said"] and "run.py" in result["said"]
    assert "looked it up" in app.sent["reflection"][-1][0]["content"]
    first, ran = runs_of_the_command(app)[0], len(runs_of_the_command(app))
    assert first["texts"] == {"system": "Answer the question. Use one word only."} and [*first["example"]] == [
        "question"
    ]
    app.cli("eval", "--rescore", result["run"])
    app.optimize("--resume")
    assert len(runs_of_the_command(app)) == ran
    (app.folder / "run.py").write_text(RUN + "# changed\n")
    assert "utdated" in app.cli("runs", "--run", result["run"]).stdout


def test_a_commands_failure_is_its_rows_own_unless_every_row_now_fails(app):
    script = """import json, os, sys, time
question = json.load(sys.stdin)["example"]["question"]
if os.path.exists("down"):
    sys.exit("No network")
if question == "Hang":
    time.sleep(600)
if question == "Down":
    open("down", "w").close()
sys.exit(f"Bad {question}") if question in ("Fail", "Down") else print("yes")
"""
    with_command(app, script, "timeout = 5\n")
    config = app.config.read_text().replace('path = "d', 'val = "d')
    app.config.write_text(config.replace("[optimize]", "[optimize]\nconcurrency = 1"))
    app.write_rows("d", [{"question": it, "expected": "yes"} for it in ("Fine", "Fail", "Hang")])
    errors = [row.get("error") for row in app.evaluate()["examples"]]
    assert errors[0] is None and "exit code 1: Bad Fail" in errors[1] and "took over 5 s" in errors[2]
    app.write_rows("d", [{"question": it, "expected": "yes"} for it in ("Fine", "Down", "Later")])
    assert "now fails even on a row that it worked on before" in app.cli("eval", code=3).stderr


def test_a_command_needs_a_program_and_no_task_model(app):
    app.config.write_text(f'{DATA}[program]\ncommand = ["node run.js"]\n')
    assert "each word as an item" in app.cli("eval", code=2).stderr
    assert "[reflection]" in app.cli("optimize", code=2).stderr
    app.config.write_text(f'{DATA}[program]\ncommand = ["a"]\nfunction = "a.py:b"\n')
    assert "needs one of" in app.cli("eval", code=2).stderr


def test_load_gives_the_request_that_was_scored_without_the_server_or_litellm(app):
    app.evaluate()
    asked = app.sent["task"][0]
    (app.folder / "d.jsonl").unlink()
    script = f"""import json, sys, gepa_lsp
request = gepa_lsp.load({str(app.prompt)!r}).request(question={asked[1]["content"]!r})
print(json.dumps([request, sorted({{"litellm", "pygls", "torch"}} & sys.modules.keys())]))"""
    request, loaded = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert not loaded and request["messages"] == asked
    assert (request["model"], request["api_base"], request["temperature"]) == ("openai/task", app.url, 0)
    with pytest.raises(ValueError, match="no value for `question`"):
        gepa_lsp.load(app.folder / "app.py:ask").request()
    with pytest.raises(ValueError, match="no string named"):
        gepa_lsp.load(app.folder / "app.py:other")
