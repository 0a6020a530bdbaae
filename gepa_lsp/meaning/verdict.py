"""The answer to "should I ship this?", with its caveats and the next step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.replies import REFUSED
from gepa_lsp.engine.stops import OUTSIDE
from gepa_lsp.engine.task import Split, candidate_id
from gepa_lsp.meaning.paired import most_lost
from gepa_lsp.meaning.rows import Review, review
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.runs.events import HeldOut, Tally
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import counted, joined

Conclusion = Literal["better", "worse", "inconclusive", "unconfirmed", "no_gain", "unscored"]
_OPTIMISTIC = "was chosen on the validation set and is likely optimistic"


@dataclass(frozen=True, slots=True)
class Verdict:
    """The counts are of test rows. `worth_applying` says whether `next_step` leads to applying the winner.

    `withholds` means that it is not to be applied unseen: it tested lower than the seed, or errors spoil its lead.
    """

    finding: Conclusion
    summary: str
    caveats: tuple[str, ...] = ()
    next_step: str = ""
    worth_applying: bool = False
    withholds: bool = False
    outdated: bool = False
    rows: int = 0
    left_out: int = 0
    fixes: int = 0
    breaks: int = 0
    used_before: int = 0

    @property
    def tested(self) -> bool:
        return self.finding in ("better", "worse", "inconclusive")

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.summary, *self.caveats, self.next_step]))


def verdict(state: RunState, changed: Sequence[str] = ()) -> Verdict:
    """On a search's winner. `changed` names what is no longer as it was in the run."""
    found = _finding(state)
    found = replace(found, caveats=(*found.caveats, *_search_caveats(state, found)))
    if not changed or found.finding == "unscored":
        return found
    have = "has" if len(changed) == 1 else "have"
    then = found.summary.replace("Held-out test: ", "its held-out test said ").removesuffix(".")
    step = "To search from today's files, start a new run."
    if state.best and state.best.index:
        step = "To score its candidates on today's files, start a new run from them."
    return replace(
        found,
        summary=f"Outdated: {joined(changed)} {have} changed since this run. At the time, {then[0].lower()}{then[1:]}.",
        next_step=step,
        worth_applying=False,
        outdated=True,
    )


def paired_verdict(test: HeldOut, heading: str, old: str, new: str) -> Verdict:
    """The figures and caveats of a comparison. `old` and `new` name its two sides."""
    tally = test.tally or Tally()
    if test.rows:
        places = decimal_places(test)
        moved = f" It fixes {tally.fixes:,} of them and breaks {tally.breaks:,}." if test.tally else ""
        # A git ref or a run's name may end in a digit, which would read as a part of the score.
        lead = "Score " if heading[-1].isdigit() else ""
        summary = (
            f"{heading}. {lead}{test.before:.{places}f} → {test.after:.{places}f} on {counted(test.rows, 'row')}, "
            f"95% interval on the gain {test.low:+.{places}f} to {test.high:+.{places}f}.{moved}"
        )
    else:
        summary = f"{heading}. No row could be used."
    counts = {name: getattr(tally, name) for name in ("left_out", "fixes", "breaks", "used_before")}
    return Verdict(test.verdict, summary, tuple(_row_caveats(tally, old, new)), rows=test.rows, **counts)


def confidence(state: RunState, candidate: Accepted) -> str:
    """A few words on how far a candidate's score can be believed. The seed was not chosen, so it needs none."""
    if not (test := _test_of(state, candidate)):
        return "likely optimistic" if candidate.index else ""
    interval = f" ({test.low:+.{decimal_places(test)}f} to {test.high:+.{decimal_places(test)}f})" if test.rows else ""
    return f"held-out test: {test.verdict}{interval}"


def assessment(state: RunState, candidate: Accepted, changed: Sequence[str], *, advice: bool = True) -> str:
    """The verdict for the winner, and for any other candidate what little can be said.

    Without `advice`, for one that is being applied, a next step that only says to apply it is left out.
    """
    if candidate.index == (state.best or candidate).index:
        found = verdict(state, changed)
        return (replace(found, next_step="") if found.worth_applying and not advice else found).text
    outdated = [f"Outdated: {joined(changed)} changed after this run."] if changed else []
    return " ".join([*outdated, *([f"This candidate {_OPTIMISTIC}."] if candidate.index else [])])


def effect(state: RunState, candidate: Accepted, found: Review) -> str:
    """What it fixes and breaks, as a clause."""
    said = f"fixes {counted(len(found.fixes), 'validation row')} and breaks {len(found.breaks):,}"
    if (test := _test_of(state, candidate)) and test.tally and test.rows:
        said += f"; fixes {counted(test.tally.fixes, 'test row')} and breaks {test.tally.breaks:,}"
    return said


