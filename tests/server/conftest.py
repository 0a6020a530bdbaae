import threading
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import pytest

from tests.editor.stored_runs import write_project
from tests.support.desk import Desk
from tests.support.lsp_client import DIFF_VIEW, LspClient
from tests.support.simulated_model import WORLDS, Endpoint, World


class Gated(Endpoint):
    """Answers `allowed` calls, and keeps the rest waiting until `open` is called."""

    def __init__(self, allowed=10**9):
        super().__init__(World(WORLDS["small"], seed=0))
        self.arrived, self.held = 0, threading.Event()
        # The connections of the calls that are waiting.
        self.waiting, self._serving = [], threading.local()
        self._allowed, self._gate = allowed, threading.Condition()

    def open(self, allowed=10**9):
        with self._gate:
            self._allowed = allowed
            self.held.clear()
            self.waiting = []
            self._gate.notify_all()

    def finish_request(self, request, client_address):
        self._serving.connection = request
        super().finish_request(request, client_address)

    def respond(self, body):
        with self._gate:
            self.arrived += 1
            number = self.arrived
            while number > self._allowed:
                self.waiting.append(self._serving.connection)
                self.held.set()
                self._gate.wait()
        return super().respond(body)


@pytest.fixture
def gated(serve):
    endpoint = serve(Gated())
    yield endpoint
    endpoint.open()


class Mute(LspClient):
    """Declares nothing, and never answers a request."""

    def __init__(self):
        super().__init__(capabilities={"window": {}, "workspace": {}, "textDocument": {}})

    def send_request(self, method, params):
        """Without waiting for the answer."""
        self._pending[number := next(self._ids)] = Future()
        self._send({"id": number, "method": method, "params": params})

    def _answer(self, *_):
        pass


@pytest.fixture
def mute():
    with Mute() as editor:
        yield editor
        assert "Traceback" not in editor.log


@pytest.fixture
def start():
    """Start editors, and end them with the test. No server may have logged a fault."""
    with ExitStack() as stack:
        editors = []

        def start(*folders, **options):
            editors.append(stack.enter_context(LspClient(*folders, **options)))
            return editors[-1]

        yield start
        assert [editor.log for editor in editors if "Traceback" in editor.log] == []


@pytest.fixture(scope="session")
def servers():
    """One server for each kind of client, since starting one takes longer than most tests."""
    with ExitStack() as stack:
        yield cache(
            lambda encoding, diff_view: stack.enter_context(
                LspClient(encoding=encoding, capabilities=DIFF_VIEW if diff_view else None)
            )
        )


@pytest.fixture
def shared(servers):
    used = []

    def shared(encoding="utf-16", diff_view=False):
        used.append(editor := servers(encoding, diff_view))
        editor.received.clear()
        editor.answers = ["Allow"]
        return editor

    yield shared
    for editor in used:
        for path in list(editor.buffers):
            editor.close(path)
        assert "Traceback" not in editor.log


@pytest.fixture
def editor(shared):
    return shared()


@pytest.fixture
def prompt(tmp_path):
    return write_project(tmp_path)


@pytest.fixture
def desk(serve, tmp_path):
    return serve(Desk(tmp_path))


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """One whole session, shared since a worker is slow to start: evaluate, then optimize while typing."""
    folder, endpoint = tmp_path_factory.mktemp("finished"), Gated().start()
    prompt = endpoint.world.write_project(folder, endpoint.url)
    prompt.write_bytes(b"{{! a note }}\n" + prompt.read_bytes())
    with LspClient(folder) as editor:
        editor.open(prompt)
        seen = SimpleNamespace(editor=editor, endpoint=endpoint, folder=folder, prompt=prompt)
        seen.evaluation = editor.run("gepa.evaluate", prompt)
        seen.scores = dict(editor.diagnostics)
        endpoint.open(endpoint.arrived + 70)
        since = len(editor.received)
        editor.command("gepa.optimize")
        assert endpoint.held.wait(120)
        editor.wait(
            lambda: any(
                "reflect" in it["value"]["message"] or "step" in it["value"]["message"]
                for it in editor.progress("report", since)
            )
        )
        for letter in " typed meanwhile"[::-1]:
            editor.change(prompt, editor.buffers[prompt].replace("a note", f"a note{letter}"))
        seen.actions_meanwhile = editor.actions(prompt)
        endpoint.open()
        seen.closing = editor.wait(lambda: editor.progress("end", since))[0]["value"]["message"]
        seen.since = since
        yield seen
    endpoint.shutdown()
    endpoint.server_close()
