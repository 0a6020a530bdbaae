import shlex
import subprocess

import pytest

from tests.editors.routing import PROMPT
from tests.editors.tools import documented, environment, tool, wait_for

pytestmark = pytest.mark.editors


class Helix:
    """Helix in a tmux server of its own."""

    def __init__(self, home):
        self.command = [tool("tmux"), "-u", "-f", "/dev/null", "-S", home / "tmux"]
        self.env = environment(home)

    def tmux(self, *args):
        return subprocess.run([*self.command, *args], env=self.env, check=True, capture_output=True, encoding="utf-8")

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
        wait_for(lambda: "[+]" not in self.screen(), self.screen)
        return file.read_text(encoding="utf-8")


@pytest.fixture
def helix(tmp_path_factory):
    home = tmp_path_factory.mktemp("hx")
    config = home / "config" / "helix"
    config.mkdir(parents=True)
    (config / "languages.toml").write_text(documented("toml", "Helix"))
    (config / "config.toml").write_text("[editor]\nauto-pairs = false\nauto-completion = false\n")
    editor = Helix(home)
    yield editor
    editor.tmux("kill-server")


def test_optimize_apply_and_undo(helix, tmp_path, routing):
    prompt = routing.write(tmp_path)
    helix.tmux("new-session", "-d", "-x", "240", "-y", "50", "-c", tmp_path, shlex.join([tool("hx"), prompt.name]))
    helix.see("Route the support ticket")
    helix.see("● 1")
    helix.choose("Optimize prompt")
    helix.see("Validation score")

    helix.choose("Apply candidate")
    routing.assert_improved(helix.saved(prompt))
    helix.press("u")
    assert helix.saved(prompt) == PROMPT

    helix.press("Space", "D")
    helix.see("val.jsonl")
