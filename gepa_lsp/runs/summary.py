"""The sentences about a run that the editor, the command line and the report all show."""

from collections.abc import Iterable
from dataclasses import dataclass

from gepa_lsp.engine.stops import OUTSIDE
from gepa_lsp.engine.task import Outcome, Split
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import Run
from gepa_lsp.text.plain import printable
from gepa_lsp.text.problems import Problem

_SPLITS: tuple[Split, ...] = ("train", "val", "test")
_PHASES = {
    "seed": "scoring the current prompt",
    "minibatch": "running a minibatch",
    "reflect": "reflecting",
    "gate": "trying a rewrite",
    "validate": "validating a rewrite",
    "merge": "merging two candidates",
    "held_out": "testing on held-out rows",
}


@dataclass(frozen=True, slots=True)
class Progress:
    text: str
    fraction: float


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost == 0 or cost >= 0.1 else f"${max(cost, 0.0001):.4f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def mean(outcomes: Iterable[Outcome]) -> float:
    """A row with an error stays in the denominator, and counts as 0 or as the lowest score, if that is lower."""
    rows = list(outcomes)
    lowest = min([0.0, *(outcome.score for outcome in rows if outcome.error is None)])
    return sum(outcome.score if outcome.error is None else lowest for outcome in rows) / max(len(rows), 1)


def progress(state: RunState) -> Progress:
    if state.plan is None:
        return Progress(printable(state.notice) or "starting", 0.0)
    total = state.max_metric_calls or state.plan.metric_calls
    step = state.step
    parts = [printable(state.notice) or (_PHASES[step.phase] if step else "scoring" if total else "drafting")]
    if step and step.iteration and step.phase != "held_out":
        parts[0] = f"step {step.iteration}: {parts[0]}"
    if total:
        parts.append(f"{state.metric_calls}/{total} calls")
    if state.held_out_calls:
        parts.append(f"{state.held_out_calls}/{state.plan.held_out_calls} held out")
    if state.best:
        parts.append(f"best {state.best.mean:.2f}")
    parts.append(f"cost {money(state.cost)}")
    done = (state.metric_calls + state.held_out_calls) / max(total + state.plan.held_out_calls, 1)
    return Progress(" · ".join(parts), min(done, 1.0))


def verdict(state: RunState) -> str:
    """How far the winner's gain can be believed."""
    best, test = state.best, state.held_out
    if best is None:
        return "No prompt has been scored yet."
    if best.index == 0:
        if state.finished is None or state.finished.status != "done":
            return "No rewrite has beaten the original prompt so far."
        return f"No rewrite beat the original prompt. {_advice(state)}"
    if test is None or test.index != best.index:
        return "This score was chosen on the validation set and is likely optimistic: no held-out test confirms it."
    return (
        f"Held-out test: {test.verdict}. {test.before:.2f} → {test.after:.2f} on {counted(test.rows, 'row')}, "
        f"95% interval on the gain {test.low:+.2f} to {test.high:+.2f}."
    )


def _advice(state: RunState) -> str:
    reasons = [rejected.reason for rejected in state.rejected]
    if not reasons and len(state.candidates) == 1 and not state.usage.get("reflection"):
        if state.stopped and state.stopped.reason in (*OUTSIDE, "target_score"):
            return "The search stopped before it tried one."
        return "Add harder examples, or a stricter scorer, so that there are failures to learn from."
    if reasons.count("guard") * 2 > len(reasons):
        return "Most broke the template, `keep` or `max_length`: try a stronger reflection model, or looser guards."
    if reasons.count("unusable") * 2 > len(reasons):
        return 'Most replies held no rewrite: try a stronger reflection model, more `max_tokens`, or style = "rules".'
    return "Try a larger budget, a stronger reflection model, or feedback that says why an output is wrong."


def closing(state: RunState) -> str:
    """What a run that has ended came to."""
    finished = state.finished
    kind = state.started.kind if state.started else "optimize"
    if finished and finished.status == "refused":
        return printable(finished.message)
    if finished and finished.status == "done":
        parts = {"optimize": _search, "evaluate": _evaluation, "draft": _draft}[kind](state)
    else:
        parts = [finished.message or "Cancelled." if finished else "The run was cut short."]
        if kind == "optimize":
            found = len(state.candidates) - 1
            kept = f"{counted(found, 'candidate')} and every paid call are" if found > 0 else "Every paid call is"
            parts.append(f"{kept} kept: resume the run to go on.")
            if finished and finished.file:
                parts.append("After an edit to the prompt, config, data or code, start a new run instead.")
            if state.best and state.best.index:
                parts += _search(state)
    return printable(" ".join([*parts, _spent(state)]))


def _search(state: RunState) -> list[str]:
    parts = [verdict(state)]
    if best := state.best:
        gain = f"{state.candidates[0].mean:.2f} → " if best.index else ""
        parts.insert(0, f"Validation score {gain}{best.mean:.2f}.")
    return [*parts, *([state.stopped.detail] if state.stopped else []), *_errors(state)]


def _evaluation(state: RunState) -> list[str]:
    seed = state.started.seed if state.started else {}
    outcomes = [scored.outcome for split in _SPLITS for scored in state.scored(seed, split).values()]
    return [f"Score {mean(outcomes):.2f} on {counted(len(outcomes), 'example')}.", *_errors(state)]


def _errors(state: RunState) -> list[str]:
    sentence = f"{counted(state.errors, 'row')} could not be scored and counted as the lowest score."
    return [sentence] if state.errors else []


def _draft(state: RunState) -> list[str]:
    return [f"Drafted {counted(len(state.drafted), 'row')}, marked as model-written until you review them."]


def _spent(state: RunState) -> str:
    parts = []
    if state.max_metric_calls:
        parts.append(f"{state.metric_calls} of {state.max_metric_calls} metric calls")
    if state.held_out_calls:
        parts.append(f"{state.held_out_calls} held-out calls")
    if cached := sum(usage.cached for usage in state.usage.values()):
        parts.append(f"{counted(cached, 'call')} answered from the cache")
    return ", ".join([*parts, f"cost {money(state.cost)}."]).capitalize()


def failure(run: Run, state: RunState) -> Problem | None:
    """Why a run failed or was refused, at the line to look at."""
    finished = state.finished
    if finished is None or finished.status not in ("failed", "refused"):
        return None
    return Problem(run.locate(finished.file), finished.line, printable(finished.message))
