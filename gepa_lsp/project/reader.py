"""One load's access to files: it notes every path looked at, and reuses what earlier loads worked out."""

import errno
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

from gepa_lsp.project.files import DISK, Disk, Files
from gepa_lsp.project.misread import LOST, Saved, misread, saved
from gepa_lsp.text.encoding import Decoded, decode
from gepa_lsp.text.problems import Problem

T = TypeVar("T")
# For each slot, the last key and what was worked out for it. So memory does not grow as the user types.
Memory = dict[Hashable, tuple[Hashable, Any]]


def encoding_doubt(decoded: Decoded) -> str | None:
    """Outside Unicode an encoding can only be guessed."""
    if decoded.encoding.startswith("utf"):
        return None
    return f"This file is not UTF-8, and was read as {decoded.encoding}. If letters look wrong, save it as UTF-8."


class Reader:
    def __init__(self, files: Files, memory: Memory) -> None:
        self.files = files
        self.reads: set[Path] = set()
        self.doubts: list[Problem] = []
        self._memory = memory

    def remember(self, slot: Hashable, key: Hashable, work: Callable[[], T]) -> T:
        known = self._memory.get(slot)
        if known is None or known[0] != key:
            known = self._memory[slot] = key, work()
        return cast(T, known[1])

    def read(self, path: Path, limit: int) -> bytes | str | None:
        """None if absent. Raises OSError, also for a file of more than `limit` bytes."""
        self.reads.add(path)
        data = self.files.read(path)
        if data is not None and len(data) > limit:
            raise OSError(errno.EFBIG, f"it is over the limit of {limit:,} bytes")
        return data

    def text(self, path: Path, limit: int) -> str | None:
        """For small files, which are read every time. Raises OSError."""
        data = self.read(path, limit)
        if data is None:
            return None
        decoded = self.remember(("text", path), data, lambda: decode(data))
        if doubt := encoding_doubt(decoded):
            self.doubts.append(Problem(path, 1, doubt, "warning", code="encoding"))
        return decoded.text

    def stamp(self, path: Path) -> Hashable:
        self.reads.add(path)
        return self.files.stamp(path)

    def saved(self, path: Path) -> Saved:
        return self.remember(("saved", path), DISK.stamp(path), lambda: saved(path))

    def misread(self, path: Path) -> Problem | None:
        """If the editor's buffer is this file in a wrong encoding."""
        buffer = self.files.buffers.get(path) if isinstance(self.files, Disk) else None
        if buffer is None or LOST not in buffer:
            return None
        self.reads.add(path)
        file = self.saved(path)
        return self.remember(("misread", path), (buffer, file), lambda: misread(path, buffer, file))

    def with_misread(self, problems: Iterable[Problem]) -> list[Problem]:
        """A misread file has that one problem, since the others may follow from it, and their fixes would edit it."""
        found = {path: problem for path in sorted(self.reads) if (problem := self.misread(path))}
        return [*found.values(), *(problem for problem in problems if problem.file not in found)]

    def neighbours(self, path: Path) -> list[str]:
        """Names that a missing `path` may have meant. Only the disk can be listed, and only it can be corrected."""
        try:
            return sorted(other.name for other in path.parent.iterdir()) if isinstance(self.files, Disk) else []
        except OSError:
            return []
