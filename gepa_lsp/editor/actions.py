"""Code actions and code lenses."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Protocol

from gepa_lsp.editor import commands
from gepa_lsp.editor.diagnostics import headline
from gepa_lsp.editor.items import Action, Command
from gepa_lsp.editor.offers import Misfit, Offer, name_of, offers
from gepa_lsp.editor.view import View
from gepa_lsp.meaning.summary import in_brief
from gepa_lsp.project.row_edits import set_cell
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.parse import prompt_name
from gepa_lsp.text.address import string_name
from gepa_lsp.text.plain import counted, excerpt
from gepa_lsp.text.problems import BadInput, Problem


class Frontend(Protocol):
    """Whether the editor has a diff view of its own, and whether it can put the questions of the set-up."""

    @property
    def diff_view(self) -> bool: ...
    @property
    def guided(self) -> bool: ...


def prompt_actions(view: View, here: Sequence[Action], editor: Frontend) -> list[Action]:
    """Better candidates, then the actions for the place `here`, then commands, then the other candidates."""
    prompt, tried, diff_view = view.project.path, list(offers(view)), editor.diff_view
    found, others = [offer for offer in tried if isinstance(offer, Offer)], _run_commands(view, editor)
    if found and not diff_view:
        title = f"Show diff of {name_of(found[0].candidate)}"
        others.insert(0, Command(title, commands.SHOW_DIFF, prompt, found[0].ids))
    if tried and isinstance(tried[0], Misfit):
        others.append(_explanation(view, tried[0]))
    if view.search and diff_view:
        others.append(Command("Show report", commands.SHOW_REPORT, prompt))
    if view.project.config:
        others.append(Command("Preview the request", commands.PREVIEW, prompt))
        if not view.runs.running:
            others.append(Command("Shorten prompt", commands.SHORTEN, prompt))
            others.append(Command("Draft examples", commands.DRAFT, prompt))
            if view.scores:
                others.append(Command("Evaluate prompt without the cache", commands.EVALUATE, prompt, {"fresh": True}))
    return [
        *(action for offer in found if offer.better for action in _candidate(offer, diff_view)),
        *here,
        *(
            Action(it.title, "quickfix" if it.name in (commands.INIT, commands.SET_UP) else "refactor", command=it)
            for it in others
        ),
        *(action for offer in found if not offer.better for action in _candidate(offer, diff_view)),
        *_earlier(view, diff_view),
    ]


def _earlier(view: View, diff_view: bool) -> Iterator[Action]:
    """The winners of the other recent runs, without scores, since today's rows may not be theirs."""
    for record in view.searches:
        if record is not view.search and (best := record.state.best) and best.index:
            what = f"{name_of(best)} of the earlier run {record.run.id}: {in_brief(record)}"
            details = {"run": record.run.id, "candidate": best.index}
            verb, name = ("Review", commands.REVIEW) if diff_view else ("Apply", commands.APPLY)
            yield Action(f"{verb} {what}", "refactor", command=Command(what, name, view.project.path, details))


def invitation(prompt: Path) -> Action:
    title = f"Optimize {prompt_name(prompt) if string_name(prompt) else prompt.name} as a prompt"
    return Action(title, "refactor", command=Command(title, commands.OPTIMIZE, prompt))


def fixes(problems: Iterable[Problem], file: Path, lines: range) -> list[Action]:
    found = (fix for problem in problems if problem.line in lines and problem.file == file for fix in problem.fixes)
    return [Action(fix.title, "quickfix", {file: fix.edits}) for fix in dict.fromkeys(found)]


def row_actions(view: View, example: Example, source: str) -> list[Action]:
    """`source` is the text of the example's file."""
    prompt, details = view.project.path, {"file": example.file, "line": example.line}
    preview = Command(f"Preview the request of {prompt.name} for this row", commands.PREVIEW, prompt, details)
    disagree = Command("Disagree with this score", commands.DISAGREE, prompt, details)
    is_scored = view.scores and view.scores.of(example) and example.file != prompt
    return [
        *_accept_output(view, example, source),
        *([Action(disagree.title, "quickfix", command=disagree)] if is_scored else []),
        Action(preview.title, "refactor", command=preview),
    ]


