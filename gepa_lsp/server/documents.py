"""The files at one moment, and the mapping between our places and LSP's."""

import os
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from lsprotocol import types as lsp
from pygls.uris import to_fs_path

from gepa_lsp.editor.diagnostics import LineStart
from gepa_lsp.editor.items import FileEdits, Place
from gepa_lsp.project.files import Disk
from gepa_lsp.project.misread import unopened
from gepa_lsp.project.reader import Memory, Reader
from gepa_lsp.text.address import file_of, string_in, string_name
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.text.spans import Edit, Span

_INK = re.compile(r"[^\s\ufeff]")


def path_of(uri: object) -> Path | None:
    """None for anything but a file's URI."""
    path = to_fs_path(uri) if isinstance(uri, str) else None
    return Path(os.path.normpath(path)) if path and "\0" not in path else None


def address_of(uri: object) -> Path | None:
    """A string in a source file is `FILE#NAME`."""
    path, name = path_of(uri), unquote(str(uri).partition("#")[2])
    return address if path and name and string_name(address := string_in(path, name.replace("/", ""))) else path


@dataclass(frozen=True, slots=True)
class Buffer:
    """`uri` is spelled as the client spells it."""

    uri: str
    text: str
    version: int | None


class Documents:
    """Open files are read from `buffers`, and the rest from the disk. It keeps what `last` knew of unchanged ones."""

    def __init__(self, buffers: Mapping[Path, Buffer], encoding: str, last: "Documents | None" = None) -> None:
        self.buffers = buffers
        self.files = Disk({path: buffer.text for path, buffer in buffers.items()}, in_editor=True)
        self._encoding = encoding
        self._by_stamp: dict[Path, tuple[Hashable, Lines]] = last._by_stamp if last else {}
        self._lines: dict[Path, Lines] = {}
        self._memory: Memory = last._memory if last else {}
        self._reader = Reader(self.files, self._memory)

    def uri(self, path: Path) -> str:
        if name := string_name(path):
            return f"{self.uri(file_of(path))}#{quote(name)}"
        return self.buffers[path].uri if path in self.buffers else path.as_uri()

    def lines(self, path: Path) -> Lines:
        if path not in self._lines:
            stamp, known = self.files.stamp(path), self._by_stamp.get(path)
            if known is None or known[0] != stamp:
                self._by_stamp[path] = known = stamp, Lines(self._read(path), self._encoding)
            self._lines[path] = known[1]
        return self._lines[path]

    def offset(self, path: Path, position: lsp.Position) -> int:
        return self.lines(path).offset(position.line, position.character)

    def range(self, place: Place) -> lsp.Range:
        lines = self.lines(place.file)
        span = place.span or lines.span(place.line)
        if isinstance(place, LineStart):
            start = found.start() if (found := _INK.search(lines.text, span.start, span.end)) else span.start
            span = Span(start, min(start + 1, span.end))
        return _range(lines, span)

    def location(self, place: Place) -> lsp.Location:
        return lsp.Location(self.uri(place.file), self.range(place))

    def text_edit(self, path: Path, edit: Edit) -> lsp.TextEdit:
        return lsp.TextEdit(_range(self.lines(path), edit.span), edit.text)

    def workspace_edit(self, edits: FileEdits, versioned: bool) -> lsp.WorkspaceEdit:
        """Raises BadInput if saving one of the files after it might destroy its letters."""
        if problems := [problem for path in edits if (problem := self._encoding_problem(path))]:
            raise BadInput(problems)
        changes = {path: [self.text_edit(path, edit) for edit in listed] for path, listed in edits.items()}
        if not versioned:
            return lsp.WorkspaceEdit(changes={self.uri(path): listed for path, listed in changes.items()})
        return lsp.WorkspaceEdit(
            document_changes=[lsp.TextDocumentEdit(self._identifier(path), listed) for path, listed in changes.items()]
        )

    def version(self, path: Path) -> int | None:
        return self.buffers[path].version if path in self.buffers else None

    def _encoding_problem(self, path: Path) -> Problem | None:
        if path in self.buffers:
            return self._reader.misread(path)
        return None if self._reader.saved(path).is_unicode else unopened(path)

    def _identifier(self, path: Path) -> lsp.OptionalVersionedTextDocumentIdentifier:
        return lsp.OptionalVersionedTextDocumentIdentifier(uri=self.uri(path), version=self.version(path))

    def _read(self, path: Path) -> str:
        if path in self.buffers:
            return self.buffers[path].text
        try:
            return decode(self.files.read(path) or b"").text
        except (OSError, UnicodeError):
            # The project has a problem for this file, and that needs a place.
            return ""


def _range(lines: Lines, span: Span) -> lsp.Range:
    return lsp.Range(lsp.Position(*lines.position(span.start)), lsp.Position(*lines.position(span.end)))
