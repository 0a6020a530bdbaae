"""`render`: the request that one row makes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from gepa_lsp.cli.projects import refuse_errors
from gepa_lsp.cli.terminal import err, out, place, print_json
from gepa_lsp.engine.task import Split
from gepa_lsp.models.base import Message
from gepa_lsp.models.schemas import schema_in
from gepa_lsp.project.load import load
from gepa_lsp.project.roles import ModelChoice
from gepa_lsp.project.shown import judge_requests
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.output import said
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.plain import counted
from gepa_lsp.text.problems import BadInput, Problem


def render(prompt: Path, split: Split, row: int, values: dict[str, Any] | None, judge: bool, as_json: bool) -> None:
    project = load(prompt)
    name, parsed = project.name, project.prompt
    refuse_errors(parsed.problems)
    if judge:
        _render_judge(project, split, row, values, as_json)
        return
    messages = _for_row(project, parsed, split, row) if values is None else _for_values(parsed, values)
    err.problems(problem for problem in parsed.problems if problem in project.problems)
    (_print if as_json else _show)(project.model("task", name), messages)


def _render_judge(project: Project, split: Split, row: int, values: dict[str, Any] | None, as_json: bool) -> None:
    if values is not None:
        raise click.UsageError("--judge shows the request for a row of the dataset, so it does not take --input.")
    refuse_errors(project.problems)
    if not project.judged:
        raise BadInput([Problem(*project.locate("scorer"), 'No scorer has `type = "judge"`, so no judge is asked.')])
    for messages in judge_requests(project, _row(project, split, row)).values():
        (_print if as_json else _show)(project.model("judge"), messages)


def _print(choice: ModelChoice, messages: Sequence[Message]) -> None:
    schema = schema_in(choice.settings.get("response_format"))
    print_json({"messages": messages, "model": choice.model or None, "settings": choice.settings, "schema": schema})


def _show(choice: ModelChoice, messages: Sequence[Message]) -> None:
    if choice.model:
        out.say((f"{choice.model} {json.dumps(choice.settings, ensure_ascii=False)}", "dim"))
    for message in messages:
        out.say((f"--- {message['role']} ---", "bold cyan"))
        out.say(said(message))


def _for_row(project: Project, prompt: Prompt, split: Split, row: int) -> list[dict[str, Any]]:
    refuse_errors(project.problems)
    if not any(project.splits.values()):
        return _for_values(prompt, {})
    example = _row(project, split, row)
    # A program's function may give a prompt values that no row holds.
    return _for_values(prompt, {**example.row}) if project.settings.program else project.messages(example)


def _row(project: Project, split: Split, row: int) -> Example:
    rows = project.splits[split]
    if row > len(rows):
        message = f"The {split} set has {counted(len(rows), 'row')}. Choose another --row or --split, or pass --input."
        raise BadInput([Problem(*project.locate("data", split), message)])
    example = rows[row - 1]
    err.say((f"The row at {place(example)}", "dim"))
    return example


def _for_values(prompt: Prompt, values: dict[str, Any]) -> list[dict[str, Any]]:
    if missing := [use for use in prompt.uses if use.name in prompt.required - values.keys()]:
        wanted = json.dumps(dict.fromkeys((name for name in prompt.variables if name in prompt.required), "..."))
        message = f"There is no value for `{missing[0].name}`. Pass --input '{wanted}'."
        raise BadInput([Problem(prompt.path, Lines(prompt.source).number(missing[0].span.start), message)])
    return prompt.render(values)
