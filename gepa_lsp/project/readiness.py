"""What stops each kind of run. A problem's code says which kinds it leaves alone."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from gepa_lsp.engine.strategy import plan
from gepa_lsp.engine.task import Split
from gepa_lsp.models.base import Role
from gepa_lsp.models.recommended import USUAL
from gepa_lsp.project.formats.open import TEXT_SUFFIXES
from gepa_lsp.project.names import listed
from gepa_lsp.text.problems import Problem

if TYPE_CHECKING:
    from gepa_lsp.project.snapshot import Project

Kind = Literal["optimize", "evaluate", "draft"]

SEARCH_OPTION, BUDGET, ABSENT_DATA, NO_TASK_MODEL = "search-option", "budget", "absent-data", "no-model"
# A request that the model in this role is known to refuse.
REFUSED_BY_ROLE = {role: f"refused-{role}" for role in ("task", "reflection", "judge")}
_HARMLESS = {
    "evaluate": {SEARCH_OPTION, BUDGET, REFUSED_BY_ROLE["reflection"]},
    # The budget is checked anew, as the command may bring its own.
    "optimize": {BUDGET},
    "draft": {SEARCH_OPTION, BUDGET, ABSENT_DATA, REFUSED_BY_ROLE["task"], REFUSED_BY_ROLE["judge"]},
}


def blockers(project: "Project", kind: Kind, splits: Sequence[Split], max_metric_calls: int | None) -> list[Problem]:
    harmless = _HARMLESS[kind] | ({NO_TASK_MODEL} if kind == "draft" and project.model("reflection").model else set())
    if found := [problem for problem in project.problems if problem.stops_a_run and problem.code not in harmless]:
        return found
    if kind == "draft":
        return [*_nowhere_to_draft(project), *_no_model(project, "reflection")]
    if project.judged and (found := [*_no_model(project, "judge")]):
        return found
    if kind == "evaluate":
        return [] if any(project.splits[split] for split in splits) else [_no_rows(project, splits[0])]
    needed: tuple[Split, ...] = ("train", "val")
    found = [_no_rows(project, split) for split in needed if not project.splits[split]]
    found += _nothing_to_rewrite(project)
    found += _no_model(project, "reflection")
    return list(dict.fromkeys(found)) or list(small_budget(project, max_metric_calls))


def small_budget(project: "Project", max_metric_calls: int | None = None) -> Iterator[Problem]:
    train, val = len(project.splits["train"]), len(project.splits["val"])
    cap = max_metric_calls or project.settings.optimize.max_metric_calls
    minimum = plan(project.options(), train, val).minimum if train and val else 0
    if cap < minimum:
        message = (
            f"A budget of {cap} metric calls cannot pay for one rewrite: with {val} validation rows the minimum is "
            f"{minimum}. Raise `max_metric_calls` in [optimize], or use fewer validation rows."
        )
        key = ("optimize", "max_metric_calls")
        yield project.layers.problem(key, message, code=BUDGET, instead=[] if max_metric_calls else [str(minimum)])


def _no_model(project: "Project", role: Role) -> Iterator[Problem]:
    """A command needs no task model, so there may be none to borrow."""
    if not project.model(role).model:
        yield project.layers.problem((role,), f'Name a model for this: add `model = "{USUAL.reflection}"` to [{role}].')


def _no_rows(project: "Project", split: Split) -> Problem:
    dataset = next((dataset for dataset in project.datasets if dataset.split in (split, None)), None)
    if dataset is None:
        message = f'There is no `{split}` set. Add `{split} = "{split}.jsonl"` to [data].'
        return project.layers.problem(("data",), message)
    key = ("data", dataset.split or "path")
    if dataset.split is None and any(project.splits.values()):
        return project.layers.problem(key, f"There are too few rows to make a `{split}` set of them. Add more.")
    return project.layers.problem(key, f"`{dataset.path.name}` has no rows yet. Add some, or have examples drafted.")


def _nothing_to_rewrite(project: "Project") -> Iterator[Problem]:
    if not project.slots:
        lead = next(iter(project.prompts.values()))
        message = (
            "No message has prose of its own to rewrite. Write an instruction, "
            f"or choose among {listed(lead.texts)} with `components` in [optimize]."
        )
        yield Problem(lead.path, lead.line, message)


def _nowhere_to_draft(project: "Project") -> Iterator[Problem]:
    targets = [dataset for dataset in project.datasets if dataset.split != "test"]
    if not targets:
        yield project.layers.problem(
            ("data",), "Drafted rows need a file. Set `path`, or `train` and `val`, in [data]."
        )
    for dataset in targets:
        if dataset.path.suffix.lower() not in TEXT_SUFFIXES:
            message = "Rows cannot be added to a workbook or to Parquet. Save it as CSV or JSONL, and name that here."
            yield project.layers.problem(("data", dataset.split or "path"), message)
        elif dataset.derived:
            message = "Rows cannot be drafted in this file's shape: a chat log, promptfoo tests or dotted paths."
            yield project.layers.problem(("data", dataset.split or "path"), f"{message} Use a file with plain columns.")
