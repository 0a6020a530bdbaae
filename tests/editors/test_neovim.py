import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.editors.routing import PROMPT, TYPED
from tests.editors.tools import PATIENCE, documented, environment, tool

pytestmark = [pytest.mark.editors, pytest.mark.cold]


def test_evaluate_optimize_apply_and_undo(tmp_path, routing):
    prompt = routing.write(tmp_path / "project")
    init = tmp_path / "init.lua"
    init.write_text(documented("lua", "Neovim"))
    script = [Path(__file__).with_name("neovim.lua"), prompt, TYPED, str(PATIENCE)]
    command = [tool("nvim"), "--headless", "-n", "-u", init, "-l", *script]
    result = subprocess.run(command, env=environment(tmp_path), capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)

    assert seen["encoding"] == "utf-8"
    assert sorted(seen["scored_lines"]) == list(range(20))
    assert any(re.search(r"\d+/150 calls", line) for line in seen["progress"])
    assert "+Tickets about" in seen["hover"]
    routing.assert_improved(seen["applied"], typed=f"{TYPED}\n")
    assert seen["undone"] == f"{PROMPT}{TYPED}\n"
    assert prompt.read_text(encoding="utf-8") == PROMPT
