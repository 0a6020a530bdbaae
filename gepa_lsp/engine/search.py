"""A whole search: score the seed, then iterate until something says stop."""

from collections.abc import Callable, Mapping, Sequence

from gepa_lsp.engine.events import SearchEvent, Stopped
from gepa_lsp.engine.merge import Merger
from gepa_lsp.engine.options import OptionError, Options, check_template
from gepa_lsp.engine.past import Past
from gepa_lsp.engine.reflection import Proposal
from gepa_lsp.engine.shorten import Shorten
from gepa_lsp.engine.state import Lineage, SearchState
from gepa_lsp.engine.stops import OUTSIDE, StopCallback, Stops
from gepa_lsp.engine.strategy import Strategy, plan, strategy_of
from gepa_lsp.engine.task import Candidate, Halted, Stop, Task
from gepa_lsp.engine.together import together

# Raise it with any change to the decisions or the requests: a stored run resumes only under its own version.
ENGINE_VERSION = 4


async def search(
    seed: Candidate,
    task: Task,
    options: Options,
    emit: Callable[[SearchEvent], None],
    past: Past,
    stop_callbacks: Sequence[StopCallback] = (),
) -> None:
    """The same outcomes and replies give the same events, in whatever order they arrive."""
    if past.aim == "shorten":
        # These are about finding a higher score.
        options = options.model_copy(update={"use_merge": False, "examples": 0, "skip_perfect_score": False})
    legs = [options.model_copy(update=limits) for limits in past.legs]
    check_search(seed, legs[0], task.size("train"), task.size("val"))
    state = SearchState(seed, task, options, emit)
    state.options, state.meter.cap, state.meter.spent = legs[0], legs[0].max_metric_calls, past.spent
    strategy = Shorten(state) if past.aim == "shorten" else strategy_of(options)(state)
    stops, merger = Stops(state, task, past, stop_callbacks), Merger(state)
    try:
        if past.inherited or past.spent:
            # It is past its first proposal.
            await _score_seed(state, seed)
        elif (target := state.options.target_score) is None:
            await together([strategy.prepare(seed), _score_seed(state, seed)])
        else:
            await _score_seed(state, seed)
            if state.best.mean < target:
                await strategy.prepare(seed)
        for inherited in past.inherited:
            child = Lineage(inherited.texts, inherited.parents)
            if state.screen(Proposal(child.texts), child, "val", state.val):
                state.announce("validate")
                await state.validate(child)
        while legs:
            state.options, state.meter.cap = legs[0], legs[0].max_metric_calls
            reason, detail = await _iterate(state, strategy, stops, merger)
            await strategy.settle()
            emit(stopped := Stopped(reason, detail, state.meter.spent, state.iteration))
            replayed = stops.pass_stop(stopped)
            if reason not in OUTSIDE:
                legs.pop(0)
            elif not replayed:
                break
    except Halted as halted:
        emit(Stopped(*halted.stop, state.meter.spent, state.iteration, midway=True))


def check_search(seed: Candidate, options: Options, train: int, val: int) -> None:
    """Raises `OptionError` if a search of this seed, on sets of these sizes, cannot work."""
    check_template(options)
    for name, size in (("seed_candidate", len(seed)), ("trainset", train), ("valset", val)):
        if not size:
            raise OptionError(name, f"{name} is empty. The search needs at least one entry in it.")
    minimum = plan(options, train, val).minimum
    if options.max_metric_calls is not None and options.max_metric_calls < minimum:
        raise OptionError(
            "max_metric_calls",
            f"max_metric_calls is {options.max_metric_calls}, but scoring the seed and one rewrite on {val} "
            f"validation examples takes {minimum}. Raise it to at least {minimum}, or use fewer validation examples.",
        )
    templates = options.reflection_prompt_template
    if isinstance(templates, Mapping) and (unknown := [name for name in templates if name not in seed]):
        raise OptionError(
            "reflection_prompt_template",
            f"reflection_prompt_template names {unknown[0]!r}, but the components are {', '.join(map(repr, seed))}.",
        )


async def _score_seed(state: SearchState, seed: Candidate) -> None:
    state.announce("seed")
    if (frontier_type := state.options.frontier_type) != "instance":
        # Only an outcome shows whether scores have names, so look at a few before paying for the rest.
        scored = [outcome for outcome in await state.meter.run(seed, "val", state.val[:3]) if outcome.error is None]
        if scored and not any(outcome.objectives for outcome in scored):
            raise OptionError(
                "frontier_type",
                f"frontier_type {frontier_type!r} needs named scores, and the scorer gives none. "
                "Return objectives from the scorer, or use 'instance'.",
            )
    await state.validate(Lineage(seed))


async def _iterate(state: SearchState, strategy: Strategy, stops: Stops, merger: Merger) -> Stop:
    while True:
        if stop := stops.due(strategy.step_calls):
            # The work that was put off may bring the improvement that the search seems to lack.
            if stop[0] in OUTSIDE or not await strategy.settle():
                return stop
            continue
        members = len(state.pool)
        if not await strategy.iterate():
            full = f"The budget of {state.meter.cap} metric calls has no room for another rewrite."
            return strategy.exhausted or ("max_metric_calls", full)
        if len(state.pool) > members:
            await merger.attempt(strategy.owed_calls)
