"""What each `workspace/executeCommand` does."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pydantic import ValidationError

from gepa_lsp.editor import commands
from gepa_lsp.editor.comparison import comparison
from gepa_lsp.editor.diagnostics import located
from gepa_lsp.editor.examples import selection
from gepa_lsp.editor.items import FileEdits
from gepa_lsp.editor.notes import note_edits, what_follows
from gepa_lsp.editor.preview import preview
from gepa_lsp.editor.unnamed import likely_prompts
from gepa_lsp.meaning.heritage import heritage
from gepa_lsp.meaning.resume import not_taken_up, resumption
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.row_edits import append_drafts
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.runs.state import RunState
from gepa_lsp.server import applying
from gepa_lsp.server.analysis import Snapshot
from gepa_lsp.server.call import Call, Desk, Details
from gepa_lsp.server.client import Client
from gepa_lsp.server.discovery import is_prompt, may_hold_prompts
from gepa_lsp.server.documents import address_of
from gepa_lsp.server.jobs import Jobs, Order
from gepa_lsp.server.setup import Setup
from gepa_lsp.server.workspace import Workspace
from gepa_lsp.text.address import file_of, is_source
from gepa_lsp.text.diff import hunk_edits
from gepa_lsp.text.plain import as_text, joined
from gepa_lsp.text.problems import BadInput


class Commands:
    def __init__(self, client: Client, workspace: Workspace, jobs: Jobs) -> None:
        self._client, self._workspace, self._jobs = client, workspace, jobs
        self._desk = Desk(client, workspace)
        self._setup = Setup(self._desk)
        self._offered: set[Path] = set()
        # The prompts whose run is on its way to the jobs, and whether a cancel has overtaken it.
        self._starting: dict[Path, bool] = {}
        self._handlers: Mapping[str, Callable[[Call], Awaitable[object]]] = {
            commands.OPTIMIZE: partial(self._start, commands.OPTIMIZE, "optimize"),
            commands.SHORTEN: partial(self._start, commands.SHORTEN, "optimize", request={"aim": "shorten"}),
            commands.EVALUATE: partial(self._start, commands.EVALUATE, "evaluate"),
            commands.DRAFT: partial(self._start, commands.DRAFT, "draft"),
            commands.RESUME: self._resume,
            commands.APPLY: partial(applying.apply, self._desk),
            commands.INIT: self._setup.init,
            commands.SET_UP: self._set_up,
            commands.PREVIEW: self._preview,
            commands.SHOW_DIFF: partial(applying.show_diff, self._desk),
            commands.COMPARE: self._compare,
            commands.DISAGREE: self._disagree,
        }

    async def carry_out(self, name: str, uri: object = None, details: object = None, *_: object) -> object:
        """What cannot be done is said in a message, since few editors show a request's error."""
        failed = False if name == commands.APPLY else None
        prompt = await (self._prompt(uri) if uri is not None or name == commands.CANCEL else self._prompt_in_front())
        if prompt is None:
            self._client.tell(
                "This command needs a saved prompt file or string. Open one and try again.",
                lsp.MessageType.Error,
            )
            return failed
        if name == commands.CANCEL:
            await self._cancel(prompt, named=uri is not None)
            return None
        if name not in commands.STARTS_A_RUN:
            return await self._carry_out(name, prompt, details, failed)
        self._starting[prompt] = False
        try:
            return await self._carry_out(name, prompt, details, failed)
        finally:
            self._starting.pop(prompt, None)

    async def _carry_out(self, name: str, prompt: Path, details: object, failed: object) -> object:
        is_new = not is_prompt_file(prompt) and prompt not in (await self._workspace.snapshot()).views
        self._workspace.keep(prompt)
        self._workspace.touch(prompt)
        self._workspace.refresh()
        try:
            call = await self._desk.call(prompt, Details.model_validate(details or {}))
            if name in commands.STARTS_A_RUN and not is_prompt_file(prompt):
                if not await self._setup.adopt(name, call):
                    return None
                call = await self._desk.again(call)
            return await self._handlers[name](call)
        except BadInput as error:
            message = located(error.problems, prompt.parent)
            if is_new:
                self._workspace.forget(prompt)
        except RewriteError as error:
            message = f"This candidate no longer fits {prompt.name}. {error}"
        except ValidationError as error:
            first = error.errors()[0]
            message = f"{name} cannot use its second argument: {'.'.join(map(str, first['loc']))} {first['msg']}."
        except OSError as error:
            message = f"{name} cannot use {error.filename}: {error.strerror}."
        self._client.tell(message, lsp.MessageType.Error)
        return failed

    def offer_resumes(self, snapshot: Snapshot) -> None:
        """Once for each prompt, when it is first opened."""
        for path, view in snapshot.views.items():
            if file_of(path) in snapshot.documents.buffers and view.project.lead not in self._offered:
                self._offered.add(view.project.lead)
                record = view.to_resume if view.resumption.outlook == "cut_short" else None
                if record and self._client.trusted and not view.runs.running:
                    self._client.spawn(self._offer_resume(path, snapshot.documents.uri(path), record.state))

    async def _offer_resume(self, prompt: Path, uri: str, state: RunState) -> None:
        spent = f"{state.metric_calls} of {state.max_metric_calls} metric calls"
        news = f"Optimizing {prompt.name} was cut short after {spent}."
        answer = await self._client.ask(f"{news} Resume it? The replies so far are kept.", "Resume", "Not now")
        if answer is None:
            self._client.tell(f"{news} A code action resumes it.")
        elif answer:
            await self.carry_out(commands.RESUME, uri)

    async def _prompt_in_front(self) -> Path | None:
        """The last prompt, unless the user has gone on to a file of another."""
        last, file = self._workspace.last_prompt, self._workspace.last_file
        if file is None or file == last:
            return last
        readers = [view.project.path for view in (await self._workspace.snapshot()).reading(file)]
        return last if last in readers else next(iter(readers), last)

    async def _prompt(self, uri: object) -> Path | None:
        """From a config, a dataset or a partial, a command is for a prompt that uses it."""
        last = self._workspace.last_prompt
        path = last if uri is None else address_of(uri)
        if path is None or is_prompt(path):
            return path
        snapshot = await self._workspace.snapshot()
        readers = [view.project.path for view in snapshot.within(path) or snapshot.reading(path)]
        if not readers and may_hold_prompts(path):
            readers = [*likely_prompts(path, snapshot.documents.lines(path).text)] if is_source(path) else [path]
            return readers[0] if len(readers) == 1 else None
        return last if last in readers else next(iter(readers), None)

    async def _start(self, name: str, kind: Kind, call: Call, **order: Any) -> None:
        view, details = call.view, call.details
        if kind == "draft":
            order["then"] = partial(self._add_drafts, view.project.path)
        elif name == commands.OPTIMIZE and details.start:
            order["request"] = await asyncio.to_thread(lambda: heritage(call.record(details.start, None), view.project))
        elif name == commands.EVALUATE and details.rows is not None:
            order["request"] = await asyncio.to_thread(selection, view.project, details.rows)
        if details.fresh:
            order["request"] = {**order.get("request", {}), "cache": False}
        order["after_set_up"] = details.then is not None
        self._jobs.start(Order(view, call.documents, kind, name, details.again, details.consent, **order))
        if self._starting.get(view.project.path):
            self._jobs.cancel(view.project.path, named=True)

    async def _cancel(self, prompt: Path, *, named: bool) -> None:
        """Money is being spent, so a live run is cancelled before any file is read, and whatever the files say."""
        if prompt in self._starting:
            self._starting[prompt] = True
            self._jobs.cancel(prompt, named=named)
        elif not self._jobs.cancel(prompt, named=named):
            # A command for another prompt of its program may still be waiting for its snapshot.
            await self._workspace.snapshot()
            if not self._jobs.cancel(prompt, named=named):
                self._client.tell(f"{prompt.name} has no run to cancel.")

    async def _resume(self, call: Call) -> None:
        view, project = call.view, call.view.project
        if view.to_resume is None and not call.details.run:
            raise call.refusal(view.resumption.message)
        record = await asyncio.to_thread(call.record, call.details.run, view.to_resume)
        found = await asyncio.to_thread(resumption, record, project)
        # If this server has a run of the prompt going, the jobs say so.
        if not found.possible and not view.runs.running:
            raise call.refusal(f"{'The run is finished. ' * (found.outlook == 'finished')}{found.message}")
        if not view.runs.running and (left := await asyncio.to_thread(not_taken_up, record, project)):
            self._client.tell(f"A resume does not take up your change to {joined(left)}. A new run does.")
        await self._start(commands.RESUME, "optimize", call, resume=record.run, renewal=found.renewal)

    async def _add_drafts(self, prompt: Path, state: RunState) -> None:
        written: dict[Path, str] = {}

        def edits(call: Call) -> FileEdits:
            files = call.documents.files
            written.update(append_drafts(call.view.project, state.drafted, files))
            existing = (path for path in written if files.stamp(path) is not None)
            return {path: hunk_edits(call.documents.lines(path).text, written[path]) for path in existing}

        try:
            call = await self._desk.call(prompt, Details())
            if not await self._desk.edit("Add drafted examples", call, edits):
                raise call.refusal("The editor did not accept the drafted rows.")
            self._desk.create(
                {path: text for path, text in written.items() if call.documents.files.stamp(path) is None}
            )
        except (BadInput, OSError) as error:
            cause = located(error.problems, prompt.parent) if isinstance(error, BadInput) else f"{error}."
            self._client.tell(f"{cause} Copy the rows from the file that opens.")
            await self._desk.show(prompt, "drafted.txt", "".join(f"{as_text(row)}\n" for row in state.drafted))
        else:
            for path in written:
                await self._client.show(call.documents.uri(path))

    async def _set_up(self, call: Call) -> None:
        if (then := await self._setup.guide(call)) in commands.STARTS_A_RUN:
            uri = call.documents.uri(call.view.project.path)
            details = {**call.details.again, "then": then} if then == call.details.then else None
            await self.carry_out(str(then), uri, details)

    async def _compare(self, call: Call) -> dict[str, str]:
        if not (call.details.run and call.details.against):
            raise call.refusal("A comparison needs two runs: `run` and `against`.")
        ids = call.details.run, call.details.against
        text = await asyncio.to_thread(lambda: comparison(*(call.record(it, None) for it in ids)))
        return await self._desk.show(call.view.project.path, "comparison.txt", text)

    async def _preview(self, call: Call) -> dict[str, str]:
        example = call.example() if call.details.file else None
        return await self._desk.show(
            call.view.project.path, "request.txt", await asyncio.to_thread(preview, call.view, example)
        )

    async def _disagree(self, call: Call) -> None:
        example, note = call.example(), call.details.note

        def edits(call: Call) -> FileEdits:
            # The user may have typed since, and a note on another row would mislead the judge.
            if (now := call.example()).key != example.key:
                raise call.refusal(f"The row has moved, so this note was not recorded: {note}")
            return {now.file: note_edits(call.documents.lines(now.file).text, now, note)}

        if not await self._desk.edit("Add a note", call, edits):
            raise call.refusal(f"The editor did not accept the note: {note}")
        self._client.tell(what_follows(call.view, example, note))
