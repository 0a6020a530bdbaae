"""Sends the diagnostics that have changed."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from gepa_lsp.editor.diagnostics import ByFile, diagnostics, headline
from gepa_lsp.editor.items import Diagnostic, Place
from gepa_lsp.editor.view import View
from gepa_lsp.server.analysis import Snapshot
from gepa_lsp.server.client import Client, surviving
from gepa_lsp.server.documents import Documents
from gepa_lsp.server.workspace import Workspace
from gepa_lsp.text.address import file_of
from gepa_lsp.text.typed import Shift

# As it is sent. A keystroke in a dataset moves a thousand marks, which is too slow on lsprotocol's classes.
_Json = dict[str, Any]
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    # Hints would never reach VS Code's list of problems.
    "info": lsp.DiagnosticSeverity.Information,
}


class Publisher:
    def __init__(self, client: Client, workspace: Workspace) -> None:
        self._client, self._workspace = client, workspace
        self._publishing = asyncio.Lock()
        # For each file, all that its last publication depended on.
        self._sent: dict[Path, tuple[object, ...]] = {}
        self._runs: Mapping[Path, object] = {}
        # What the editor shows now, for each file that has diagnostics.
        self._shown: dict[Path, _Json] = {}
        workspace.on_typing = self._keep_up

    async def publish(self) -> Snapshot:
        """Bring the editor up to date, and return the snapshot that it now has."""
        async with self._publishing:
            snapshot = await self._workspace.snapshot()
            await self._send(snapshot)
        return snapshot

    def _keep_up(self, path: Path) -> None:
        """Until a dataset has been read again, its diagnostics move with their lines."""
        if path in self._shown and (params := self._followed(path, self._shown[path])):
            # Whatever the next analysis finds has to replace these.
            self._sent[path] = ()
            self._show(path, params)

    def _followed(self, path: Path, params: _Json) -> _Json | None:
        if (typed := self._workspace.shifts_since(path, params.get("version"))) is None:
            return None
        version, shifts = typed
        moved = [it for found in params["diagnostics"] if (it := _shifted(found, shifts))]
        return {**params, "diagnostics": moved, "version": version}

    def _show(self, path: Path, params: _Json) -> None:
        self._shown[path] = params
        self._client.publish(params)

    async def _send(self, snapshot: Snapshot) -> None:
        documents = snapshot.documents
        found = await asyncio.to_thread(_diagnostics, snapshot)
        # VS Code asks for a prompt's code actions again when its diagnostics are published.
        runs = {file: [*map(_progress, snapshot.within(file))] for file in map(file_of, snapshot.views)}
        files = dict.fromkeys([*(path for path in runs if path in documents.buffers), *found, *self._sent])
        for path in files:
            listed = found.get(path, [])
            basis = (listed, documents.uri(path), documents.version(path), documents.files.stamp(path), runs.get(path))
            if basis != self._sent.get(path):
                self._sent[path] = basis
                params = await asyncio.to_thread(_params, documents, path, listed)
                self._show(path, self._followed(path, params) or params)
            if not listed and not (path in runs and path in documents.buffers):
                del self._sent[path]
                self._shown.pop(path, None)
        if runs != self._runs:
            self._runs = runs
            self._client.refresh_lenses()


def _diagnostics(snapshot: Snapshot) -> ByFile:
    with surviving():
        return diagnostics(snapshot.views.values(), snapshot.problems)
    return diagnostics((replace(view, scores=None) for view in snapshot.views.values()), snapshot.problems)


def _shifted(found: _Json, shifts: Sequence[Shift]) -> _Json | None:
    """None if its line is gone."""
    start, end = found["range"]["start"], found["range"]["end"]
    line = start["line"]
    for shift in shifts:
        if (line := shift.of(line)) is None:
            return None
    if not (by := line - start["line"]):
        return found
    return {**found, "range": {"start": {**start, "line": line}, "end": {**end, "line": end["line"] + by}}}


def _progress(view: View) -> object:
    """What actions and lenses depend on besides the text, so that an editor cannot know when to ask again."""
    search = view.search
    return (
        view.runs.running,
        view.runs.awaiting,
        view.project.config,
        view.resumption.outlook,
        search and search.edited_modules,
        search and (search.run, len(search.state.candidates), search.state.held_out),
        view.scores and headline(view, view.scores),
    )


def _params(documents: Documents, path: Path, listed: Sequence[Diagnostic]) -> _Json:
    def span(place: Place) -> _Json:
        start, end = (found := documents.range(place)).start, found.end
        return {
            "start": {"line": start.line, "character": start.character},
            "end": {"line": end.line, "character": end.character},
        }

    def converted(found: Diagnostic) -> _Json:
        related = [
            {"location": {"uri": documents.uri(place.file), "range": span(place)}, "message": text}
            for place, text in found.related
        ]
        return _given(
            range=span(found.place),
            message=found.message,
            severity=_SEVERITIES[found.severity].value,
            code=found.code or None,
            source="gepa",
            relatedInformation=related or None,
        )

    return _given(uri=documents.uri(path), diagnostics=[*map(converted, listed)], version=documents.version(path))


def _given(**fields: object) -> _Json:
    return {name: value for name, value in fields.items() if value is not None}
