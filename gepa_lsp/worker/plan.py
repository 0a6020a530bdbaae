"""Say what a run is about to spend, before it does."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace

from gepa_lsp.engine.rules import MOST_REQUESTS
from gepa_lsp.engine.shorten import Shorten
from gepa_lsp.engine.strategy import plan
from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.meaning.summary import money
from gepa_lsp.models.base import Role
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Called, Event, Planned
from gepa_lsp.text.plain import as_text, counted, excerpt, joined
from gepa_lsp.worker.estimate import Estimate, Range, Work
from gepa_lsp.worker.models import Models

# An evaluation corrects its estimate after this many replies, if most of it is still to come.
_FIRST_REPLIES = 8


def announce_evaluation(project: Project, models: Models, recorder: Recorder, rows: int) -> None:
    """The cost is announced once the cache has no answer."""
    estimate = Estimate(project, models.choices)
    recorder.emit(quiet := Planned("", rows, cacheable=all(it.repeatable for it in models.choices.values())))

    def work() -> Work:
        # The cache may answer any of the rows that are left.
        left = rows - min(estimate.replies(role) for role, _ in (("task", None), *models.choices))
        cached = any(usage.cached for usage in recorder.state.usage.values())
        return Work(Range.of(max(left, 0), low=0 if cached else 1))

    def announce() -> None:
        cost = estimate.cost(work())
        parts = [
            f"Scoring {counted(rows, 'row')} with {_names(project, models)}.",
            _priced(project, cost),
            *_remarks(models),
        ]
        recorder.emit(_with_cost(quiet, " ".join(parts), cost))
        if estimate.replies("task") < _FIRST_REPLIES < rows / 4:
            _correct(recorder, estimate, work, lambda event: estimate.replies(event.role) == _FIRST_REPLIES, None)

    recorder.listeners.append(estimate.note)
    models.when_open = announce


def announce_search(project: Project, models: Models, recorder: Recorder, tested: int) -> None:
    """`tested` is how many test rows can count."""
    state, estimate = recorder.state, Estimate(project, models.choices)
    options, val = project.options().model_copy(update=state.limits), len(project.splits["val"])
    planner = Shorten.plan if state.shortening else plan
    budget, cap = planner(options, len(project.splits["train"]), val), options.max_metric_calls or 0
    for event in recorder.past:
        estimate.note(event)
    recorder.listeners.append(estimate.note)
    # One rewrite may take several requests.
    parts_rewritten = len(project.slots) if options.module_selector == "all" else 1
    requests = MOST_REQUESTS * (not state.shortening) if options.reflection_style == "rules" else 1

    # A new winner is tested afresh. With no room to find one, a test that was cut short only has to be finished.
    untested = tested
    if state.best and state.best.index and cap - state.metric_calls < val:
        untested -= len(state.scored(state.seed, "test").keys() & state.scored(state.best.texts, "test").keys())
    held_out = state.held_out_calls + 2 * untested

    def work() -> Work:
        now = recorder.state
        left = max(cap - now.metric_calls, 0)
        calls = left + max(held_out - now.held_out_calls, 0)
        rewrites = Range(0, budget.reflections, max(budget.reflections, budget.most_reflections))
        each = parts_rewritten * (1 if estimate.replies("reflection") else requests)
        # The search may stop at once, and the cache may hold the seed's replies.
        return Work(Range(0, calls, calls), rewrites.times(Range.of(each * left / cap)), budget.examples_shown)

    cost = estimate.cost(work())
    parts = [
        f"{'Shortening' if state.shortening else 'Optimizing'} with {_names(project, models)}.",
        f"At most {cap} metric calls, enough to validate {counted(budget.rewrites, 'rewrite')} on {val} rows.",
    ]
    if state.started and state.started.inherited:
        parts.append(f"It starts from {counted(len(state.started.inherited), 'candidate')} of an earlier run.")
    if untested:
        parts.append(f"The held-out test takes up to {2 * untested} more calls.")
    if cost and (seed := estimate.cost(Work(Range.of(max(val - state.metric_calls, 0))))):
        cost = cost._replace(low=seed.low)
    parts.append(_priced(project, cost))
    if options.max_cost and cost:
        # Only the seed's size is known, and a warning must not rest on a guess at how the rewrites will grow.
        least = estimate.cost(Work(Range.of(max(budget.minimum + 2 * tested - state.metric_calls, 0))))
        if least and least.likely > options.max_cost:
            what = "One rewrite and the held-out test need" if tested else "One rewrite needs"
            parts.append(f"{what} about {money(least.likely)}, which does not fit under `max_cost`.")
        elif cost.high > options.max_cost:
            parts.append(f"`max_cost` holds it to {money(options.max_cost)}{', the test included' * bool(tested)}.")
    if cost is None and (options.max_cost is not None or options.max_reflection_cost is not None):
        parts.append("A cost limit cannot count calls that have no known price.")
    recorder.emit(_with_cost(Planned("", cap, held_out), " ".join([*parts, *_remarks(models, tested > 0)]), cost))
    if not estimate.replies("reflection"):
        _correct(recorder, estimate, work, lambda event: event.key.startswith("reflect/"), options.max_cost)


def _correct(
    recorder: Recorder, estimate: Estimate, work: Callable[[], Work], due: Callable[[Called], bool], cap: float | None
) -> None:
    """Give the estimate again once it is `due`, and later whenever the run is heading past the top of the range."""
    corrected = False

    def listen(event: Event) -> None:
        nonlocal corrected
        if not isinstance(event, Called) or event.cached or not due(event) or not (planned := recorder.state.plan):
            return
        cost = estimate.cost(work())
        if cost and cost.high and (not corrected or cost.likely > (planned.high or 0.0)):
            corrected = True
            held = f" `max_cost` holds it to {money(cap)}." if cap and cost.high > cap else ""
            recorder.emit(_with_cost(planned, f"Going by the replies so far, it will cost {_range(cost)}.{held}", cost))

    recorder.listeners.append(listen)


def _with_cost(planned: Planned, message: str, cost: Range | None) -> Planned:
    low, likely, high = cost or (None, None, None)
    return replace(planned, message=message, cost=likely, low=low, high=high)


def _names(project: Project, models: Models) -> str:
    roles: dict[str, dict[Role, None]] = {}
    for (role, _), choice in models.choices.items():
        roles.setdefault(choice.model, {})[role] = None
    own = [f"`{shlex.join(project.command)}`"] * bool(project.command)
    return " and ".join([*own, *(f"{model} ({', '.join(its)})" for model, its in roles.items())])


def _remarks(models: Models, tested: bool = False) -> Iterable[str]:
    """On the user's settings that are not sent, and on replies that are reused though they could differ."""
    sentences: dict[str, None] = {}
    varying: dict[str, None] = {}
    for choice in models.choices.values():
        sent = models.sent(choice, choice.settings)
        for name in sorted(choice.params.keys() & choice.settings.keys() - sent.keys()):
            value = excerpt(as_text(choice.params[name]), 40)
            setting = {"response_format": "the output schema", "tools": "tools"}.get(name, f"{name} = {value}")
            sentences[f"{choice.model} does not take {setting}, so it is not sent."] = None
        if choice.repeatable and "temperature" not in sent:
            varying[choice.model] = None
        elif choice.params.get("temperature") and "temperature" not in sent:
            sentences["Without that setting, replies would be reused from the cache."] = None
        if choice.traits.provider == "azure" and choice.traits.listed is None:
            sentences['To price an Azure deployment beforehand, set `params = { base_model = "MODEL" }`.'] = None
    if varying:
        apart = ", except in the held-out test" * tested
        sentences[f"Replies from {joined([*varying])} can vary, but each is paid for once and reused{apart}."] = None
    return sentences


def _priced(project: Project, cost: Range | None) -> str:
    apart = " The command's own model calls are not in this cost, and no cost limit holds them." * bool(project.command)
    return f"Estimated cost: {_range(cost) if cost else 'unknown'}.{apart}"


def _range(cost: Range) -> str:
    low, likely, high = map(money, cost)
    return high if low == high else f"{low} to {high}, likely about {likely}"
