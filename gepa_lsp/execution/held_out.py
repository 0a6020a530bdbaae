"""The seed against the winner, on rows that the search never saw."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from uuid import uuid4

from gepa_lsp.engine.events import Step
from gepa_lsp.engine.task import Halted, candidate_id
from gepa_lsp.engine.together import together
from gepa_lsp.execution.limits import Limits
from gepa_lsp.execution.task import RunTask
from gepa_lsp.meaning.paired import Pair, compare, fair_rows
from gepa_lsp.runs.events import Unpaired


async def run_test(task: RunTask, limits: Limits, used_before: int) -> None:
    """Both sides of a row are asked afresh and together, so that no change of model between them passes for a gain."""
    recorder, state = task.recorder, task.recorder.state
    best, earlier = state.best, state.held_out
    if not task.size("test") or not best or not best.index or (earlier and not (earlier.tally and earlier.tally.unrun)):
        return
    sides = (state.seed, best.texts)
    names = [candidate_id(texts) for texts in sides]
    gists, learned = task.system.gists(best.texts)
    rows, tally = fair_rows(gists, learned)
    whole = {row for row in rows if all(recorder.has_run(name, "test", row) for name in names)}
    limit = limits.begin_test(2 * (len(rows) - len(whole)))
    if not limit:
        recorder.emit(Step(state.past.iteration, "held_out"))
        for name in names:
            if halves := tuple(row for row in rows if row not in whole and recorder.has_run(name, "test", row)):
                recorder.emit(Unpaired(name, halves))
        task.calls.cache_scope = uuid4().hex
        # Shuffled, so that the part which a limit leaves is a fair sample of a sorted file.
        limit = await _run_pairs(task, Random(0).sample(rows, len(rows)))
    found = ((gists[row], [recorder.outcome(name, "test", row) for name in names]) for row in rows)
    pairs = [Pair(gist, before, after) for gist, (before, after) in found if before and after]
    tally = replace(tally, unrun=len(rows) - len(pairs), limit=limit, used_before=used_before + state.earlier_tests)
    recorder.emit(compare(pairs, tally, best.index))


async def _run_pairs(task: RunTask, rows: Sequence[int]) -> str:
    """Returns the limit that cut the test short, if one did."""
    state, system = task.recorder.state, task.system
    assert state.best
    sides, queue = (state.seed, state.best.texts), iter([sorted(rows)] if system.batched else ([row] for row in rows))

    async def work() -> None:
        for batch in queue:
            await together(task.evaluate(texts, "test", batch) for texts in sides)

    try:
        await together(work() for _ in range(min(len(rows), (system.rows_at_once + 1) // 2)))
    except Halted as halted:
        await task.calls.drain()
        return halted.stop[0]
    return ""
