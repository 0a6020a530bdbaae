"""A run, as replayed from its events."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from gepa_lsp.engine.events import Accepted, HeldOut, Rejected, Shortened, Step, Stopped
from gepa_lsp.engine.task import Candidate, Split, candidate_id
from gepa_lsp.runs.events import (
    Called,
    Copied,
    Drafted,
    Event,
    Finished,
    Notice,
    Planned,
    Resumed,
    Role,
    Scored,
    Started,
)


@dataclass
class Usage:
    """`calls`, tokens and `cost` count fresh calls only. `priced` adds up the calls that have a known price."""

    calls: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    priced: float = 0.0
    unpriced_calls: int = 0

    @property
    def cost(self) -> float | None:
        return None if self.unpriced_calls else self.priced

    def add(self, call: Called) -> None:
        if call.cached:
            self.cached += 1
            return
        self.calls += 1
        self.prompt_tokens += call.reply.prompt_tokens
        self.completion_tokens += call.reply.completion_tokens
        self.priced += call.reply.cost or 0.0
        self.unpriced_calls += call.reply.cost is None


@dataclass
class RunState:
    started: Started | None = None
    plan: Planned | None = None
    # The first cap, then each larger one that a resume gave.
    budgets: list[int] = field(default_factory=list)
    candidates: list[Accepted] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    shortened: list[Shortened] = field(default_factory=list)
    copied: list[Copied] = field(default_factory=list)
    drafted: list[Mapping[str, Any]] = field(default_factory=list)
    usage: defaultdict[Role, Usage] = field(default_factory=lambda: defaultdict(Usage))
    metric_calls: int = 0
    held_out_calls: int = 0
    # Metric and held-out calls that gave an error instead of a score.
    errors: int = 0
    step: Step | None = None
    # What the run is waiting for; empty once it has moved on.
    notice: str = ""
    stopped: Stopped | None = None
    held_out: HeldOut | None = None
    finished: Finished | None = None
    # Events applied so far, so that a view can tell whether it is stale.
    revision: int = 0
    _scored: dict[tuple[str, Split], dict[int, Scored]] = field(default_factory=dict)

    def apply(self, event: Event) -> None:
        self.revision += 1
        match event:
            case Scored():
                self._scored.setdefault((event.candidate, event.split), {})[event.row] = event
                self.errors += event.outcome.error is not None
                if event.split == "test" and self.started and self.started.kind == "optimize":
                    self.held_out_calls += 1
                else:
                    self.metric_calls += 1
            case Called():
                self.usage[event.role].add(event)
                self.notice = ""
            case Step():
                self.step = event
                if event.phase != "held_out":
                    self.stopped = None
            case Started() | Resumed():
                self._begin(event)
            case Planned():
                self.plan = event
            case Accepted():
                self._accept(event)
            case Rejected():
                self.rejected.append(event)
            case Shortened():
                self.shortened.append(event)
                self.notice = event.detail
            case Copied():
                self.copied.append(event)
            case Drafted():
                self.drafted += event.rows
            case Notice():
                self.notice = event.message
            case Stopped():
                self.stopped = event
            case HeldOut():
                self.held_out = event
            case Finished():
                self.finished, self.notice = event, ""

    def _begin(self, event: Started | Resumed) -> None:
        if isinstance(event, Started):
            self.started = event
        if event.max_metric_calls is not None and event.max_metric_calls not in self.budgets:
            self.budgets.append(event.max_metric_calls)
        self.finished = self.stopped = None

    def _accept(self, candidate: Accepted) -> None:
        known = range(len(self.candidates))
        follows = candidate.index == len(known) and all(parent in known for parent in candidate.parents)
        fits = self.started and candidate.texts.keys() == self.started.seed.keys()
        if not (follows and fits and isfinite(candidate.mean)):
            raise ValueError(f"candidate {candidate.index} does not follow from the ones before it")
        self.candidates.append(candidate)
        if self.held_out and self.best is candidate:
            self.held_out = None

    @property
    def best(self) -> Accepted | None:
        """The highest validation mean; the earliest on a tie."""
        return max(self.candidates, key=lambda candidate: candidate.mean, default=None)

    @property
    def exhausted(self) -> bool:
        """Whether the run is done and only a larger budget can take it further, unlike after a timeout or stop file."""
        paused = self.stopped is not None and self.stopped.reason in ("stop_file", "timeout_seconds")
        return self.finished is not None and self.finished.status == "done" and not paused

    @property
    def max_metric_calls(self) -> int | None:
        return self.budgets[-1] if self.budgets else None

    @property
    def cost(self) -> float | None:
        costs = [usage.cost for usage in self.usage.values()]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    def scored(self, texts: Candidate, split: Split) -> Mapping[int, Scored]:
        """The metric calls made so far for these texts, by row."""
        return self._scored.get((candidate_id(texts), split), {})
