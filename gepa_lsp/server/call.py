"""One command's prompt and arguments, and the ways in which a command reaches the user's files."""

import asyncio
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from lsprotocol import types as lsp
from pydantic import BaseModel, Field

from gepa_lsp.editor.items import Command, FileEdits
from gepa_lsp.editor.markup import inert
from gepa_lsp.editor.offers import Offer, offer_in
from gepa_lsp.editor.steps import Step
from gepa_lsp.editor.view import View
from gepa_lsp.meaning.choice import chosen, to_show
from gepa_lsp.meaning.record import Record
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.parse import prompt_name
from gepa_lsp.server.client import Client
from gepa_lsp.server.documents import Documents, path_of
from gepa_lsp.server.shelf import SHELF
from gepa_lsp.server.workspace import Workspace
from gepa_lsp.text.address import file_of
from gepa_lsp.text.problems import BadInput, Problem

# An edit is refused if the user types while it is on its way.
_EDIT_ATTEMPTS = 3


class File(BaseModel, from_attributes=True):
    uri: str
    text: str
    base: str | None = None


class Details(BaseModel, from_attributes=True):
    """A command's second argument, or the parameters of one of our own requests."""

    run: str | None = None
    start: str | None = Field(default=None, alias="from")
    against: str | None = None
    candidate: int | None = None
    keep: Literal["mine", "candidate"] | None = None
    files: list[File] = []
    texts: bool = True
    limit: int = Field(default=20, ge=1)
    file: str | None = None
    line: int = 1
    note: str = ""
    rows: list[str] | None = None
    fresh: bool = False
    step: Step | None = None
    then: str | None = None
    consent: str | None = None

    @property
    def again(self) -> dict[str, object]:
        """What a command that starts a run needs to be given again."""
        return self.model_dump(include={"run", "start", "rows", "fresh"}, exclude_defaults=True, by_alias=True)


@dataclass(frozen=True)
class Call:
    view: View
    documents: Documents
    details: Details

    def record(self, run_id: str | None, default: Record | None) -> Record:
        """Blocks if the run is not among the recent ones. Raises BadInput."""
        return SHELF.find(self.view, run_id) if run_id else default or chosen(self.view.project, None, to_show)

    def offer(self) -> Offer:
        """The candidate that the command names, or else the best. Raises BadInput."""
        record = self.record(self.details.run, self.view.search)
        return offer_in(self.view, record, self.details.candidate, self.details.keep == "mine")

    def example(self) -> Example:
        """The row that the command names. Raises BadInput."""
        file, line = path_of(self.details.file), self.details.line
        if example := self.view.example_at(file, line) if file else None:
            return example
        raise self.refusal(f"This prompt has no example on line {line} of {self.details.file or 'a dataset'}.")

    def refusal(self, message: str) -> BadInput:
        return BadInput([Problem(*self.view.project.top, message)])


def command_of(command: Command, documents: Documents) -> lsp.Command:
    arguments: list[object] = [documents.uri(command.prompt)]
    if details := command.details:
        arguments.append({key: documents.uri(it) if isinstance(it, Path) else it for key, it in details.items()})
    return lsp.Command(title=inert(command.title), command=command.name, arguments=arguments)


class Desk:
    """What commands work with."""

    def __init__(self, client: Client, workspace: Workspace) -> None:
        self.client, self.workspace = client, workspace

    async def call(self, prompt: Path, details: Details) -> Call:
        """On the files as they are now. Raises BadInput."""
        snapshot = await self.workspace.snapshot()
        if prompt not in snapshot.views:
            gone = snapshot.documents.files.stamp(file_of(prompt)) is None
            cause = "It does not exist: check the path." if gone else "The server's log says why."
            raise BadInput([Problem(file_of(prompt), 1, f"This prompt could not be read. {cause}")])
        return Call(snapshot.views[prompt], snapshot.documents, details)

    async def again(self, call: Call) -> Call:
        return await self.call(call.view.project.path, call.details)

    async def edit(self, label: str, call: Call, edits: Callable[[Call], FileEdits]) -> bool:
        """Whether the editor made the edits. They are worked out again if the user has typed meanwhile."""
        for _ in range(_EDIT_ATTEMPTS):
            found, documents = await asyncio.to_thread(edits, call), call.documents
            edit = await asyncio.to_thread(documents.workspace_edit, found, self.client.abilities.versioned_edits)
            if not found or await self.client.apply(label, edit):
                return True
            call = await self.again(call)
            if all(call.documents.version(path) == documents.version(path) for path in found):
                break
        return False

    def create(self, files: Mapping[Path, str]) -> None:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="") as file:
                file.write(text)
        self.workspace.refresh()

    async def show(self, prompt: Path, suffix: str, text: str) -> dict[str, str]:
        """LSP can only show what is in a file. Each text gets its own, since editors do not all reload one."""
        path = Path(tempfile.mkdtemp(dir=self._scratch.name), f"{prompt_name(prompt)}.{suffix}")
        path.write_text(text, encoding="utf-8", errors="replace")
        if not await self.client.show(path.as_uri()):
            self.client.tell(f"Open {path} to read it.")
        return {"uri": path.as_uri(), "text": text}

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="gepa-lsp-", ignore_cleanup_errors=True)
