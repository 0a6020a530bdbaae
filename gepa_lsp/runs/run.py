"""One stored run: its folder, and what it was asked to do."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from gepa_lsp.engine.task import Split
from gepa_lsp.project.load import Loader
from gepa_lsp.project.row_index import RowIndex
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.frozen import Copy, FrozenFiles
from gepa_lsp.runs.journal import is_live
from gepa_lsp.text.problems import BadInput, Problem


class Inputs(Copy, frozen=True):
    """`inputs.json`."""

    prompt: str
    origin: str
    splits: tuple[Split, ...] = ("val",)
    count: int = 10
    cache: bool = True
    # Format 1 took a cell's stored value and knew no chat logs, and its journal counts the rows that this gave.
    plain_rows: bool = True
    # For the old side of `eval --against`: the files as they were at the git ref.
    earlier: Copy | None = None
    # For both sides: a digest of all that is compared, and the part of the cache that holds their replies.
    comparison: str = ""
    cache_scope: str = ""
    # For `optimize --from`: that run, and today's test rows that its candidates could learn from.
    parent: str = ""
    leaked: tuple[int, ...] = ()
    # For `eval --model`: the task model.
    model: str | None = None
    # For `eval --rescore`: the run's folder and the candidate whose replies are scored, and today's rows that have one.
    replies_of: tuple[str, str] | None = None
    rows: dict[Split, tuple[int, ...]] | None = None

    @property
    def is_spot_check(self) -> bool:
        """An evaluation of `rows` that the user picked, whose mean is not the prompt's score."""
        return self.rows is not None and self.replies_of is None


def address_file(home: Path) -> Path:
    return home.parents[1] / "prompts" / home.name


def address_of(home: Path) -> str:
    """Where the prompt whose runs are in this folder was last seen, from the config's folder."""
    try:
        return os.fsdecode(address_file(home).read_bytes())
    except OSError:
        # Format 1 named the folder after the prompt's path.
        return unquote(home.name)


@dataclass(frozen=True)
class Run:
    """Runs that share a `loader` share the rows of a dataset that has not changed between them."""

    folder: Path
    loader: Loader | None = field(default=None, compare=False, repr=False)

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

    @property
    def is_spot_check(self) -> bool:
        """A damaged run is not one."""
        try:
            return self.inputs.is_spot_check
        except BadInput:
            return False

    @cached_property
    def files(self) -> FrozenFiles:
        return FrozenFiles(self.root, Path(self.inputs.origin), self.inputs)

    @property
    def prompt_files(self) -> FrozenFiles:
        """Those that its prompts and its task model came from."""
        return FrozenFiles(self.root, Path(self.inputs.origin), self.inputs.earlier or self.inputs)

    @cached_property
    def frozen(self) -> Project:
        """The project as it was when the run started."""
        inputs, loader = self.inputs, self.loader or Loader()
        earlier = self.prompt_files if inputs.earlier else None
        return loader.load(self.locate(inputs.prompt), self.files, None, earlier, inputs.model, inputs.plain_rows)

    def rows_of(self, split: Split) -> Sequence[int]:
        """Those that an evaluation scores."""
        return range(len(self.frozen.splits[split])) if self.inputs.rows is None else self.inputs.rows.get(split, ())

    @cached_property
    def examples(self) -> RowIndex:
        return RowIndex(self.frozen.splits)

    def locate(self, name: str | None = None) -> Path:
        """The path of a file that the run names; by default, its prompt, wherever that is now."""
        return Path(os.path.normpath(self.root / (name or address_of(self.folder.parent))))


def runs_in(home: Path, kind: str | None = None) -> list[Run]:
    """Newest first."""
    return [Run(journal.parent) for journal in sorted(home.glob(f"*-{kind or '*'}/journal.jsonl"), reverse=True)]
