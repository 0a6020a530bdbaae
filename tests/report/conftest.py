import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from gepa_lsp.report.page import render

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# What VS Code gives a webview. The state outlives a reload, as it does there.
WEBVIEW = """
    window.posted = [];
    window.acquireVsCodeApi = () => ({
        postMessage: (message) => posted.push(message),
        getState: () => JSON.parse(window.name || "null"),
        setState: (state) => { window.name = JSON.stringify(state); },
    });
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's report; again, to reload it. Any request, script error or refusal by the policy fails the test."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    page.set_default_timeout(10_000)
    file, faults = tmp_path / "report.html", []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    page.route(lambda url: url != file.as_uri(), lambda route: route.abort())

    def show(run, panel=False):
        if panel:
            page.add_init_script(WEBVIEW)
        file.write_text(render(run, run.state()), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert not faults, json.dumps(faults, indent=1)