def lenses(view: View, editor: Frontend) -> list[Command]:
    """All for the prompt's first line."""
    if view.quiet:
        return []
    prompt, found = view.project.path, _run_commands(view, editor)
    best = next(offers(view), None)
    review = commands.REVIEW if editor.diff_view else commands.SHOW_DIFF
    if view.scores and view.scores.outdated and not view.runs.running:
        found.append(Command(f"{headline(view, view.scores)} · score this text", commands.EVALUATE, prompt))
    elif view.scores:
        found.append(Command(headline(view, view.scores), review, prompt))
    if isinstance(best, Misfit):
        found.append(_explanation(view, best))
    elif best and best.better:
        pool = counted(len(best.record.state.candidates) - 1, "candidate")
        found.append(Command(f"Best of {pool}: {best.title}", review, prompt, best.ids))
    return found


def _explanation(view: View, misfit: Misfit) -> Command:
    """Asking for its diff changes nothing, and gives the whole reason in a message."""
    return Command(excerpt(misfit.message, 120), commands.SHOW_DIFF, view.project.path, misfit.ids)


def _run_commands(view: View, editor: Frontend) -> list[Command]:
    prompt, search = view.project.path, view.to_resume
    awaiting = [view.runs.awaiting] if view.runs.awaiting else []
    if view.runs.running:
        return [*awaiting, Command("Cancel the run", commands.CANCEL, prompt)]
    if view.unconfigured and editor.guided:
        return [Command("Set up this prompt", commands.SET_UP, prompt)]
    if view.unconfigured:
        return [Command("Create a config and a dataset for this prompt", commands.INIT, prompt)]
    found = [
        Command("Optimize prompt", commands.OPTIMIZE, prompt),
        Command("Evaluate prompt", commands.EVALUATE, prompt),
    ]
    if search and (going_on := view.resumption).possible:
        budget = going_on.renewal.limits.get("max_metric_calls")
        title = {
            "raised": f"Continue the last run {f'to {budget:,} metric calls' if budget else 'under the raised limit'}",
            "rescore": "Score the last run again with the changed code",
        }.get(going_on.outlook, "Resume the unfinished run")
        found.append(Command(title, commands.RESUME, prompt))
    if (
        (shown := view.search)
        and len(shown.state.candidates) > 1
        and (view.changes or view.resumption.outlook == "new_run")
    ):
        title = "Optimize from the last run's candidates"
        found.append(Command(title, commands.OPTIMIZE, prompt, {"from": shown.run.id}))
    return [*awaiting, *found]


def _candidate(offer: Offer, diff_view: bool) -> list[Action]:
    """Without a review, a conflict is asked about by offering both of its outcomes."""
    prompt = offer.view.project.path
    if diff_view:
        title = f"Review {offer.title}"
        # VS Code groups actions by kind, and lists rewrites above the commands.
        kind: Literal["refactor", "refactor.rewrite"] = "refactor.rewrite" if offer.better else "refactor"
        return [Action(title, kind, command=Command(title, commands.REVIEW, prompt, offer.ids))]
    ways: list[tuple[Offer, dict[str, str]]] = [(offer, {})]
    if offer.conflicts:
        ways = [(replace(offer, keep_mine=True), {"keep": "mine"}), (offer, {"keep": "candidate"})]
    return [
        Action(title, "refactor.rewrite", applies=Command(title, commands.APPLY, prompt, {**offer.ids, **keep}))
        for way, keep in ways
        if way.touched
        for title in [f"Apply {way.title}"]
    ]


def _accept_output(view: View, example: Example, source: str) -> list[Action]:
    row = view.scores.of(example) if view.scores else None
    output = row.result.outcome.output.strip() if row else ""
    value: Any = output
    if not isinstance(example.expected, str | None):
        # A reference that is a number or an object stays one.
        with suppress(ValueError, RecursionError):
            value = json.loads(output)
    data, scorers = view.project.settings.data, view.project.scorers
    column = data.columns.get(data.expected, data.expected)
    is_derived = any(column in dataset.derived for dataset in view.project.datasets)
    # Where only a part of the reply or of the reference is compared, the one cannot stand for the other.
    is_partial = data.expected_extract or any(it.extract or it.type in ("choice", "assertions") for it in scorers)
    if isinstance(example.expected, list) and not isinstance(value, list):
        value = [*example.expected, value] if value not in example.expected else example.expected
    if not output or value == example.expected or is_derived or is_partial:
        return []
    try:
        edits = set_cell(source, example, column, value)
    except BadInput:
        return []
    return [Action(f"Accept “{excerpt(output, 40)}” as the expected value", "quickfix", {example.file: edits})]
