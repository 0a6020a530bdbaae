"""What to ask before a run executes a project's code or calls a server that it names, and the memory of a yes."""

import hashlib
import logging
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path

from gepa_lsp.project.snapshot import Project


@dataclass(frozen=True)
class Question:
    """Whether the project in `root` may do `plans`. A command that brings `consent` back stands for a yes."""

    root: Path
    plans: str
    consent: str
    marker: Path

    @property
    def text(self) -> str:
        return f"The project in {self.root} will {self.plans}. Allow this until any of it changes?"


class Trust:
    def __init__(self) -> None:
        self._allowed: set[Path] = set()
        self._asked: dict[Path, Question] = {}

    def question(self, project: Project) -> Question | None:
        """None if the project may run as it is."""
        reach = project.reach()
        if not reach.code and not reach.remote:
            return None
        # Outside the repository, so that a clone cannot arrive already trusted.
        name = hashlib.sha256(os.fsencode(project.root) + reach.fingerprint.encode()).hexdigest()
        marker = user_state_path("gepa-lsp", appauthor=False) / "trusted" / name
        if marker in self._allowed or os.path.exists(marker):  # noqa: PTH110 (Path.exists may raise)
            return None
        parts = [f"run {' and '.join(reach.code)} on this computer"] if reach.code else []
        parts += [f"send your prompt and data to {' and '.join(reach.remote)}"] if reach.remote else []
        return self._asked.setdefault(
            marker, Question(project.root, ", and ".join(parts), secrets.token_hex(8), marker)
        )

    def allow(self, question: Question) -> None:
        self._allowed.add(marker := question.marker)
        try:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.write_bytes(os.fsencode(question.root))
        except OSError as error:
            logging.getLogger(__name__).warning("Cannot remember the answer once the server has ended: %s", error)
