"""A prompt as it was at a git ref, set on today's rows and scorer."""

import hashlib
import os
import subprocess
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from uuid import uuid4

from gepa_lsp.meaning.record import Record
from gepa_lsp.project.files import DISK, Files
from gepa_lsp.project.layers import is_config
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.runs.identity import SAME_PROMPT
from gepa_lsp.runs.store import list_runs
from gepa_lsp.text.address import is_source, string_name
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.plain import excerpt, overlap
from gepa_lsp.text.problems import BadInput, Problem


@dataclass(frozen=True)
class Baseline:
    """`files` are those at the ref. `digest` covers every file of both sides."""

    project: Project
    files: Files
    digest: str


def cache_scope(today: Project, baseline: Baseline, reuse: bool) -> str:
    """Both sides are asked afresh, unless this very comparison was finished before and both can come from the cache."""
    sides = []
    for run in list_runs(today, "evaluate") if reuse else ():
        with suppress(BadInput):
            if run.inputs.comparison == baseline.digest:
                sides.append(Record.read(run))
        if len(sides) == 2:
            scopes = {side.run.inputs.cache_scope for side in sides}
            whole = all(side.state.done and side.state.plan and side.state.plan.cacheable for side in sides)
            if whole and len(scopes) == 1 and not sides[0].run.inputs.earlier:
                return scopes.pop()
            break
    return uuid4().hex


def find_baseline(today: Project, ref: str) -> Baseline | str:
    """What to compare `today` with, or a phrase that says why there is nothing."""
    try:
        return _baseline(today, _commit(today.prompt.path, ref), ref)
    except subprocess.CalledProcessError as error:
        cause = excerpt(os.fsdecode(error.stderr), 300)
    except FileNotFoundError:
        cause = "git is not installed"
    message = f"--against cannot read this file's git repository ({cause}). Check that `git log` works in its folder."
    raise BadInput([Problem(*today.top, message)])


def _baseline(today: Project, commit: "_Commit", ref: str) -> Baseline | str:
    if commit.read(today.prompt.path) is None:
        if (commit_with_it := _with_former_name(today, commit)) is None:
            return f"new since {ref}"
        commit = commit_with_it
    files = _AtCommit(commit, today)
    then = load(today.path, earlier=files)
    if string_name(today.path) and not then.prompt.own_source:
        return f"new since {ref}"
    if problems := then.blockers("evaluate", splits=[split for split, rows in then.splits.items() if rows]):
        return f"not compared, because the prompt at {ref} cannot run on today's rows: {problems[0].message}"
    old = {path: files.read(path) for path in sorted(then.earlier_reads)}
    whole = {path: data for path, data in old.items() if not is_config(path) and not is_source(path)}
    same_texts = all(_text(DISK.read(path)) == _text(data) for path, data in whole.items())
    same_texts &= [*map(_string, then.prompts.values())] == [*map(_string, today.prompts.values())]
    if same_texts and _requests(then) == _requests(today):
        return f"unchanged since {ref}"
    digest = hashlib.sha256()
    for data in (*old.values(), *map(DISK.read, sorted(today.reads))):
        digest.update(hashlib.sha256(data if isinstance(data, bytes) else b"").digest())
    return Baseline(then, files, digest.hexdigest())


def _with_former_name(today: Project, commit: "_Commit") -> "_Commit | None":
    """Git compares lines, so it misses the rename of a short prompt in which one has changed, or one not yet staged."""
    path = today.prompt.path
    real = path.parent.resolve() / path.name
    listed = _git(commit.top, "diff", "-z", "--name-only", "--find-renames", "--diff-filter=D", commit.sha, "--")
    words = set((_text(DISK.read(path)) or "").split())
    gone = {
        name: overlap(words, set((_text(commit.read(commit.top / name)) or "").split()))
        for name in os.fsdecode(listed).split("\0")
        if name and is_prompt_file(Path(name))
    }
    if not real.is_relative_to(commit.top) or max(gone.values(), default=0) < SAME_PROMPT:
        return None
    return replace(
        commit, moved={**commit.moved, real.relative_to(commit.top).as_posix(): max(gone, key=gone.__getitem__)}
    )


@dataclass(frozen=True)
class _Commit:
    top: Path
    sha: str
    # By today's name, the name that a moved file had.
    moved: Mapping[str, str]

    def read(self, path: Path) -> bytes | str | None:
        real = path.parent.resolve() / path.name
        if not real.is_relative_to(self.top):
            return DISK.read(path)
        name = real.relative_to(self.top).as_posix()
        asked = os.fsencode(f"{self.sha}:{self.moved.get(name, name)}\n")
        found = _git(self.top, "cat-file", "--batch-check=%(objecttype) %(objectname)", "--follow-symlinks", sent=asked)
        kind, _, blob = os.fsdecode(found).partition(" ")
        if kind != "blob":
            # Git answers `symlink` for a link that leaves the repository.
            return DISK.read(path) if kind == "symlink" else None
        # --filters gives the bytes that a checkout would, so Windows line ends are not taken for a change.
        return _git(self.top, "cat-file", "--filters", f"--path={name}", blob.strip())


@dataclass(frozen=True)
class _AtCommit:
    """A program's new prompt, or a schema that git does not have, is taken as it is today."""

    commit: _Commit
    today: Project

    def read(self, path: Path) -> bytes | str | None:
        data = self.commit.read(path)
        needed = path.suffix == ".json" or any(prompt.path == path for prompt in self.today.prompts.values())
        return DISK.read(path) if data is None and needed else data

    def stamp(self, path: Path) -> Hashable:
        return self.commit.sha


def _git(folder: Path, *arguments: str, sent: bytes = b"") -> bytes:
    return subprocess.run(["git", *arguments], cwd=folder, input=sent, capture_output=True, check=True).stdout


def _commit(prompt: Path, ref: str) -> _Commit:
    top = Path(os.fsdecode(_git(prompt.parent, "rev-parse", "--show-toplevel").rstrip(b"\r\n"))).resolve()
    try:
        sha = _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    except subprocess.CalledProcessError:
        message = f"Git has no commit {ref!r} here. Check its spelling, and fetch it if the clone is shallow."
        raise BadInput([Problem(prompt, 1, message)]) from None
    return _Commit(top, sha, _moved(top, sha))


@cache
def _moved(top: Path, sha: str) -> dict[str, str]:
    listed = _git(top, "diff", "-z", "--name-status", "--find-renames", "--diff-filter=R", sha, "--")
    fields = os.fsdecode(listed).split("\0")
    return dict(zip(fields[2::3], fields[1::3], strict=True))


def _text(data: bytes | str | None) -> str | None:
    return None if data is None else decode(data).text


def _string(prompt: Prompt) -> object:
    """The rest of a source file is no part of the prompt, apart from the constants that it names."""
    return prompt.address != prompt.path and (prompt.own_source, prompt.settings.defaults)


def _requests(project: Project) -> list[object]:
    """What decides a request, apart from the text of the prompt files."""
    return [(name, prompt.dialect, project.model("task", name).answering) for name, prompt in project.prompts.items()]
