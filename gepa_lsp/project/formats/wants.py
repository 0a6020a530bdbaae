"""Which of a project's columns are read as the text that a file shows, and which as the values that it stores."""

from typing import Any

from gepa_lsp.project.columns import Needs
from gepa_lsp.project.formats.spellings import Wants
from gepa_lsp.project.names import fold
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.spelled import Purpose, Want, variable_wants
from gepa_lsp.text.paths import steps_of


def column_wants(project: Project, needs: Needs) -> Wants:
    prompt, scorers = needs.prompt, {scorer.type for scorer in project.scorers}
    by_source = dict.fromkeys(needs.names, Want("text" if prompt else "computed"))
    if prompt:
        variables = variable_wants(prompt.source, prompt.uses, prompt.settings.input_schema)
        by_source |= {needs.source(name): want for name, want in variables.items()}
    compared: Purpose = (
        "value" if scorers & {"number", "json", "tool_call"} else "computed" if "python" in scorers else "reference"
    )
    by_source[needs.source(needs.expected)] = Want(compared, prompt and prompt.settings.output_schema)
    roots: dict[str, Want] = {}
    for source, want in by_source.items():
        if len(steps := steps_of(source)) > 1:
            _put(roots.setdefault(fold(steps[0]), Want("text", {})).schema, [*steps[1:]], want)
    named = roots | {fold(source): want for source, want in by_source.items()}
    if not prompt or "python" in scorers:
        return Wants(named, Want("computed"))
    return Wants(named, Want("text") if prompt.reads_row or needs.is_prose else None)


def _put(schema: Any, steps: list[str], want: Want) -> None:
    """Write `want` into `schema` at the end of a dotted path."""
    keys = [key for step in steps for key in (["items"] if step.lstrip("-").isdigit() else ["properties", step])]
    for key in keys[:-1]:
        schema = schema.setdefault(key, {}) if isinstance(schema, dict) else None
    if isinstance(schema, dict):
        schema[keys[-1]] = want
