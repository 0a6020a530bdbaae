"""A run at one moment, and the replay of events that leads to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite
from typing import Any

from gepa_lsp.engine.events import Accepted, Rejected, Shortened, Step, Stopped
from gepa_lsp.engine.options import SEARCH_LIMITS
from gepa_lsp.engine.past import LimitValues, Past
from gepa_lsp.engine.task import Candidate, Outcome, Split, candidate_id, error_score
from gepa_lsp.engine.winner import by_length, by_score
from gepa_lsp.models.base import Role
from gepa_lsp.project.readiness import Kind
from gepa_lsp.runs.events import (
    REACH,
    Called,
    Copied,
    Drafted,
    Event,
    Finished,
    HeldOut,
    Imported,
    Notice,
    Planned,
    Rescored,
    Resumed,
    Scored,
    Started,
    Unpaired,
)

_Sheet = tuple[str, Split]


@dataclass(frozen=True, slots=True)
class Usage:
    """`calls`, tokens and `cost` count fresh calls only. `priced` adds up the calls that have a known price."""

    calls: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    priced: float = 0.0
    unpriced_calls: int = 0
    # Replies that ran into the token limit, cached or not.
    cut_off: int = 0

    @property
    def cost(self) -> float | None:
        return None if self.unpriced_calls else self.priced

    def plus(self, call: Called) -> "Usage":
        cut_off = self.cut_off + (call.reply.finish == "length")
        if call.cached:
            return replace(self, cached=self.cached + 1, cut_off=cut_off)
        reply = call.reply
        return Usage(
            self.calls + 1,
            self.cached,
            self.prompt_tokens + reply.prompt_tokens,
            self.completion_tokens + reply.completion_tokens,
            self.priced + (reply.cost or 0.0),
            self.unpriced_calls + (reply.cost is None),
            cut_off,
        )


@dataclass(frozen=True)
class RunState:
    """Nothing in it ever changes, so any thread may read it."""

    started: Started | None = None
    plan: Planned | None = None
    past: Past = field(default_factory=Past)
    candidates: tuple[Accepted, ...] = ()
    rejected: tuple[Rejected, ...] = ()
    copied: tuple[Copied, ...] = ()
    drafted: tuple[Mapping[str, Any], ...] = ()
    usage: Mapping[Role, Usage] = field(default_factory=dict)
    # Whether a rewrite has been asked for and answered.
    reflected: bool = False
    # The candidates for which a validation reply came from the cache.
    reused: frozenset[str] = frozenset()
    modules: Mapping[str, str] = field(default_factory=dict)
    scores: Mapping[_Sheet, Mapping[int, Scored]] = field(default_factory=dict)
    metric_calls: int = 0
    held_out_calls: int = 0
    # Metric calls that gave an error instead of a score, and what each of those counts as.
    errors: int = 0
    error_score: float = 0.0
    step: Step | None = None
    # What the run is waiting for; empty once it has moved on.
    notice: str = ""
    stopped: Stopped | None = None
    # The test of the best candidate, and how many tests of other winners, or by other code, came before it.
    held_out: HeldOut | None = None
    earlier_tests: int = 0
    finished: Finished | None = None
    # Events applied so far, so that a view can tell whether it is stale.
    revision: int = 0

    @property
    def kind(self) -> Kind:
        return self.started.kind if self.started else "optimize"

    @property
    def seed(self) -> Candidate:
        return self.started.seed if self.started else {}

    @property
    def done(self) -> bool:
        return self.finished is not None and self.finished.status == "done"

    @property
    def shortening(self) -> bool:
        return self.past.aim == "shorten"

    @property
    def action(self) -> str:
        """Its kind, with shortening told apart. For a search, this is the command that resumes it."""
        return "shorten" if self.shortening else self.kind

    @cached_property
    def ranked(self) -> Sequence[Accepted]:
        """The pool, with the winner first."""
        if self.started and self.started.engine < 2:
            # Its held-out test was of the earliest of equals.
            return sorted(self.candidates, key=lambda candidate: -candidate.mean)
        return by_length(self.candidates) if self.shortening else by_score(self.candidates)

    @property
    def best(self) -> Accepted | None:
        return next(iter(self.ranked), None)

    @property
    def limits(self) -> LimitValues:
        """Those in force. Format 1 stored only `max_metric_calls`."""
        return self.past.legs[-1]

    @property
    def max_metric_calls(self) -> int | None:
        cap = self.limits.get("max_metric_calls")
        return None if cap is None else int(cap)

    @property
    def cost(self) -> float | None:
        costs = [usage.cost for usage in self.usage.values()]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    def scored(self, texts: Candidate, split: Split) -> Mapping[int, Scored]:
        """The metric calls made so far for these texts, by row."""
        return self.scores.get((candidate_id(texts), split), {})


class Replay:
    """Takes events one by one. Scores are copied only when `state` is asked for, so an event takes constant time."""

    def __init__(self) -> None:
        self._fields: dict[str, Any] = dict(vars(RunState()))
        self._state: RunState | None = None
        self._scores: dict[_Sheet, dict[int, Scored]] = {}
        self._touched: set[_Sheet] = set()

    @property
    def state(self) -> RunState:
        if self._state is None:
            self._fields["scores"] = self._fields["scores"] | {it: dict(self._scores[it]) for it in self._touched}
            self._touched.clear()
            self._state = RunState(**self._fields)
        return self._state

    def outcome(self, candidate: str, split: Split, row: int) -> Outcome | None:
        scored = self._scores.get((candidate, split), {}).get(row)
        return scored.outcome if scored else None

    def reopen(self) -> None:
        """A worker is about to go on with this run, so its last ending no longer holds."""
        self._set(finished=None)

    def apply(self, event: Event) -> None:
        """Raises ValueError, and changes nothing, for an event that cannot follow the earlier ones."""
        now = self._fields
        match event:
            case Scored():
                self._score(event)
            case Called():
                usage = now["usage"].get(event.role, Usage()).plus(event)
                self._set(usage={**now["usage"], event.role: usage}, notice="")
                self._set(reflected=now["reflected"] or (event.role == "reflection" and event.key != REACH))
                if event.cached and "/val/" in event.key:
                    self._set(reused=now["reused"] | {event.key.partition("/")[0]})
            case Step():
                self._set(step=event, stopped=now["stopped"] if event.phase == "held_out" else None)
                self._amend_past(iteration=max(event.iteration, now["past"].iteration))
            case Started():
                self._set(started=event)
                first = {"max_metric_calls": event.max_metric_calls, **event.limits}
                self._amend_past(legs=(first,), inherited=event.inherited, aim=event.aim)
            case Resumed():
                self._resume(event)
            case Planned():
                self._set(plan=event)
            case Accepted():
                self._accept(event)
            case Rejected():
                self._set(rejected=(*now["rejected"], event))
            case Shortened():
                self._set(notice=event.detail)
            case Notice():
                self._set(notice=event.message)
            case Copied():
                self._set(copied=(*now["copied"], event))
            case Drafted():
                self._set(drafted=(*now["drafted"], *event.rows))
            case Imported():
                self._set(modules={**now["modules"], **event.modules})
            case Rescored():
                self._start_again(event)
            case Unpaired():
                for row in event.rows:
                    self._sheet(event.candidate, "test").pop(row, None)
            case Stopped():
                self._set(stopped=event)
                self._amend_past(stops=(*now["past"].stops, event))
            case HeldOut():
                self._set(held_out=event)
            case Finished():
                self._set(finished=event, notice="")
        self._set(revision=now["revision"] + 1)

    def _set(self, **changes: Any) -> None:
        self._fields.update(changes)
        self._state = None

    def _amend_past(self, **changes: Any) -> None:
        self._set(past=replace(self._fields["past"], **changes))

    def _sheet(self, candidate: str, split: Split) -> dict[int, Scored]:
        self._touched.add((candidate, split))
        return self._scores.setdefault((candidate, split), {})

    def _score(self, event: Scored) -> None:
        now, failed = self._fields, event.outcome.error is not None
        self._sheet(event.candidate, event.split)[event.row] = event
        if event.split == "test" and now["started"].kind == "optimize":
            self._set(held_out_calls=now["held_out_calls"] + 1)
        else:
            self._set(metric_calls=now["metric_calls"] + 1, errors=now["errors"] + failed)
        if not failed:
            self._set(error_score=error_score([now["error_score"], event.outcome.score]))

    def _resume(self, event: Resumed) -> None:
        *earlier, last = self._fields["past"].legs
        changed = dict(event.limits)
        if event.max_metric_calls not in (None, last.get("max_metric_calls")):
            changed["max_metric_calls"] = event.max_metric_calls
        kept = [last] if changed.keys() & SEARCH_LIMITS else []
        self._amend_past(legs=(*earlier, *kept, last | changed))
        self._set(finished=None, stopped=None)

    def _accept(self, candidate: Accepted) -> None:
        state = self.state
        known = range(len(state.candidates))
        follows = candidate.index == len(known) and all(parent in known for parent in candidate.parents)
        if not (follows and candidate.texts.keys() == state.seed.keys() and isfinite(candidate.mean)):
            raise ValueError(f"candidate {candidate.index} does not follow from the ones before it")
        self._set(candidates=(*state.candidates, candidate))
        if self.state.best is candidate:
            self._retire_test()

    def _retire_test(self) -> None:
        test = self._fields["held_out"]
        self._set(held_out=None, earlier_tests=self._fields["earlier_tests"] + bool(test and test.rows))

    def _start_again(self, event: Rescored) -> None:
        self._scores, self._touched, past = {}, set(), self._fields["past"]
        self._retire_test()
        self._set(
            past=replace(
                past, legs=past.legs[-1:], stops=(), iteration=0, inherited=event.inherited, spent=event.spent
            ),
            metric_calls=event.spent,
            **{name: getattr(RunState(), name) for name in _VOID_ONCE_RESCORED},
        )


_VOID_ONCE_RESCORED = (
    "candidates",
    "rejected",
    "copied",
    "modules",
    "scores",
    "held_out_calls",
    "errors",
    "error_score",
)
