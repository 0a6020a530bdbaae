"""The variables that a run may read, and the keys among them that it must never write down."""

import io
import os
from collections.abc import Mapping

from dotenv import dotenv_values

from gepa_lsp.models.keys import hide_secrets, secrets_in
from gepa_lsp.project.snapshot import ModelChoice, Project
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.problems import BadInput, Problem


def redirect(choice: ModelChoice) -> str | None:
    """The address that a variable such as `OPENAI_BASE_URL` makes LiteLLM call, in place of the provider's own."""
    provider = choice.model.partition("/")[0].upper()
    return None if choice.api_base else os.getenv(f"{provider}_BASE_URL") or os.getenv(f"{provider}_API_BASE")


class Environment:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = dict(variables)
        self._secrets: list[str] = []

    def add_project(self, project: Project) -> None:
        """Take what the `.env` beside the config adds. The real environment wins."""
        path = project.root / ".env"
        try:
            text = decode(path.read_bytes()).text if path.is_file() else ""
        except OSError as error:
            message = f"Cannot read this file: {error.strerror}. Check its permissions."
            raise BadInput([Problem(path, 1, message)]) from error
        saved = dotenv_values(stream=io.StringIO(text), interpolate=False)
        self.variables = {name: value for name, value in saved.items() if value} | self.variables
        named = {project.model(role).api_key_env for role in ("task", "reflection", "judge")}
        self._secrets = secrets_in(self.variables, named)

    def hide(self, text: str) -> str:
        return hide_secrets(text, self._secrets)
