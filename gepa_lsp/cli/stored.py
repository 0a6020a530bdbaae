"""`runs`, `report` and `prune`: the stored runs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from gepa_lsp.cli.saving import write_output
from gepa_lsp.cli.terminal import command, err, out, shown
from gepa_lsp.meaning.choice import chosen, to_resume, to_show
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import review, tokens
from gepa_lsp.meaning.summary import closing, in_brief, money
from gepa_lsp.project.load import load
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import prompt_name
from gepa_lsp.report.page import render
from gepa_lsp.runs.identity import orphans
from gepa_lsp.runs.journal import RunIsLive
from gepa_lsp.runs.run import Run, address_of, runs_in
from gepa_lsp.runs.store import delete_runs, find_run, list_runs
from gepa_lsp.text.plain import counted
from gepa_lsp.text.problems import BadInput


def runs(prompt: Path, run_id: str | None) -> None:
    project = load(prompt)
    if run_id:
        _candidates(Record.read(find_run(project, run_id)), project)
    elif stored := list_runs(project):
        _table(("RUN", "STATUS", "CALLS", "COST", "RESULT"), [_summary(run, project) for run in stored])
    else:
        err.say(f"{shown(prompt)} has no stored runs. To start one: ", command("optimize", prompt))
        for home in orphans(project.root):
            if ids := [run.id for run in runs_in(home, "optimize")]:
                err.say(f"{address_of(home)} is gone. If this is that prompt, --run and --from reach: {', '.join(ids)}")


def report(prompt: Path, run_id: str | None, output: Path | None) -> None:
    project = load(prompt)
    output = output or Path.cwd() / f"{prompt_name(prompt)}.report.html"
    write_output(output, render(chosen(project, run_id, to_show), project), [project])
    err.say(f"Wrote {shown(output)}")


def prune(prompt: Path, keep: int, run_id: str | None, dry_run: bool) -> None:
    project = load(prompt)
    if run_id is None:
        kept = {run for kind in get_args(Kind) for run in list_runs(project, kind)[:keep]}
        for choose in (to_show, to_resume) if keep else ():
            with suppress(BadInput):
                kept.add(chosen(project, None, choose).run)
        doomed = [run for run in list_runs(project) if run not in kept and not run.live]
    elif (doomed := [find_run(project, run_id)])[0].live:
        raise RunIsLive(doomed[0].journal)
    for run in doomed:
        out.say(run.id)
    if dry_run or not doomed:
        err.say(f"Would delete {counted(len(doomed), 'run')}." if doomed else "There is no run to delete.")
    else:
        freed = delete_runs(project.root, doomed)
        err.say(f"Deleted {counted(len(doomed), 'run')}, which freed {freed / 1e6:,.1f} MB.")


def _summary(run: Run, today: Project) -> tuple[str, ...]:
    try:
        record = Record.read(run)
        state = record.state
        result = in_brief(state, record.changes(today) if state.candidates else ())
    except BadInput as damage:
        err.problems(damage.problems)
        return run.id, "unreadable", "", "", ""
    calls = f"{state.metric_calls}/{state.max_metric_calls}" if state.max_metric_calls else str(state.metric_calls)
    return run.id, record.status, calls, money(state.cost), result


def _candidates(record: Record, today: Project) -> None:
    state, rows = record.state, []
    for candidate in state.ranked:
        found = review(state, candidate)
        parents = ", ".join(map(str, candidate.parents)) or "(the seed)"
        changes = (
            len(found.fixes),
            len(found.breaks),
            f"{found.length_change:+}",
            len(found.copied),
            len(candidate.quoted),
            tokens(candidate.texts),
        )
        rows.append((str(candidate.index), f"{candidate.mean:.2f}", parents, *map(str, changes)))
    if rows:
        _table(("CANDIDATE", "SCORE", "PARENTS", "FIXES", "BREAKS", "LENGTH", "COPIED", "QUOTED", "TOKENS"), rows)
    out.say("The run is still going." if record.running else closing(state, record.changes(today)), prose=True)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Not a rich table, which would fold or cut a run's id to fit the terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        out.say((line.rstrip(), "bold" if row is header else ""))
