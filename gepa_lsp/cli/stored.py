"""`runs` and `report`: looking at stored runs."""

from collections.abc import Sequence
from pathlib import Path

from gepa_lsp.cli.saving import write_output
from gepa_lsp.cli.terminal import command, err, out, shown
from gepa_lsp.project.load import load
from gepa_lsp.prompts.parse import prompt_name
from gepa_lsp.report.page import render
from gepa_lsp.runs.review import ranked, review
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import Run, find_run, list_runs
from gepa_lsp.runs.summary import closing, counted, mean, money
from gepa_lsp.text.problems import BadInput


def runs(prompt: Path, run_id: str | None) -> None:
    project = load(prompt)
    if run_id:
        run = find_run(project, run_id)
        _candidates(run, run.state())
    elif stored := list_runs(project):
        _table(("RUN", "STATUS", "CALLS", "COST", "RESULT"), [_summary(run) for run in stored])
    else:
        err.say(f"{shown(prompt)} has no stored runs. To start one: ", command("optimize", prompt))


def report(prompt: Path, run_id: str | None, output: Path | None) -> None:
    run = find_run(load(prompt), run_id)
    output = output or Path.cwd() / f"{prompt_name(prompt)}.report.html"
    write_output(output, render(run, run.state()))
    err.say(f"Wrote {shown(output)}")


def _summary(run: Run) -> tuple[str, ...]:
    live = run.live
    try:
        state = run.state()
        result = _result(run, state)
    except BadInput as damage:
        err.problems(damage.problems)
        return run.id, "unreadable", "", "", ""
    status = "running" if live else state.finished.status if state.finished else "cut short"
    calls = f"{state.metric_calls}/{state.max_metric_calls}" if state.max_metric_calls else str(state.metric_calls)
    return run.id, status, calls, money(state.cost), result


def _result(run: Run, state: RunState) -> str:
    best, test = state.best, state.held_out
    if best and best.index:
        trust = f"held-out test: {test.verdict}" if test else "likely optimistic"
        return f"{state.candidates[0].mean:.2f} to {best.mean:.2f} on validation ({trust})"
    if best:
        return f"{best.mean:.2f} on validation (nothing beat the seed)"
    if state.drafted:
        return counted(len(state.drafted), "row")
    if state.started and state.finished and state.finished.status == "done" and state.metric_calls:
        rows = [row for split in run.inputs.splits for row in state.scored(state.started.seed, split).values()]
        return f"{mean(row.outcome for row in rows):.2f} on {', '.join(run.inputs.splits)}"
    return ""


def _candidates(run: Run, state: RunState) -> None:
    rows = []
    for candidate in ranked(state):
        found = review(state, candidate)
        parents = ", ".join(map(str, candidate.parents)) or "(the seed)"
        changes = (len(found.fixes), len(found.breaks), f"{found.length_change:+}", len(found.copied))
        rows.append((str(candidate.index), f"{candidate.mean:.2f}", parents, *map(str, changes)))
    if rows:
        _table(("CANDIDATE", "SCORE", "PARENTS", "FIXES", "BREAKS", "LENGTH", "COPIED"), rows)
    out.say("The run is still going." if run.live else closing(state), prose=True)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Not a rich table, which would fold or cut a run's id to fit the terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        out.say((line.rstrip(), "bold" if row is header else ""))
