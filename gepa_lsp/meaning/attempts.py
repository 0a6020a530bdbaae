"""The rewrites that did not become candidates: which of them led to one, and why the others were dropped."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gepa_lsp.engine.events import Accepted, Reason, Rejected
from gepa_lsp.meaning.record import Record
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import counted

Rewrite = Accepted | Rejected

_LABELS: Mapping[Reason, str] = {
    "gate": "No better",
    "merge": "No better",
    "guard": "Broke a rule",
    "duplicate": "Nothing new",
    "unusable": "Unusable reply",
    "unvalidated": "Set aside",
}
# A journal holds these figures only in the engine's sentences, which are also sent to the reflection model.
_TOTALS = re.compile(
    r"It scored (\S+) on (\d+) (training|validation) rows"
    r"(?:; its parent scored|; its parents,|, where the original scored) (\S+?)(?: and (\S+))?\."
)
_NOT_RUN = "It was not run"


@dataclass(frozen=True, slots=True)
class Dropped:
    """`base` is the rewrite that it was made from, as far as the journal shows."""

    proposal: Rejected
    base: Rewrite
    label: str
    why: str


@dataclass(frozen=True, slots=True)
class Attempts:
    """`interim[index]` are the rewrites between that candidate and its parent, oldest first."""

    interim: Mapping[int, Sequence[Rejected]]
    dropped: Sequence[Dropped]

    def origin(self, dropped: Dropped) -> str:
        """What it was made from."""
        if isinstance(base := dropped.base, Accepted):
            return " and ".join(map(named, (base.index, *dropped.proposal.parents[1:])))
        lines = ((index, number, it) for index, line in self.interim.items() for number, it in enumerate(line, 1))
        return next(f"edit {number} of {named(index)}" for index, number, it in lines if it is base)


def attempts(record: Record) -> Attempts:
    state = record.state
    # Only this strategy rewrites a text that it has not validated.
    chained = record.frozen.settings.optimize.strategy == "thrifty" and not state.shortening
    interim, since = dict[int, Sequence[Rejected]](), 0
    for candidate in state.candidates:
        if chained and len(candidate.parents) == 1:
            interim[candidate.index], since = _line(state, candidate, since), candidate.iteration
    led_on = {id(step) for line in interim.values() for step in line}
    dropped = ((it, _base(state, interim, it)) for it in state.rejected if id(it) not in led_on)
    return Attempts(interim, [Dropped(it, base, _LABELS[it.reason], _why(it)) for it, base in dropped])


def named(index: int) -> str:
    return f"candidate {index}" if index else "the original"


def _line(state: RunState, candidate: Accepted, since: int) -> list[Rejected]:
    """The journal has a rewrite that was built on as the first one set aside in the step that replaced it."""
    firsts: dict[int, Rejected] = {}
    for it in state.rejected:
        if since < it.iteration <= candidate.iteration and it.reason == "unvalidated" and _NOT_RUN not in it.detail:
            firsts.setdefault(it.iteration, it)
    return [*{len(it.lessons): it for it in firsts.values() if _descends(candidate, it)}.values()]


def _descends(child: Rewrite, ancestor: Rewrite) -> bool:
    """A rewrite of an unvalidated text has that text's parent, and its lessons before its own."""
    inherited = child.lessons[: len(ancestor.lessons)]
    return child.parents == ancestor.parents and inherited == ancestor.lessons != child.lessons


def _base(state: RunState, interim: Mapping[int, Sequence[Rejected]], proposal: Rejected) -> Rewrite:
    step, parent = proposal.iteration, state.candidates[proposal.parents[0]]
    for index, line in interim.items():
        candidate = state.candidates[index]
        # Unless the search stopped there, a validation came before the rewrites of the same step.
        waiting = candidate.iteration > step or (
            candidate.iteration == step and (candidate.lessons or step in (it.iteration for it in state.past.stops))
        )
        if waiting:
            # The first step's rewrites are all of the parent.
            earlier: list[Rewrite] = [*line, candidate] if step > 1 else []
            return next((it for it in reversed(earlier) if _descends(proposal, it)), parent)
    return parent


def _why(proposal: Rejected) -> str:
    if proposal.reason == "unvalidated":
        if _NOT_RUN in proposal.detail:
            return "It was not tried, because the text that it was made from fell short on the validation rows."
        return "It held up on a sample of training rows, but the search went on with another rewrite."
    if proposal.reason == "duplicate" and (
        twin := re.fullmatch(r"The text is that of candidate (\d+)\.", proposal.detail)
    ):
        return f"It is the same text as {named(int(twin[1]))}."
    if proposal.reason == "unusable":
        return plain_fault(proposal.detail)
    if proposal.reason not in ("gate", "merge") or not (found := _TOTALS.fullmatch(proposal.detail)):
        return proposal.detail
    total, rows, split, *others = found.groups()
    if not int(rows):
        return "It quotes every training row that it was tried on, so none of them could count in its favour."
    names = [*map(named, proposal.parents)]
    if proposal.reason == "gate":
        names = ["the text that it was made from" if split == "training" else named(0)]
    rivals = (f"{name} scored {float(it) / int(rows):.2f}" for name, it in zip(names, others, strict=False) if it)
    sample = counted(int(rows), f"{split} row")
    return f"On a sample of {sample} it scored {float(total) / int(rows):.2f}, while {' and '.join(rivals)}."


def plain_fault(fault: str) -> str:
    """What was wrong with a reply, without the engine's names for things."""
    if fault.startswith("The minibatch left no trace"):
        return "The sampled rows used no part of the prompt, so there was nothing to rewrite."
    return fault.replace("fenced block", "code block")
