"""`runs`, `report` and `prune`: the stored runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from gepa_lsp.cli.saving import write_output
from gepa_lsp.cli.terminal import command, err, out, print_json, shown, table
from gepa_lsp.meaning.breakdown import check_column
from gepa_lsp.meaning.choice import chosen, to_report, to_resume, to_show
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import review, tokens
from gepa_lsp.meaning.summary import closing, evaluation, in_brief, money
from gepa_lsp.meaning.verdict import verdict
from gepa_lsp.project.load import load
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import prompt_name
from gepa_lsp.report.markdown import markdown
from gepa_lsp.report.page import render
from gepa_lsp.runs.identity import orphans
from gepa_lsp.runs.journal import RunIsLive
from gepa_lsp.runs.run import Run, address_of, runs_in
from gepa_lsp.runs.store import delete_runs, find_run, list_runs
from gepa_lsp.text.plain import counted
from gepa_lsp.text.problems import BadInput


def runs(prompt: Path, run_id: str | None, as_json: bool) -> None:
    project = load(prompt)
    if run_id:
        _candidates(Record.read(find_run(project, run_id)), project, as_json)
    elif as_json:
        print_json({"runs": [_summary(run, project) for run in list_runs(project)]})
    elif stored := [_summary(run, project) for run in list_runs(project)]:
        table(("RUN", "STATUS", "CALLS", "COST", "MODEL", "PROMPT", "RESULT"), [*map(_cells, stored)])
    else:
        err.say(f"{shown(prompt)} has no stored runs. To start one: ", command("optimize", prompt))
        for home in orphans(project.root):
            if ids := [run.id for run in runs_in(home, "optimize")]:
                err.say(f"{address_of(home)} is gone. If this is that prompt, --run and --from reach: {', '.join(ids)}")


def report(prompt: Path, run_id: str | None, output: Path | None, by: str | None) -> None:
    project = load(prompt)
    record, output = to_report(project, run_id), output or Path.cwd() / f"{prompt_name(prompt)}.report.html"
    check_column(record.frozen, by)
    # A run of `eval --model` is not outdated for being on another model than the config's.
    today = load(prompt, model=model) if (model := record.run.inputs.model) else project
    write_output(output, (markdown if output.suffix.lower() == ".md" else render)(record, today, by), [project])
    err.say(f"Wrote {shown(output)}")
    if not run_id and record.state.kind == "evaluate":
        with suppress(BadInput):
            search = chosen(project, None, to_show).run.id
            err.say("That is the last evaluation. For the optimization: ", command("report", prompt, "--run", search))


def prune(prompt: Path, keep: int, run_id: str | None, dry_run: bool) -> None:
    project = load(prompt)
    if run_id is None:
        kept = set[Run]()
        for kind in get_args(Kind):
            runs = list_runs(project, kind)
            # Trying a few rows must not push out a whole evaluation.
            kept.update([run for run in runs if not run.is_spot_check][:keep])
            kept.update([run for run in runs if run.is_spot_check][:keep])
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


def _summary(run: Run, today: Project) -> dict[str, Any]:
    try:
        record = Record.read(run)
        state = record.state
        changed = record.changes(today) if state.candidates else ()
        is_scored = state.done and state.scores and not run.is_spot_check
        return {
            "run": run.id,
            "status": record.status,
            "kind": state.kind,
            "model": record.models,
            "prompt_version": record.version(),
            "metric_calls": state.metric_calls,
            "max_metric_calls": state.max_metric_calls,
            "cost": state.cost,
            "score": state.best.mean if state.best else evaluation(state)[0] if is_scored else None,
            "result": in_brief(record, changed),
            "verdict": asdict(verdict(state, changed)) if state.best else None,
        }
    except BadInput as damage:
        err.problems(damage.problems)
        return {"run": run.id, "status": "unreadable"}


def _cells(run: Mapping[str, Any]) -> Sequence[str]:
    if "kind" not in run:
        return run["run"], run["status"], *[""] * 5
    calls = "/".join(str(run[name]) for name in ("metric_calls", "max_metric_calls") if run[name] is not None)
    return run["run"], run["status"], calls, money(run["cost"]), run["model"], run["prompt_version"], run["result"]


def _candidates(record: Record, today: Project, as_json: bool) -> None:
    state = record.state
    rows = [
        {
            "candidate": candidate.index,
            "score": candidate.mean,
            "parents": candidate.parents,
            "fixes": len((found := review(state, candidate)).fixes),
            "breaks": len(found.breaks),
            "length": found.length_change,
            "copied": len(found.copied),
            "quoted": len(candidate.quoted),
            "tokens": tokens(candidate.texts),
        }
        for candidate in state.ranked
    ]
    if as_json:
        print_json(_summary(record.run, today) | {"candidates": rows})
        return
    forms: dict[str, Callable[[Any], str]] = {
        "score": "{:.2f}".format,
        "parents": lambda parents: ", ".join(map(str, parents)) or "(the original)",
        "length": "{:+}".format,
    }
    if rows:
        table([*map(str.upper, rows[0])], [[forms.get(name, str)(it) for name, it in row.items()] for row in rows])
    out.say("The run is still going." if record.running else closing(state, record.changes(today)), prose=True)
