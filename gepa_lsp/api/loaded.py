"""`load()`: a prompt for the user's application, which then sends what was scored."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gepa_lsp.models import keys
from gepa_lsp.models.arguments import arguments
from gepa_lsp.models.base import SetupError
from gepa_lsp.models.catalog import provider_of
from gepa_lsp.project.chats import HISTORY
from gepa_lsp.project.dotenv import saved_variables
from gepa_lsp.project.load import load_prompts
from gepa_lsp.project.snapshot import Project
from gepa_lsp.text.problems import BadInput


@dataclass(frozen=True)
class LoadedPrompt:
    _project: Project = field(repr=False)

    def request(self, /, **values: Any) -> dict[str, Any]:
        """The keyword arguments for `litellm.completion`. Raises ValueError if a value is missing or does not fit."""
        project = self._project
        choice = project.model("task", project.name)
        prompt = project.prompt
        unused = [name for name in values if name not in (*prompt.variables, HISTORY, *prompt.optional_columns)]
        if "input" in prompt.optional_columns and "input" not in values and unused:
            # As in a dataset, a lone value with another name is the input.
            if unused[1:]:
                raise ValueError(f"Which of {', '.join(unused)} is the user's message? Pass it as `input`.")
            values["input"] = values[unused[0]]
        try:
            asks = "input" in values or any(name.startswith("user") for name in prompt.messages)
            messages = project.conversation(prompt, values, "before" if asks else "after")
            found = arguments(choice.traits, messages, choice.settings)
            if choice.api_base or choice.api_key_env:
                env = saved_variables(project.root) | dict(os.environ)
                variable = keys.key_variable(choice.spec, provider_of(choice.model), (), env)
                found["api_key"] = keys.key_to_send(choice.spec, variable, env)
        except (BadInput, SetupError) as error:
            raise ValueError(str(error)) from None
        given = {"api_base": choice.api_base, "timeout": choice.timeout}
        return {name: value for name, value in (found | given).items() if value is not None and value != ""}


def load(prompt: str | os.PathLike[str]) -> LoadedPrompt:
    """Read a prompt file, or a string as "FILE:NAME", with its config. Raises ValueError if either has an error."""
    project = load_prompts(Path(prompt))
    if problems := [problem for problem in project.problems if problem.stops_a_run]:
        raise ValueError("\n".join(map(str, problems)))
    return LoadedPrompt(project)
