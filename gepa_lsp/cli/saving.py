"""Writing into the user's files."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gepa_lsp.text.encoding import decode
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


def write_output(path: Path, text: str) -> None:
    """A file that is ours to make, such as a report. It may be a device, so it is written in place."""
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _stage(text: str, target: Path, temporary: Path) -> None:
    if exists := target.exists():
        # Opened for writing because a rename would replace even a read-only file.
        with target.open("r+b") as old:
            data = decode(old.read()).encode(text)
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
