"""The editor at the other end: what it can do, and everything that the server says to it unasked."""

import asyncio
import logging
from collections.abc import Awaitable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, TypeVar
from uuid import uuid4

from lsprotocol import types as lsp
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from gepa_lsp.editor.items import Choice
from gepa_lsp.editor.markup import inert
from gepa_lsp.server.keys import Keys

_T = TypeVar("_T")
# How long to wait for the answer to a request that the client has not said it knows. Some never answer those.
PATIENCE_SECONDS = 3


@contextmanager
def surviving() -> Iterator[None]:
    """A fault of ours in one feature is logged, and the others go on."""
    try:
        yield
    except Exception:
        logging.getLogger(__name__).exception("A feature failed. Please report this.")


@dataclass(frozen=True, slots=True)
class Abilities:
    applies_edits: bool
    asks: bool
    diff_view: bool
    guided: bool
    lazy_edits: bool
    markdown: bool
    progress: bool
    refreshes_lenses: bool
    shows_documents: bool
    versioned_edits: bool

    @classmethod
    def of(cls, introduction: lsp.InitializeParams) -> "Abilities":
        def has(name: str) -> Any:
            return get_capability(introduction.capabilities, name)

        experimental = introduction.capabilities.experimental
        return cls(
            applies_edits=bool(has("workspace.apply_edit")),
            asks=has("window.show_message") is not None,
            diff_view=isinstance(experimental, dict) and bool(experimental.get("gepaDiffView")),
            guided=isinstance(experimental, dict) and bool(experimental.get("gepaSetUp")),
            lazy_edits="edit" in (has("text_document.code_action.resolve_support.properties") or ()),
            markdown=lsp.MarkupKind.Markdown
            in (has("text_document.hover.content_format") or [lsp.MarkupKind.Markdown]),
            progress=bool(has("window.work_done_progress")),
            refreshes_lenses=bool(has("workspace.code_lens.refresh_support")),
            # Helix shows documents without saying so.
            shows_documents=bool(has("window.show_document.support"))
            or (introduction.client_info is not None and introduction.client_info.name == "helix"),
            # Resource operations exist only among document changes, and Neovim declares just the former.
            versioned_edits=bool(
                has("workspace.workspace_edit.document_changes") or has("workspace.workspace_edit.resource_operations")
            ),
        )


