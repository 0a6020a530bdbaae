"""The live runs, one for each prompt: from the command to the closing message."""

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from gepa_lsp.editor.commands import RESUME
from gepa_lsp.editor.diagnostics import located
from gepa_lsp.editor.items import Command
from gepa_lsp.editor.markup import inert
from gepa_lsp.editor.steps import buttons
from gepa_lsp.editor.view import View
from gepa_lsp.engine.events import Accepted
from gepa_lsp.meaning import summary
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.verdict import verdict
from gepa_lsp.project.readiness import Kind
from gepa_lsp.runs.events import HeldOut, Planned, Status
from gepa_lsp.runs.launch import Launcher, Renewal
from gepa_lsp.runs.live import LiveRun
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import create_run
from gepa_lsp.server.call import command_of
from gepa_lsp.server.client import PATIENCE_SECONDS, Client, WorkDone, surviving
from gepa_lsp.server.documents import Documents
from gepa_lsp.server.publisher import Publisher
from gepa_lsp.server.trust import Question, Trust
from gepa_lsp.server.workspace import Workspace
from gepa_lsp.text.problems import BadInput, Problem

_TITLES: dict[Kind, str] = {"optimize": "Optimizing", "evaluate": "Evaluating", "draft": "Drafting examples for"}
_WAITING = "Waiting for your answer"
_PROGRESS_SECONDS = 0.1
# Showing scores takes time for each of them, so the pause between showings grows by a second for this many.
_SCORES_PER_SECOND = 1000


@dataclass(frozen=True)
class Order:
    """What to run: a new run of `kind` or `resume`. `request` is for `create_run`, and `then` takes drafted rows."""

    view: View
    documents: Documents
    kind: Kind
    # The command that gave the order, its second argument and the consent that it brought.
    command: str
    details: Mapping[str, Any]
    consent: str | None
    resume: Run | None = None
    renewal: Renewal = field(default_factory=Renewal)
    request: Mapping[str, Any] = field(default_factory=dict)
    then: Callable[[RunState], Awaitable[None]] | None = None
    # Whoever first gave the command has had its refusal, and no longer waits for a result.
    after_set_up: bool = False


class Jobs:
    def __init__(self, client: Client, workspace: Workspace, publisher: Publisher) -> None:
        self._client, self._workspace, self._publisher = client, workspace, publisher
        self._launcher = Launcher(client.python)
        self._trust = Trust()
        self._jobs: dict[Path, _Job] = {}

    def start(self, order: Order) -> None:
        lead = order.view.project.lead
        job = self._jobs.get(lead)
        if job is None or job.ended:
            self._jobs[lead] = job = _Job(order, self._client, self._workspace, self._publisher)
            self._client.spawn(job.run(self._launcher, self._trust))
        elif job.question and job.question.consent == order.consent:
            job.answer(True)
        else:
            self._client.tell(f"{lead.name} already has a run. Wait for it to end, or cancel it.")

    def cancel(self, prompt: Path, *, named: bool) -> bool:
        """Whether there was a run. If the user has not `named` the prompt and there is only one, that one is meant."""
        live = [job for job in self._jobs.values() if not job.ended]
        meant = live if len(live) == 1 and not named else [job for job in live if prompt in job.prompts]
        for job in meant:
            job.cancel()
        return bool(meant)

    def cancel_progress(self, token: lsp.ProgressToken) -> None:
        for job in self._jobs.values():
            if job.progress.token == token:
                job.cancel()

    async def close(self) -> None:
        await self._launcher.close()


