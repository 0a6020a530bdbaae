"""A prompt as it was at a git ref, set on today's rows and scorer."""

import os
import subprocess
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import tomli
import tomli_w
import yaml

from gepa_lsp.project.files import DISK, Disk
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.problems import BadInput, Problem

# The keys of a GitHub Models file that are its dataset and scorer.
_EMBEDDED = ("testData", "evaluators")


@dataclass(frozen=True)
class Baseline:
    project: Project
    files: Disk


def find_baseline(today: Project, ref: str) -> Baseline | str:
    """What to compare `today` with, or a phrase that says why there is nothing."""
    try:
        return _baseline(today, _commit(today.path, ref), ref)
    except subprocess.CalledProcessError as error:
        cause = excerpt(os.fsdecode(error.stderr), 300)
    except FileNotFoundError:
        cause = "git is not installed"
    message = f"--against cannot read this file's git repository ({cause}). Check that `git log` works in its folder."
    raise BadInput([Problem(today.path, 1, message)])


def _baseline(today: Project, commit: "_Commit", ref: str) -> Baseline | str:
    if commit.read(today.path) is None:
        return f"new since {ref}"
    then = load(today.path, _AtCommit(commit))
    texts = _prompt_texts(then, commit)
    problems = [problem for prompt in then.prompts.values() for problem in prompt.problems]
    if not any(problem.severity == "error" for problem in problems):
        files = Disk(texts | _config_texts(then, today) | _with_todays_tests(then, today))
        then = load(today.path, files)
        problems = then.blockers("evaluate", splits=[split for split, rows in then.splits.items() if rows])
    if problems:
        reason = min(problems, key=lambda problem: not problem.stops_a_run).message
        return f"not compared, because the prompt at {ref} cannot run on today's rows: {reason}"
    if _requests(then) == _requests(today) and all(_text(DISK.read(path)) == text for path, text in texts.items()):
        return f"unchanged since {ref}"
    return Baseline(then, files)


@dataclass(frozen=True)
class _Commit:
    top: Path
    sha: str
    # By today's name, the name that a moved file had.
    moved: Mapping[str, str]

    def read(self, path: Path) -> bytes | None:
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
    """Prompts, partials and configs from the commit, and the rest from the disk."""

    commit: _Commit

    def read(self, path: Path) -> bytes | None:
        return (self.commit if is_prompt_file(path) or path.name.endswith("gepa.toml") else DISK).read(path)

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


def _text(data: bytes | None) -> str | None:
    return None if data is None else decode(data).text


def _prompt_texts(then: Project, commit: _Commit) -> dict[Path, str]:
    schema = then.settings.prompt.output_schema
    texts = {path: _text(commit.read(path)) for path in then.reads if is_prompt_file(path) or path == schema}
    return {path: text for path, text in texts.items() if text is not None}


def _config_texts(then: Project, today: Project) -> dict[Path, str]:
    """Today's configs, with the commit's choice of model, dialect and output schema."""
    if not then.config or not then.config_files:
        return {}
    tables = {
        name: {key: str(value) if isinstance(value, Path) else value for key, value in table if value is not None}
        for name, table in (("task", then.config.task), ("prompt", then.config.prompt))
    }
    return {path: tomli_w.dumps(tomli.loads(_text(DISK.read(path)) or "") | tables) for path in today.config_files}


def _with_todays_tests(then: Project, today: Project) -> dict[Path, str]:
    """The commit's GitHub Models files, each holding today's rows and evaluators."""
    texts = {}
    for name, old in then.prompts.items():
        new = today.prompts.get(name)
        if new and (new.rows or new.checks) and new.dialect == old.dialect:
            # As nodes, so that each value stays as it was written.
            document, current = (yaml.compose(prompt.source, yaml.SafeLoader) for prompt in (old, new))
            assert document and current
            document.value = [
                *(entry for entry in document.value if entry[0].value not in _EMBEDDED),
                *(entry for entry in current.value if entry[0].value in _EMBEDDED),
            ]
            texts[old.path] = yaml.serialize(document)
    return texts


def _requests(project: Project) -> list[object]:
    """What decides a request, apart from the text of the prompt files."""
    return [
        (name, prompt.dialect, replace(project.model("task", name), file=project.path, line=1))
        for name, prompt in project.prompts.items()
    ]
