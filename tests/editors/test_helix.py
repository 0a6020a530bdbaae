import shlex
import subprocess

import pytest

from tests.editors.routing import PROMPT
from tests.editors.tools import documented, environment, tool, wait_for

pytestmark = [pytest.mark.editors, pytest.mark.cold]


class Helix:
    """Helix in a tmux server of its own."""

    def __init__(self, home):
        self.command = [tool("tmux"), "-u", "-f", "/dev/null", "-S", home / "tmux"]
        self.env, self.log = environment(home), home / "helix.log"

    def tmux(self, *args):
        return subprocess.run([*self.command, *args], env=self.env, check=True, capture_output=True, encoding="utf-8")

    def open(self, file):
        """Nothing on the screen says that the server is ready, so this reads the log."""
        self.log.touch()
        editor = shlex.join([tool("hx"), "-v", "--log", str(self.log), file.name])
        self.tmux("new-session", "-d", "-x", "240", "-y", "50", "-c", file.parent, editor)
        wait_for(lambda: b"textDocument/didOpen" in self.log.read_bytes(), self.screen)

    def screen(self):
        return self.tmux("capture-pane", "-p").stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def see(self, text):
        wait_for(lambda: text in self.screen(), self.screen)

    def choose(self, title):
        """Pick a code action from the first line. The menu then starts on the second, with that row selected."""
        self.press("g", "g", "Space", "a")
        self.see(title)
        row = next(number for number, line in enumerate(self.screen().splitlines()) if title in line)
        self.press(*["Down"] * (row - 1), "Enter")

    def saved(self, file):
        self.see("[+]")
        self.press(":write", "Enter")
        self.see(f"{file.name}' written")
        return file.read_text(encoding="utf-8")


@pytest.fixture
def helix(tmp_path_factory):
    home = tmp_path_factory.mktemp("hx")
    config = home / "config" / "helix"
    config.mkdir(parents=True)
    (config / "languages.toml").write_text(documented("toml", "Helix"))
    (config / "config.toml").write_text("[editor.lsp]\ndisplay-progress-messages = true\n")
    editor = Helix(home)
    yield editor
    editor.tmux("kill-server")


def test_optimize_apply_and_undo(helix, tmp_path, routing):
    prompt = routing.write(tmp_path)
    routing.hold()
    helix.open(prompt)
    helix.choose("Optimize prompt")
    helix.see("/150 calls")
    routing.release()
    helix.see("Validation score")

    helix.choose("Apply candidate")
    routing.assert_improved(helix.saved(prompt))
    helix.press("u")
    assert helix.saved(prompt) == PROMPT

    helix.press("Space", "D")
    helix.see("val.jsonl")


def test_project_code_is_allowed_by_a_code_action_and_the_request_opens(helix, tmp_path, routing):
    prompt, config = routing.write(tmp_path), tmp_path / "gepa.toml"
    config.write_text(config.read_text().replace('"exact"', '"python"\nfunction = "score.py:score"'))
    (tmp_path / "score.py").write_text("def score(output, example):\n    return 0.25\n")
    helix.open(prompt)
    helix.choose("Evaluate prompt")
    helix.see("Choose the code action")
    helix.choose("Allow and run: run score.py")
    helix.see("Score 0.25 on 20 examples")

    helix.choose("Preview the request")
    helix.see("--- system ---")
