"""A run's inputs, kept as they were when it started."""

import hashlib
import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from uuid import uuid4

from gepa_lsp.project.files import Files

STORE = ".gepa"


def relative(path: Path, root: Path) -> str:
    """The name under which a run knows a file, so that the project can move."""
    return Path(os.path.relpath(path, root) if path.drive == root.drive else path).as_posix()


def freeze(paths: Iterable[Path], files: Files, root: Path) -> dict[str, str]:
    """Copy the files that exist into the store, once per content, and return each one's digest by name."""
    folder = root / STORE / "files"
    folder.mkdir(parents=True, exist_ok=True)
    digests = {}
    for path in sorted(paths):
        data = files.read(path)
        if data is None:
            continue
        digests[relative(path, root)] = digest = hashlib.sha256(data).hexdigest()
        if not (folder / digest).exists():
            partial = folder / f"{uuid4().hex}.part"
            try:
                partial.write_bytes(data)
                partial.replace(folder / digest)
            finally:
                partial.unlink(missing_ok=True)
    return digests


class FrozenFiles:
    """`origin` is where the project lay when it was frozen, which an absolute path in its config still means."""

    def __init__(self, root: Path, origin: Path, digests: Mapping[str, str]) -> None:
        self._root, self._origin, self._digests = root, origin, digests

    def stamp(self, path: Path) -> Hashable:
        return self._digests.get(relative(path, self._root)) or self._digests.get(relative(path, self._origin))

    def read(self, path: Path) -> bytes | None:
        digest = self.stamp(path)
        copy = self._root / STORE / "files" / str(digest)
        return copy.read_bytes() if digest and copy.is_file() else None
