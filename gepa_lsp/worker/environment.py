"""The variables that a run may read, and the keys among them that it must never write down."""

import io
import os
from collections.abc import Mapping

from dotenv import dotenv_values

from gepa_lsp.models.keys import hide_secrets, secrets_in
from gepa_lsp.project.snapshot import ModelChoice, Project
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.problems import BadInput, Problem


def redirect(choice: ModelChoice, variables: Mapping[str, str | None] = os.environ) -> str | None:
    """The address that a variable such as `OPENAI_BASE_URL` makes LiteLLM call, in place of the provider's own."""
    provider = choice.model.partition("/")[0].upper()
    return None if choice.api_base else variables.get(f"{provider}_BASE_URL") or variables.get(f"{provider}_API_BASE")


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
        choices = [project.model(role) for role in ("task", "reflection", "judge")]
        self._secrets = secrets_in(self.variables, {choice.api_key_env for choice in choices})
        for choice in choices:
            # Only the config may name a host, since the user is asked about those. Ignoring this one would send
            # a proxy's key to the provider.
            if redirect(choice, saved) and not redirect(choice):
                message = (
                    f"`.env` gives {choice.model} another address, but only keys are read from it. Put the address in "
                    "`api_base` and the key's variable in `api_key_env`, or take the address out of `.env`."
                )
                raise BadInput([Problem(choice.file, choice.line, message)])

    def hide(self, text: str) -> str:
        return hide_secrets(text, self._secrets)
