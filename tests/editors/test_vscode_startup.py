"""Finding the server, Restricted Mode, and other extensions. Each test starts its own VS Code."""

import json
import re
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from gepa_lsp.models.recommended import USUAL
from tests.editors.routing import PROMPT
from tests.editors.tools import BASE_PYTHON, SERVER, environment, wait_for
from tests.editors.vscode import vscode

pytestmark = [pytest.mark.editors, pytest.mark.cold]


def marking_server(file, program=SERVER):
    """An executable that runs the server. Returns the file that it creates first."""
    mark = file.with_name("ran")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f'#!/bin/sh\ntouch "{mark}"\nexec "{program}" "$@"\n')
    file.chmod(0o755)
    return mark


def stand_in(folder, identifier, manifest, files):
    """A .vsix with another extension's id, and the part of it that ours meets."""
    publisher, name = identifier.split(".")
    vsix = folder / f"{name}.vsix"
    manifest = {"publisher": publisher, "name": name, "version": "1.0.0", "engines": {"vscode": "^1.91.0"}, **manifest}
    with zipfile.ZipFile(vsix, "w") as archive:
        for path, text in {"package.json": json.dumps(manifest), **files}.items():
            archive.writestr(f"extension/{path}", text)
    return vsix


def test_restricted_mode_checks_but_runs_nothing_until_trusted(tmp_path, routing):
    folder = tmp_path / "project"
    prompt = routing.write(folder)
    prompt.write_text(PROMPT.replace("{{ticket}}", "{{tickte}}"), encoding="utf-8")
    from_setting, from_venv = (marking_server(folder / name / "bin" / "gepa-lsp") for name in ("tools", ".venv"))
    (folder / ".vscode").mkdir()
    (folder / ".vscode" / "settings.json").write_text('{"gepa.serverPath": "${workspaceFolder}/tools/bin/gepa-lsp"}')
    earlier = routing.calls.copy()
    with vscode(tmp_path, folder, restricted=True) as window:
        window.open(prompt)
        window.command("View: Focus Problems (Errors, Warnings, Infos)")
        window.problem("tickte").first.dblclick()
        window.code_action("ticket")
        assert window.saved(prompt) == PROMPT

        window.command("GEPA: Evaluate prompt")
        window.answer("Restricted Mode", "Manage Workspace Trust")
        assert routing.calls == earlier
        assert not from_setting.exists()
        assert not from_venv.exists()

        trust = window.page.locator(".workspace-trust-editor")
        trust.get_by_role("button", name=re.compile(r"^Trust\b")).first.click()
        wait_for(from_setting.exists, window.log)
        # The editor is modal, and can keep the palette from opening.
        trust.get_by_text("You trust this folder", exact=True).click()
        window.keys.press("Escape")
        expect(trust).to_be_hidden()
        window.command("GEPA: Evaluate prompt")
        expect(window.notification("on 20 examples")).to_be_visible()


