"""What each `workspace/executeCommand` does."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pydantic import BaseModel, Field, ValidationError

from gepa_lsp.editor import commands
from gepa_lsp.editor.diagnostics import located
from gepa_lsp.editor.items import FileEdits
from gepa_lsp.editor.notes import note_edits, what_follows
from gepa_lsp.editor.offers import Offer, baseline_of, edited_changes, name_of, offer_of
from gepa_lsp.editor.preview import preview
from gepa_lsp.editor.unnamed import likely_prompts
from gepa_lsp.editor.view import View
from gepa_lsp.meaning.choice import chosen, to_show
from gepa_lsp.meaning.heritage import heritage
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.resume import not_taken_up, resumption
from gepa_lsp.meaning.verdict import verdict
from gepa_lsp.project.discovery import named_in
from gepa_lsp.project.files import shown
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.row_edits import append_drafts
from gepa_lsp.project.scaffold import scaffold
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.parse import is_prompt_file, prompt_name
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.runs.state import RunState
from gepa_lsp.server.analysis import Snapshot, folder_of
from gepa_lsp.server.client import Client
from gepa_lsp.server.discovery import is_prompt, may_hold_prompts
from gepa_lsp.server.documents import Documents, address_of, path_of
from gepa_lsp.server.jobs import Jobs, Order
from gepa_lsp.server.workspace import Workspace
from gepa_lsp.text.address import file_of, is_source
from gepa_lsp.text.diff import hunk_edits
from gepa_lsp.text.plain import as_text, joined, printable
from gepa_lsp.text.problems import BadInput, Problem

# An edit is refused if the user types while it is on its way.
_EDIT_ATTEMPTS = 3
_STARTS_A_RUN = (commands.OPTIMIZE, commands.SHORTEN, commands.EVALUATE, commands.DRAFT, commands.RESUME)
_SET_UP_FIRST = {commands.OPTIMIZE: "Optimize", commands.EVALUATE: "Evaluate"}


class _File(BaseModel):
    uri: str
    text: str


class _Details(BaseModel):
    """A command's second argument."""

    run: str | None = None
    start: str | None = Field(default=None, alias="from")
    candidate: int | None = None
    files: list[_File] = []
    file: str | None = None
    line: int = 1
    note: str = ""
    consent: str | None = None


@dataclass(frozen=True)
class _Call:
    view: View
    documents: Documents
    details: _Details

    def record(self, run_id: str | None, default: Record | None) -> Record:
        """Blocks if the run is not among the recent ones. Raises BadInput."""
        recent = (record for record in self.view.runs.records if record.run.id == run_id)
        return (next(recent, None) if run_id else default) or chosen(self.view.project, run_id, to_show)

    def example(self) -> Example:
        """The row that the command names. Raises BadInput."""
        file, line = path_of(self.details.file), self.details.line
        if example := self.view.example_at(file, line) if file else None:
            return example
        raise self.refusal(f"This prompt has no example on line {line} of {self.details.file or 'a dataset'}.")

    def refusal(self, message: str) -> BadInput:
        return BadInput([Problem(*self.view.project.top, message)])


