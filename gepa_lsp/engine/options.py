"""The options of a search."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from math import inf
from typing import Any, Literal, get_args, get_origin

from gepa_lsp.engine.events import Stopped


class OptionError(ValueError):
    """The search cannot work with the value of `option`. `message` is a whole sentence that names it."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(message)
        self.option, self.message = option, message


@dataclass(frozen=True, kw_only=True)
class Options:
    max_metric_calls: int | None = None
    # Larger caps given to a finished run. The search ends under each in turn, so a replay repeats it exactly.
    later_budgets: tuple[int, ...] = ()
    # How the run that is being resumed stopped before. A replay cannot work out when a timeout or the like came.
    earlier_stops: tuple[Stopped, ...] = ()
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
    # One template, or one per component.
    reflection_prompt_template: str | Mapping[str, str] | None = None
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


_LEAST_COUNT = {
    "max_metric_calls": 1,
    "concurrency": 1,
    "reflection_minibatch_size": 1,
    "max_merge_invocations": 0,
    "max_length": 1,
    "max_iterations_without_improvement": 1,
}
_NUMBER_ABOVE = {
    "timeout_seconds": 0,
    "max_reflection_cost": 0,
    "max_cost": 0,
    "target_score": -inf,
    "perfect_score": -inf,
}
TEMPLATE_SLOTS = ("<curr_param>", "<side_info>")


def check(options: Options) -> None:
    """Raises `OptionError` for a value that is wrong whatever the task."""
    for field in fields(options):
        value = getattr(options, field.name)
        if value is None and field.default is None:
            continue
        if expected := _expectation(field.name, field.type, value):
            raise OptionError(field.name, f"{field.name} must be {expected}, not {value!r}.")
    _check_template(options)


def _expectation(name: str, kind: Any, value: Any) -> str | None:
    """What the value should have been, if it is not."""
    if get_origin(kind) is Literal and value not in get_args(kind):
        return "one of " + ", ".join(map(repr, get_args(kind)))
    if name in _LEAST_COUNT and not (type(value) is int and value >= _LEAST_COUNT[name]):
        return f"a whole number of at least {_LEAST_COUNT[name]}"
    if name in _NUMBER_ABOVE and not (isinstance(value, int | float) and value > _NUMBER_ABOVE[name]):
        return "a number above 0" if _NUMBER_ABOVE[name] == 0 else "a number"
    if kind in (bool, int, str) and not isinstance(value, kind):
        return {bool: "true or false", int: "a whole number", str: "a string"}[kind]
    if name == "keep" and not all(isinstance(phrase, str) and phrase.strip() for phrase in value):
        return "a list of phrases, none of them blank"
    if name == "stop_callbacks" and not all(map(callable, value)):
        return "functions"
    return None


def _check_template(options: Options) -> None:
    name, given = "reflection_prompt_template", options.reflection_prompt_template
    if given is None:
        return
    if options.reflection_style == "rules":
        raise OptionError(name, f"{name} works with the reflection style 'rewrite', not 'rules'. Remove one of them.")
    for template in given.values() if isinstance(given, Mapping) else [given]:
        if missing := [slot for slot in TEMPLATE_SLOTS if not isinstance(template, str) or slot not in template]:
            raise OptionError(
                name,
                f"{name} lacks {' and '.join(missing)}. Put <curr_param> where the current text goes, "
                "and <side_info> where the examples go.",
            )
