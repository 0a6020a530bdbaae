"""When a search ends, and why."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

from gepa_lsp.engine.events import Stopped
from gepa_lsp.engine.past import Past
from gepa_lsp.engine.state import SearchState
from gepa_lsp.engine.strategy import MINIBATCH
from gepa_lsp.engine.task import Stop, Task

UNUSABLE_LIMIT = 10
# These depend on the world outside the search, so a replay cannot work them out.
OUTSIDE = ("timeout_seconds", "stop_file", "max_cost", "max_reflection_cost", "stop_callbacks")


@dataclass(frozen=True, slots=True)
class StopState:
    """What a stop callback sees, under the names that the `gepa` library's stoppers read. `i` counts from 0."""

    i: int
    total_num_evals: int
    program_candidates: list[Mapping[str, str]]
    program_full_scores_val_set: list[float]


StopCallback = Callable[[StopState], bool]


class Stops:
    def __init__(self, state: SearchState, task: Task, past: Past, callbacks: Sequence[StopCallback]) -> None:
        self._state, self._task, self._callbacks = state, task, callbacks
        # Each replay has written the earlier stops again.
        stops = {(stop.reason, stop.iteration): stop for stop in past.stops if not stop.midway}
        self._earlier, self._replay_until = deque(stops.values()), past.iteration
        self._epoch = ceil(len(state.train) / (state.options.reflection_minibatch_size or MINIBATCH))
        self._improving, self._activity = past.aim == "improve", (0, 0)
        self._active_at = self._began_at = 0

    def due(self, step_calls: int) -> Stop | None:
        """The reason not to start the next iteration, which makes up to `step_calls` metric calls."""
        if stop := (self._reached() if self._improving else None) or self._stalled():
            return stop
        state = self._state
        # Asked during a replay too, since a callback may count the iterations that it sees.
        called_off = self._called_off()
        if self._earlier and (earlier := self._earlier[0]).iteration == state.iteration:
            return (earlier.reason, earlier.detail) if earlier.reason in OUTSIDE else None
        if state.iteration < self._replay_until:
            return None
        return self._task.halt(int(min(step_calls, state.meter.left))) or called_off

    def pass_stop(self, stopped: Stopped) -> bool:
        """Start counting afresh after a stop. True if the run had made that stop before it was resumed."""
        self._active_at = self._began_at = self._state.iteration
        self._state.unusable = 0
        earlier = self._earlier
        if replayed := bool(earlier) and (earlier[0].reason, earlier[0].iteration) == (
            stopped.reason,
            stopped.iteration,
        ):
            earlier.popleft()
        return replayed

    def _reached(self) -> Stop | None:
        state, options, best = self._state, self._state.options, self._state.best
        if options.target_score is not None and best.mean >= options.target_score:
            return "target_score", f"The validation score reached the target of {options.target_score:g}."
        patience = options.max_iterations_without_improvement
        if patience and state.iteration - max(best.iteration, self._began_at) >= patience:
            return "max_iterations_without_improvement", f"The best score did not rise in {patience} iterations."
        return None

    def _stalled(self) -> Stop | None:
        state = self._state
        if state.options.skip_perfect_score and all(
            map(self._passes_all, {state.best.index, *state.pool[-1].undominated})
        ):
            return "perfect_training_score", f"Every training example passes. {self._way_on()}"
        if state.unusable >= UNUSABLE_LIMIT:
            detail = f"{UNUSABLE_LIMIT} reflections in a row gave nothing new to run. The last: {state.last_fault}"
            return "unusable_reflections", detail
        if self._activity != (activity := (state.meter.spent, state.unusable)):
            self._activity, self._active_at = activity, state.iteration
        if self._improving and state.iteration - self._active_at >= self._epoch:
            return "stalled", f"A whole epoch found no failure to learn from. {self._way_on()}"
        return None

    def _way_on(self) -> str:
        state, perfect = self._state, self._state.options.perfect_score
        outcomes = state.meter.known(state.best.texts, "train").values()
        if (top := max((outcome.score for outcome in outcomes), default=perfect)) > perfect:
            return f"Scores go up to {top:g}, but perfect_score is {perfect:g}. Set it to the top of your scale."
        return "To improve further, add harder examples."

    def _passes_all(self, index: int) -> bool:
        known = self._state.meter.known(self._state.pool[index].texts, "train")
        return len(known) == len(self._state.train) and all(map(self._state.is_settled, known.values()))

    def _called_off(self) -> Stop | None:
        state = self._state
        for callback in self._callbacks:
            texts, means = [member.texts for member in state.pool], [member.mean for member in state.pool]
            if callback(StopState(state.iteration - 1, state.meter.spent, texts, means)):
                return "stop_callbacks", "A stop callback ended the search."
        return None
