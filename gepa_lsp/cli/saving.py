"""Writing into the user's files."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from gepa_lsp.project.formats.open import SUFFIXES
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.text.address import LANGUAGES
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import BadInput, Problem


def save(texts: Mapping[Path, str]) -> None:
    """Replace each file in one step, keeping its encoding, mode and symlink. None is touched until all are ready."""
    staged: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            with _writing(path):
                target = path.resolve()
                staged[target] = target.with_name(f".{target.name}.{os.getpid()}.tmp")
                _stage(text, target, staged[target])
        for target, temporary in staged.items():
            with _writing(target):
                temporary.replace(target)
    finally:
        for temporary in staged.values():
            if temporary.exists():
                temporary.unlink()


def write_output(path: Path, text: str, projects: Sequence[Project] = ()) -> None:
    """A file that is ours to make, such as a report. It may be a device, so it is written in place.

    Given `projects`, a file that looks like an input of theirs or of another project is refused.
    """
    with _writing(path):
        if projects and path.is_file() and _is_an_input(path, projects):
            message = "This is a prompt, config, dataset or code, and would be overwritten. Name another file."
            raise BadInput([Problem(path, 1, message)])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _is_an_input(path: Path, projects: Iterable[Project]) -> bool:
    real = path.resolve()
    named = (
        is_prompt_file(real)
        or real.suffix.lower() in (".toml", ".sqlite", *LANGUAGES, *SUFFIXES)
        or real.name == ".env"
    )
    reads = (read for project in projects for read in project.reads if read.exists())
    return named or any(map(path.samefile, reads))


def _stage(text: str, target: Path, temporary: Path) -> None:
    if exists := target.exists():
        # Opened for writing because a rename would replace even a read-only file.
        with target.open("r+b") as old:
            before = old.read()
        decoded = decode(before)
        if decoded.encode(decoded.text, "replace") != before:
            line = Lines(decoded.text).number(max(0, decoded.text.find("\ufffd")))
            message = (
                f"This file has bytes that are not valid {decoded.encoding}, and writing it would change them, "
                "so nothing was written. Correct them, or save the file as UTF-8, and try again."
            )
            raise BadInput([Problem(target, line, message)])
        data = decoded.encode(text)
    else:
        data = text.encode()
    target.parent.mkdir(parents=True, exist_ok=True)
    with temporary.open("wb") as file:
        if exists:
            shutil.copymode(target, temporary)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Reports a failure to write `path` as bad input."""
    try:
        yield
    except UnicodeEncodeError as error:
        cause = f"This file's encoding cannot hold {error.object[error.start]!r}. Save it as UTF-8 and try again."
        raise BadInput([Problem(path, 1, cause)]) from None
    except OSError as error:
        cause = f"Cannot write this file: {error.strerror}. Check its folder, its permissions and the free space."
        raise BadInput([Problem(path, 1, cause)]) from None
