"""Files that an editor has read, or may read, in another encoding than the one that they are saved in."""

import re
from dataclasses import dataclass
from pathlib import Path

from gepa_lsp.project.files import DISK
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.spans import Span

MISREAD = "misread"
# What an editor shows for bytes that are no letter in the encoding that it tried.
LOST = "\ufffd"
_LETTERS = re.compile(r"[^\0-\x7f\ufeff]{1,8}")


@dataclass(frozen=True, slots=True)
class Saved:
    """A file on the disk. `letters` are its first beyond ASCII, and `has_lost` is whether it holds U+FFFD itself."""

    encoding: str = "UTF-8"
    letters: str = ""
    has_lost: bool = False

    @property
    def is_unicode(self) -> bool:
        return self.encoding.startswith("UTF")


def saved(path: Path) -> Saved:
    try:
        decoded = decode(DISK.read(path) or b"")
    except OSError:
        return Saved()
    # As editors list it.
    name = re.sub(r"^CP(?=125)", "Windows-", decoded.encoding.removesuffix("-sig").upper())
    return Saved(name, found[0] if (found := _LETTERS.search(decoded.text)) else "", LOST in decoded.text)


def misread(path: Path, buffer: str, file: Saved) -> Problem | None:
    """For a `buffer` that holds U+FFFD."""
    # A Unicode file whose own letters are intact has only had that character pasted into it.
    if file.has_lost or (file.is_unicode and file.letters in buffer):
        return None
    at = buffer.index(LOST)
    message = (
        f"This file is saved as {file.encoding}, but the editor read it in another encoding and garbled its letters. "
        f"Do not save it. Reopen it as {file.encoding}: in VS Code, choose Change File Encoding, then Reopen with "
        "Encoding."
    )
    return Problem(path, Lines(buffer[:at]).number(at), message, span=Span(at, at + 1), code=MISREAD)


def unopened(path: Path) -> Problem:
    """Why a file that is not Unicode gets no edit while it is closed."""
    message = (
        "This file is not UTF-8, so the editor may garble its letters as it opens it for an edit. "
        "Open it first, check that its letters look right, and try again."
    )
    return Problem(path, 1, message, "warning", code="encoding", blocks_run=True)
