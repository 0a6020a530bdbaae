"""Asks before a run executes a project's code or calls a server that its config names, and remembers a yes."""

import hashlib
import logging
import os
import secrets
from pathlib import Path

from lsprotocol import types as lsp
from platformdirs import user_state_path

from gepa_lsp.project.snapshot import Project
from gepa_lsp.server.client import Client


class CannotAsk(Exception):
    """The editor cannot put the question. A command that brings `consent` back stands for a yes to `plans`."""

    def __init__(self, plans: str, consent: str) -> None:
        self.plans, self.consent = plans, consent


class Trust:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._allowed: set[Path] = set()
        self._consents: dict[str | None, Path] = {}

    async def allows(self, project: Project, consent: str | None) -> bool:
        """Raises CannotAsk."""
        reach = project.reach()
        if not reach.code and not reach.remote:
            return True
        # Outside the repository, so that a clone cannot arrive already trusted.
        name = hashlib.sha256(os.fsencode(project.root) + reach.fingerprint.encode()).hexdigest()
        marker = user_state_path("gepa-lsp", appauthor=False) / "trusted" / name
        if marker in self._allowed or os.path.exists(marker):  # noqa: PTH110 (Path.exists may raise)
            return True
        if self._consents.get(consent) != marker:
            parts = [f"run {' and '.join(reach.code)} on this computer"] if reach.code else []
            parts += [f"send your prompt and data to {' and '.join(reach.remote)}"] if reach.remote else []
            plans = ", and ".join(parts)
            question = f"The project in {project.root} will {plans}. Allow this until any of it changes?"
            answer = await self._client.ask(question, "Allow", "Don't run", lsp.MessageType.Warning)
            if answer is None:
                self._consents[consent := secrets.token_hex(8)] = marker
                raise CannotAsk(plans, consent)
            if not answer:
                return False
        self._remember(marker, project.root)
        return True

    def _remember(self, marker: Path, root: Path) -> None:
        self._allowed.add(marker)
        try:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.write_bytes(os.fsencode(root))
        except OSError as error:
            logging.getLogger(__name__).warning("Cannot remember the answer once the server has ended: %s", error)