def test_a_missing_server_is_explained_and_found_once_installed(tmp_path, routing):
    folder, selected = tmp_path / "project", tmp_path / "selected" / "bin"
    prompt = routing.write(folder)
    api = f"""exports.activate = () => ({{ environments: {{
        getActiveEnvironmentPath: () => ({{ path: {json.dumps(str(selected / "python"))} }}),
        resolveEnvironment: async ({{ path }}) => ({{ executable: {{ uri: require("vscode").Uri.file(path) }} }}),
        onDidChangeActiveEnvironmentPath: () => ({{ dispose() {{}} }}),
    }} }});"""
    dotprompt = {
        "languages": [{"id": "dotprompt", "extensions": [".prompt"]}],
        "grammars": [{"language": "dotprompt", "scopeName": "source.dotprompt", "path": "grammar.json"}],
    }
    grammar = json.dumps({"scopeName": "source.dotprompt", "patterns": []})
    others = [
        stand_in(tmp_path, "ms-python.python", {"main": "main.js", "activationEvents": []}, {"main.js": api}),
        stand_in(tmp_path, "google.dotprompt-vscode", {"contributes": dotprompt}, {"grammar.json": grammar}),
    ]
    with vscode(tmp_path, folder, env=environment(tmp_path, server_on_path=False), extensions=others) as window:
        window.open(prompt)
        expect(window.notification("server was not found").get_by_role("button", name="Install")).to_be_visible()
        expect(window.status).to_contain_text("no server")
        window.answer("server was not found", "Show log")
        expect(window.page.locator(".output-view")).to_contain_text("(PATH)")
        tried = re.findall(r"No server at (.*) \(", window.log())
        assert tried[:3] == [
            str(selected / "gepa-lsp"),
            str(selected / "python"),
            str(folder / ".venv" / "bin" / "gepa-lsp"),
        ]

        from_venv = marking_server(folder / ".venv" / "bin" / "gepa-lsp")
        window.status.click()
        window.choose("Restart server")
        expect(window.lens("Optimize prompt")).to_be_visible()
        assert from_venv.exists()

        from_selected = marking_server(selected / "python", sys.executable)
        window.command("GEPA: Restart server")
        wait_for(lambda: f"Found the server at {selected / 'python'}" in window.log(), window.log)
        window.command("GEPA: Evaluate prompt")
        expect(window.notification("on 20 examples")).to_be_visible()
        assert from_selected.exists()

        (folder / ".vscode").mkdir()
        (folder / ".vscode" / "settings.json").write_text(json.dumps({"gepa.serverPath": str(BASE_PYTHON)}))
        window.answer("no Python that has gepa-lsp", "Open setting")
        expect(window.page.locator(".settings-editor .setting-item-label", has_text="Server Path")).to_be_visible()
        (folder / ".vscode" / "settings.json").write_text(json.dumps({"gepa.serverPath": sys.executable}))
        wait_for(lambda: f"Found the server at {sys.executable} (gepa.serverPath)" in window.log(), window.log)
        expect(window.status).to_have_text(re.compile(r"GEPA$"))


def test_from_a_bare_source_file_and_a_csv_to_an_accepted_rewrite(tmp_path, bench):
    folder = tmp_path / "project"
    folder.mkdir()
    source = (
        'import openai\n\nSYSTEM_PROMPT = """\nAnswer the question with one word.\n"""\n\nclient = openai.OpenAI()\n'
    )
    (app := folder / "app.py").write_text(source)
    (folder / "export.csv").write_text("question,expected\n" + "".join(f"Why {n}?,yes\n" for n in range(50)))

    def model(messages, name):
        if name == USUAL.reflection.partition("/")[2]:
            return '```\nAnswer the question with one word.\nSay "yes" when in doubt.\n```'
        return "yes" if '"yes"' in messages[0]["content"] else "no"

    bench.task = model
    env = environment(tmp_path) | {"OPENAI_BASE_URL": bench.url, "OPENAI_API_KEY": "a-key-for-the-mock"}
    with vscode(tmp_path, folder, env=env) as window:
        window.open(app)
        window.editor.locator(".view-line", has_text="Answer").click()
        window.code_action("Optimize SYSTEM_PROMPT as a prompt")
        window.answer("Created SYSTEM_PROMPT.gepa.toml", "Optimize")
        window.answer("Held-out test: better", "Review")
        expect(window.lens("Accept")).to_be_visible()
        window.page.screenshot(path=tmp_path / "review.png")
        window.lens("Accept").click()
        expect(window.diff).to_have_count(0)
        # A new config lets a rewrite quote training rows.
        quoted = "\n".join(f"Input: Why {n}?\nOutput: yes\n" for n in (1, 9, 10, 20, 23, 26, 33, 36, 38, 40))
        assert window.saved(app) == source.replace("word.\n", f'word.\nSay "yes" when in doubt.\n\nExamples:\n{quoted}')
        expect(window.lens("Score 1.00")).to_be_visible()
        window.keys.press("Control+z")
        assert window.saved(app) == source
