"""A whole optimization, new or resumed: the search within its limits, then the held-out test."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gepa_lsp.engine.events import SearchEvent, Stopped
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.past import Inherited
from gepa_lsp.engine.search import search
from gepa_lsp.engine.stops import StopCallback
from gepa_lsp.engine.strategy import plan
from gepa_lsp.engine.task import Halted
from gepa_lsp.execution.held_out import run_test
from gepa_lsp.execution.limits import Limits
from gepa_lsp.execution.task import RunTask
from gepa_lsp.meaning.paired import fair_rows
from gepa_lsp.runs.events import Rescored


async def optimize(
    task: RunTask,
    options: Options,
    emit: Callable[[SearchEvent], None],
    *,
    stop_file: Path | None,
    stop_callbacks: Sequence[StopCallback] = (),
    rescore: bool = False,
    used_before: Callable[[], int] = int,
) -> None:
    """`emit` has to pass each event on to the recorder. With `rescore`, the recorder must be deferring."""
    recorder, calls = task.recorder, task.calls
    least = plan(options, task.size("train"), task.size("val")).minimum
    tested = len(fair_rows(*task.system.gists())[0])
    calls.limits = limits = Limits(
        recorder, options.model_copy(update=recorder.state.limits), stop_file, least, 2 * tested
    )
    try:
        if rescore:
            await _rescore(task)
    except Halted as halted:
        emit(Stopped(*halted.stop, recorder.state.metric_calls, recorder.state.past.iteration, midway=True))
        return
    await search(recorder.state.seed, task, options, emit, recorder.state.past, stop_callbacks)
    await calls.drain()
    await run_test(task, limits, used_before() if tested else 0)


async def _rescore(task: RunTask) -> None:
    """Score the pool again from its stored replies. The search then starts from it, with the budget that is left."""
    state, rows = task.recorder.state, range(task.size("val"))
    for member in state.candidates:
        await task.evaluate(member.texts, "val", rows)
    pool = [member.texts for member in state.candidates]
    inherited = [Inherited(member.texts, member.parents) for member in state.candidates[1:]]
    inherited += [waiting for waiting in state.past.inherited if waiting.texts not in pool]
    repeated = sum(len(state.scored(texts, "val")) for texts in (state.seed, *(it.texts for it in inherited)))
    task.recorder.release(Rescored(tuple(inherited), state.metric_calls - repeated))
