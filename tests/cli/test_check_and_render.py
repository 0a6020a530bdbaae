import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.workspace import cli_command, write_files

PROJECT = """
    //- reply.prompt
    ---
    model: googleai/gemini-2.5-flash
    config: {maxOutputTokens: 64}
    ---
    {{role "system"}}
    Answer the customer in one short sentence.
    {{role "user"}}
    {{question}}
    //- gepa.toml
    [data]
    train = "train.jsonl"
    val = "val.jsonl"
    [scorer]
    type = "python"
    function = "score.py:score"
    //- score.py
    open("ran", "w")
    def score(output, example): return 1
    //- train.jsonl
    {"question": "first", "expected": "a"}
    {"question": "second", "expected": "b"}
    //- val.jsonl
    {"question": "[/INST] [bold]:smile: \\u001b[2J caf\\u00e9 \\u65e5", "expected": "c"}
"""


def test_check_needs_no_config_and_finds_the_prompts_of_a_folder(cli, tmp_path):
    write_files(
        tmp_path, "//- a/plain.prompt\nBe brief and always kind.\n//- b.prompt\nPut {{text}} into good French.\n"
    )
    found = json.loads(cli("check", ".", "b.prompt", "--json").stdout)
    assert {problem["severity"] for problem in found["problems"]} == {"info"}
    assert all(problem.keys() == {"file", "line", "severity", "message"} for problem in found["problems"])
    plain, template = sorted(found["prompts"], key=lambda prompt: prompt["file"])
    assert (plain["components"], plain["variables"]) == (["system"], [])
    file = str(tmp_path / "b.prompt")
    assert template == {
        "file": file,
        "prompt": file,
        "dialect": "dotprompt",
        "components": ["user"],
        "variables": ["text"],
    }


def test_check_passes_on_warnings_and_runs_no_code(cli, tmp_path):
    write_files(tmp_path, PROJECT)
    assert ": warning: " in cli("check", "reply.prompt").stdout
    assert not (tmp_path / "ran").exists()


def test_check_fails_on_an_error_and_names_a_shared_one_once(cli, tmp_path):
    prompt = write_files(tmp_path, PROJECT)
    (tmp_path / "other.prompt").write_text(prompt.read_text())
    with (tmp_path / "train.jsonl").open("a") as rows:
        rows.write("{broken\n")
    done = cli("check", ".", code=1)
    assert done.stdout.count("train.jsonl:3: error: ") == 1
    assert "Checked 2 prompts: 1 error" in done.stderr
    assert cli("check", "gepa.toml", code=1).stdout == done.stdout


def test_github_annotations_are_escaped_and_start_at_the_workspace(cli, tmp_path):
    write_files(tmp_path, '//- a,b%/x.prompt\nPlease do the task.\n//- a,b%/gepa.toml\n\n"50%\\n::error::" = 1\n')
    environment = {**os.environ, "GITHUB_WORKSPACE": str(tmp_path)}
    lines = cli("check", ".", "--format", "github", cwd=tmp_path / "a,b%", env=environment, code=1).stdout.splitlines()
    assert all(line.startswith(("::error file=", "::warning file=", "::notice file=")) for line in lines)
    assert any(line.startswith("::error file=a%2Cb%25/gepa.toml,line=") and "50%25" in line for line in lines)


def test_render_a_chosen_row(cli, tmp_path):
    write_files(tmp_path, PROJECT)
    assert json.loads(cli("render", "reply.prompt", "--split", "train", "--row", 2, "--json").stdout) == {
        "messages": [
            {"role": "system", "content": "Answer the customer in one short sentence."},
            {"role": "user", "content": "second"},
        ],
        "model": "gemini/gemini-2.5-flash",
        "settings": {"max_tokens": 64, "temperature": 0},
        "schema": None,
    }
    assert "gepa.toml:3: error: The val set has 1 row." in cli("render", "reply.prompt", "--row", 2, code=2).stderr


def test_rows_stay_text_even_on_an_ascii_terminal(cli, tmp_path):
    write_files(tmp_path, PROJECT)
    shown = cli("render", "reply.prompt", env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
    assert 'gemini/gemini-2.5-flash {"temperature": 0, "max_tokens": 64}' in shown
    assert r"[/INST] [bold]:smile: \x1b[2J caf\xe9 \u65e5" in shown


def test_render_given_values_with_no_config(cli, tmp_path):
    write_files(tmp_path, "//- a.prompt\nList these:\n{{#each items}}{{this}};{{/each}} for {{who}}\n")
    messages = json.loads(cli("render", "a.prompt", "--input", '{"items": ["<", 2], "who": "me"}', "--json").stdout)
    assert messages == {
        "messages": [{"role": "user", "content": "List these:\n<;2; for me"}],
        "model": None,
        "settings": {"temperature": 0},
        "schema": None,
    }
    missing = cli("render", "a.prompt", "--input", '{"items": []}', code=2)
    assert "a.prompt:2: error: There is no value for `who`" in missing.stderr


def test_a_closed_pipe_changes_nothing(tmp_path):
    write_files(tmp_path, PROJECT)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(cli_command("check", "."), cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 0
    assert done.stderr.startswith("Checked 1 prompt") and done.stderr.count("\n") == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_cannot_be_written_exits_2():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(cli_command("schema"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("gepa-lsp: error: No space left") and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["check", "absent.prompt"], "absent.prompt' does not exist"),
        (["check", "empty"], "empty:1: error: There is no prompt here."),
        (["check", ".", "--json", "--format", "github"], "Pass one of them"),
        (["render", "reply.prompt", "--input", "{"], "not JSON"),
        (["render", "reply.prompt", "--input", "[]"], "Give an object"),
        (["eval", "reply.prompt", "--min-score", "nan"], "Give a number"),
    ],
)
def test_a_wrong_argument_exits_2(cli, tmp_path, args, said):
    write_files(tmp_path, PROJECT)
    (tmp_path / "empty").mkdir()
    done = cli(*args, code=2)
    assert said in done.stderr and not done.stdout
