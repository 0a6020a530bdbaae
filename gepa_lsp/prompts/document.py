"""A prompt file while it is being parsed, and the problems found in it.

Parsers see a clean text, with no byte-order mark and only `\\n` line ends. Their spans are in that
text, and only this module converts them to the file's.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from gepa_lsp.text.limits import MAX_PROMPT_TAGS
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.plain import printable
from gepa_lsp.text.problems import Fix, Problem, Severity
from gepa_lsp.text.spans import Edit, Span

_MAX_PROBLEMS = 100


class Unreadable(Exception):
    """Parsing cannot go on. The document holds the reason."""


def clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Document:
    def __init__(self, path: Path, source: str, read_partial: Callable[[Path], str | None]) -> None:
        self.path = path
        self.source = source
        self.text = clean(source)
        self.read_partial = read_partial
        self.problems: dict[Problem, None] = {}
        self._tags = 0
        self._mark = int(source.startswith("\ufeff"))

    @cached_property
    def _crlf(self) -> list[int]:
        return [match.start() - self._mark - seen for seen, match in enumerate(re.finditer("\r\n", self.source))]

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.text)

    @cached_property
    def _newline(self) -> str:
        pairs = len(self._crlf)
        counts = {"\n": self.source.count("\n") - pairs, "\r\n": pairs, "\r": self.source.count("\r") - pairs}
        return max(counts, key=counts.__getitem__)

    def source_span(self, span: Span) -> Span:
        return Span(*(at + self._mark + bisect_left(self._crlf, at) for at in (span.start, span.end)))

    def source_edit(self, edit: Edit) -> Edit:
        return Edit(self.source_span(edit.span), edit.text.replace("\n", self._newline))

    def line(self, span: Span) -> int:
        return self._lines.number(span.start)

    def rest_of_line(self, offset: int) -> Span:
        return Span(offset, max(offset, self._lines.span(self._lines.number(offset)).end))

    def report(
        self,
        span: Span,
        message: str,
        severity: Severity = "error",
        *,
        fix: tuple[str, Edit] | None = None,
        code: str = "",
        blocks_run: bool = False,
    ) -> None:
        fixes = (Fix(fix[0], (self.source_edit(fix[1]),)),) if fix else ()
        where = self.source_span(span)
        problem = Problem(self.path, self.line(span), printable(message), severity, where, fixes, code, blocks_run)
        # Room is kept for what stops a run, however many warnings come first.
        if len(self.problems) < _MAX_PROBLEMS * (1 + problem.stops_a_run + (severity == "error")):
            self.problems[problem] = None

    def refuse(self, span: Span, message: str, fix: tuple[str, Edit] | None = None) -> NoReturn:
        self.report(span, message, fix=fix)
        raise Unreadable

    def count_tag(self, span: Span) -> None:
        self._tags += 1
        if self._tags > MAX_PROMPT_TAGS:
            limit = f"the limit of {MAX_PROMPT_TAGS:,} tags and messages"
            self.refuse(span, f"With its partials written out, the prompt passes {limit}. Move data to the dataset.")

    def passage(self, start: int) -> "Passage":
        """The text from `start` on, as a template."""
        return Passage(self, self.text[start:], lambda span: Span(start + span.start, start + span.end))


@dataclass(frozen=True)
class Passage:
    """A template's text, which the document may spell otherwise (in YAML) or only name (a partial)."""

    document: Document
    text: str
    locate: Callable[[Span], Span]
    # The file that holds the text, if it is a partial.
    origin: str = ""

    def error(self, span: Span, message: str, fix: tuple[str, Edit] | None = None) -> None:
        self.document.report(self.locate(span), self._placed(span, message), fix=self._located(fix))

    def warn(self, span: Span, message: str, *, fix: tuple[str, Edit] | None = None, blocks_run: bool = False) -> None:
        message = self._placed(span, message)
        self.document.report(self.locate(span), message, "warning", fix=self._located(fix), blocks_run=blocks_run)

    def refuse(self, span: Span, message: str) -> NoReturn:
        self.document.refuse(self.locate(span), self._placed(span, message))

    def count_tag(self, span: Span) -> None:
        self.document.count_tag(self.locate(span))

    def _located(self, fix: tuple[str, Edit] | None) -> tuple[str, Edit] | None:
        return (fix[0], Edit(self.locate(fix[1].span), fix[1].text)) if fix and not self.origin else None

    def _placed(self, span: Span, message: str) -> str:
        if not self.origin:
            return message
        line = self.text.count("\n", 0, span.start) + 1
        return f"In {self.origin}, line {line}: {message}"
