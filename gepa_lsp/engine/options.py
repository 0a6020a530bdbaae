"""The options of a search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Options:
    max_metric_calls: int | None = None
    # Larger caps given to a finished run. The search ends under each in turn, so a replay repeats it exactly.
    later_budgets: tuple[int, ...] = ()
    seed: int = 0
    concurrency: int = 8
    strategy: Literal["classic", "thrifty"] = "classic"

    candidate_selection_strategy: Literal["pareto", "current_best", "epsilon_greedy", "top_k_pareto"] = "pareto"
    frontier_type: Literal["instance", "objective", "hybrid", "cartesian"] = "instance"
    acceptance_criterion: Literal["strict_improvement", "improvement_or_equal"] = "strict_improvement"
    module_selector: Literal["round_robin", "all"] = "round_robin"
    # None leaves the size to the strategy.
    reflection_minibatch_size: int | None = None
    skip_perfect_score: bool = True
    perfect_score: float = 1.0
    use_merge: bool = False
    max_merge_invocations: int = 5

    reflection_style: Literal["rewrite", "rules"] = "rewrite"
    reflection_prompt_template: str | None = None
    goal: str = ""
    background: str = ""
    keep: tuple[str, ...] = ()
    # In characters, for each component.
    max_length: int | None = None

    timeout_seconds: float | None = None
    max_iterations_without_improvement: int | None = None
    max_reflection_cost: float | None = None
    max_cost: float | None = None
    target_score: float | None = None
    # The engine touches no file, so whoever knows the `stop_file` passes a check for it.
    stop_file_exists: Callable[[], bool] | None = None
    stop_callbacks: tuple[Callable[[Any], bool], ...] = ()
