"""Say what a run is about to spend, before it does."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from gepa_lsp.engine.budget import plan
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.task import Split
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Planned, Role
from gepa_lsp.runs.summary import counted, money
from gepa_lsp.text.plain import as_text
from gepa_lsp.worker.calls import Calls

_CHARACTERS_PER_TOKEN = 4
_SAMPLE_ROWS = 50
# Tokens assumed for a reply with no reference to measure, and for what each rewrite adds to a prompt.
_REPLY_TOKENS = 200
_GROWTH_TOKENS = 300
_ROLES: tuple[Role, ...] = ("task", "reflection", "judge")


def plan_evaluation(project: Project, calls: Calls, splits: Sequence[Split]) -> Planned:
    rows = sum(len(project.splits[split]) for split in splits)
    cost = _estimate(project, calls, rows, reflections=0, shown=0)
    parts = [f"Scoring {counted(rows, 'row')} with {_models(calls)}.", _priced(cost), *_unsent(calls)]
    return Planned(" ".join(parts), rows, cost=cost)


def plan_search(project: Project, calls: Calls, options: Options) -> Planned:
    train, val, test = (len(project.splits[split]) for split in ("train", "val", "test"))
    budget, cap = plan(options, train, val, test), options.max_metric_calls or 0
    cost = _estimate(project, calls, cap + budget.held_out_calls, budget.reflections, budget.examples_shown)
    parts = [
        f"Optimizing with {_models(calls)}.",
        f"At most {cap} metric calls, enough to validate {counted(budget.rewrites, 'rewrite')} on {val} rows.",
    ]
    if budget.held_out_calls:
        parts.append(f"The held-out test takes up to {budget.held_out_calls} more.")
    parts += [_priced(cost), *_unsent(calls)]
    if cost is None and (options.max_cost is not None or options.max_reflection_cost is not None):
        parts.append("A cost limit cannot count calls that have no known price.")
    return Planned(" ".join(parts), cap, budget.held_out_calls, cost)


def _models(calls: Calls) -> str:
    roles: dict[str, dict[str, None]] = {}
    for role in _ROLES:
        for choice, _ in calls.models(role):
            roles.setdefault(choice.model, {})[role] = None
    return " and ".join(f"{model} ({', '.join(its)})" for model, its in roles.items())


def _unsent(calls: Calls) -> Iterable[str]:
    sentences: dict[str, None] = {}
    for choice, model in (opened for role in _ROLES for opened in calls.models(role)):
        for name in sorted(choice.params.keys() - model.sent(choice.params).keys()):
            setting = "the output schema" if name == "response_format" else f"{name} = {choice.params[name]}"
            sentences[f"{choice.model} does not take {setting}, so it is not sent."] = None
    return sentences


def _priced(cost: float | None) -> str:
    return f"Estimated cost: {'about ' if cost else ''}{money(cost)}."


def _tokens(texts: Iterable[str]) -> float:
    return fmean([len(text) for text in texts] or [0]) / _CHARACTERS_PER_TOKEN


def _estimate(project: Project, calls: Calls, metric_calls: int, reflections: int, shown: int) -> float | None:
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
        for _, model in calls.models(role):
            price = model.price(round(sent), round(received))
            if price is None:
                return None
            total += number * price
    return total
