import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.report.journals import page_of

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# What VS Code gives a webview. The state outlives a reload, as it does there.
WEBVIEW = """
    window.posted = [];
    if (location.pathname.endsWith("panel.html")) window.acquireVsCodeApi = () => ({
        postMessage: (message) => posted.push(message),
        getState: () => JSON.parse(window.name || "null"),
        setState: (state) => { window.name = JSON.stringify(state); },
    });
"""


@pytest.fixture(scope="package")
def tab():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
        page.add_init_script(WEBVIEW)
        page.context.set_offline(True)
        yield page


@pytest.fixture
def faults(tab):
    """Script errors, refusals by the page's policy, and requests for anything but the page. Any fails the test."""
    found = []
    listeners = {
        "pageerror": lambda error: found.append(error.stack),
        "console": lambda message: message.type == "error" and found.append(message.text),
        "request": lambda request: request.url.endswith(("/report.html", "/panel.html")) or found.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield found
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert found == []


@pytest.fixture
def page(tab, faults):
    tab.set_viewport_size({"width": 1200, "height": 800})
    tab.emulate_media(color_scheme="light")
    return tab


@pytest.fixture
def show(page, tmp_path):
    """Open a run's report, in a browser or as VS Code's panel would."""

    def show(run, panel=False):
        file = tmp_path / ("panel.html" if panel else "report.html")
        file.write_text(page_of(run), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    return show
