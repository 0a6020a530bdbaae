"""A new profile with no server, one prompt and a spreadsheet export. No terminal is used."""

import os
import re
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect

from gepa_lsp.models.recommended import RECOMMENDED, USUAL
from tests.editors.tools import BASE_PYTHON, environment
from tests.editors.vscode import vscode
from tests.support.lsp_client import KEY

pytestmark = [pytest.mark.editors, pytest.mark.cold]

SEED, RULE = "Route the ticket. Reply with one queue.", "Charges go to billing, and parcels to shipping."
PROMPT = f'{{{{role "system"}}}}\n{SEED}\n{{{{role "user"}}}}\n{{{{ticket}}}}\n'
TICKETS = [("I was charged €{} twice, déjà vu", "billing"), ("Parcel {} never came", "shipping")]
EXPORT = "\ufeffTicket ID;Date;Customer Message;Correct Queue\r\n" + "".join(
    f"T-{row};02.01.2026;{TICKETS[row % 2][0].format(row)};{TICKETS[row % 2][1]}\r\n" for row in range(60)
)


def model(messages, name):
    if name == USUAL.reflection.partition("/")[2]:
        return f"```\n{SEED}\n{RULE}\n```"
    return "support" if RULE not in messages[0]["content"] else TICKETS["Parcel" in messages[-1]["content"]][1]


def without_a_server(home, url):
    """Its dependencies are lent from this environment, so that pip needs no index and installs only the wheel."""
    (packages := home / "packages").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.search(r"gepa_lsp|^pip\b", entry.name):
            (packages / entry.name).symlink_to(entry)
    keys = {name for models in RECOMMENDED.values() for name in models.variables}
    env = {name: value for name, value in environment(home, server_on_path=False).items() if name not in keys}
    path = os.pathsep.join([str(BASE_PYTHON.parent), env["PATH"]])
    return env | {"PATH": path, "PYTHONPATH": str(packages), "PIP_NO_INDEX": "1", "OPENAI_BASE_URL": url}


def test_from_one_prompt_and_an_export_to_an_accepted_rewrite(tmp_path, bench):
    (folder := tmp_path / "project").mkdir()
    (prompt := folder / "route.prompt").write_text(PROMPT)
    (folder / "export.csv").write_bytes(EXPORT.encode())
    bench.task = model
    env = without_a_server(tmp_path, bench.url)
    with vscode(tmp_path, folder, env=env, settings={"gepa.trace.server": "verbose"}) as window:
        window.open(prompt)
        window.answer("server was not found", "Install")
        window.answer("The server is installed", "Optimize prompt")
        window.answer("not set up yet", "Set up")
        window.pick("Which file", "export.csv")
        window.pick("Which model", USUAL.task)
        window.pick("fills “ticket”", "Customer Message")
        window.pick("the right answer", "Correct Queue")
        window.fill("Enter the key", KEY)
        window.pick("What next?", "Evaluate prompt")
        window.answer("Score 0.00", "Show scores")
        window.problem("support").first.dblclick()
        expect(window.tab).to_contain_text("export.csv")

        # The key outlasts the server, and is not in a trace of the protocol.
        window.command("Developer: Set Log Level...")
        window.choose("GEPA")
        window.choose("Trace")
        window.command("GEPA: Restart server")
        window.command("GEPA: Optimize prompt")
        window.answer("Held-out test: better", "Review")
        window.accept.click()
        expect(window.diff).to_have_count(0)
        assert f"{SEED}\n{RULE}\n" in window.saved(prompt)
        expect(window.lens("Score 1.00")).to_be_visible()
        assert "(the extension's own environment)" in window.log()
        assert '"OPENAI_API_KEY": "[hidden]"' in window.log()

        # As an update of the extension leaves it.
        next(tmp_path.glob("profile/User/globalStorage/*/server/installed")).write_text("another wheel's digest")
        window.command("GEPA: Restart server")
        expect(window.notification("has a new server").get_by_role("button", name="Install")).to_be_visible()
    assert (folder / "export.csv").read_bytes() == EXPORT.encode()
    written = (file for root in (folder, tmp_path / "profile" / "logs") for file in root.rglob("*") if file.is_file())
    assert not any(KEY.encode() in file.read_bytes() for file in written)
