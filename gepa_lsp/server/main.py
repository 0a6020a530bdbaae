"""The entry point, and the table of what the server answers."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.protocol import default_converter

from gepa_lsp.editor import commands

if TYPE_CHECKING:
    from gepa_lsp.server.session import Session

# Each request's method of `Features` or `Panels`, and the options that it is declared with.
_REQUESTS: dict[str, tuple[str, object]] = {
    lsp.TEXT_DOCUMENT_CODE_ACTION: (
        "code_actions",
        lsp.CodeActionOptions(code_action_kinds=["quickfix", "refactor", "refactor.rewrite"], resolve_provider=True),
    ),
    lsp.CODE_ACTION_RESOLVE: ("resolve", None),
    lsp.TEXT_DOCUMENT_CODE_LENS: ("code_lenses", None),
    lsp.TEXT_DOCUMENT_HOVER: ("hover", None),
    lsp.TEXT_DOCUMENT_COMPLETION: ("completion", lsp.CompletionOptions(trigger_characters=["{", "[", '"'])),
    lsp.TEXT_DOCUMENT_DEFINITION: ("definition", None),
    "gepa/prompts": ("prompts", None),
    "gepa/candidates": ("candidates", None),
    "gepa/diff": ("diff", None),
    "gepa/runs": ("runs", None),
    "gepa/examples": ("examples", None),
    "gepa/report": ("report", None),
}


class _Server(LanguageServer):
    introduction: lsp.InitializeParams

    @cached_property
    def session(self) -> "Session":
        """Made on first use, so that `initialize` waits for no import but pygls."""
        from gepa_lsp.server.session import Session

        # A full collection holds up every request, and most of its time went on what the imports had made.
        gc.freeze()
        return Session(self, self.introduction)

    def report_server_error(self, error: Exception, source: object) -> None:
        """To the log only: a fault that comes back with every keystroke must not open a message each time."""
        logging.getLogger(__name__).error("A message could not be handled.", exc_info=error)


def serve() -> None:
    """Serve one editor on stdio until it leaves."""
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    # The protocol keeps the real stdout to itself, so that no stray print can corrupt it.
    protocol = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Python's own handler would wait for the thread that is reading stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Analysis runs on threads, and a message crosses threads several times before it is answered.
    sys.setswitchinterval(0.001)
    _build().start_io(sys.stdin.buffer, protocol)


def _build() -> _Server:
    converter = default_converter()  # type: ignore[no-untyped-call]
    # The publisher makes these as JSON already.
    converter.register_unstructure_hook(lsp.PublishDiagnosticsParams, lambda params: params)
    sync = lsp.TextDocumentSyncKind.Incremental
    server = _Server("gepa-lsp", version("gepa-lsp"), sync, converter_factory=lambda: converter)

    @server.feature(lsp.INITIALIZE)
    def initialize(params: lsp.InitializeParams) -> None:
        server.introduction = params

    @server.feature(lsp.SHUTDOWN)
    async def shutdown(_: None) -> None:
        if "session" in vars(server):
            await server.session.close()

    @server.feature(lsp.WINDOW_WORK_DONE_PROGRESS_CANCEL)
    def cancel(params: lsp.WorkDoneProgressCancelParams) -> None:
        server.session.jobs.cancel_progress(params.token)

    # In place of pygls's own handlers: it counts lines differently from LSP, so its changes would corrupt some buffers.
    take_over = server.protocol.fm.add_builtin_feature
    take_over(lsp.TEXT_DOCUMENT_DID_OPEN, lambda params: server.session.workspace.opened(params))
    take_over(lsp.TEXT_DOCUMENT_DID_CHANGE, lambda params: server.session.workspace.edited(params))
    take_over(lsp.TEXT_DOCUMENT_DID_CLOSE, lambda params: server.session.workspace.closed(params))
    server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)(lambda params: server.session.workspace.saved(params))
    server.feature(lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)(lambda _: server.session.workspace.refresh())

    def request(name: str) -> Callable[[Any], Awaitable[Any]]:
        async def answer(params: Any) -> Any:
            return await server.session.answer(name, params)

        return answer

    def command(name: str) -> Callable[..., Awaitable[Any]]:
        async def carry_out(*arguments: Any) -> Any:
            return await server.session.commands.carry_out(name, *arguments)

        return carry_out

    for method, (name, options) in _REQUESTS.items():
        server.feature(method, options)(request(name))
    for name in commands.ON_SERVER:
        server.command(name)(command(name))
    return server
