"""A dataset's path on the command line stands for the prompts that use it."""

import json

import pytest

PROMPT = "Route this ticket to one queue: {{ticket}}\n"
ROW = '{"ticket": "a", "expected": "x"}\n'
TABS = "ticket\texpected\r\na\tx\r\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-16" if text == TABS else "utf-8")


def config(name):
    return f'[task]\nmodel = "openai/task"\n[data]\nval = "{name}"\n'


def checked(cli, name):
    return [prompt["file"] for prompt in json.loads(cli("check", name, "--json").stdout)["prompts"]]


@pytest.mark.parametrize(
    ("name", "text"), [("d.ndjson", ROW), ("data/d.NDJSON", ROW), ("d.yaml", f"- {ROW}"), ("data/d.txt", TABS)]
)
def test_checking_a_dataset_checks_its_prompt(cli, tmp_path, name, text):
    write(tmp_path, {"route.prompt": PROMPT, "gepa.toml": config(name), name: text})
    assert checked(cli, name) == [str(tmp_path / "route.prompt")]


def test_a_text_file_that_no_config_names_is_a_prompt(cli, tmp_path):
    write(tmp_path, {"route.txt": PROMPT, "gepa.toml": config("d.txt"), "d.txt": TABS})
    assert checked(cli, "route.txt") == [str(tmp_path / "route.txt")]
    assert "Name the prompt that does" in cli("check", "d.txt", code=2).stderr


def test_init_leaves_a_text_file_alone(cli, tmp_path):
    write(tmp_path, {"route.prompt": PROMPT, "route.txt": TABS})
    cli("init", "route.prompt")
    assert 'path = "{name}.jsonl"' in (tmp_path / "gepa.toml").read_text()
