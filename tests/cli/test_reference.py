"""docs/cli.md against the commands, and the commands that need no project."""

import json
import re
import subprocess
import sys
from importlib.metadata import version

import click
import jsonschema
import pytest

from gepa_lsp.cli import main
from gepa_lsp.cli.exits import Exit
from tests.support.workspace import ROOT

PAGE = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")


def test_the_reference_has_exactly_the_commands_and_their_flags():
    documented = {}
    for usage, section in re.findall(r"^## `gepa-lsp (.+?)`\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL):
        cells = re.findall(r"^\| (`-.+?) \|", section, re.MULTILINE)
        documented[usage] = {flag for cell in cells for flag in re.findall(r"`(-[\w-]+)", cell)}
    actual = {}
    for name, command in main.commands.items():
        arguments = [p.name.upper() + "..." * (p.nargs < 0) for p in command.params if isinstance(p, click.Argument)]
        options = [p for p in command.params if isinstance(p, click.Option)]
        actual[" ".join([name, *arguments])] = {flag for option in options for flag in option.opts}
    assert documented == actual


def test_the_reference_has_every_exit_code():
    assert [int(code) for code in re.findall(r"^\| (\d+) \|", PAGE, re.MULTILINE)] == list(Exit)


def test_version(cli):
    assert cli("--version").stdout == f"gepa-lsp {version('gepa-lsp')}\n"


def test_schema_validates_a_config(cli):
    schema = json.loads(cli("schema").stdout)
    jsonschema.validate({"optimize": {"seed": 1}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"optimize": {"sed": 1}}, schema)


def test_serve_answers_initialize_and_imports_none_of_the_other_commands():
    messages = [
        {"id": 1, "method": "initialize", "params": {"processId": None, "rootUri": None, "capabilities": {}}},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies).encode()
    command = [sys.executable, "-X", "importtime", "-m", "gepa_lsp", "serve", "--stdio"]
    done = subprocess.run(command, input=sent, capture_output=True, check=True)
    assert done.stdout.startswith(b"Content-Length") and b"gepa.optimize" in done.stdout
    imported = set(re.findall(r"\| +([\w.]+)", done.stderr.decode()))
    assert {name for name in imported if name.startswith("gepa_lsp.cli.")} == {
        "gepa_lsp.cli.commands",
        "gepa_lsp.cli.exits",
    }
    assert not imported & {"rich.console", "litellm"}