class _Job:
    def __init__(self, order: Order, client: Client, workspace: Workspace, publisher: Publisher) -> None:
        self._order, self._client, self._workspace, self._publisher = order, client, workspace, publisher
        project = order.view.project
        self.progress: WorkDone = client.progress(
            f"{'Shortening' if order.request.get('aim') else _TITLES[order.kind]} {project.path.name}"
        )
        self.prompts = {prompt.address for prompt in project.prompts.values()}
        self.question: Question | None = None
        self.ended = False
        self._is_spot_check = order.request.get("rows") is not None
        self._history = workspace.history(project.lead)
        self._live: LiveRun | None = None
        self._cancelled = False
        self._answer: asyncio.Future[bool | None] = asyncio.Future()
        self._history.begin(order.kind)
        workspace.update()
        self._status("starting")

    def cancel(self) -> None:
        self._cancelled = True
        self.answer(False)
        if self._live:
            self._live.cancel()

    def answer(self, allowed: bool | None) -> None:
        """The first one counts: the editor's, the code action's or Cancel. None if the editor cannot ask."""
        if not self._answer.done():
            self._answer.set_result(allowed)

    async def run(self, launcher: Launcher, trust: Trust) -> None:
        try:
            if live := await self._launch(launcher, trust):
                await self._follow(live)
            elif self.question:
                self._end("refused", _hint(self.question))
            else:
                self._end("cancelled", "Cancelled before any call was made.")
        except BadInput as error:
            self._end("refused", located(error.problems, self._order.view.project.root), error.problems)
        except Exception as error:
            self.cancel()
            self._end("failed", f"The run failed in the server: {error}. The server's log has the details.")
            raise

    async def _launch(self, launcher: Launcher, trust: Trust) -> LiveRun | None:
        order, project = self._order, self._order.view.project
        if not self._client.trusted:
            message = "Runs are off in a workspace that is not trusted. Trust this one in your editor to run it."
            raise BadInput([Problem(*project.top, message, "warning")])
        files = order.documents.files
        run = order.resume or await asyncio.to_thread(create_run, project, files, order.kind, **order.request)
        try:
            # The files may have changed since they were last looked at, so the question is about the frozen ones.
            frozen = await asyncio.to_thread(lambda: run.frozen.amended(order.renewal.settings))
            if self._cancelled:
                return None
            if question := trust.question(frozen):
                if question.consent != order.consent and not await self._ask(question):
                    return None
                trust.allow(question)
            keys = self._client.keys.for_run(frozen)
            self._live = live = await launcher.start(run, order.renewal, spare=bool(frozen.reach().hosts), keys=keys)
        finally:
            if self._live is None and order.resume is None:
                shutil.rmtree(run.folder, ignore_errors=True)
        if self._cancelled:
            live.cancel()
        return live

    async def _ask(self, question: Question) -> bool | None:
        """A code action can answer too, since an editor may hide the question or never put it."""

        async def put() -> None:
            self.answer(await self._client.ask(question.text, "Allow", "Don't run", lsp.MessageType.Warning))

        order, details = self._order, {**self._order.details, "consent": question.consent}
        action = Command(f"Allow and run: {question.plans}", order.command, order.view.project.path, details)
        self._awaiting(question, action)
        asking = self._client.spawn(put())
        await asyncio.wait([self._answer], timeout=PATIENCE_SECONDS)
        if not self._answer.done() and not self._client.abilities.asks:
            self._client.tell(_hint(question))
        allowed = await self._answer
        asking.cancel()
        if allowed is not None:
            self._awaiting(None, None)
        return allowed

    def _awaiting(self, question: Question | None, action: Command | None) -> None:
        self.question, self._history.awaiting = question, action
        self._workspace.update()
        if not self._cancelled:
            self.progress.report(said := _WAITING if question else "starting", 0)
            self._status(said, steps=[replace(action, title="Allow")] if action else [])

    async def _follow(self, live: LiveRun) -> None:
        self._show(Record(live.run, live.state, running=True))
        reporting = self._client.spawn(self._report(live))
        try:
            async for events in live:
                for plan in (event for event in events if isinstance(event, Planned) and event.message):
                    # Trying one row is meant to be a quick loop.
                    if plan.metric_calls > 1 or not self._is_spot_check:
                        self._client.tell(plan.message)
                if any(isinstance(event, Accepted | HeldOut) for event in events):
                    self._show(Record(live.run, live.state, running=True))
        finally:
            reporting.cancel()
        state = live.state
        assert state.finished
        self._show(record := await asyncio.to_thread(Record.of, live.run, state))
        views = (await self._workspace.snapshot()).views
        today = views.get(self._order.view.project.path, self._order.view).project
        changed = await asyncio.to_thread(record.changes, today) if state.candidates else []
        message, problem = summary.closing(record.state, changed), summary.failure(live.run, state)
        # A validation row has its error among the scores already.
        denied = await asyncio.to_thread(summary.denied_rows, live.run, state, ("train", "test"))
        if problem:
            message = located([replace(problem, message=message)], live.run.root)
        try:
            if self._order.then and state.drafted:
                await self._order.then(state)
        finally:
            self._end(state.finished.status, message, [*([problem] if problem else []), *denied])

    async def _report(self, live: LiveRun) -> None:
        said, shown, shown_at = None, 0, time.monotonic()
        while True:
            if (now := summary.progress(state := live.state)) != said:
                said = now
                self.progress.report(now.text, now.fraction)
                self._status(now.text)
            if state.revision != shown and time.monotonic() - shown_at >= 1 + state.metric_calls / _SCORES_PER_SECOND:
                shown, shown_at = state.revision, time.monotonic()
                self._show(Record(live.run, state, running=True))
            await asyncio.sleep(_PROGRESS_SECONDS)

    def _show(self, record: Record) -> None:
        if self._order.kind != "draft" and not self._is_spot_check:
            self._history.follow(record)
            self._workspace.update()

    def _end(self, status: Status, message: str, problems: Sequence[Problem] = ()) -> None:
        if self.ended:
            return
        self.ended = True
        self._history.end(problems)
        self._workspace.refresh()
        self._client.spawn(self._announce(status, message, problems))

    async def _announce(self, status: Status, message: str, problems: Sequence[Problem]) -> None:
        # Whoever reads the message finds the scores that it speaks of already there.
        order, steps = self._order, list[Command]()
        cause = problems[0] if problems and status in ("failed", "refused") else None
        with surviving():
            view = (await self._publisher.publish()).views.get(order.view.project.path, order.view)
            if cause and self._client.abilities.guided and self._client.trusted:
                # Paid work is resumed, not begun again.
                live = self._live if status == "failed" and order.kind == "optimize" else None
                command, details = (RESUME, {"run": live.run.id}) if live else (order.command, order.details)
                steps = buttons(view.project, order.kind, Command("", command, view.project.path, details), cause)
                if view.unconfigured and steps:
                    message = f"{view.project.path.name} is not set up yet. It needs examples and a model."
        self._status(message, status, steps, cause)
        if not self._client.abilities.diff_view:
            self._client.tell(
                message, lsp.MessageType.Error if status in ("failed", "refused") else lsp.MessageType.Info
            )
        self.progress.end(message)

    def _status(
        self, message: str, status: Status | None = None, steps: Sequence[Command] = (), cause: Problem | None = None
    ) -> None:
        documents = self._order.documents
        state = self._live.state if self._live else RunState()
        best, shown = state.best, [command_of(step, documents) for step in steps]
        self._client.status(
            {
                "uri": documents.uri(self._order.view.project.path),
                "run": self._live.run.id if self._live else None,
                "kind": self._order.kind,
                "running": status is None,
                "message": inert(message),
                "best": best.mean if best else None,
                "candidates": max(len(state.candidates) - 1, 0),
                "better": bool(best and best.index) and not verdict(state).withholds,
                "question": inert(self.question.text) if self.question and status is None else None,
                "steps": [{"title": it.title, "command": it.command, "arguments": it.arguments} for it in shown],
                "cause": {"uri": documents.uri(cause.file), "line": cause.line} if cause else None,
                "rows": "rows" in self._order.details and not self._order.after_set_up,
                **({"status": status} if status else {}),
            }
        )


def _hint(question: Question) -> str:
    return f'Choose the code action "Allow and run" to let this project {question.plans}.'
