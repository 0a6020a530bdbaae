"""`optimize`: run or resume a search, then show and perhaps apply its winner."""

from pathlib import Path
from typing import Any

from gepa_lsp.cli.apply import write_candidate
from gepa_lsp.cli.changes import show_diff, show_review
from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.follow import Foreground, announce, exit_code
from gepa_lsp.cli.projects import named_prompt
from gepa_lsp.cli.terminal import command, err, out, print_json
from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.result import Result
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.launch import create_run
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import Run, find_run, resumable
from gepa_lsp.runs.summary import closing

# The config of a run is frozen, so these would stop it again at once, whatever its budget.
_FINAL_STOPS = ("max_cost", "max_reflection_cost", "target_score", "perfect_training_score")


def optimize(
    prompt: Path, apply: bool, resume: bool, max_metric_calls: int | None, no_cache: bool, as_json: bool
) -> Exit:
    project = load(prompt)
    if resume:
        run = find_run(project)
        frozen = run.project()
        state = _resume(run, project, frozen, max_metric_calls)
    else:
        run = create_run(project, DISK, "optimize", cache=not no_cache, max_metric_calls=max_metric_calls)
        frozen = project
        err.problems(problem for problem in project.problems if problem.severity == "warning")
        state = _search(run, frozen)

    code, best = exit_code(state), state.best
    if best and as_json:
        print_json(_result(run, state, best, frozen, prompt))
    elif best and best.index:
        out.say()
        show_diff(frozen, frozen.seed, best.texts)
        show_review(frozen, state, best)
    if code == Exit.DONE:
        (err if as_json else out).say((closing(state), "bold"), prose=True)
    elif code != Exit.BAD_INPUT and resumable(run, state):
        err.say("To continue: ", command("optimize", prompt, "--resume"))

    if not best or not best.index or (best.texts == project.seed and not apply):
        return code
    worse = state.held_out is not None and state.held_out.verdict == "worse"
    if apply and code == Exit.DONE and not worse:
        write_candidate(load(prompt), run, state, best, force=False)
        return code
    if apply and worse:
        err.say(("Not applied, because it is worse than the seed on the test set.", "yellow"))
        code = max(code, Exit.CHECK_FAILED)
    err.say(f"The file is unchanged. To apply candidate {best.index}: ", command("apply", prompt))
    return code


def _search(run: Run, frozen: Project, max_metric_calls: int | None = None) -> RunState:
    announce(frozen)
    with Foreground() as foreground:
        return foreground.run(run, max_metric_calls)


def _resume(run: Run, project: Project, frozen: Project, budget: int | None) -> RunState:
    state = run.state()
    budget = budget or max(_raised_budget(project, frozen), state.max_metric_calls or 0)
    if budget == state.max_metric_calls:
        budget = None
    if state.exhausted and budget is None:
        final = state.stopped and state.stopped.reason in _FINAL_STOPS
        more = "start a new run" if final else f"pass a --max-metric-calls above {state.max_metric_calls}"
        err.say(f"Run {run.id} has finished. To search further, {more}.")
        return state
    err.say(f"Resuming run {run.id}, on the prompt, config and rows that it started with.")
    return _search(run, frozen, budget)


def _raised_budget(project: Project, frozen: Project) -> int:
    """The config's budget if the user has raised it since the run began, else 0."""
    now, then = project.settings.optimize, frozen.settings.optimize
    raised = "max_metric_calls" in now.model_fields_set and now.max_metric_calls > then.max_metric_calls
    return now.max_metric_calls if raised else 0


def _result(run: Run, state: RunState, best: Accepted, frozen: Project, prompt: Path) -> dict[str, Any]:
    name, _ = named_prompt(frozen, prompt)
    status = state.finished.status if state.finished else "failed"
    reason = state.stopped.reason if state.stopped and status == "done" else status
    result = Result.of(state.candidates, state.metric_calls, reason, state.held_out)
    return result.to_dict() | {"best_prompt": frozen.with_texts(best.texts)[name].source, "run": run.id}
