"""Ship or not, as one line with its reasons, for a search and for an evaluation alike."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gepa_lsp.meaning.gates import Gate, is_yardstick
from gepa_lsp.meaning.paired import most_lost
from gepa_lsp.meaning.record import Record, same_rows
from gepa_lsp.meaning.resume import resumption
from gepa_lsp.meaning.summary import closing
from gepa_lsp.meaning.trouble import trouble
from gepa_lsp.meaning.verdict import Verdict, error_caveats, verdict
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.frozen import relative
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import counted, joined

Tone = Literal["good", "bad", "doubt", "neutral"]

CHECK_NAMES = {
    "min_score": "Minimum score",
    "against": "Against the earlier prompt",
    "errors": "Every row scored",
    "run": "Stored results",
}
_OUTDATED = "Do not rely on this run: it is outdated"
_IMPROVE = "Look at the rows that fail. Then edit the prompt, or let `gepa-lsp optimize` rewrite it."
_MEANINGS = {
    "held-out test": "both prompts run on your test rows, which the search never saw",
    "95% interval": "where the true gain probably lies. If it includes 0, the gain may be chance",
    "validation": "the rows on which a search picks its best rewrite",
    "budget": "the most replies that a search may score, `max_metric_calls` in the config",
    "reflection model": "the model that writes the rewrites, `[reflection]` in the config",
    "task model": "the model that runs your prompt, `[task]` in the config",
}


@dataclass(frozen=True, slots=True)
class Decision:
    """`command` takes the next step, if that is to apply the winner or to resume the run."""

    tone: Tone
    headline: str
    why: str = ""
    caveats: tuple[str, ...] = ()
    next_step: str = ""
    command: str = ""


def decision(record: Record, today: Project, gates: Sequence[Gate]) -> Decision:
    state = record.state
    if state.kind == "evaluate":
        return _on_evaluation(record, today, gates)
    if state.kind == "draft":
        return Decision("neutral", "Nothing to decide: this run drafts rows", closing(state) if state.done else "")
    found = verdict(state, record.changes(today))
    tone, headline = _on_search(state, found, record.running)
    step, command = found.next_step, ""
    if found.worth_applying and state.done:
        command = _command("apply", record, today)
    elif not found.outdated and resumption(record, today).outlook == "cut_short":
        step = "Resume the run. The calls that it has made are not paid for again."
        command = _command(state.action, record, today, "--resume")
    return Decision(tone, headline, found.summary, found.caveats, step, command)


def meanings(found: Decision, gates: Sequence[Gate], stop: str) -> list[tuple[str, str]]:
    """The terms of the trade that a report opens with, each with what it means. `stop` is why the search ended."""
    said = " ".join([found.why, *found.caveats, found.next_step, stop, *(it.message for it in gates)]).lower()
    return [(term, meaning) for term, meaning in _MEANINGS.items() if term in said]


def _command(name: str, record: Record, today: Project, *flags: str) -> str:
    return shlex.join(["gepa-lsp", name, relative(today.path, today.root), *flags, "--run", record.run.id])


def _on_search(state: RunState, found: Verdict, running: bool) -> tuple[Tone, str]:
    if running:
        return "neutral", "Too early to decide"
    if found.finding == "unscored":
        return "neutral", "No decision: the run ended before it had a score"
    if found.outdated:
        return "doubt", _OUTDATED
    if found.finding == "worse":
        return "bad", "Do not ship: the rewrite is worse"
    if found.finding == "better":
        return "good", "Ship it, after a look at what it breaks" if found.breaks else "Ship it: the rewrite is better"
    if not state.done and not found.tested:
        return "doubt", "No decision yet: the run stopped early"
    if state.best and not state.best.index:
        return "neutral", "Keep the original"
    if not found.worth_applying:
        return "neutral", f"Keep the original: {'the cut scored lower' if state.shortening else 'no gain was shown'}"
    if not found.rows:
        missing = "says what the cut costs" if state.shortening else "confirms the gain"
        return "doubt", f"Not proven: no test {missing}"
    if not state.shortening:
        return "doubt", "Not proven: the gain may be chance"
    if state.held_out and most_lost(state.held_out) <= 0:
        return "good", "Ship it: shorter, and no worse"
    return "doubt", "Your call: shorter, but it may score lower"


def _on_evaluation(record: Record, today: Project, gates: Sequence[Gate]) -> Decision:
    if record.running:
        return Decision("neutral", "Too early to decide")
    if not record.state.done:
        return Decision("doubt", "No decision: the evaluation did not finish", next_step="Evaluate it again.")
    if record.run.inputs.is_spot_check:
        step = "For the prompt's score, evaluate it on a whole set."
        return Decision("neutral", "No decision: only the rows that you picked were run", next_step=step)
    if is_yardstick(record.run):
        why = "This is the prompt as it was at a git ref, which `eval --against` scored to compare with."
        return Decision("neutral", "No decision: this is the earlier prompt", why)
    found = replace(_on_gates(record, gates), caveats=tuple(_caveats(record, gates)))
    if changed := _changes(record, today):
        why = f"Outdated: {joined(changed)} changed after this run."
        found = replace(found, why=why, next_step="Evaluate it again.")
        # A failure stays one until the prompt is scored again.
        return found if found.tone == "bad" else replace(found, tone="doubt", headline=_OUTDATED)
    return found


def _on_gates(record: Record, gates: Sequence[Gate]) -> Decision:
    failed, broken, passed = ([it for it in gates if it.status == mark] for mark in ("failed", "error", "passed"))
    if failed:
        headline = f"Do not ship: it failed {counted(len(failed), 'check')}"
        if any(gate.name == "against" for gate in failed):
            return Decision("bad", headline, next_step="Look at the rows that it breaks, or go back to the old prompt.")
        return Decision("bad", headline, next_step=_IMPROVE)
    if broken:
        step = "Mend what is named above, and evaluate it again."
        return Decision("bad", "Do not ship yet: it could not be checked", next_step=step)
    if any(it.comparison and it.comparison.after < it.comparison.before for it in passed):
        step = "The drop may be chance. Look at the rows that it breaks, or add rows to find out."
        return Decision("doubt", "Your call: it passed, but scored lower than before", next_step=step)
    if passed:
        return Decision("good", f"Fit to ship: it passed {counted(len(passed), 'check')}")
    step = "For a pass or a fail, set `min_score` under `[eval]`, or run `eval` with `--min-score` or `--against`."
    if trouble(record, gates):
        step = f"{_IMPROVE} {step}"
    return Decision("neutral", "Scored, with no pass mark to meet", next_step=step)


def _caveats(record: Record, gates: Sequence[Gate]) -> Iterator[str]:
    if all(gate.name != "errors" for gate in gates):
        yield from error_caveats(record.state)
    if record.run.inputs.model:
        yield "It ran on the model that `--model` named, in place of the config's."
    if record.run.inputs.replies_of:
        yield "These are an earlier run's replies, scored again."


def _changes(record: Record, today: Project) -> list[str]:
    """What an evaluation scored that is no longer so."""
    changed = record.setup_changes(today)
    if "the task model" not in changed and not record.asks_the_same(record.state.seed, today):
        changed.insert(0, "the prompt")
    edited = (it for it in record.run.inputs.splits if not same_rows(record.frozen.splits[it], today.splits[it]))
    return [*changed, *(f"the {SPLIT_NAMES[split]} set" for split in edited)]
