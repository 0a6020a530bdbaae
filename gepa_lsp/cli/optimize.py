"""`optimize` and `shorten`: run or resume a search, then show and perhaps apply its winner."""

from pathlib import Path
from typing import Any

import click

from gepa_lsp.cli.apply import write_candidate
from gepa_lsp.cli.changes import show_diff, show_failures, show_review
from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.follow import Foreground, announce, exit_code
from gepa_lsp.cli.head_start import head_start
from gepa_lsp.cli.terminal import command, err, out, print_json
from gepa_lsp.engine.past import Aim
from gepa_lsp.meaning.choice import chosen, to_resume, to_show
from gepa_lsp.meaning.heritage import heritage
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.result import Result
from gepa_lsp.meaning.resume import limits_met, not_taken_up, resumption
from gepa_lsp.meaning.summary import closing
from gepa_lsp.meaning.verdict import Verdict, verdict
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.launch import Renewal
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.store import create_run
from gepa_lsp.text.plain import joined
from gepa_lsp.text.problems import BadInput, Problem


def optimize(
    prompt: Path,
    apply: bool,
    resume: bool,
    run_id: str | None,
    from_id: str | None,
    max_metric_calls: int | None,
    no_cache: bool,
    as_json: bool,
    aim: Aim = "improve",
) -> Exit:
    if from_id is not None and (resume or run_id):
        raise click.UsageError("--resume goes on with a run, and --from starts a new one. Pass one of them.")
    if run_id is not None and not resume:
        raise click.UsageError("--run names the run to resume. Add --resume, or use --from to start a new run from it.")
    project = load(prompt)
    if resume:
        record = chosen(project, run_id, lambda runs: to_resume(it for it in runs if it.state.past.aim == aim))
        record = _resume(record, project, max_metric_calls)
    else:
        inherited = {} if from_id is None else heritage(chosen(project, from_id, to_show), project, max_metric_calls)
        run = create_run(
            project, DISK, "optimize", cache=not no_cache, max_metric_calls=max_metric_calls, aim=aim, **inherited
        )
        err.problems(problem for problem in project.problems if problem.severity == "warning")
        record = _search(run, Renewal(), project)

    state, today = record.state, load(prompt)
    code, best, changed = exit_code(state), state.best, record.changes(today)
    if as_json and (best or state.done):
        print_json(_result(record, Result.of(state, changed), project))
    elif best and best.index:
        out.say()
        show_diff(record.frozen, state.seed, best.texts)
        show_review(record.frozen, state, best)
    if best and not as_json:
        show_failures(record, best)
    if state.done:
        (err if as_json else out).say((closing(state, changed), "bold"), prose=True)
    if code == Exit.BAD_INPUT and not resume:
        return code
    found = verdict(state, changed)
    _say_how_to_go_on(record, today, found)
    if not best or not best.index or not record.run.journal.exists():
        return code
    if apply and state.done and not found.withholds:
        write_candidate(today, record, best, force=False)
    elif apply and state.done:
        doubt = "scored lower than the original" if state.shortening else "shows no sound gain"
        cause = "is worse than the original on the test set" if found.finding == "worse" else doubt
        err.say((f"Not applied, because it {cause}.", "yellow"))
        if record.texts_in(today) == best.texts:
            undoing = command("apply", prompt, "--run", record.run.id, "--candidate", "0")
            err.say("The file holds it from before. To go back to the original: ", undoing)
        return Exit.CHECK_FAILED if found.finding == "worse" else code
    elif found.worth_applying and record.translated(best.texts, today) != today.seed:
        applying = command("apply", prompt, "--run", record.run.id, "--candidate", str(best.index))
        err.say(f"The file is unchanged. To apply candidate {best.index}: ", applying)
    return code


def _search(run: Run, renewal: Renewal, today: Project) -> Record:
    announce(run.frozen.amended(renewal.settings))
    with head_start() as start:
        return Record.of(run, Foreground(start).run(run, renewal, today))


def _resume(record: Record, today: Project, budget: int | None) -> Record:
    run, found = record.run, resumption(record, today, budget)
    if found.outlook in ("refused", "new_run"):
        if found.outlook == "new_run":
            err.say("To start a new run from its candidates: ", _restart(record, today))
        raise BadInput([Problem(run.journal, 1, found.message)])
    if not today.config_is_whole:
        err.problems(it for it in today.problems if it.file in today.config_files and it.severity == "error")
        err.say(("The config cannot be read whole, so the run keeps the limits and keys that it had.", "yellow"))
    if not found.possible:
        err.say(f"Run {run.id} has finished. {found.message}")
        return record
    err.say(f"Resuming run {run.id}, on the prompt, config and rows that it started with.")
    if left := not_taken_up(record, today):
        err.say(
            (f"It does not take up your change to {joined(left)}. A new run does: ", "yellow"), _restart(record, today)
        )
    return _search(run, found.renewal, today)


def _say_how_to_go_on(record: Record, today: Project, found: Verdict) -> None:
    state = record.state
    if not record.run.journal.exists():
        return
    going_on = resumption(record, today)
    if going_on.possible or {"max_cost", "max_reflection_cost"} & limits_met(state):
        when = "To continue: " if going_on.possible else "To continue once the limit is raised: "
        err.say(when, command(state.action, today.path, "--resume", "--run", record.run.id))
    if len(state.candidates) > 1 and (found.outdated or (state.finished and state.finished.status == "failed")):
        err.say("To start a new run from its candidates: ", _restart(record, today))


def _restart(record: Record, today: Project) -> tuple[str, str]:
    return command("optimize", today.path, "--from", record.run.id)


def _result(record: Record, result: Result, today: Project) -> dict[str, Any]:
    prompts = record.frozen.with_texts(result.best_candidate)
    then = next((old for old, new in record.names_in(today).items() if new == today.name), next(iter(prompts)))
    return result.to_dict() | {"best_prompt": prompts[then].own_source, "run": record.run.id}
