"""One run, from its frozen inputs to the event that says how it ended."""

import asyncio
import contextlib
import errno
import os
import time
import traceback
from collections.abc import Collection
from pathlib import Path

from gepa_lsp.engine.events import Accepted, SearchEvent
from gepa_lsp.engine.options import OptionError
from gepa_lsp.execution.cache import ReplyCache
from gepa_lsp.execution.calls import Calls
from gepa_lsp.execution.optimize import optimize
from gepa_lsp.execution.recorder import Diverged, Recorder
from gepa_lsp.execution.task import RunTask
from gepa_lsp.meaning.paired import fair_rows
from gepa_lsp.models.base import Role
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Drafted, Finished, Notice, Planned, Resumed, Status
from gepa_lsp.runs.frozen import STORE, relative
from gepa_lsp.runs.journal import Writer
from gepa_lsp.runs.launch import Renewal
from gepa_lsp.runs.run import Run, runs_in
from gepa_lsp.runs.store import uses_of
from gepa_lsp.text.plain import counted
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.worker.code import ProjectCode
from gepa_lsp.worker.copied import copied_text
from gepa_lsp.worker.draft import draft
from gepa_lsp.worker.environment import Environment
from gepa_lsp.worker.models import Models, RunFailed
from gepa_lsp.worker.plan import announce_evaluation, announce_search
from gepa_lsp.worker.system import ProjectSystem

# How long a failed run waits for replies that are already being paid for.
_DRAIN_SECONDS = 10
_ROLES: dict[Kind, tuple[Role, ...]] = {
    "optimize": ("task", "judge", "reflection"),
    "evaluate": ("task", "judge"),
    "draft": ("reflection",),
}


async def execute(
    run: Run, python: str | None, renewal: Renewal, cancel: asyncio.Event, from_editor: Collection[str] = ()
) -> Finished:
    """`from_editor` are the variables of the environment that hold an editor's keys."""
    try:
        writer = Writer(run.journal)
    except (BadInput, OSError) as error:
        return _ending(error, run.root, Environment({}))
    with writer:
        env = Environment(os.environ, from_editor)
        job = asyncio.create_task(_work(run, Recorder(writer), env, python, renewal))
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
        case BadInput(problems=[problem, *_]):
            status = "refused"
        case RunFailed(problem=problem):
            status = error.status
        case Diverged():
            return Finished(status, str(error), remedy="new_run")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG | errno.EACCES | errno.EROFS):
            return Finished(status, f"Cannot write the run's journal: {error.strerror}. Make room or access for it.")
        case _:
            details = "".join(traceback.format_exception(error))
            os.write(2, env.hide(details).encode(errors="replace"))
            return Finished(status, env.hide(f"A fault in gepa-lsp stopped the run: {error!r}."))
    return Finished(status, env.hide(problem.message), relative(problem.file, root), problem.line)


async def _work(run: Run, recorder: Recorder, env: Environment, python: str | None, renewal: Renewal) -> None:
    if recorder.state.revision > 1 or renewal.limits:
        recorder.emit(Resumed(time.time(), limits=renewal.limits))
    state, inputs = recorder.state, run.inputs
    project = await asyncio.to_thread(lambda: run.frozen.amended(renewal.settings))
    if problems := project.blockers(state.kind, splits=inputs.splits, max_metric_calls=state.max_metric_calls):
        raise BadInput(problems)
    os.chdir(project.root)
    env.add_project(project)
    async with contextlib.AsyncExitStack() as stack:
        # The code comes first on the stack, so that it is still there for the rows that a failure leaves under way.
        code = ProjectCode(run, project, recorder)
        if state.kind != "draft":
            recorder.defer()
            await code.start(python, stack)
        if not (rescore := code.edited and state.kind == "optimize"):
            recorder.release()
        cache = ReplyCache(run.root / STORE / "replies.sqlite", run.id)
        scope = inputs.cache_scope or ("" if inputs.cache else run.id)
        calls = Calls(recorder, project.options().concurrency, _DRAIN_SECONDS, cache, scope)
        models = Models(
            project, ["judge"] if inputs.replies_of else _ROLES[state.kind], await stack.enter_async_context(calls), env
        )
        if state.kind != "evaluate":
            await models.open()
        if state.kind == "draft":
            model = project.model("reflection").model
            recorder.emit(Planned(f"Asking {model} to draft {counted(inputs.count, 'row')}.", 0))
            async for rows in draft(project, models, inputs.count):
                recorder.emit(Drafted(rows))
            return
        task = RunTask(ProjectSystem(run, project, models, code, env), calls)
        if state.kind == "optimize":
            await _optimize(run, project, task, models, rescore)
            return
        announce_evaluation(project, models, recorder, sum(len(run.rows_of(split)) for split in inputs.splits))
        for split in inputs.splits:
            await task.evaluate(project.seed, split, run.rows_of(split))


async def _optimize(run: Run, project: Project, task: RunTask, models: Models, rescore: bool) -> None:
    recorder, stop_file = task.recorder, project.settings.optimize.stop_file

    def emit(event: SearchEvent) -> None:
        if isinstance(event, Accepted) and event.index >= len(recorder.state.candidates):
            # Before the candidate itself, so that it is never offered without its flags.
            for copied in copied_text(event, project.seed, project.splits["train"]):
                recorder.emit(copied)
        recorder.emit(event)

    def used_before() -> int:
        others = (other for other in runs_in(run.folder.parent) if other != run)
        return uses_of({example.key for example in project.splits["test"]}, others)

    announce_search(project, models, recorder, len(fair_rows(*task.system.gists())[0]))
    await models.check_reflection()
    if rescore:
        recorder.emit(Notice("A module that your code imports has changed, so the stored replies are scored again."))
    try:
        stop_file = Path(stop_file) if stop_file else None
        await optimize(task, project.options(), emit, stop_file=stop_file, rescore=rescore, used_before=used_before)
    except OptionError as error:
        raise BadInput([Problem(*project.locate("optimize", error.option), error.message)]) from error
