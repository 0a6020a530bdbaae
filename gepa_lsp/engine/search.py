"""A whole search: score the seed, iterate until something says stop, then test the winner on held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import asdict

from gepa_lsp.engine.budget import plan
from gepa_lsp.engine.classic import Classic
from gepa_lsp.engine.events import HeldOut, SearchEvent, Stopped
from gepa_lsp.engine.held_out import compare
from gepa_lsp.engine.merge import Merger
from gepa_lsp.engine.options import OptionError, Options, check
from gepa_lsp.engine.state import Lineage, SearchState
from gepa_lsp.engine.stops import OUTSIDE, Stop, Stops
from gepa_lsp.engine.task import Candidate, Task
from gepa_lsp.engine.thrifty import Thrifty

# Raise it with any change to the decisions or the requests: a stored run resumes only under its own version.
ENGINE_VERSION = 1

_LIMITS = (
    "max_metric_calls",
    "timeout_seconds",
    "max_iterations_without_improvement",
    "max_cost",
    "max_reflection_cost",
    "target_score",
    "stop_callbacks",
)


async def search(seed: Candidate, task: Task, options: Options, emit: Callable[[SearchEvent], None]) -> None:
    """The same outcomes and replies give the same events, in whatever order they arrive."""
    check_search(seed, options, task.size("train"), task.size("val"))
    state = SearchState(seed, task, options, emit)
    stops, merger = Stops(state, task), Merger(state)
    strategy = Thrifty(state) if options.strategy == "thrifty" else Classic(state)
    await _score_seed(state, seed)

    caps = [options.max_metric_calls, *options.later_budgets]
    while caps:
        state.meter.cap = caps[0]
        reason, detail = await _iterate(state, strategy, stops, merger)
        await state.settle()
        stopped = Stopped(reason, detail, state.meter.spent, state.iteration)
        emit(stopped)
        replayed = stops.pass_stop(stopped)
        if reason not in OUTSIDE:
            caps.pop(0)
        elif not replayed:
            break
    await _test_winner(state, range(task.size("test")))


def check_search(seed: Candidate, options: Options, train: int, val: int) -> None:
    """Raises `OptionError` if a search of this seed, on sets of these sizes, cannot work."""
    check(options)
    for name, size in (("seed_candidate", len(seed)), ("trainset", train), ("valset", val)):
        if not size:
            raise OptionError(name, f"{name} is empty. The search needs at least one entry in it.")
    if all(getattr(options, name) in (None, ()) for name in _LIMITS) and not options.stop_file_exists:
        raise OptionError("max_metric_calls", f"Nothing would stop the search. Set one of {', '.join(_LIMITS)}.")
    minimum = plan(options, train, val, 0).minimum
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


async def _iterate(state: SearchState, strategy: Classic | Thrifty, stops: Stops, merger: Merger) -> Stop:
    while True:
        if stop := stops.due():
            # The candidate that is still waiting may be the improvement that the search seems to lack.
            if stop[0] in OUTSIDE or not await state.settle():
                return stop
            continue
        members = len(state.pool)
        if not await strategy.iterate():
            return "max_metric_calls", f"The budget of {state.meter.cap} metric calls has no room for another rewrite."
        if len(state.pool) > members:
            await merger.attempt()


async def _test_winner(state: SearchState, rows: range) -> None:
    seed, winner = state.pool[0], state.best
    if not rows or winner is seed:
        return
    state.announce("held_out")
    await state.meter.pay((seed.texts, "test", rows), (winner.texts, "test", rows))
    before, after = (state.meter.scores(member.texts, "test", rows) for member in (seed, winner))
    state.emit(HeldOut(index=winner.index, rows=len(rows), **asdict(compare(before, after))))
