"""Say what a run is about to spend, before it does."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from gepa_lsp.engine.strategy import plan
from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.summary import money
from gepa_lsp.models.base import Role
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Planned
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import as_text, counted
from gepa_lsp.worker.models import Models, repeatable

_CHARACTERS_PER_TOKEN = 4
_SAMPLE_ROWS = 50
# Tokens assumed for a reply with no reference to measure, and for what each rewrite adds to a prompt.
_REPLY_TOKENS = 200
_GROWTH_TOKENS = 300
_ROLES: tuple[Role, ...] = ("task", "reflection", "judge")


def plan_evaluation(project: Project, models: Models, splits: Sequence[Split]) -> Planned:
    rows = sum(len(project.splits[split]) for split in splits)
    cost = _estimate(project, models, rows, reflections=0, shown=0)
    parts = [f"Scoring {counted(rows, 'row')} with {_names(models)}.", _priced(cost), *_unsent(models)]
    cacheable = all(repeatable(model, it.params) for role in _ROLES for it, model in models.in_role(role))
    return Planned(" ".join(parts), rows, cost=cost, cacheable=cacheable)


def plan_search(project: Project, models: Models, state: RunState, tested: int) -> Planned:
    """`tested` is how many test rows can count."""
    options, val = project.options().model_copy(update=state.limits), len(project.splits["val"])
    budget, cap = plan(options, len(project.splits["train"]), val), options.max_metric_calls or 0
    cost = _estimate(project, models, cap + 2 * tested, budget.reflections, budget.examples_shown)
    parts = [
        f"Optimizing with {_names(models)}.",
        f"At most {cap} metric calls, enough to validate {counted(budget.rewrites, 'rewrite')} on {val} rows.",
    ]
    if state.started and state.started.inherited:
        parts.append(f"It starts from {counted(len(state.started.inherited), 'candidate')} of an earlier run.")
    if tested:
        parts.append(f"The held-out test takes up to {2 * tested} more calls.")
    parts += [_priced(cost), *_unsent(models)]
    if options.max_cost and cost is not None:
        # Only the seed's size is known, and a warning must not rest on a guess at how the rewrites will grow.
        least = _estimate(project, models, budget.minimum + 2 * tested, 0, 0) or 0.0
        if least > options.max_cost:
            what = "One rewrite and the held-out test need" if tested else "One rewrite needs"
            parts.append(f"{what} about {money(least)}, which does not fit under `max_cost`.")
        elif cost > options.max_cost:
            parts.append(f"`max_cost` holds it to {money(options.max_cost)}{', the test included' * bool(tested)}.")
    if cost is None and (options.max_cost is not None or options.max_reflection_cost is not None):
        parts.append("A cost limit cannot count calls that have no known price.")
    return Planned(" ".join(parts), cap, 2 * tested, cost)


def _names(models: Models) -> str:
    roles: dict[str, dict[str, None]] = {}
    for role in _ROLES:
        for choice, _ in models.in_role(role):
            roles.setdefault(choice.model, {})[role] = None
    return " and ".join(f"{model} ({', '.join(its)})" for model, its in roles.items())


def _unsent(models: Models) -> Iterable[str]:
    sentences: dict[str, None] = {}
    for choice, model in (opened for role in _ROLES for opened in models.in_role(role)):
        for name in sorted(choice.params.keys() - model.sent(choice.params).keys()):
            setting = "the output schema" if name == "response_format" else f"{name} = {choice.params[name]}"
            sentences[f"{choice.model} does not take {setting}, so it is not sent."] = None
    return sentences


def _priced(cost: float | None) -> str:
    return f"Estimated cost: {'about ' if cost else ''}{money(cost)}."


def _tokens(texts: Iterable[str]) -> float:
    return fmean([len(text) for text in texts] or [0]) / _CHARACTERS_PER_TOKEN


def _estimate(project: Project, models: Models, metric_calls: int, reflections: int, shown: int) -> float | None:
    sample = [example for rows in project.splits.values() for example in rows[:_SAMPLE_ROWS]]
    row = _tokens(as_text(dict(example.inputs)) for example in sample)
    reply = _tokens(as_text(example.expected) for example in sample if example.expected is not None) or _REPLY_TOKENS
    prompt = _tokens(prompt.source for prompt in project.prompts.values()) + (_GROWTH_TOKENS if reflections else 0)
    sizes: dict[Role, tuple[int, float, float]] = {
        "task": (metric_calls, prompt + row, reply),
        "judge": (metric_calls, _REPLY_TOKENS + row + 2 * reply, _REPLY_TOKENS),
        "reflection": (reflections, _REPLY_TOKENS + prompt + shown * (row + 3 * reply), prompt + _GROWTH_TOKENS),
    }
    total = 0.0
    for role, (number, sent, received) in sizes.items():
        for _, model in models.in_role(role):
            price = model.price(round(sent), round(received))
            if price is None:
                return None
            total += number * price
    return total
