"""An editor for tests: it talks to `gepa-lsp serve` over real stdio and keeps buffers as an editor does.

It shares no code with the server, so it checks the server's positions and edits instead of repeating them.
"""

import itertools
import json
import os
import re
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from tests.support.workspace import cli_command

TIMEOUT = 120
CAPABILITIES = {
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
    "workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}, "codeLens": {"refreshSupport": True}},
    "textDocument": {"hover": {"contentFormat": ["markdown"]}},
}
DIFF_VIEW = {"experimental": {"gepaDiffView": True}}
GUIDED = {"experimental": {"gepaDiffView": True, "gepaSetUp": True}}
KEY = "a-key-for-the-mock"
_CODECS = {"utf-8": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}


class ResponseError(Exception):
    pass


def path_of(uri):
    return Path(url2pathname(urlparse(uri).path))


class LspClient:
    """Use it as a context manager. `answers` are the buttons that it presses when the server asks;
    with None it cannot ask, as Helix cannot.

    The server's per-user state goes to `home`, by default a fresh folder.
    """

    def __init__(
        self, *folders, capabilities=None, options=None, encoding="utf-16", answers=("Allow",), home=None, command=None
    ):
        self.encoding, self.answers = encoding, answers
        # The labels to choose in the next questions of a set-up. A question that lacks the next one is dismissed.
        # For a choice that asks for text, a pair of its label and what to type.
        self.picks = []
        self.buffers, self.versions, self.diagnostics = {}, {}, {}
        # Every notification and request from the server, as (method, params).
        self.received = []
        self._ids, self._pending = itertools.count(1), {}
        self._news, self._sending = threading.Condition(), threading.RLock()
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "stderr")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command or cli_command("serve"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "XDG_STATE_HOME": str(home or self._scratch.name)},
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        params = {
            "processId": os.getpid(),
            "rootUri": folders[0].as_uri() if folders else None,
            "workspaceFolders": [{"uri": folder.as_uri(), "name": folder.name} for folder in folders],
            "capabilities": {**CAPABILITIES, "general": {"positionEncodings": [encoding]}, **(capabilities or {})},
            "initializationOptions": options,
        }
        self.capabilities = self.request("initialize", params)["capabilities"]
        self.notify("initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            if self.process.poll() is None:
                self.request("shutdown", None)
                self.notify("exit", None)
                self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
            self.process.wait()
            self._reader.join(TIMEOUT)
            self.process.stdin.close()
            self.process.stdout.close()
            self._scratch.cleanup()

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    # The protocol

    def notify(self, method, params):
        self._send({"method": method, "params": params})

    def request(self, method, params):
        number = next(self._ids)
        self._pending[number] = reply = Future()
        self._send({"id": number, "method": method, "params": params})
        return reply.result(TIMEOUT)

    def sent(self, method, since=0):
        """The params of each `method` that the server has sent, from position `since` of `received`."""
        return [params for name, params in self.received[since:] if name == method]

    def messages(self, since=0):
        return [params["message"] for params in self.sent("window/showMessage", since)]

    def progress(self, kind, since=0):
        return [params for params in self.sent("$/progress", since) if params["value"]["kind"] == kind]

    def wait(self, condition, timeout=TIMEOUT):
        """The first true value of `condition`, which is tried after each message and must not make requests."""
        with self._news:
            value = self._news.wait_for(condition, timeout)
        assert value, f"Timed out. Messages: {self.messages()}\nDiagnostics: {self.diagnostics}\n{self.log}"[:20_000]
        return value

    def wait_message(self, text, since=0):
        return self.wait(lambda: next((message for message in self.messages(since) if text in message), None))

    def wait_diagnostics(self, path, text=""):
        """The diagnostics on `path` whose message holds `text`, once there is one."""
        return self.wait(lambda: [found for found in self.diagnostics.get(path, []) if text in found["message"]])

    def _send(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        with self._sending:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def _read(self):
        while header := self.process.stdout.readline():
            length = int(header.removeprefix(b"Content-Length: "))
            while self.process.stdout.readline().strip():
                pass
            body = self.process.stdout.read(length)
            if len(body) == length:
                self._handle(json.loads(body))
        for reply in self._pending.values():
            reply.set_exception(ResponseError(f"The server ended.\n{self.log}"))

    def _handle(self, message):
        method, params = message.get("method"), message.get("params")
        if method is None:
            reply = self._pending.pop(message["id"])
            if "error" in message:
                reply.set_exception(ResponseError(message["error"]))
            else:
                reply.set_result(message.get("result"))
            return
        if "id" in message:
            # On its own thread, since the server may be busy writing to us while we write to it.
            threading.Thread(target=self._answer, args=(message["id"], method, params), daemon=True).start()
        with self._news:
            if method == "textDocument/publishDiagnostics":
                self.diagnostics[path_of(params["uri"])] = params["diagnostics"]
            self.received.append((method, params))
            self._news.notify_all()

    def _answer(self, number, method, params):
        result = None
        if method == "window/showMessageRequest" and self.answers is None:
            self._send({"id": number, "error": {"code": -32601, "message": "Method not found"}})
            return
        if method == "workspace/applyEdit":
            result = {"applied": self.apply_edit(params["edit"])}
        elif method == "window/showDocument":
            result = {"success": True}
        elif method == "window/showMessageRequest":
            result = next((action for action in params["actions"] if action["title"] in self.answers), None)
        elif method == "gepa/pick":
            offered = {choice["label"]: choice["value"] for choice in params["choices"]}
            offered |= {it: it[1] for it in self.picks if isinstance(it, tuple) and it[0] in offered}
            result = offered[self.picks.pop(0)] if self.picks and self.picks[0] in offered else None
        elif method == "gepa/key":
            result = KEY
        try:
            self._send({"id": number, "result": result})
        except (OSError, ValueError):
            return  # The server has ended since it asked.
        with self._news:
            self._news.notify_all()

    # Buffers

    def open(self, path, text=None):
        self.buffers[path] = path.read_bytes().decode("utf-8") if text is None else text
        self.versions[path] = 0
        document = {"uri": path.as_uri(), "languageId": "", "version": 0, "text": self.buffers[path]}
        self.notify("textDocument/didOpen", {"textDocument": document})

    def change(self, path, text, changes=None):
        """The buffer becomes `text`. That is sent whole, unless the `changes` that lead to it are given."""
        with self._sending:
            self.buffers[path] = text
            self.versions[path] += 1
            document = {"uri": path.as_uri(), "version": self.versions[path]}
            params = {"textDocument": document, "contentChanges": changes or [{"text": text}]}
            self.notify("textDocument/didChange", params)

    def type(self, path, *edits):
        """Send only what changes, as editors do. Each edit is (start, end, text), in the text after the one before."""
        with self._sending:
            text, changes = self.buffers[path], []
            for start, end, new in edits:
                where = {"start": self._position(text[:start]), "end": self._position(text[:end])}
                changes.append({"range": where, "text": new})
                text = text[:start] + new + text[end:]
            self.change(path, text, changes)

    def close(self, path):
        del self.buffers[path], self.versions[path]
        self.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})

    def apply_edit(self, edit):
        """Apply a WorkspaceEdit, opening the files that it needs. False if it is for another version."""
        changes = edit.get("documentChanges") or [
            {"textDocument": {"uri": uri}, "edits": edits} for uri, edits in edit["changes"].items()
        ]
        with self._sending:
            files = [(path_of(c["textDocument"]["uri"]), c["textDocument"].get("version"), c["edits"]) for c in changes]
            if any(version not in (None, self.versions.get(path)) for path, version, _ in files):
                return False
            for path, _, edits in files:
                if path not in self.buffers:
                    self.open(path)
                text = self.buffers[path]
                for (start, end), new in sorted((self.span(path, e["range"]), e["newText"]) for e in edits)[::-1]:
                    text = text[:start] + new + text[end:]
                self.change(path, text)
        return True

    def span(self, path, where):
        """The offsets of an LSP range in a buffer. It fails on a position inside a character."""
        text, codec = self.buffers[path], _CODECS[self.encoding]
        starts = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))]

        def offset(position):
            start = starts[position["line"]]
            units = text[start:].encode(codec)[: position["character"] * len("a".encode(codec))]
            return start + len(units.decode(codec))

        return offset(where["start"]), offset(where["end"])

    def text_at(self, path, where):
        return self.buffers[path][slice(*self.span(path, where))]

    def after(self, path, text):
        """The position just after the first `text` in a buffer."""
        buffer = self.buffers[path]
        return self._position(buffer[: buffer.index(text) + len(text)])

    def _position(self, head):
        codec = _CODECS[self.encoding]
        *above, before = re.split(r"\r\n|\r|\n", head)
        return {"line": len(above), "character": len(before.encode(codec)) // len("a".encode(codec))}

    # Features

    def command(self, name, *arguments):
        arguments = [argument.as_uri() if isinstance(argument, Path) else argument for argument in arguments]
        return self.request("workspace/executeCommand", {"command": name, "arguments": arguments})

    def run(self, name, *arguments, timeout=TIMEOUT):
        """Give a command that starts a run, wait for its progress to end, and return the closing sentence."""
        since = len(self.received)
        self.command(name, *arguments)
        return self.wait(lambda: self.progress("end", since), timeout)[0]["value"]["message"]

    def at(self, feature, path, position):
        """A request about one position: "hover", "completion" or "definition"."""
        return self.request(f"textDocument/{feature}", {"textDocument": {"uri": path.as_uri()}, "position": position})

    def hover(self, path, line=0):
        found = self.at("hover", path, {"line": line, "character": 0})
        return found and found["contents"]["value"]

    def lenses(self, path):
        found = self.request("textDocument/codeLens", {"textDocument": {"uri": path.as_uri()}})
        return [lens["command"] for lens in found]

    def actions(self, path, line=0, only=None):
        where = {"start": {"line": line, "character": 0}, "end": {"line": line, "character": 0}}
        params = {"textDocument": {"uri": path.as_uri()}, "range": where, "context": {"diagnostics": [], "only": only}}
        return self.request("textDocument/codeAction", params)

    def action(self, path, title, line=0):
        """The first code action whose title holds `title`."""
        actions = self.actions(path, line)
        found = [action for action in actions if title in action["title"]]
        assert found, f"No {title!r} among {[action['title'] for action in actions]}"
        return found[0]

    def take(self, action):
        """Carry out a code action as an editor does: its edit, then its command."""
        if "edit" in action:
            assert self.apply_edit(action["edit"]), "the edit is for another version"
        if "command" in action:
            return self.command(action["command"]["command"], *action["command"].get("arguments", []))
        return None
