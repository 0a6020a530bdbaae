"""The sentences about a run that the editor, the command line and the report all show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import get_args

from gepa_lsp.engine.task import Split, candidate_id
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import mean, results, tokens
from gepa_lsp.meaning.verdict import confidence, error_caveats, verdict
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import counted, printable
from gepa_lsp.text.problems import Problem

_PHASES = {
    "seed": "scoring the current prompt",
    "minibatch": "trying the prompt on training rows",
    "reflect": "reflecting on what to rewrite",
    "gate": "trying a rewrite",
    "validate": "validating a rewrite",
    "merge": "combining two candidates",
    "held_out": "testing on held-out rows",
}


@dataclass(frozen=True, slots=True)
class Progress:
    text: str
    fraction: float


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost == 0 or round(cost, 4) >= 0.1 else f"${max(cost, 0.0001):.4f}"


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
    if state.held_out_calls and step and step.phase == "held_out":
        parts.append(f"{state.held_out_calls}/{state.plan.held_out_calls} held out")
    if state.best:
        parts.append(f"best {state.best.mean:.2f}")
    parts.append(f"cost {money(state.cost)}")
    done = (state.metric_calls + state.held_out_calls) / max(total + state.plan.held_out_calls, 1)
    return Progress(" · ".join(parts), min(done, 1.0))


def closing(state: RunState, changed: Sequence[str] = ()) -> str:
    """What a run that has ended came to. `changed` names what is no longer as it was in the run."""
    finished = state.finished
    if finished and finished.status == "refused":
        return printable(finished.message)
    parts = [] if state.done else [interruption(state)]
    if state.kind == "optimize" and (state.done or (state.best and state.best.index)):
        parts += _search(state, changed)
    elif state.done and state.kind == "draft":
        parts.append(f"Drafted {counted(len(state.drafted), 'row')}, marked as model-written until you review them.")
    elif state.done:
        score, rows = evaluation(state)
        parts.append(f"Score {score:.2f} on {counted(rows, 'example')}.")
        parts += error_caveats(state)
    return printable(" ".join([*parts, _spent(state)]))


def interruption(state: RunState) -> str:
    """Why a run did not reach its end, and how to go on."""
    finished = state.finished
    cause = finished.message or "Cancelled." if finished else "The run was cut short."
    parts = [cause if cause.endswith((".", "!", "?", "…")) else f"{cause}."]
    if state.kind == "optimize" and (finished is None or finished.remedy == "resume"):
        found = len(state.candidates) - 1
        kept = f"Every paid call and {counted(found, 'candidate')} are" if found > 0 else "Every paid call is"
        parts.append(f"{kept} kept: resume the run to go on.")
        if finished and finished.file:
            parts.append(
                "A resume takes up keys, imported modules, `timeout`, `concurrency`, the pace and limits. "
                f"After any other edit, start a new run{' from its candidates' if found > 0 else ''}."
            )
    return " ".join(parts)


def in_brief(record: Record, changed: Sequence[str] = ()) -> str:
    """A run's result in a few words, for a list of runs."""
    state = record.state
    if best := state.best:
        outdated = "outdated; " if changed else ""
        if not best.index:
            nothing = "nothing shorter matched" if state.shortening else "nothing beat"
            return f"{best.mean:.2f} on validation ({outdated}{nothing} the original)"
        if state.shortening:
            outdated += f"~{tokens(state.seed):,} to ~{tokens(best.texts):,} tokens; "
        return f"{state.candidates[0].mean:.2f} to {best.mean:.2f} on validation ({outdated}{confidence(state, best)})"
    if state.drafted:
        return counted(len(state.drafted), "row")
    if state.kind == "evaluate" and state.done:
        score, rows = evaluation(state)
        if record.run.is_spot_check:
            return f"{score:.2f} on {counted(rows, 'picked row')}"
        splits = [split for split in get_args(Split) if state.scored(state.seed, split)]
        return f"{score:.2f} on {', '.join(splits)}"
    return ""


def _search(state: RunState, changed: Sequence[str]) -> list[str]:
    parts = [verdict(state, changed).text, *([state.stopped.detail] if state.stopped else [])]
    if best := state.best:
        gain = f"{state.candidates[0].mean:.2f} → " if best.index else ""
        parts.insert(0, f"Validation score {gain}{best.mean:.2f}.")
        if best.index:
            parts.insert(1, f"Length about {tokens(state.seed):,} → {tokens(best.texts):,} tokens.")
    return parts


def evaluation(state: RunState) -> tuple[float, int]:
    """Its mean score, and its number of rows."""
    rows = [row for split in get_args(Split) for row in results(state, state.seed, split).values()]
    return mean(rows), len(rows)


def _spent(state: RunState) -> str:
    parts = []
    if state.max_metric_calls:
        parts.append(f"{state.metric_calls} of {state.max_metric_calls} metric calls")
    if state.held_out_calls:
        parts.append(f"{state.held_out_calls} held-out calls")
    if cached := sum(usage.cached for usage in state.usage.values()):
        parts.append(f"{counted(cached, 'call')} answered from the cache")
    # It starts with a word, as the sentence before it may end in a digit.
    return f"Used {', '.join(parts)}, cost {money(state.cost)}." if parts else f"Cost {money(state.cost)}."


def failure(run: Run, state: RunState) -> Problem | None:
    """Why a run failed or was refused, at the line to look at."""
    finished = state.finished
    if finished is None or finished.status not in ("failed", "refused"):
        return None
    return Problem(run.locate(finished.file), finished.line, printable(finished.message))


def denied_rows(run: Run, state: RunState, splits: Collection[Split] = get_args(Split)) -> list[Problem]:
    """Each row that a search could not run because the provider turned it down, on its line."""
    found: dict[tuple[Split, int], str] = {}
    seed = candidate_id(state.seed)
    for (candidate, split), rows in state.scores.items() if state.kind == "optimize" else ():
        # A rewrite that fails on all its rows is at fault itself.
        if split in splits and (candidate == seed or not all(scored.outcome.denied for scored in rows.values())):
            found |= {(split, row): it.outcome.error or "" for row, it in rows.items() if it.outcome.denied}
    examples = ((run.frozen.splits[split][row], reason) for (split, row), reason in found.items())
    return [Problem(it.file, it.line, printable(f"Not scored: {reason}"), "warning") for it, reason in examples]
