"""A run's inputs, kept as they were when it started."""

import hashlib
import os
import re
import zlib
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from pydantic import BaseModel, Field

from gepa_lsp.project.files import Files

STORE = ".gepa"

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_ROW_END = re.compile(rb"[\r\n]|\},")
_SMALLEST_PIECE, _USUAL_PIECE = 2**14, 2**16


class Copy(BaseModel, frozen=True):
    """Where the content of some files is in the store."""

    # By name, the digest of each file.
    files: dict[str, Digest]
    # The pieces of each digest that is stored as more than one.
    pieces: dict[str, tuple[Digest, ...]] = {}
    # The files that came from an editor as text, so that their encoding is known.
    texts: tuple[str, ...] = ()

    def pieces_of(self, digest: str) -> tuple[str, ...]:
        return self.pieces.get(digest, (digest,))


def relative(path: Path, root: Path) -> str:
    """The name under which a run knows a file, so that the project can move."""
    return Path(os.path.relpath(path, root) if path.drive == root.drive else path).as_posix()


def freeze(paths: Iterable[Path], files: Files, root: Path) -> Copy:
    """Copy the files that exist into the store, which holds each piece of content once."""
    folder = root / STORE / "files"
    folder.mkdir(parents=True, exist_ok=True)
    digests, pieces, texts = {}, {}, []
    for path in sorted(paths):
        if (content := files.read(path)) is None:
            continue
        name, data = relative(path, root), content.encode() if isinstance(content, str) else content
        digests[name] = hashlib.sha256(data).hexdigest()
        if len(stored := tuple(_store(piece, folder) for piece in _cut(data))) > 1:
            pieces[digests[name]] = stored
        if isinstance(content, str):
            texts.append(name)
    return Copy(files=digests, pieces=pieces, texts=tuple(texts))


def _cut(data: bytes) -> Iterator[bytes]:
    """A row's own bytes decide whether a piece ends with it, so a row added anywhere changes only its own piece."""
    start = row = 0
    for end in map(re.Match.end, _ROW_END.finditer(data)):
        if end - start >= _SMALLEST_PIECE and zlib.crc32(data[row:end]) % _USUAL_PIECE < end - row and end < len(data):
            yield data[start:end]
            start = end
        row = end
    yield data[start:]


def _store(piece: bytes, folder: Path) -> str:
    digest = hashlib.sha256(piece).hexdigest()
    if not (folder / digest).exists():
        partial = folder / f"{uuid4().hex}.part"
        try:
            partial.write_bytes(piece)
            partial.replace(folder / digest)
        finally:
            partial.unlink(missing_ok=True)
    return digest


class FrozenFiles:
    """`origin` is where the project lay when it was frozen, which an absolute path in its config still means."""

    def __init__(self, root: Path, origin: Path, copy: Copy) -> None:
        self._root, self._origin, self._copy = root, origin, copy

    def stamp(self, path: Path) -> Hashable:
        return self._copy.files.get(self._name(path))

    def read(self, path: Path) -> bytes | str | None:
        name = self._name(path)
        if name not in self._copy.files:
            return None
        pieces = [self._root / STORE / "files" / piece for piece in self._copy.pieces_of(self._copy.files[name])]
        if not all(piece.is_file() for piece in pieces):
            return None
        data = b"".join(piece.read_bytes() for piece in pieces)
        return data.decode(errors="replace") if name in self._copy.texts else data

    def _name(self, path: Path) -> str:
        name = relative(path, self._root)
        return name if name in self._copy.files else relative(path, self._origin)
