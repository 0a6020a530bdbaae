"""The editor's buffers, and a snapshot of them that is brought up to date when it is asked for."""

import asyncio
from pathlib import Path
from urllib.parse import unquote

from pygls.lsp.server import LanguageServer

from gepa_lsp.server.analysis import Analysis, Snapshot
from gepa_lsp.server.discovery import is_prompt, may_hold_prompts
from gepa_lsp.server.documents import Buffer, Documents, path_of
from gepa_lsp.server.history import History
from gepa_lsp.text.address import file_of, is_source


class Workspace:
    def __init__(self, server: LanguageServer) -> None:
        self.last_prompt: Path | None = None
        self._editor = server.workspace
        encoding = self._editor.position_encoding or "utf-16"
        self._encoding: str = getattr(encoding, "value", encoding)
        self._buffers: dict[Path, Buffer] = {}
        self._used: set[Path] = set()
        self._analysis = Analysis()
        self._snapshot = Snapshot(Documents({}, self._encoding), {})
        # What has changed since that snapshot; None for anything.
        self._changed: set[Path] | None = set()
        self._stale = False
        self._news = asyncio.Event()
        self._analysing = asyncio.Lock()

    def sync(self, uri: str) -> None:
        """Take over a document that the client has opened, changed or closed."""
        if (path := path_of(uri)) is None:
            return
        was_open = path in self._buffers
        if document := self._editor.text_documents.get(unquote(uri)):
            self._buffers[path] = Buffer(uri, document.source, document.version)
            self.touch(path)
        else:
            self._buffers.pop(path, None)
        if self._changed is not None:
            self._changed.add(path)
        if was_open and path in self._buffers and may_hold_prompts(path) and not self._is_in_use(path):
            # Typing in the user's other files starts no work.
            self._stale = True
        else:
            self.update()

    def _is_in_use(self, path: Path) -> bool:
        return self._analysing.locked() or bool(self._snapshot.reading(path))

    def touch(self, path: Path) -> None:
        """The user is at work in this file."""
        if is_prompt(path) or path in self._used:
            self.last_prompt = path
        elif (views := self._snapshot.within(path)) and file_of(self.last_prompt or path.parent) != path:
            self.last_prompt = views[0].project.path

    def keep(self, path: Path) -> None:
        """Keep a prompt in view from now on, open or not."""
        if (is_prompt(path) or (may_hold_prompts(path) and not is_source(path))) and path not in self._used:
            self._used.add(path)
            self.update()

    def forget(self, path: Path) -> None:
        self._used.discard(path)
        self.last_prompt = None if self.last_prompt == path else self.last_prompt
        self.update()

    def update(self) -> None:
        """A run has moved on."""
        self._stale = True
        self._news.set()

    def refresh(self) -> None:
        """Anything on the disk may have changed."""
        self._changed = None
        self.update()

    async def changed(self) -> None:
        await self._news.wait()
        self._news.clear()

    async def snapshot(self) -> Snapshot:
        # A request that is cancelled must not abandon an analysis that others wait for.
        return await asyncio.shield(self._analyse())

    def history(self, lead: Path) -> History:
        return self._analysis.histories[lead]

    @property
    def folders(self) -> list[Path]:
        uris = [folder.uri for folder in self._editor.folders.values()] or [self._editor.root_uri or ""]
        return [folder for folder in map(path_of, uris) if folder]

    def watched(self, snapshot: Snapshot) -> frozenset[Path]:
        projects = [view.project for view in snapshot.views.values()]
        return frozenset().union(*(project.reads | self.history(project.lead).watched for project in projects))

    async def _analyse(self) -> Snapshot:
        async with self._analysing:
            if self._stale:
                changed, self._changed, self._stale = self._changed, set(), False
                documents = Documents(dict(self._buffers), self._encoding, self._snapshot.documents)
                self._snapshot = await asyncio.to_thread(
                    self._analysis.run, documents, self.folders, {*self._used}, changed
                )
            return self._snapshot
