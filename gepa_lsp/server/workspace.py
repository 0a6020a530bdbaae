"""The editor's buffers, and a snapshot of them that is brought up to date when it is asked for."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from gepa_lsp.server.analysis import Analysis, Snapshot
from gepa_lsp.server.buffers import OpenDocument
from gepa_lsp.server.discovery import is_prompt, may_hold_prompts
from gepa_lsp.server.documents import Documents, path_of
from gepa_lsp.server.history import History
from gepa_lsp.text.address import file_of, is_source
from gepa_lsp.text.typed import Shift

# A large dataset takes longer to read than a key takes to follow the last, so reading waits for a pause this long.
_PAUSE_SECONDS = 0.3


class Workspace:
    def __init__(self, server: LanguageServer) -> None:
        self.last_prompt: Path | None = None
        self.last_file: Path | None = None
        # Hears of each edit to a dataset, ahead of its analysis.
        self.on_typing: Callable[[Path], None] = lambda _: None
        self._editor = server.workspace
        encoding = self._editor.position_encoding or "utf-16"
        self._encoding: str = getattr(encoding, "value", encoding)
        self._buffers: dict[Path, OpenDocument] = {}
        self._used: set[Path] = set()
        self._analysis = Analysis()
        self._snapshot = Snapshot(Documents({}, self._encoding), {})
        # What has changed since that snapshot; None for anything.
        self._changed: set[Path] | None = set()
        self._stale = False
        self._news = asyncio.Event()
        self._analysing = asyncio.Lock()
        self._pause: asyncio.TimerHandle | None = None

    def opened(self, params: lsp.DidOpenTextDocumentParams) -> None:
        if path := path_of(params.text_document.uri):
            self._buffers[path] = OpenDocument(params.text_document, self._encoding)
            self._note(path)
            self.update()

    def edited(self, params: lsp.DidChangeTextDocumentParams) -> None:
        if (path := path_of(params.text_document.uri)) is None or path not in self._buffers:
            return
        can_follow = self._buffers[path].change(params.text_document.version, params.content_changes)
        self._note(path)
        if can_follow and self._is_dataset(path):
            if self._pause:
                self._pause.cancel()
            self._pause = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._news.set)
            self.on_typing(path)
        elif self._is_in_use(path):
            self.update()

    def saved(self, params: lsp.DidSaveTextDocumentParams) -> None:
        if path := path_of(params.text_document.uri):
            self._note(path)
            if self._is_in_use(path):
                self.update()

    def closed(self, params: lsp.DidCloseTextDocumentParams) -> None:
        if path := path_of(params.text_document.uri):
            self._buffers.pop(path, None)
            self._note(path)
            self.update()

    def shifts_since(self, path: Path, version: int | None) -> tuple[int, list[Shift]] | None:
        """If a dataset has been typed in since that version: its version now, and how its lines have moved."""
        document = self._buffers.get(path)
        shifts = document.shifts_since(version) if document and self._is_dataset(path) else None
        return None if document is None or shifts is None else (document.version, shifts)

    def _note(self, path: Path) -> None:
        """The next snapshot reads this file again."""
        if path in self._buffers:
            self.touch(path)
        if self._changed is not None:
            self._changed.add(path)
        self._stale = True

    def _is_in_use(self, path: Path) -> bool:
        """Typing in the user's other files starts no work."""
        return not may_hold_prompts(path) or self._analysing.locked() or bool(self._snapshot.reading(path))

    def _is_dataset(self, path: Path) -> bool:
        datasets = (dataset for view in self._snapshot.views.values() for dataset in view.project.datasets)
        return not is_prompt(path) and any(dataset.path == path for dataset in datasets)

    def touch(self, path: Path) -> None:
        """The user is at work in this file."""
        self.last_file = path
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
                buffers = {path: document.buffer for path, document in self._buffers.items()}
                documents = Documents(buffers, self._encoding, self._snapshot.documents)
                self._snapshot = await asyncio.to_thread(
                    self._analysis.run, documents, self.folders, {*self._used}, changed
                )
            return self._snapshot
