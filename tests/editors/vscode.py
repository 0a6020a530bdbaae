"""A real VS Code (code-server in Chromium) with the built extension, and the gestures of its user."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect, sync_playwright

from tests.editors.tools import PATIENCE, environment, tool, wait_for
from tests.support.workspace import ROOT

VSIX = ROOT / "dist" / "gepa-lsp.vsix"
CHROMIUM_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SERVER_OFFLINE = ["--disable-proxy", "--disable-telemetry", "--disable-update-check"]
HAS_STARTED = "performance.getEntriesByName('code/didCreateWorkbenchContributions/3').length > 0"
SETTINGS = {
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    # An editor that opens late would otherwise close the palette.
    "workbench.quickOpen.closeOnFocusLost": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}


@contextmanager
def vscode(home, folder, *, env=None, settings=None, keybindings=(), restricted=False, extensions=()):
    """Open `folder` in a fresh profile below `home`."""
    assert VSIX.is_file(), f"{VSIX} is missing. Run `make extension`."
    # Without VSCODE_CLI, as when it is not started from a terminal, VS Code takes its PATH from a login shell.
    env = {**(env or environment(home)), "EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}
    # conda-forge's launcher runs the first `node` on PATH, and the extension host needs the one beside it.
    env["PATH"] = os.pathsep.join([str(Path(tool("code-server")).parent), env["PATH"]])
    user = home / "profile" / "User"
    user.mkdir(parents=True)
    (user / "settings.json").write_text(json.dumps({**SETTINGS, **(settings or {})}))
    (user / "keybindings.json").write_text(json.dumps(keybindings))
    program = [tool("code-server"), "--user-data-dir", user.parent, "--extensions-dir", home / "extensions"]
    installs = [part for vsix in (VSIX, *extensions) for part in ("--install-extension", vsix)]
    subprocess.run([*program, *installs], env=env, check=True, capture_output=True)
    options = ["--auth", "none", "--bind-addr", "127.0.0.1:0", *([] if restricted else ["--disable-workspace-trust"])]
    log = home / "code-server.log"
    with log.open("w") as output:
        server = psutil.Popen([*program, *options, *SERVER_OFFLINE], env=env, stdout=output, stderr=output)
    try:
        url = wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+/", log.read_text()), log.read_text)[0]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=tool("chromium"), args=CHROMIUM_OFFLINE)
            page = browser.new_page(viewport={"width": 1500, "height": 900})
            page.context.grant_permissions(["clipboard-read", "clipboard-write"])
            page.context.route(lambda address: urlsplit(address).hostname != "127.0.0.1", lambda route: route.abort())
            page.set_default_timeout(PATIENCE * 1000)
            expect.set_options(timeout=PATIENCE * 1000)
            page.goto(f"{url}?folder={folder}")
            page.locator(".explorer-folders-view .monaco-list-row").first.wait_for()
            _settle(page)
            try:
                yield Window(page, home)
            finally:
                page.screenshot(path=home / "last-screen.png")
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def _settle(page):
    # Without a GPU, one spinner costs much of a core.
    page.add_style_tag(content="*, ::before { animation: none !important; }")
    # VS Code finishes starting when it is first idle. Until then it drops some requests, such as to show a log.
    wait_for(lambda: page.evaluate(HAS_STARTED), lambda: "VS Code never finished starting.")


class Window:
    def __init__(self, page, home):
        self.page, self.home, self.keys = page, home, page.keyboard
        self.status = page.locator('[id="gepa-lsp.gepa-lsp.status"]')
        self.editor = page.locator(".editor-group-container.active .editor-instance")
        self.tab = page.locator(".editor-group-container.active .tab.active")
        self.cursor = page.locator('[id="status.editor.selection"]')
        self.diff = page.locator(".monaco-diff-editor")
        self.proposed = self.diff.locator(".editor.modified .lines-content > .view-lines")
        self.candidates = page.get_by_role("tree", name="Candidates")
        self.accept = self.lens(re.compile(r"Accept$"))
        self.runs = page.get_by_role("tree", name="Runs").get_by_role("treeitem")
        self.tests = page.locator(".test-explorer-tree").get_by_role("treeitem")
        self.report = page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def command(self, title):
        self._quick_pick(f">{title}", re.compile(f"^{re.escape(title)}$"))

    def open(self, file):
        self._quick_pick(str(file), file.name)
        expect(self.tab).to_contain_text(file.name)
        # The tab is no proof: it changes before the editor does, and a diff's tab has the file's name too.
        self.editor.locator(f'> .monaco-editor.focused[data-uri$="{file}"] .view-line').first.wait_for()

    def choose(self, label):
        self._row(label).click()
        # A resting pointer brings up a tooltip, which would cover the next list.
        self.page.mouse.move(1, 1)

    def code_action(self, title):
        """Asks again until the action is listed: new diagnostics drop a request, and the list does not follow them."""
        rows = self.page.locator(".action-widget .monaco-list-row")

        def listed():
            self.keys.press("Escape")
            self.keys.press("Control+1")
            self.keys.press("Control+.")
            with suppress(BrowserTimeout):
                rows.first.wait_for(timeout=5000)
            return rows.filter(has_text=title).count()

        wait_for(listed, rows.all_inner_texts)
        # The widget ignores the pointer until it has moved.
        self.page.mouse.move(1, 1)
        rows.filter(has_text=title).first.click()

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text)

    def answer(self, text, button):
        """Presses a key, since a click misses when the notification moves to make room for another."""
        self.notification(text).get_by_role("button", name=button, exact=True).press("Enter")

    def confirm(self, text, button):
        self.page.locator(".monaco-dialog-box", has_text=text).get_by_role("button", name=button, exact=True).click()

    def pick(self, question, label):
        expect(self.page.locator(".quick-input-title")).to_contain_text(question)
        self.choose(label)

    def fill(self, question, text):
        expect(self.page.locator(".quick-input-title")).to_contain_text(question)
        self.page.locator(".quick-input-box input").fill(text)
        self.keys.press("Enter")

    def menu(self, title):
        """A menu ignores a click in its first tenth of a second."""
        self.page.get_by_role("menuitem", name=title).click(delay=200)

    def expand(self, row):
        row.locator(".monaco-tl-twistie").click()
        expect(row).to_have_attribute("aria-expanded", "true")

    def complete(self, from_end, label):
        """Take a suggestion this many characters before the end of the file. Returns all that the server gave."""
        for _ in range(from_end):
            self.keys.press("ArrowLeft")
        self.keys.press("Control+Space")
        rows = self.page.locator(".suggest-widget.visible .monaco-list-row .label-name")
        rows.filter(has_text=label).wait_for()
        offered = sorted(rows.all_inner_texts())
        rows.filter(has_text=label).click()
        return offered

    def back_to_diff(self):
        self.page.locator(".tab", has_text="↔").click()

    def revert_first_hunk(self):
        """The one on the first line."""
        self.focus_proposed()
        self.keys.press("Control+Home")
        # The hunk with the cursor in it.
        hunk = self.diff.locator(".gutterItem.showAlways")
        hunk.hover()
        hunk.get_by_label("Revert Block").click()

    def focus_proposed(self):
        self.diff.locator(".editor.modified").get_by_role("textbox").focus()

    def proposed_text(self):
        """All of the diff's right side, as a user would copy it."""
        self.focus_proposed()
        self.keys.press("Control+a")
        self.keys.press("Control+c")
        self.keys.press("Control+Home")
        return self.page.evaluate("navigator.clipboard.readText()")

    def replace_text(self, text):
        """Pastes, since typing would close brackets and indent lines."""
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.keys.press("Control+a")
        self.keys.press("Control+v")
        expect(self.tab).to_have_class(re.compile(r"\bdirty\b"))

    def lens(self, text, tag="a"):
        """One without a command is a span, as are those that VS Code shows from memory when a tab comes back."""
        return self.editor.locator(f".codelens-decoration > {tag}", has_text=text).locator("visible=true")

    def problem(self, text):
        return self.page.locator(".markers-panel .monaco-list-row", has_text=text)

    def show_problems_of(self, file):
        self.page.get_by_placeholder("Filter (e.g. text").fill(f"**/{file.parent.name}/{file.name}")
        expect(self.problem("").first).to_contain_text(file.name + file.parent.name)

    def type_at_end(self, text):
        self.editor.locator(".view-line").first.click()
        self.keys.press("Control+End")
        self.keys.insert_text(text)

    def saved(self, file):
        """Save the editor in front, which has unsaved changes, and read the file."""
        expect(self.tab).to_have_class(re.compile(r"\bdirty\b"))
        self.keys.press("Control+s")
        expect(self.tab).not_to_have_class(re.compile(r"\bdirty\b"))
        return file.read_text(encoding="utf-8")

    def reload(self):
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")
        _settle(self.page)

    def log(self):
        return "".join(file.read_text(encoding="utf-8") for file in self.home.glob("profile/logs/**/GEPA.log"))

    def tidy(self):
        self.keys.press("Escape")
        self.command("File: Save All Files")
        self.command("View: Close All Editor Groups")
        self.command("Notifications: Clear All Notifications")

    def _quick_pick(self, query, label):
        """Opens the palette again until it lists `label`: it does not list what arrives while it is open."""
        box = self.page.locator(".quick-input-box input")

        def listed():
            self.keys.press("F1")
            with suppress(BrowserTimeout):
                box.fill(query, timeout=5000)
                self._row(label).wait_for(timeout=5000)
                return True
            return False

        wait_for(listed, lambda: f"The palette never listed {label}.")
        self.choose(label)

    def _row(self, label):
        rows = self.page.locator(".quick-input-list .monaco-list-row")
        return rows.filter(has=self.page.locator(".label-name", has_text=label)).first