def error_caveats(state: RunState) -> Iterator[str]:
    """A row counts once, however many texts failed on it. A search's held-out test speaks for its own rows."""
    failed: defaultdict[Split, set[int]] = defaultdict(set)
    for (_, split), rows in state.scores.items() if state.errors else ():
        if split != "test" or state.kind != "optimize":
            failed[split].update(row for row, scored in rows.items() if scored.outcome.error is not None)
    if sets := [counted(len(failed[split]), f"{name} row") for split, name in SPLIT_NAMES.items() if failed[split]]:
        yield f"The run could not score {joined(sets)}, which counted as the lowest score."


def _test_of(state: RunState, candidate: Accepted) -> HeldOut | None:
    test = state.held_out
    skipped = test and test.tally and test.tally.unrun and not test.rows
    return test if test and test.index == candidate.index and not skipped else None


def _finding(state: RunState) -> Verdict:
    if (best := state.best) is None:
        if state.done and state.stopped:
            step = f"Raise `{state.stopped.reason}`, and resume the run."
            return Verdict("unscored", "The run stopped before the original prompt was scored on every row.", (), step)
        return Verdict("unscored", "No prompt has been scored yet.")
    if state.shortening:
        return _shortening(state, best)
    if best.index == 0:
        if not state.done:
            return Verdict("no_gain", "No rewrite has beaten the original prompt so far.")
        return Verdict("no_gain", "No rewrite beat the original prompt.", (), _advice(state))
    if test := _test_of(state, best):
        found = paired_verdict(test, f"Held-out test: {test.verdict}", "the original prompt", "the rewrite")
        tally = test.tally or Tally()
        # Errors made it the winner, would have made it look better in the test, or outnumber what it fixes.
        by_errors = (
            review(state, best).gain <= 0
            or (tally.failed_before > 0 and test.after <= test.before)
            or tally.failed_after >= max(tally.fixes, 1)
        )
        withholds = test.verdict == "worse" or (
            test.verdict == "inconclusive" and (by_errors or test.after < test.before)
        )
        step, worth_applying = _after_test(test, withholds)
        return replace(found, next_step=step, worth_applying=worth_applying, withholds=withholds)
    if review(state, best).gain <= 0:
        summary = "No gain: the rewrite leads only on validation rows that the original prompt could not be scored on."
        return Verdict("no_gain", summary, (), "Keep the original prompt, and mend the scorer.", withholds=True)
    found = Verdict("unconfirmed", f"This score {_OPTIMISTIC}: no held-out test confirms it.", worth_applying=True)
    if state.held_out and (tally := state.held_out.tally or Tally()).unrun:
        caveat = f"The held-out test was not run, because it did not fit under `{tally.limit}`."
        step = f"To run it, raise `{tally.limit}` and resume the run."
        return replace(found, caveats=(caveat,), next_step=step, left_out=tally.left_out)
    if not state.done and state.plan and state.plan.held_out_calls:
        return replace(found, next_step="The held-out test comes once the search has ended.")
    return replace(found, next_step="Read the diff before you apply it, or add a test set to confirm the gain.")


def _shortening(state: RunState, best: Accepted) -> Verdict:
    """The question is not whether it gains, but how much it may lose."""
    if best.index == 0:
        summary = f"No shorter text {'scored' if state.done else 'has so far scored'} as well as the original prompt."
        return Verdict("no_gain", summary, (), "Keep it." * state.done)
    if not ((test := _test_of(state, best)) and test.rows) and review(state, best).gain < 0:
        summary = "The shorter text scores lower on the validation rows that the original prompt could be scored on."
        return Verdict("no_gain", summary, (), "Keep the original prompt, and mend the scorer.", withholds=True)
    if not test:
        summary = f"This text {_OPTIMISTIC}: no held-out test says how much was lost."
        step = "The held-out test comes at the end."
        if state.done or not (state.plan and state.plan.held_out_calls):
            step = "Read the diff before you apply it, or add a test set."
        return Verdict("unconfirmed", summary, (), step, worth_applying=True)
    found = paired_verdict(test, f"Held-out test: {test.verdict}", "the original prompt", "the shorter text")
    if not test.rows:
        return replace(found, next_step="The test says nothing about it: add new test rows.", worth_applying=True)
    loss = most_lost(test)
    lost = f"Up to {max(loss, 0.01):.2f} of the score may have been lost." if loss > 0 else "Nothing was lost."
    if lower := test.verdict == "worse" or test.after < test.before or review(state, best).gain < 0:
        step = "Keep the original prompt, unless the saving is worth that."
    else:
        step = "Apply it if the saving is worth that, or add test rows to narrow it." if loss > 0 else "Apply it."
    return replace(found, summary=f"{found.summary} {lost}", next_step=step, worth_applying=not lower, withholds=lower)


