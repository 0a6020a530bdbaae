"""Asks before a run executes a project's code or calls a server that its config names, and remembers a yes."""

import hashlib
import logging
import os
from pathlib import Path

from lsprotocol import types as lsp
from platformdirs import user_state_path

from gepa_lsp.project.snapshot import Project
from gepa_lsp.server.client import Client


class Trust:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._allowed: set[Path] = set()

    async def allows(self, project: Project) -> bool:
        reach = project.reach()
        if not reach.code and not reach.remote:
            return True
        # Outside the repository, so that a clone cannot arrive already trusted.
        name = hashlib.sha256(os.fsencode(project.root) + reach.fingerprint.encode()).hexdigest()
        answer = user_state_path("gepa-lsp", appauthor=False) / "trusted" / name
        if answer in self._allowed or os.path.exists(answer):  # noqa: PTH110 (Path.exists may raise)
            return True
        plans = [f"run {' and '.join(reach.code)} on this computer"] if reach.code else []
        plans += [f"send your prompt and data to {' and '.join(reach.remote)}"] if reach.remote else []
        question = f"The project in {project.root} will {', and '.join(plans)}. Allow this until any of it changes?"
        if not await self._client.ask(question, "Allow", "Don't run", lsp.MessageType.Warning):
            return False
        self._allowed.add(answer)
        try:
            answer.parent.mkdir(parents=True, exist_ok=True)
            answer.write_bytes(os.fsencode(project.root))
        except OSError as error:
            logging.getLogger(__name__).warning("Cannot remember the answer beyond this session: %s", error)
        return True
