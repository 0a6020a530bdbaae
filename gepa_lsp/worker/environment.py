"""The variables that a run may read, and the keys among them that it must never write down."""

import re
from collections.abc import Mapping

from dotenv import dotenv_values

from gepa_lsp.project.snapshot import Project

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Shorter values are stand-ins such as "none", and hiding those would garble ordinary text.
_SECRET_LENGTH = 12


class Environment:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = dict(variables)
        self._secrets: list[str] = []

    def add_project(self, project: Project) -> None:
        """Take what the `.env` beside the config adds. The real environment wins."""
        path = project.root / ".env"
        saved = dotenv_values(path, encoding="utf-8-sig", interpolate=False) if path.is_file() else {}
        self.variables = {name: value for name, value in saved.items() if value} | self.variables
        named = {project.model(role).api_key_env for role in ("task", "reflection", "judge")}
        self._secrets = [
            value
            for name, value in self.variables.items()
            if (name in named or _SECRET_NAME.search(name)) and len(value) >= _SECRET_LENGTH
        ]

    def hide(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden key]")
        return text
