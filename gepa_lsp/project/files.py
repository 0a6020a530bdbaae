"""Where a project's files come from: the disk under an editor's buffers, a run's frozen inputs or a git ref."""

import errno
import os
import stat
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gepa_lsp.text.limits import MAX_DATASET_BYTES


class Files(Protocol):
    def read(self, path: Path) -> bytes | str | None:
        """Text for an editor's buffer; None if there is no such file. Raises OSError if it cannot be read."""

    def stamp(self, path: Path) -> Hashable:
        """Changes when the content does, and costs far less than reading it."""


@dataclass(frozen=True, slots=True)
class Disk:
    """The file system, with unsaved `buffers` read in place of their files. `in_editor`, the editor makes all edits."""

    buffers: Mapping[Path, str] = field(default_factory=dict)
    in_editor: bool = False

    def read(self, path: Path) -> bytes | str | None:
        if (text := self.buffers.get(path)) is not None:
            return text
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is a folder or a device, not a file")
        if status.st_size > MAX_DATASET_BYTES:
            raise OSError(errno.EFBIG, f"it is over the limit of {MAX_DATASET_BYTES:,} bytes")
        return path.read_bytes()

    def stamp(self, path: Path) -> Hashable:
        if (text := self.buffers.get(path)) is not None:
            return text
        try:
            status = path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


DISK = Disk()


def shown(path: Path, root: Path) -> str:
    """`path` as messages name it: the same wherever the project lies."""
    if path.anchor != root.anchor:
        return path.as_posix()
    return Path(os.path.relpath(path, root)).as_posix()