def _after_test(test: HeldOut, withholds: bool) -> tuple[str, bool]:
    tally = test.tally or Tally()
    if test.verdict == "better":
        return ("Look at the rows that it breaks, then apply it." if tally.breaks else "Apply it."), True
    if test.verdict == "worse":
        return "Keep the original prompt.", False
    if tally.unrun:
        more = f"raise `{tally.limit}` and resume the run"
    else:
        more = "find the cause of the errors" if tally.failed_before or tally.failed_after else "add new test rows"
    if not test.rows:
        return f"The test says nothing about it: {more}.", not withholds
    if test.after > test.before and not withholds:
        return f"The gain may be chance. Apply it only if you prefer its text, or {more} to find out.", True
    if not withholds:
        return f"The test shows no gain. Unless you prefer its text, keep the original prompt, or {more}.", False
    return f"The test shows no gain. Keep the original prompt, or {more}.", False


def _row_caveats(tally: Tally, old: str, new: str) -> Iterator[str]:
    reasons = {
        f"that {old} could not be scored on, because of an error": tally.failed_before,
        "that repeat another, ignoring case and spacing": tally.repeated,
        "that are also training or validation rows, or examples in the prompt": tally.leaked,
        "where one side's reply came from the cache and the other's was fresh": tally.mixed,
        f"that did not fit under `{tally.limit}`": tally.unrun,
    }
    if tally.left_out:
        parts = "; ".join(f"{number:,} {reason}" for reason, number in reasons.items() if number)
        yield f"Left out {counted(tally.left_out, 'row')}: {parts}."
    if tally.failed_after:
        yield f"An error on {counted(tally.failed_after, 'row')} came only with {new}, and counts against it."
    if tally.used_before:
        yield (
            f"This test set was used {counted(tally.used_before, 'time')} before, "
            "and each use is another chance of a false gain."
        )


def _search_caveats(state: RunState, found: Verdict) -> Iterator[str]:
    best = state.best
    if best and state.started and (drafts := state.started.unreviewed):
        yield f"The search relied on {counted(drafts, 'model-written row')} that nobody had reviewed."
    if best and best.index and (left_out := review(state, best).left_out):
        yield (
            f"The original prompt could not be scored on {counted(left_out, 'validation row')}, "
            "so its validation score is too low."
        )
    else:
        yield from error_caveats(state)
    if best and found.finding == "unconfirmed":
        cached = [candidate_id(texts) in state.reused for texts in (state.seed, best.texts)]
        if cached[0] != cached[1]:
            side = "original prompt" if cached[0] else "rewrite"
            yield f"The {side}'s replies came from the cache, so this holds only if the model has not changed since."


def _advice(state: RunState) -> str:
    reason, reasons = state.stopped.reason if state.stopped else "", [rejected.reason for rejected in state.rejected]
    if reason in ("perfect_training_score", "stalled"):
        # The stop's own sentence says what to change.
        return "Keep it."
    if (task := state.usage.get("task")) and 2 * task.cut_off > task.calls + task.cached:
        return (
            f"{task.cut_off:,} of the task model's replies were cut off, which no rewrite may mend: raise `max_tokens`."
        )
    if not reasons and len(state.candidates) == 1 and not state.reflected:
        if reason in (*OUTSIDE, "target_score"):
            return "The search stopped before it tried one."
        return "Add harder examples, or a stricter scorer, so that there are failures to learn from."
    if reasons.count("guard") * 2 > len(reasons):
        return "Most broke the template, `keep` or `max_length`: try a stronger reflection model, or looser limits."
    if sum(rejected.detail.startswith(REFUSED) for rejected in state.rejected) * 2 > len(reasons):
        return "The reflection model refused most requests: look for a training row that offends it, or name another."
    if reasons.count("unusable") * 2 > len(reasons):
        return 'Most replies held no rewrite: try a stronger reflection model, more `max_tokens`, or style = "rules".'
    if reason == "unusable_reflections":
        return "Its last replies held nothing new to try, so more budget would not help: try another reflection model."
    if reason in ("stop_file", "stop_callbacks"):
        return "The search was told to stop. Resume the run to go on."
    limits = ("max_cost", "max_reflection_cost", "timeout_seconds", "max_iterations_without_improvement")
    more = f"a higher `{reason}`" if reason in limits else "a larger budget"
    return f"Try {more}, a stronger reflection model, or feedback that says why an output is wrong."


def decimal_places(test: HeldOut) -> int:
    """Enough decimal places that a clear verdict never shows an interval that starts at 0.00."""
    edge = 1.0 if test.verdict == "inconclusive" else min(abs(test.low), abs(test.high))
    return next((places for places in range(2, 10) if round(edge, places)), 10)
