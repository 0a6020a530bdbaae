"""`check`: the editor's static diagnostics."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.projects import distinct, load_projects
from gepa_lsp.cli.terminal import err, out, print_json
from gepa_lsp.project.discovery import MISPLACED, files_under
from gepa_lsp.project.layers import is_config
from gepa_lsp.project.load import config_problems
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.plain import counted
from gepa_lsp.text.problems import Problem

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}
_GITHUB_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_GITHUB_PROPERTY = {**_GITHUB_MESSAGE, ":": "%3A", ",": "%2C"}


def check(paths: Sequence[Path], style: str, as_json: bool) -> Exit:
    if as_json and style != "text":
        raise click.UsageError("--json and --format both choose the output. Pass one of them.")
    prompts: dict[Path, Prompt] = {}
    problems: list[Problem] = []
    for project in load_projects(paths):
        prompts |= {prompt.address: prompt for prompt in project.prompts.values()}
        problems += project.problems
    configs = (it for path in paths for it in (files_under(path) if path.is_dir() else [path]) if is_config(it))
    problems = distinct([*problems, *(it for path in configs for it in config_problems(path) if it.code == MISPLACED)])
    counts = Counter(problem.severity for problem in problems)

    if as_json:
        print_json({"problems": [*map(_problem_json, problems)], "prompts": [*map(_prompt_json, prompts.values())]})
    elif style == "github":
        for problem in problems:
            out.say(_annotation(problem))
    else:
        out.problems(problems)
    found = f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}"
    err.say(f"Checked {counted(len(prompts), 'prompt')}: {found}.")
    return Exit.CHECK_FAILED if counts["error"] else Exit.DONE


def _problem_json(problem: Problem) -> dict[str, Any]:
    return {"file": str(problem.file), "line": problem.line, "severity": problem.severity, "message": problem.message}


def _prompt_json(prompt: Prompt) -> dict[str, Any]:
    return {
        "file": str(prompt.path),
        "prompt": str(prompt.address),
        "dialect": prompt.dialect,
        "components": list(prompt.components),
        "variables": prompt.variables,
    }


def _annotation(problem: Problem) -> str:
    # GitHub places an annotation by its path from the top of the checkout, whatever the step's folder.
    top = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())
    path = problem.file.relative_to(top) if problem.file.is_relative_to(top) else problem.file
    file = path.as_posix().translate(str.maketrans(_GITHUB_PROPERTY))
    message = problem.message.translate(str.maketrans(_GITHUB_MESSAGE))
    return f"::{_GITHUB_LEVELS[problem.severity]} file={file},line={problem.line},title=gepa-lsp::{message}"
