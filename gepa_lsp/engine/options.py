"""The options of a search. `[optimize]`, `[reflection]` and `optimize()` all take them from here."""

from collections.abc import Mapping
from math import isnan
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError

from gepa_lsp.text.settings import Count, Keys, Positive, Text, key

# Each strategy's class in this package, by the name that chooses it.
STRATEGIES = {
    "classic": "classic.Classic",
    "thrifty": "thrifty.Thrifty",
}
if TYPE_CHECKING:
    StrategyName = str
else:
    StrategyName = Literal[*STRATEGIES]

ReflectionStyle = Annotated[
    Literal["rewrite", "rules"],
    Field(description="`rewrite` asks for a whole new text. `rules` appends short rules, which suits small models."),
]
TEMPLATE_SLOTS = ("<curr_param>", "<side_info>")
# The search's decisions depend on these limits, so a resume can only loosen them.
SEARCH_LIMITS = ("max_metric_calls", "target_score", "max_iterations_without_improvement")
LIMITS = (*SEARCH_LIMITS, "timeout_seconds", "max_cost", "max_reflection_cost")
# Pydantic's kinds of error, in a user's words.
_RULES = {
    "literal_error": "one of {expected}",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "greater_than": "a number above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "string_pattern_mismatch": "text that is not blank",
}


class OptionError(ValueError):
    """The search cannot work with the value of `option`. `message` is a whole sentence that names it."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(message)
        self.option, self.message = option, message


class SearchKeys(Keys):
    """The options under `[optimize]`."""

    max_metric_calls: Count | None = None
    concurrency: Count = key(8, "The most model calls in flight, of all kinds.")
    seed: int = key(0, "Seeds every random choice of the search.")
    strategy: StrategyName = key(
        "classic", "`classic` is GEPA as published. `thrifty` spends fewer calls on validation."
    )
    keep: list[Text] = key([], "Phrases that every rewrite must keep word for word.")
    max_length: Count | None = key(None, "The most characters in a rewritten component.")
    examples: Annotated[int, Field(ge=0)] = key(0, "The most training rows that a candidate may quote as examples.")
    candidate_selection_strategy: Literal["pareto", "current_best", "epsilon_greedy", "top_k_pareto"] = key(
        "pareto", "How the next parent is chosen."
    )
    frontier_type: Literal["instance", "objective", "hybrid", "cartesian"] = key(
        "instance", "What a candidate has to be best at to be on the frontier. All but `instance` need named scores."
    )
    acceptance_criterion: Literal["strict_improvement", "improvement_or_equal"] = key(
        "strict_improvement", "What a rewrite must score on its minibatch, against its parent, to be validated."
    )
    module_selector: Literal["round_robin", "all"] = key(
        "round_robin", "Whether a step rewrites one component in turn, or all of them."
    )
    reflection_minibatch_size: Count | None = key(
        None, "The training rows shown to one reflection. Default: the strategy's own."
    )
    reflection_prompt_template: Text | None = key(
        None,
        "Your own reflection request, with `<curr_param>` for the current text and `<side_info>` for the examples.",
    )
    skip_perfect_score: bool = key(True, "Whether to skip reflecting on a minibatch with nothing to fix.")
    perfect_score: float = key(1.0, "The score of a row with nothing to fix.")
    use_merge: bool = key(False, "Whether to combine candidates that win different rows.")
    max_merge_invocations: Annotated[int, Field(ge=0)] = key(5, "The most merges to try.")
    timeout_seconds: Positive | None = key(None, "Start no call after this many seconds.")
    max_iterations_without_improvement: Count | None = key(
        None, "Stop after this many iterations with no new best score."
    )
    max_reflection_cost: Positive | None = key(None, "Stop once reflection has cost this many dollars.")
    max_cost: Positive | None = key(None, "The most dollars to spend, the held-out test included.")
    target_score: float | None = key(None, "Stop once a candidate's validation mean reaches this.")


class GuidanceKeys(Keys):
    """The options under `[reflection]`."""

    goal: str = key("", "What the prompt should achieve, in your words. Shown to the reflection model.")
    background: str = key("", "What the reflection model should know about the domain.")


class Options(GuidanceKeys, SearchKeys):
    # Python callers write "no limit" as infinity.
    model_config = ConfigDict(allow_inf_nan=True)

    reflection_style: ReflectionStyle = "rewrite"
    # Python callers may give one template for each component.
    reflection_prompt_template: Text | Mapping[str, Text] | None = None  # type: ignore[assignment]

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Raises `OptionError` for the first value that is of the wrong type or out of range."""
        try:
            options = cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            context = fault.get("ctx", {})
            rule = _RULES.get(fault["type"], fault["msg"].partition("should be ")[2]).format(**context)
            rule = rule.replace("' or '", "', '")
            name, value = str(fault["loc"][0]), fault["input"]
            raise OptionError(name, f"{name} must be {rule}, not {value!r}.") from None
        for name, value in options:
            if isinstance(value, float) and isnan(value):
                raise OptionError(name, f"{name} must be a number, not nan.")
        return options


def check_template(options: Options) -> None:
    name, given = "reflection_prompt_template", options.reflection_prompt_template
    if given is None:
        return
    if options.reflection_style == "rules":
        raise OptionError(name, f"{name} works with the reflection style 'rewrite', not 'rules'. Remove one of them.")
    for template in given.values() if isinstance(given, Mapping) else [given]:
        if missing := [slot for slot in TEMPLATE_SLOTS if slot not in template]:
            raise OptionError(
                name,
                f"{name} lacks {' and '.join(missing)}. Put <curr_param> where the current text goes, "
                "and <side_info> where the examples go.",
            )
