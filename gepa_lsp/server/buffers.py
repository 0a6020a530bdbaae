"""The editor's open documents. pygls counts lines differently from LSP, so it must not apply their changes."""

from collections import deque
from collections.abc import Sequence

from lsprotocol import types as lsp

from gepa_lsp.server.documents import Buffer
from gepa_lsp.text.typed import Shift, TypedText

# Past this many edits, following each diagnostic through them is no quicker than reading the file again.
_MOST_SHIFTS = 100


class OpenDocument:
    def __init__(self, item: lsp.TextDocumentItem, encoding: str) -> None:
        self._uri, self.version, self._encoding = item.uri, item.version, encoding
        self._typed = TypedText(_whole(item.text), encoding)
        # The latest changes, each with the version that it was made to.
        self._changes: deque[tuple[int, list[Shift]]] = deque(maxlen=_MOST_SHIFTS)

    @property
    def buffer(self) -> Buffer:
        return Buffer(self._uri, self._typed.text, self.version)

    def change(self, version: int, changes: Sequence[lsp.TextDocumentContentChangeEvent]) -> bool:
        """Whether it is known where the lines have gone. It is not if the whole text was sent."""
        shifts = []
        for change in changes:
            if isinstance(change, lsp.TextDocumentContentChangePartial):
                start, end = ((it.line, it.character) for it in (change.range.start, change.range.end))
                shifts.append(self._typed.replace(start, end, _whole(change.text)))
            else:
                self._typed = TypedText(_whole(change.text), self._encoding)
        if known := len(changes) == len(shifts) <= _MOST_SHIFTS:
            self._changes.append((self.version, shifts))
        else:
            self._changes.clear()
        self.version = version
        return known

    def shifts_since(self, version: int | None) -> list[Shift] | None:
        """From that version to this one. None if that is this one, or if they are not known."""
        shifts: list[Shift] = []
        for before, its in reversed(self._changes):
            shifts[:0] = its
            if before == version:
                return shifts
        return None


def _whole(text: str) -> str:
    """An editor can send half of a surrogate pair, which no parser or file can hold. It becomes `?`."""
    return text.encode(errors="replace").decode()
