"""The parts of a running server, put together."""

import asyncio
from typing import Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from gepa_lsp.editor.diagnostics import located
from gepa_lsp.server.call import Call, Details
from gepa_lsp.server.client import Client, surviving
from gepa_lsp.server.commands import Commands
from gepa_lsp.server.documents import address_of
from gepa_lsp.server.features import Features
from gepa_lsp.server.jobs import Jobs
from gepa_lsp.server.panels import Panels
from gepa_lsp.server.publisher import Publisher
from gepa_lsp.server.watcher import Watcher
from gepa_lsp.server.workspace import Workspace
from gepa_lsp.text.problems import BadInput


class Session:
    def __init__(self, server: LanguageServer, introduction: lsp.InitializeParams) -> None:
        self._client = Client(server, introduction)
        self.workspace = Workspace(server)
        self._publisher = Publisher(self._client, self.workspace)
        self._watcher = Watcher(self.workspace.refresh)
        self.jobs = Jobs(self._client, self.workspace, self._publisher)
        self.commands = Commands(self._client, self.workspace, self.jobs)
        self._client.spawn(self._follow())
        self._client.spawn(self._watcher.run())

    async def answer(self, feature: str, params: Any) -> Any:
        """From one snapshot that has every change sent before the request."""
        named = getattr(params, "data", None) if feature == "resolve" else getattr(params, "text_document", params)
        path = address_of(named.get("uri") if isinstance(named, dict) else getattr(named, "uri", None))
        if path is None:
            return params if feature == "resolve" else None
        if feature in Panels.REQUESTS:
            self.workspace.keep(path)
        elif feature != "code_lenses":
            # Editors ask for lenses also in files that the user is not in.
            self.workspace.touch(path)
        snapshot = await self.workspace.snapshot()
        try:
            if feature not in Panels.REQUESTS:
                features = Features(snapshot, self._client.abilities, path)
                return await asyncio.to_thread(getattr(features, feature), params)
            if path not in snapshot.views:
                return None
            call = Call(snapshot.views[path], snapshot.documents, Details.model_validate(params))
            return await asyncio.to_thread(getattr(Panels(call), feature))
        except BadInput as error:
            self._client.tell(located(error.problems, path.parent), lsp.MessageType.Error)
            return None

    async def close(self) -> None:
        await self._client.close()
        await self.jobs.close()

    async def _follow(self) -> None:
        while True:
            await self.workspace.changed()
            with surviving():
                snapshot = await self._publisher.publish()
                self._watcher.watch(self.workspace.watched(snapshot))
                self.commands.offer_resumes(snapshot)
