"""A template inside a YAML scalar: where its characters are in the file, and how to spell a new one alike."""

import json
import re
import textwrap
from collections.abc import Callable

from gepa_lsp.prompts.body import Part, Slot, locator
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.template import Template
from gepa_lsp.text import yaml
from gepa_lsp.text.spans import Span
from gepa_lsp.text.yaml import Node

_PROPERTIES = re.compile(r"(?:[&!]\S*+\s++)*+")
_UNITS = {'"': r"\\(?:x..|u....|U........|\s|.)|\S", "'": r"''|\S"}
_ESCAPED_SPACE = re.compile(r"\\(?:[ntrfvNLP_\s]|(?:x|u00)(?:20|0[9aAdD]|[aA]0))")
# YAML allows these only as escapes, between double quotes.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_MIN_WIDTH = 40


def part(document: Document, node: Node, role: str, compile: Callable[[Passage], Template]) -> Part:
    """The message that `node`, a scalar in a mapping, holds."""
    scalar = _Scalar(document, node)
    passage = Passage(document, node.text, locator(node.text, scalar.visible_spans, scalar.span))
    passage.count_tag(Span(0, 0))
    return Part(passage, compile(passage), role, slot(document, node))


def slot(document: Document, node: Node) -> Slot:
    scalar = _Scalar(document, node)
    return Slot(node.text.strip(), scalar.span, scalar.spell)


class _Scalar:
    def __init__(self, document: Document, node: Node) -> None:
        self._node = node
        self._source = document.text
        properties = _PROPERTIES.match(document.text, node.span.start, node.span.end)
        start = properties.end() if properties else node.span.start
        self._raw = document.text[start : node.span.end].rstrip(" \t\n")
        self._is_block = node.style in ("|", ">")
        # In a block, spaces at the end of the last line are part of the text, and are kept there.
        self.span = Span(start, start + len(self._raw))

    def visible_spans(self) -> list[Span]:
        quoted = self._node.style in _UNITS
        start = self.span.start + (len(self._raw.partition("\n")[0]) if self._is_block else quoted)
        units = re.compile(_UNITS.get(self._node.style, r"\S")).finditer(self._source, start, self.span.end - quoted)
        return [Span(*unit.span()) for unit in units if not _ESCAPED_SPACE.fullmatch(unit[0])]

    def spell(self, text: str) -> str:
        """The scalar's own style if that can hold `text`, else a literal block, else double quotes."""
        old, style = self._node.text, self._node.style
        if self._is_block and not _UNPRINTABLE.search(text):
            return self._block(text)
        value = old[: len(old) - len(old.lstrip())] + text + old[len(old.rstrip()) :]
        if style in ("", "'") and not _UNPRINTABLE.search(value):
            if "\n" not in value:
                return value if not style and self._stays_plain(value) else "'" + value.replace("'", "''") + "'"
            if value == text and self._can_become_block():
                return "|-\n" + _indented(text.split("\n"), self._key_indent + "  ")
        return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))

    @property
    def _before_key(self) -> str:
        start = (self._node.key or self.span).start
        return self._source[self._source.rfind("\n", 0, start) + 1 : start]

    @property
    def _key_indent(self) -> str:
        return " " * len(self._before_key)

    def _can_become_block(self) -> bool:
        """Not inside braces, nor with a comment after it that the block would swallow."""
        after = re.compile(rf"(?:\n|\Z)(?! *\n* {{{len(self._before_key) + 1}}})(?!\s*[,}}\]])")
        return not self._before_key.strip(" -") and bool(after.match(self._source, self.span.end))

    def _stays_plain(self, value: str) -> bool:
        # Readers of YAML 1.1 take more words for booleans, numbers and dates than we do.
        if " " not in value or not value[0].isalpha() or "\t" in value:
            return False
        try:
            probe = f"key: {value}" if not self._before_key.strip(" -") else f"{{key: {value}}}"
            return bool(yaml.load(probe).value == {"key": value})
        except yaml.YamlError:
            return False

    def _block(self, text: str) -> str:
        header, *lines = self._raw.split("\n")
        first = next(index for index, line in enumerate(lines) if line.strip())
        digit = re.match(r"[|>][-+]?([1-9])", header)
        indent = self._key_indent + " " * int(digit[1]) if digit else " " * _margin(lines[first])
        lead, old = lines[:first], [line.removeprefix(indent) for line in lines[first:]]
        new = (old[0][: _margin(old[0])] + text).split("\n")
        return "\n".join([header, *lead, _indented(_folded(new, old) if header[0] == ">" else new, indent)])


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _indented(lines: list[str], indent: str) -> str:
    return "\n".join(indent + line if line else "" for line in lines)


def _folds(line: str) -> bool:
    return bool(line) and line[0] not in " \t"


def _folded(lines: list[str], old: list[str]) -> list[str]:
    """`lines` for a `>` block. Those that `old` has keep their wrapping, and the others get its width."""
    paragraphs: list[list[str]] = []
    for line in old:
        if paragraphs and _folds(line) and _folds(paragraphs[-1][-1]):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    wrapped = {" ".join(paragraph): paragraph for paragraph in paragraphs}
    width = max((len(line) for paragraph in paragraphs for line in paragraph[:-1]), default=0)
    result: list[str] = []
    previous = ""
    for line in lines:
        if _folds(line) and _folds(previous):
            result.append("")
        result += wrapped.get(line) or _wrapped(line, width)
        previous = line or previous
    return result


def _wrapped(line: str, width: int) -> list[str]:
    if not width or not _folds(line):
        return [line]
    pieces = textwrap.wrap(line, max(width, _MIN_WIDTH), break_long_words=False, break_on_hyphens=False)
    # A line break reads back as exactly one space.
    return pieces if " ".join(pieces) == line else [line]
