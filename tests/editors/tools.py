"""The programs under test, and the set-up that the manual gives for them."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest

from tests.support.workspace import ROOT

TOOLS = Path(os.environ.get("GEPA_LSP_TOOLS", Path.home() / ".cache" / "gepa-lsp-tools")) / "bin"
# Set GEPA_LSP_SERVER to test another installation, such as one from the wheel.
SERVER = Path(os.environ.get("GEPA_LSP_SERVER", Path(sys.executable).with_name("gepa-lsp"))).absolute()
# The interpreter that this environment was made with. It has none of our packages.
BASE_PYTHON = Path(sys.executable).resolve()
# Seconds. Every wait ends when its condition holds, so this only bounds a failure on a loaded machine.
PATIENCE = 90


def tool(name):
    found = shutil.which(name) or shutil.which(name, path=TOOLS)
    return found or pytest.fail(f"{name} is neither on PATH nor in {TOOLS}. Run .ci/install-editors.")


def environment(home, server_on_path=True):
    """An editor's environment, in which all that it or the server stores goes below `home`."""
    assert SERVER.is_file(), f"there is no server at {SERVER}"
    folders = [folder for folder in os.get_exec_path() if not (Path(folder) / "gepa-lsp").exists()]
    path = [*([SERVER.parent] if server_on_path else []), *folders, TOOLS]
    stores = {f"XDG_{kind}_HOME": str(home / kind.lower()) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    return {**os.environ, **stores, "PATH": os.pathsep.join(map(str, path))}


def documented(language, heading):
    """The first code block in this language below a heading of docs/editors.md."""
    section = (ROOT / "docs" / "editors.md").read_text(encoding="utf-8").split(f"\n## {heading}\n")[1]
    return re.search(rf"^```{language}\n(.*?)^```", section, re.DOTALL | re.MULTILINE)[1]


def wait_for(condition, describe):
    """Poll until `condition()` is true, and return it. `describe()` says what there is instead."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)
    return result
