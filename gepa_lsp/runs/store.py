"""Where runs are kept: `.gepa/runs/<prompt>/<id>/` beside the config."""

import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import BaseModel, Field

from gepa_lsp.engine.search import ENGINE_VERSION
from gepa_lsp.engine.task import Split
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Kind
from gepa_lsp.runs.frozen import STORE, FrozenFiles, relative
from gepa_lsp.runs.journal import Reader, is_live
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.problems import BadInput, Problem


class Inputs(BaseModel, frozen=True):
    """`inputs.json`: what a run was asked to do, and the digest of each file that it reads."""

    prompt: str
    origin: str
    files: dict[str, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]
    splits: tuple[Split, ...] = ("val",)
    count: int = 10
    cache: bool = True


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def root(self) -> Path:
        return self.folder.parents[3]

    @property
    def journal(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def live(self) -> bool:
        return is_live(self.journal)

    @cached_property
    def inputs(self) -> Inputs:
        path = self.folder / "inputs.json"
        try:
            return Inputs.model_validate(json.loads(path.read_bytes()))
        except (OSError, ValueError, RecursionError) as error:
            message = "This run's list of inputs is missing or damaged. Restore it, or start a new run."
            raise BadInput([Problem(path, 1, message)]) from error

    def state(self) -> RunState:
        return Reader(self.journal).replay()

    def project(self) -> Project:
        """The project as it was when the run started."""
        files = FrozenFiles(self.root, Path(self.inputs.origin), self.inputs.files)
        return load(self.locate(self.inputs.prompt), files)

    def locate(self, name: str | None = None) -> Path:
        """The path of a file that the run names; by default, its prompt."""
        return Path(os.path.normpath(self.root / (name or unquote(self.folder.parent.name))))


def runs_folder(project: Project) -> Path:
    return project.root / STORE / "runs" / quote(relative(project.lead, project.root), safe="")


def new_run(project: Project, kind: Kind) -> Run:
    """An empty run, whose id sorts after every earlier one's."""
    home = runs_folder(project)
    home.mkdir(parents=True, exist_ok=True)
    (project.root / STORE / ".gitignore").write_text("*\n", encoding="utf-8")
    while True:
        now = datetime.now(UTC)
        folder = home / f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}-{kind}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return Run(folder)


def list_runs(project: Project, kind: Kind | None = None) -> list[Run]:
    """Newest first."""
    journals = runs_folder(project).glob(f"*-{kind or '*'}/journal.jsonl")
    return [Run(journal.parent) for journal in sorted(journals, reverse=True)]


def find_run(project: Project, id: str | None = None) -> Run:
    """The run with this id, or else the last optimization."""
    for run in list_runs(project, None if id else "optimize"):
        if id in (None, run.id):
            return run
    message = (
        f"This prompt has no run {id!r}. `gepa-lsp runs` lists the ones that it has."
        if id
        else "This prompt has not been optimized yet. Start with Optimize prompt, or `gepa-lsp optimize`."
    )
    raise BadInput([Problem(project.path, 1, message)])


def resumable(run: Run, state: RunState) -> bool:
    """Whether this is an optimization that was cut short and can go on."""
    if not state.started or state.started.kind != "optimize" or state.started.engine != ENGINE_VERSION:
        return False
    # With only its first line, its worker is still starting or never paid for anything.
    return state.revision > 1 and (state.finished is None or state.finished.status != "done") and not run.live
