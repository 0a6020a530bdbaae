"""The variables that a run may read, and the keys among them that it must never write down."""

from collections.abc import Collection, Mapping

from gepa_lsp.models.keys import hide_secrets, secrets_in
from gepa_lsp.models.providers import redirect
from gepa_lsp.project.dotenv import saved_variables
from gepa_lsp.project.snapshot import Project
from gepa_lsp.text.problems import BadInput, Problem


class Environment:
    def __init__(self, variables: Mapping[str, str], from_editor: Collection[str] = ()) -> None:
        self.variables, self._from_editor = dict(variables), from_editor
        self._secrets: list[str] = []
        # Where each variable's value comes from, as the end of a sentence.
        self.sources: dict[str, str] = {}

    def add_project(self, project: Project) -> None:
        """Take what the `.env` beside the config adds. The real environment wins."""
        saved, choices = saved_variables(project.root), project.models().values()
        self.sources = dict.fromkeys(saved, "`.env` sets")
        for name, value in self.variables.items():
            source = "you entered in the editor" if name in self._from_editor else "the environment sets"
            self.sources[name] = source + " in place of `.env`" * (saved.get(name, value) != value)
        self.variables = saved | self.variables
        self._secrets = secrets_in(self.variables, {choice.api_key_env for choice in choices})
        for choice in choices:
            # Only the config may name a host, since the user is asked about those. Ignoring this one would send
            # a proxy's key to the provider.
            if redirect(choice.spec, saved) and not redirect(choice.spec):
                message = (
                    f"`.env` gives {choice.model} another address, but only keys are read from it. Put the address in "
                    "`api_base` and the key's variable in `api_key_env`, or take the address out of `.env`."
                )
                raise BadInput([Problem(choice.file, choice.line, message)])

    def hide(self, text: str) -> str:
        return hide_secrets(text, self._secrets)