class Commands:
    def __init__(self, client: Client, workspace: Workspace, jobs: Jobs) -> None:
        self._client, self._workspace, self._jobs = client, workspace, jobs
        self._offered: set[Path] = set()
        # The prompts whose run is on its way to the jobs, and whether a cancel has overtaken it.
        self._starting: dict[Path, bool] = {}
        self._handlers: Mapping[str, Callable[[_Call], Awaitable[object]]] = {
            commands.OPTIMIZE: partial(self._start, commands.OPTIMIZE, "optimize"),
            commands.SHORTEN: partial(self._start, commands.SHORTEN, "optimize", heritage={"aim": "shorten"}),
            commands.EVALUATE: partial(self._start, commands.EVALUATE, "evaluate"),
            commands.DRAFT: partial(self._start, commands.DRAFT, "draft"),
            commands.RESUME: self._resume,
            commands.APPLY: self._apply,
            commands.INIT: self._init,
            commands.PREVIEW: self._preview,
            commands.SHOW_DIFF: self._show_diff,
            commands.DISAGREE: self._disagree,
        }

    async def carry_out(self, name: str, uri: object = None, details: object = None, *_: object) -> object:
        """What cannot be done is said in a message, since few editors show a request's error."""
        failed = False if name == commands.APPLY else None
        prompt = await self._prompt(uri)
        if prompt is None:
            self._client.tell(
                "This command needs a saved prompt file or string. Open one and try again.",
                lsp.MessageType.Error,
            )
            return failed
        if name == commands.CANCEL:
            await self._cancel(prompt, named=uri is not None)
            return None
        if name not in _STARTS_A_RUN:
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
            call = await self._call(prompt, _Details.model_validate(details or {}))
            if name in _SET_UP_FIRST and not is_prompt_file(prompt):
                if not await self._set_up(name, call):
                    return None
                call = await self._call(prompt, call.details)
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

    async def _call(self, prompt: Path, details: _Details) -> _Call:
        snapshot = await self._workspace.snapshot()
        if prompt not in snapshot.views:
            gone = snapshot.documents.files.stamp(file_of(prompt)) is None
            cause = "It does not exist: check the path." if gone else "The server's log says why."
            raise BadInput([Problem(file_of(prompt), 1, f"This prompt could not be read. {cause}")])
        return _Call(snapshot.views[prompt], snapshot.documents, details)

    async def _start(self, name: str, kind: Kind, call: _Call, **order: Any) -> None:
        view, details = call.view, call.details
        if kind == "draft":
            order["then"] = partial(self._add_drafts, view.project.path)
        elif name == commands.OPTIMIZE and details.start:
            order["heritage"] = await asyncio.to_thread(
                lambda: heritage(call.record(details.start, None), view.project)
            )
        again = details.model_dump(include={"run", "start"}, exclude_none=True, by_alias=True)
        files, uri = call.documents.files, call.documents.uri(view.project.path)
        self._jobs.start(Order(view, files, uri, kind, name, again, details.consent, **order))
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

    async def _resume(self, call: _Call) -> None:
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

    async def _apply(self, call: _Call) -> bool:
        outcome = ""

        def edits(call: _Call) -> FileEdits:
            nonlocal outcome
            offer = _offer(call)
            if texts := {path: file.text for file in call.details.files if (path := path_of(file.uri))}:
                changes, outcome = edited_changes(offer, texts), "Applied your version, which has no score."
            else:
                changes, outcome = offer.changes, f"Applied {offer.title}." if offer.changes else _already(offer)
            return {path: change.edits for path, change in changes.items()}

        if not await self._edit("Apply candidate", call, edits):
            raise call.refusal(
                "The editor did not accept the edit. Check that the file can be written, or use the code action."
            )
        # Without a review, this is the user's only word of what it scored and whether it overwrote an edit.
        if not self._client.abilities.diff_view:
            self._client.tell(outcome)
        return True

    async def _edit(self, label: str, call: _Call, edits: Callable[[_Call], FileEdits]) -> bool:
        for _ in range(_EDIT_ATTEMPTS):
            found, documents = await asyncio.to_thread(edits, call), call.documents
            edit = await asyncio.to_thread(documents.workspace_edit, found, self._client.abilities.versioned_edits)
            if not found or await self._client.apply(label, edit):
                return True
            call = await self._call(call.view.project.path, call.details)
            if all(call.documents.version(path) == documents.version(path) for path in found):
                break
        return False

    async def _add_drafts(self, prompt: Path, state: RunState) -> None:
        written: dict[Path, str] = {}

        def edits(call: _Call) -> FileEdits:
            files = call.documents.files
            written.update(append_drafts(call.view.project, state.drafted, files))
            existing = (path for path in written if files.stamp(path) is not None)
            return {path: hunk_edits(call.documents.lines(path).text, written[path]) for path in existing}

        try:
            call = await self._call(prompt, _Details())
            if not await self._edit("Add drafted examples", call, edits):
                raise call.refusal("The editor did not accept the drafted rows.")
            _create({path: text for path, text in written.items() if call.documents.files.stamp(path) is None})
        except (BadInput, OSError) as error:
            cause = located(error.problems, prompt.parent) if isinstance(error, BadInput) else f"{error}."
            self._client.tell(f"{cause} Copy the rows from the file that opens.")
            await self._show(prompt, "drafted.txt", "".join(f"{as_text(row)}\n" for row in state.drafted))
        else:
            for path in written:
                await self._client.show(call.documents.uri(path))

    async def _init(self, call: _Call) -> None:
        if not (files := self._scaffold(call)):
            raise call.refusal("This prompt already has its config and its dataset.")
        self._client.tell(f"{_created(files, call)} Fill in a few rows, or use Draft examples; then Evaluate prompt.")
        await self._client.show(call.documents.uri(next(iter(files))))

    async def _set_up(self, name: str, call: _Call) -> bool:
        """Create what a string or a text lacks. Whether to go on, since the user has not yet seen its config."""
        address, files = call.view.project.path, call.documents.files
        if address in named_in(file_of(address), files, folder_of(address, self._workspace.folders)):
            return True
        if not (made := self._scaffold(call)):
            return True
        project = (await self._call(address, call.details)).view.project
        problems = project.blockers("optimize" if name == commands.OPTIMIZE else "evaluate")
        verb, models = _SET_UP_FIRST[name], joined([*dict.fromkeys(it.model for it in project.models().values())])
        question = f"{_created(made, call)} {verb} {address.name} with {models}?"
        if not problems and await self._client.ask(question, verb, "Open the config"):
            return True
        advice = located(problems, address.parent) if problems else f"Check it, then choose {verb} prompt."
        self._client.tell(f"{_created(made, call)} {advice}")
        await self._client.show(call.documents.uri(next(iter(made))))
        return False

    def _scaffold(self, call: _Call) -> Mapping[Path, str]:
        """The files that it has created. Raises BadInput."""
        prompt = call.view.project.prompt
        if not is_prompt_file(prompt.address) and (errors := [it for it in prompt.problems if it.severity == "error"]):
            raise BadInput(errors)
        _create(files := scaffold(prompt, call.documents.files, folder_of(prompt.path, self._workspace.folders)))
        self._workspace.refresh()
        return files

    async def _preview(self, call: _Call) -> dict[str, str]:
        example = call.example() if call.details.file else None
        return await self._show(
            call.view.project.path, "request.txt", await asyncio.to_thread(preview, call.view, example)
        )

    async def _disagree(self, call: _Call) -> None:
        example, note = call.example(), call.details.note

        def edits(call: _Call) -> FileEdits:
            # The user may have typed since, and a note on another row would mislead the judge.
            if (now := call.example()).key != example.key:
                raise call.refusal(f"The row has moved, so this note was not recorded: {note}")
            return {now.file: note_edits(call.documents.lines(now.file).text, now, note)}

        if not await self._edit("Add a note", call, edits):
            raise call.refusal(f"The editor did not accept the note: {note}")
        self._client.tell(what_follows(call.view, example, note))

    async def _show_diff(self, call: _Call) -> dict[str, str] | None:
        offer = await asyncio.to_thread(_offer, call)
        if not offer.changes:
            self._client.tell(_already(offer))
            return None
        notes = filter(None, [offer.title, offer.effect, *offer.warnings, printable(offer.assessment)])
        text = "".join(f"# {note}\n" for note in notes) + printable(offer.diff) + "\n"
        return await self._show(call.view.project.path, f"candidate-{offer.candidate.index}.diff", text)

    async def _show(self, prompt: Path, suffix: str, text: str) -> dict[str, str]:
        """LSP can only show what is in a file. Each text gets its own, since editors do not all reload one."""
        path = Path(tempfile.mkdtemp(dir=self._scratch.name), f"{prompt_name(prompt)}.{suffix}")
        path.write_text(text, encoding="utf-8", errors="replace")
        if not await self._client.show(path.as_uri()):
            self._client.tell(f"Open {path} to read it.")
        return {"uri": path.as_uri(), "text": text}

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="gepa-lsp-", ignore_cleanup_errors=True)


def _offer(call: _Call) -> Offer:
    """The candidate that a command names, or else the best."""
    view, details = call.view, call.details
    record = call.record(details.run, view.search)
    candidates, best = record.state.candidates, record.state.best
    if details.candidate is None and (best is None or best.index == 0):
        raise call.refusal(verdict(record.state).text)
    index = best.index if best and details.candidate is None else details.candidate
    if index is None or not 0 <= index < len(candidates):
        raise call.refusal(f"Run {record.run.id} has no candidate {index}. `gepa-lsp runs` lists what it has.")
    return offer_of(view, record, candidates[index], baseline_of(view, record))


def _already(offer: Offer) -> str:
    return f"The prompt already is {name_of(offer.candidate)}. {offer.assessment}"


def _created(files: Mapping[Path, str], call: _Call) -> str:
    return f"Created {' and '.join(shown(path, call.view.project.path.parent) for path in files)}."


def _create(files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(text)
