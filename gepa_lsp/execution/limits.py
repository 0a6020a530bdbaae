"""The limits on money and time. No call starts past one, and room under each is kept for the held-out test."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from math import ceil, inf
from pathlib import Path
from time import monotonic

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.task import Halted, Split, Stop, candidate_id
from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.meaning.summary import money
from gepa_lsp.runs.events import Called, Event, Planned, owner_of

# The winner may be longer, and so dearer and slower, than any candidate so far.
_MARGIN = 1.2
# Stands for every candidate, in what is measured on their minibatches.
_ANY = ""


class _Allowance:
    """Dollars or seconds: the cap, what is used, and how much the calls have been taking."""

    def __init__(self, name: str, cap: float | None, used: Callable[[], float], said: Callable[[float], str]) -> None:
        self.name, self.cap, self.used, self.said = name, cap or inf, used, said
        # The most that an iteration's reflections have taken.
        self.reflection = 0.0
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._calls: defaultdict[str, set[Hashable]] = defaultdict(set)

    def add(self, candidate: str, calls: Iterable[Hashable], amount: float) -> None:
        if self.cap < inf:
            self._totals[candidate] += amount
            self._calls[candidate].update(calls)

    def rates(self, pool: Iterable[str]) -> list[float]:
        """What one metric call takes, for each candidate that has been measured."""
        return [self._totals[name] / len(self._calls[name]) for name in (*pool, _ANY) if self._calls.get(name)] or [0.0]


class Limits:
    """`least_calls` pay for the seed and one rewrite, and `test_calls` for the held-out test."""

    def __init__(
        self, recorder: Recorder, options: Options, stop_file: Path | None, least_calls: int, test_calls: int
    ) -> None:
        self._recorder, self._stop_file, self._reflection_cap = recorder, stop_file, options.max_reflection_cost
        self._least_calls, self._test_calls = least_calls, test_calls
        self._pool = [candidate_id(recorder.state.seed)]
        self._slots, self._testing = options.concurrency, False
        self._told: set[str] = set()
        self._spent, self._reflections, began = 0.0, defaultdict[str, float](float), monotonic()
        self._money = _Allowance("max_cost", options.max_cost, lambda: self._spent, money)
        self._time = _Allowance("timeout_seconds", options.timeout_seconds, lambda: monotonic() - began, _seconds)
        self._allowances = [it for it in (self._time, self._money) if it.cap < inf]
        for event in recorder.past:
            self._note(event)
        recorder.listeners.append(self._note)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._ceiling(self._time) - self._time.used())

    def admit(self) -> None:
        """Raises `Halted` if no further call may start."""
        for allowance in self._allowances:
            # A sum of prices can fall short of the cap that it equals.
            if allowance.used() >= self._ceiling(allowance) - 1e-9:
                raise Halted((allowance.name, f"{self._limit(allowance)} has no room for another call."))

    def halt(self, calls: int) -> Stop | None:
        """Why not to start a step of this many metric calls. One that is cut short would be paid for in vain."""
        if self._stop_file and self._stop_file.exists():
            return "stop_file", "The stop file exists. Delete it before the next run."
        if self._allowances and not (state := self._recorder.state).past.iteration:
            # A strategy's first step may be larger than its smallest, and without it there is nothing to test.
            self._least_calls = max(self._least_calls, state.metric_calls + calls)
        for allowance in self._allowances:
            self._tell_if_the_test_does_not_fit(allowance)
            step = calls * max(allowance.rates(self._pool)) + allowance.reflection
            if allowance.used() + step + _MARGIN * self._reserve(allowance) > allowance.cap + 1e-9:
                takes = f", which takes about {allowance.said(step)}" if step else ""
                return allowance.name, f"{self._limit(allowance)} has no room for another rewrite{takes}."
        if self._reflection_cap and sum(self._reflections.values()) >= self._reflection_cap:
            return "max_reflection_cost", f"Reflection reached its cost limit of ${self._reflection_cap:g}."
        return None

    def begin_test(self, calls: int) -> str:
        """Give the test the room that was kept for it. Returns the limit under which it cannot start, if any."""
        for allowance in self._allowances:
            need = calls * max(allowance.rates(self._pool))
            if not self._reserve(allowance) and calls and allowance.used() + need > allowance.cap + 1e-9:
                return allowance.name
        self._testing = True
        return ""

    def timed(self, candidate: str, split: Split, rows: Sequence[int], seconds: float) -> None:
        """Note how long these rows took."""
        if split == "val":
            self._time.add(candidate, rows, seconds)
        elif split == "train":
            # A resume may validate nothing, and still has to keep time for the test. A minibatch leaves slots idle.
            busy = len(rows) / (ceil(len(rows) / self._slots) * self._slots)
            self._time.add(_ANY, ((candidate, row) for row in rows), seconds * busy)

    def reflected(self, seconds: float) -> None:
        self._time.reflection = max(self._time.reflection, seconds)

    def _note(self, event: Event) -> None:
        if isinstance(event, Accepted):
            self._pool.append(candidate_id(event.texts))
        elif isinstance(event, Called):
            price = event.reply.cost or 0.0
            self._spent += 0.0 if event.cached else price
            if event.role != "reflection":
                # A cached reply's price counts here, since the test pays afresh.
                self._money.add(event.key.partition("/")[0], [owner_of(event.key)], price)
            elif not event.cached:
                iteration = re.split("[./]", event.key.removeprefix("reflect/"))[0]
                self._reflections[iteration] += price
                self._money.reflection = max(self._money.reflection, self._reflections[iteration])

    def _needed(self, allowance: _Allowance) -> float:
        """The smallest cap with room for one rewrite and the test. By the first rate, so that it does not drift."""
        return (self._least_calls + _MARGIN * self._test_calls) * allowance.rates(self._pool)[0]

    def _reserve(self, allowance: _Allowance) -> float:
        fits = self._needed(allowance) <= allowance.cap
        return self._test_calls * max(allowance.rates(self._pool)) if fits and not self._testing else 0.0

    def _ceiling(self, allowance: _Allowance) -> float:
        return allowance.cap - self._reserve(allowance)

    def _limit(self, allowance: _Allowance) -> str:
        reserve = self._reserve(allowance)
        kept = f", less {allowance.said(reserve)} kept for the held-out test," if reserve else ""
        return f"The limit of {allowance.said(allowance.cap)}{kept}"

    def _tell_if_the_test_does_not_fit(self, allowance: _Allowance) -> None:
        if (
            self._test_calls
            and (needed := self._needed(allowance)) > allowance.cap
            and allowance.name not in self._told
        ):
            self._told.add(allowance.name)
            message = (
                f"Going by the calls so far, the held-out test does not fit under `{allowance.name}` and will be "
                f"skipped. One rewrite and the test need about {allowance.said(needed)}."
            )
            self._recorder.emit(Planned(message, self._recorder.state.max_metric_calls or 0))


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f} seconds" if seconds >= 10 else f"{seconds:.2g} seconds"
