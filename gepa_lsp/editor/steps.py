"""What a project still lacks before it can run, as steps that a user can take without editing the config."""

from collections.abc import Sequence
from typing import Literal

from gepa_lsp.editor import commands
from gepa_lsp.editor.items import Command
from gepa_lsp.models.base import LOCAL_PREFIX
from gepa_lsp.models.catalog import provider_of
from gepa_lsp.models.recommended import RECOMMENDED
from gepa_lsp.project.columns import Needs
from gepa_lsp.project.formats.table import Table
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.roles import ModelChoice
from gepa_lsp.project.shapes import Shaped
from gepa_lsp.project.snapshot import Dataset, Project
from gepa_lsp.text.problems import Problem

Step = Literal["config", "data", "columns", "model", "key"]
_TITLES: dict[Step, str] = {
    "config": "Set up",
    "data": "Pick the dataset",
    "columns": "Map the columns",
    "model": "Pick a model",
    "key": "Enter the key",
}


def next_step(project: Project, kind: Kind) -> Step | None:
    """None if the project can run, or if only an edit can mend it."""
    if not (blockers := project.blockers(kind)):
        return None
    if not project.config_files:
        return "config" if all(problem.code == "no-config" for problem in blockers) else None
    if not project.config_is_whole:
        return None
    if any(unmapped(project, dataset) for dataset in project.datasets):
        return "columns"
    # A file whose rows cannot be read has none either, and its own errors say why.
    is_faulty = any(problem.file == it.path != project.path for problem in blockers for it in project.datasets)
    if kind != "draft" and not is_faulty and (not project.datasets or empty_dataset(project)):
        return "data"
    return "model" if not all(choice.model for choice in project.models().values()) else None


def empty_dataset(project: Project) -> Dataset | None:
    for dataset in project.datasets:
        if not (project.splits[dataset.split] if dataset.split else any(project.splits.values())):
            return dataset
    return None


def unmapped(project: Project, dataset: Dataset) -> list[str]:
    """The placeholders, and last the reference, that no column of the dataset answers."""
    needs, table = Needs(project), Table(dataset.columns)
    found, names = needs.found(table), [*sorted(needs.prompt.required if needs.prompt else ())]
    if needs.is_prose and len(needs.spare(Shaped(table))) != 1 and "history" not in table.columns:
        names.append("input")
    names += [needs.expected] * needs.needs_reference
    return [name for name in names if name not in found] if dataset.columns else []


def key_variables(choice: ModelChoice) -> Sequence[str]:
    """Those that its key may be in. An `api_base` gets none but the one that the config names."""
    if choice.api_key_env or choice.api_base or not choice.model or choice.model.startswith(LOCAL_PREFIX):
        return [choice.api_key_env] if choice.api_key_env else []
    provider = provider_of(choice.model)
    return RECOMMENDED[provider].variables if provider in RECOMMENDED else [f"{provider.upper()}_API_KEY"]


def buttons(project: Project, kind: Kind, stopped: Command, problem: Problem) -> list[Command]:
    """For the command that `problem` has `stopped`, which is given again after the step."""
    found = [step] if (step := next_step(project, kind)) else []
    at_fault = [it for it in project.models().values() if (it.file, it.line) == (problem.file, problem.line)]
    if at_fault and not found:
        is_about_key = any(name in problem.message for it in at_fault for name in key_variables(it))
        found += ["key"] if is_about_key else []
        found += ["model"] if at_fault[0].model in problem.message else []
    then = {**(stopped.details or {}), "then": stopped.name}
    listed = [Command(_TITLES[it], commands.SET_UP, project.path, {**then, "step": it}) for it in found]
    if step == "data" and not project.blockers("draft"):
        listed.append(Command("Draft examples", commands.DRAFT, project.path))
    return listed
