"""The search's events, as the hooks of the `gepa` library's callbacks."""

import warnings
from collections.abc import Sequence
from typing import Any

from gepa_lsp.engine.events import Accepted, Rejected, SearchEvent, Step
from gepa_lsp.engine.options import OptionError

HOOKS = (
    "on_optimization_start",
    "on_iteration_start",
    "on_valset_evaluated",
    "on_pareto_front_updated",
    "on_candidate_accepted",
    "on_candidate_rejected",
    "on_merge_accepted",
    "on_merge_rejected",
    "on_iteration_end",
    "on_budget_updated",
    "on_optimization_end",
)


class Callbacks:
    """An object gets the hooks that it has. A function gets them all, with the hook's name under `hook`."""

    def __init__(self, listeners: Sequence[Any], cap: int | None) -> None:
        for listener in listeners:
            hooks = {name for name in dir(listener) if name.startswith("on_")}
            if not callable(listener) and not hooks.intersection(HOOKS):
                raise OptionError(
                    "callbacks", f"{listener!r} in callbacks is no function and has none of: {', '.join(HOOKS)}."
                )
            if silent := sorted(hooks.difference(HOOKS)):
                warnings.warn(f"gepa_lsp never calls these hooks: {', '.join(silent)}.", stacklevel=3)
        self._listeners, self._cap = listeners, cap
        self._iteration = self._calls = 0
        self._accepted = False
        self._pool: list[Accepted] = []

    def send(self, hook: str, **event: Any) -> None:
        for listener in self._listeners:
            if hasattr(listener, hook):
                getattr(listener, hook)(event)
            elif callable(listener):
                listener({"hook": hook, **event})

    def follow(self, event: SearchEvent, metric_calls: int) -> None:
        if metric_calls > self._calls:
            delta, self._calls = metric_calls - self._calls, metric_calls
            left = None if self._cap is None else self._cap - metric_calls
            self._tell(
                "on_budget_updated",
                metric_calls_used=metric_calls,
                metric_calls_delta=delta,
                metric_calls_remaining=left,
            )
        match event:
            case Step() if event.iteration > self._iteration:
                self._end_iteration()
                self._iteration, self._accepted = event.iteration, False
                self._tell("on_iteration_start")
            case Accepted():
                self._accept(event)
            case Rejected():
                hook = "on_merge_rejected" if len(event.parents) > 1 else "on_candidate_rejected"
                self._tell(hook, parent_ids=list(event.parents), candidate=dict(event.texts), reason=event.detail)

    def end(self, best: int) -> None:
        self._end_iteration()
        self.send(
            "on_optimization_end",
            best_candidate_idx=best,
            total_iterations=self._iteration,
            total_metric_calls=self._calls,
        )

    def _tell(self, hook: str, **event: Any) -> None:
        self.send(hook, iteration=self._iteration, **event)

    def _end_iteration(self) -> None:
        if self._iteration:
            self._tell("on_iteration_end", proposal_accepted=self._accepted)

    def _accept(self, member: Accepted) -> None:
        parents, rows = list(member.parents), len(member.scores)
        self._tell(
            "on_valset_evaluated",
            candidate_idx=member.index,
            candidate=dict(member.texts),
            scores_by_val_id=dict(enumerate(member.scores)),
            average_score=member.mean,
            num_examples_evaluated=rows,
            total_valset_size=rows,
            parent_ids=parents,
            is_best_program=all(member.mean > other.mean for other in self._pool),
        )
        if parents:
            self._accepted = True
            displaced = [index for index in self._pool[-1].frontier if index not in member.frontier]
            self._tell("on_pareto_front_updated", new_front=list(member.frontier), displaced_candidates=displaced)
            self._tell(
                "on_candidate_accepted", new_candidate_idx=member.index, new_score=member.mean, parent_ids=parents
            )
        if len(parents) > 1:
            self._tell("on_merge_accepted", new_candidate_idx=member.index, parent_ids=parents)
        self._pool.append(member)


class ProgressBar:
    """Shows the calls spent and the best score on stderr, while `bar` is entered."""

    def __init__(self, cap: int | None) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress

        columns = (BarColumn(), MofNCompleteColumn(), "metric calls{task.description}")
        self.bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        self._row = self.bar.add_task("", total=cap)

    def on_budget_updated(self, event: dict[str, Any]) -> None:
        self.bar.update(self._row, completed=event["metric_calls_used"])

    def on_valset_evaluated(self, event: dict[str, Any]) -> None:
        if event["is_best_program"]:
            self.bar.update(self._row, description=f", best score {event['average_score']:.3f}")
