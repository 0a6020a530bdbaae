"""One run, from its frozen inputs to the event that says how it ended."""

import asyncio
import contextlib
import errno
import os
import time
import traceback
from dataclasses import replace
from pathlib import Path

from gepa_lsp.engine.events import Accepted, SearchEvent
from gepa_lsp.engine.options import OptionError
from gepa_lsp.engine.search import search
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Drafted, Finished, Planned, Resumed, Status
from gepa_lsp.runs.frozen import relative
from gepa_lsp.runs.journal import Writer
from gepa_lsp.runs.recorder import Diverged, Recorder
from gepa_lsp.runs.store import Run
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.worker.calls import Calls, RunFailed
from gepa_lsp.worker.copied import copied_text
from gepa_lsp.worker.draft import draft
from gepa_lsp.worker.environment import Environment
from gepa_lsp.worker.plan import plan_evaluation, plan_search
from gepa_lsp.worker.scoring import open_scoring
from gepa_lsp.worker.task import ProjectTask


async def execute(run: Run, python: str | None, cap: int | None, cancel: asyncio.Event) -> Finished:
    try:
        writer = Writer(run.journal)
    except (BadInput, OSError) as error:
        return _ending(error, run.root, Environment({}))
    with writer:
        env = Environment(os.environ)
        job = asyncio.create_task(_work(run, Recorder(writer), env, python, cap))
        cancelled = asyncio.create_task(cancel.wait())
        cancelled.add_done_callback(lambda _: job.cancel())
        try:
            await job
            finished = Finished("done")
        except asyncio.CancelledError:
            finished = Finished("cancelled")
        except Exception as error:
            finished = _ending(error, run.root, env)
        # The parent gets its own copy, so a full disk may keep this one out of the journal.
        with contextlib.suppress(OSError):
            writer.append(finished)
        return finished


def _ending(error: BaseException, root: Path, env: Environment) -> Finished:
    status: Status = "failed"
    match error:
        case BaseExceptionGroup():
            return _ending(error.exceptions[0], root, env)
        case BadInput(problems=[problem, *_]):
            status = "refused"
        case RunFailed(problem=problem):
            pass
        case Diverged():
            return Finished(status, str(error))
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG | errno.EACCES | errno.EROFS):
            return Finished(status, f"Cannot write the run's journal: {error.strerror}. Make room or access for it.")
        case _:
            details = "".join(traceback.format_exception(error))
            os.write(2, env.hide(details).encode(errors="replace"))
            return Finished(status, env.hide(f"A fault in gepa-lsp stopped the run: {error!r}."))
    return Finished(status, env.hide(problem.message), relative(problem.file, root), problem.line)


async def _work(run: Run, recorder: Recorder, env: Environment, python: str | None, cap: int | None) -> None:
    state = recorder.state
    assert state.started
    kind = state.started.kind
    if state.revision > 1 or cap:
        recorder.emit(Resumed(time.time(), cap))
    project = await asyncio.to_thread(run.project)
    if problems := project.blockers(kind, splits=run.inputs.splits, max_metric_calls=state.max_metric_calls):
        raise BadInput(problems)
    os.chdir(project.root)
    env.add_project(project)
    async with contextlib.AsyncExitStack() as stack:
        calls = await stack.enter_async_context(Calls(run, project, recorder, env))
        if kind == "draft":
            await calls.open(["reflection"])
            name = project.model("reflection").model
            recorder.emit(Planned(f"Asking {name} to draft {run.inputs.count} rows.", 0))
            async for rows in draft(project, calls, run.inputs.count):
                recorder.emit(Drafted(rows))
            return
        scorer, program = await open_scoring(project, python, stack)
        await calls.open(["task", "judge", "reflection"] if kind == "optimize" else ["task", "judge"])
        task = ProjectTask(project, calls, recorder, env, scorer, program)
        if kind == "optimize":
            await _optimize(project, task, calls, recorder)
            return
        recorder.emit(plan_evaluation(project, calls, run.inputs.splits))
        for split in run.inputs.splits:
            await task.evaluate(project.seed, split, range(task.size(split)))


async def _optimize(project: Project, task: ProjectTask, calls: Calls, recorder: Recorder) -> None:
    def emit(event: SearchEvent) -> None:
        if isinstance(event, Accepted) and event.index >= len(recorder.state.candidates):
            # Before the candidate itself, so that it is never offered without its flags.
            for copied in copied_text(event, project.seed, project.splits["train"]):
                recorder.emit(copied)
        recorder.emit(event)

    stop_file = project.settings.optimize.stop_file
    options = replace(
        project.options(),
        max_metric_calls=recorder.state.max_metric_calls,
        stop_file_exists=stop_file.exists if stop_file else None,
    )
    try:
        recorder.emit(plan_search(project, calls, options))
        await search(project.seed, task, recorder.replayed(options), emit)
    except OptionError as error:
        raise BadInput([Problem(*project.locate("optimize", error.option), error.message)]) from error