class Client:
    """`python` is the editor's interpreter. Unless the workspace is `trusted`, nothing may run.

    `keys` are those that the editor keeps for the user, by the variable that each stands for.
    """

    def __init__(self, server: LanguageServer, introduction: lsp.InitializeParams) -> None:
        options = introduction.initialization_options
        options = options if isinstance(options, dict) else {}
        self.abilities = Abilities.of(introduction)
        self.python: str | None = str(options["python"]) if options.get("python") else None
        self.trusted: bool = options.get("trusted") is not False
        keys = options.get("keys")
        self.keys = Keys({str(name): str(key) for name, key in keys.items()} if isinstance(keys, dict) else {})
        self._server = server
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> "asyncio.Task[None]":
        """Do `work` in the background, for as long as the client stays."""

        async def guarded() -> None:
            with surviving():
                await work

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: work.close())
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def tell(self, message: str, kind: lsp.MessageType = lsp.MessageType.Info) -> None:
        self._server.window_show_message(lsp.ShowMessageParams(kind, inert(message)))

    async def ask(self, question: str, yes: str, no: str, kind: lsp.MessageType = lsp.MessageType.Info) -> bool | None:
        """None if the editor cannot put a question, as Helix cannot."""
        params = lsp.ShowMessageRequestParams(kind, inert(question), [lsp.MessageActionItem(it) for it in (yes, no)])
        try:
            answer = await self._server.window_show_message_request_async(params)
        except JsonRpcException:
            return None
        return answer is not None and answer.title == yes

    async def choose(self, question: str, answers: Sequence[str]) -> str | None:
        """None if it is dismissed, or if the editor cannot put a question."""
        items = [lsp.MessageActionItem(inert(it)) for it in answers]
        asking = self._server.window_show_message_request_async(
            lsp.ShowMessageRequestParams(lsp.MessageType.Info, inert(question), items)
        )
        answer = await _answer(asyncio.wait_for(asking, None if self.abilities.asks else PATIENCE_SECONDS))
        return next((it for it in answers if answer and inert(it) == answer.title), None)

    async def pick(self, question: str, choices: Sequence[Choice]) -> str | None:
        """The chosen one's value. Standard LSP has only buttons, so it cannot ask for a file or a text."""
        if not self.abilities.guided:
            values = {it.label: it.value for it in choices if not it.asks}
            return values.get(await self.choose(question, [*values]) or "")
        shown = [
            asdict(it) | {name: inert(getattr(it, name)) for name in ("label", "description", "detail")}
            for it in choices
        ]
        return await self._text("gepa/pick", {"question": inert(question), "choices": shown})

    async def ask_key(self, variable: str, receiver: str) -> str | None:
        if not self.abilities.guided:
            self.tell(f"Set {variable} in the editor's environment, or in a .env file beside the config.")
            return None
        return await self._text("gepa/key", {"variable": inert(variable), "receiver": inert(receiver)})

    async def _text(self, method: str, params: object) -> str | None:
        answer = await _answer(self._server.protocol.send_request_async(method, params))
        return answer if isinstance(answer, str) else None

    async def apply(self, label: str, edit: lsp.WorkspaceEdit) -> bool:
        params = lsp.ApplyWorkspaceEditParams(edit, inert(label))
        patience = None if self.abilities.applies_edits else PATIENCE_SECONDS
        answer = await _answer(asyncio.wait_for(self._server.workspace_apply_edit_async(params), patience))
        return answer is not None and answer.applied

    async def show(self, uri: str) -> bool:
        if not self.abilities.shows_documents:
            return False
        answer = await _answer(self._server.window_show_document_async(lsp.ShowDocumentParams(uri, take_focus=True)))
        return answer is not None and answer.success

    def publish(self, params: dict[str, Any]) -> None:
        self._server.protocol.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    def refresh_lenses(self) -> None:
        if self.abilities.refreshes_lenses:
            self._server.workspace_code_lens_refresh(None)

    def status(self, status: dict[str, object]) -> None:
        if self.abilities.diff_view:
            self._server.protocol.notify("gepa/status", status)

    def progress(self, title: str) -> "WorkDone":
        return WorkDone(self, self._server, title)


class WorkDone:
    """A cancellable progress bar. The work never waits for the client to make room for it."""

    def __init__(self, client: Client, server: LanguageServer, title: str) -> None:
        self.token = uuid4().hex
        self._bars = server.work_done_progress
        self._open = False
        self._message = "starting"
        self._ending: lsp.WorkDoneProgressEnd | None = None
        if client.abilities.progress:
            client.spawn(self._begin(title))

    def report(self, message: str, fraction: float) -> None:
        self._message = message
        if self._open:
            report = lsp.WorkDoneProgressReport(
                cancellable=True, message=inert(message), percentage=int(fraction * 100)
            )
            self._bars.report(self.token, report)

    def end(self, message: str) -> None:
        self._ending = lsp.WorkDoneProgressEnd(message=inert(message))
        if self._open:
            self._bars.end(self.token, self._ending)

    async def _begin(self, title: str) -> None:
        await _answer(self._bars.create_async(self.token))
        if self.token in self._bars.tokens:
            begin = lsp.WorkDoneProgressBegin(
                inert(title), cancellable=True, message=inert(self._message), percentage=0
            )
            self._bars.begin(self.token, begin)
            self._open = True
            if self._ending:
                self._bars.end(self.token, self._ending)


async def _answer(request: Awaitable[_T]) -> _T | None:
    """None if the client answers with an error, as one that lacks the feature does, or not in time."""
    try:
        return await request
    except (JsonRpcException, TimeoutError):
        return None
