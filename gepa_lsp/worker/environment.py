"""The variables that a run may read, and the keys among them that it must never write down."""

from collections.abc import Mapping

from dotenv import dotenv_values

from gepa_lsp.models.keys import hide_secrets, secrets_in
from gepa_lsp.project.snapshot import Project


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
        self._secrets = secrets_in(self.variables, named)

    def hide(self, text: str) -> str:
        return hide_secrets(text, self._secrets)
