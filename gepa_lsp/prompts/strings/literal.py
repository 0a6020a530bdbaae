"""A string literal's value, and a new value spelled in the same style."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from gepa_lsp.prompts.strings.quoting import Quoting
from gepa_lsp.text.spans import Span

# Shorter pieces of a concatenation would turn up by chance in a new text.
_SHORTEST_KEPT = 8
_LEAST_WIDTH = 72
_COMMENT = re.compile(r"[ \t]*(?:#.*|//.*|/\*[\s\S]*?\*/)")
_JOINED_LINE = "\\\n"


@dataclass(frozen=True)
class Piece:
    """One pair of quotes in `source`. In its value, each of the `placeholders` stands as the source spells it."""

    source: str
    span: Span
    quoting: Quoting
    placeholders: Sequence[Span]

    @property
    def spelling(self) -> str:
        return self.source[self.span.start : self.span.end]

    @cached_property
    def inside(self) -> Span:
        quote = len(self.quoting.quote)
        return Span(self.span.start + len(self.quoting.prefix) + quote, self.span.end - quote)

    @cached_property
    def units(self) -> list[tuple[str, Span]]:
        """Each character of the value, with where it is spelled. A line that is continued gives an empty one."""
        units: list[tuple[str, Span]] = []
        escapes = re.compile(rf"({self.quoting.escapes})|[\s\S]")
        edges = [Span(0, self.inside.start), *self.placeholders, Span(self.inside.end, self.inside.end)]
        for before, after in pairwise(edges):
            for found in escapes.finditer(self.source, before.end, after.start):
                units.append((self.quoting.meaning(found[0]) if found[1] else found[0], Span(*found.span())))
            units += [(self.source[at], Span(at, at + 1)) for at in range(after.start, after.end)]
        return units

    @cached_property
    def value(self) -> str:
        return "".join(text for text, _ in self.units)

    def lines(self, start: int) -> dict[str, str]:
        """How each line of the value is spelled, from this offset of the source on."""
        found, line = {}, list[str]()
        for text, span in self.units:
            line.append(text)
            if text == "\n" or span.end == self.inside.end:
                found["".join(line)], line, start = self.source[start : span.end], [], span.end
        return found


@dataclass(frozen=True)
class Literal:
    """One piece, or several that are concatenated."""

    pieces: Sequence[Piece]

    @property
    def span(self) -> Span:
        return Span(self.pieces[0].span.start, self.pieces[-1].span.end)

    @cached_property
    def value(self) -> str:
        return "".join(piece.value for piece in self.pieces)

    @cached_property
    def placeholders(self) -> list[str]:
        return [piece.source[span.start : span.end] for piece in self.pieces for span in piece.placeholders]

    @property
    def starts_a_line(self) -> bool:
        """Whether the text begins on a line after its opening quote."""
        return bool(re.match(r"[ \t]*\\?\n", self.pieces[0].source[self.pieces[0].inside.start : self.span.end]))

    def visible_spans(self) -> list[Span]:
        """For each character of the value that is not white space."""
        return [span for piece in self.pieces for text, span in piece.units for _ in text.strip()]

    def spelled(self, value: str) -> str:
        """What has not changed keeps its spelling, so that the diff stays small."""
        return self._concatenated(value) if self.pieces[1:] else self._single(value)

    def _single(self, value: str) -> str:
        [piece] = self.pieces
        quoting = piece.quoting
        # A long line of `\n` could not be reviewed, so it is written only where that was the style already.
        if "\n" in value.strip() and "\n" not in piece.value.strip():
            quoting = quoting.for_lines()
        quoting = quoting.holding(value)
        head = _JOINED_LINE * (piece.source.startswith(_JOINED_LINE, piece.inside.start) and not piece.units[0][0])
        known = piece.lines(piece.inside.start + len(head)) if quoting == piece.quoting else {}
        body = (known.get(line) or self._escaped(line, quoting) for line in re.findall(r".*\n|.+", value))
        return _quoted(quoting, [head, *body])

    def _escaped(self, text: str, quoting: Quoting) -> str:
        *parts, last = any_of(self.placeholders).split(text)
        # The space shows that a quote before a placeholder is not the string's last character.
        before = (part if at % 2 else quoting.escaped(f"{part} ")[:-1] for at, part in enumerate(parts))
        return "".join([*before, quoting.escaped(last)])

    def _concatenated(self, value: str) -> str:
        source = self.pieces[0].source
        gaps = {after.span: source[before.span.end : after.span.start] for before, after in pairwise(self.pieces)}
        usual = re.sub(r"\n\s*\n", "\n", _COMMENT.sub("", max(gaps.values(), key=lambda gap: "+" in gap)))
        old = {piece.value: piece for piece in self.pieces if len(piece.value.strip()) >= _SHORTEST_KEPT}
        written: list[tuple[str, str]] = []
        for at, part in enumerate(any_of(old).split(value)):
            if at % 2:
                written.append((gaps.pop(old[part].span, usual) if written else "", old[part].spelling))
            else:
                written += [(usual, spelling) for spelling in self._new_pieces(part, wrapped="\n" in usual)]
        # A comment between two pieces stays, even if the piece after it is gone.
        comments = [gap for gap in gaps.values() if _COMMENT.search(gap)]
        parts = [written[0][1]]
        for gap, spelling in written[1:]:
            parts += [comments.pop(0) if comments and gap == usual else gap, spelling]
        return "".join([*parts, *(gap + '""' for gap in comments)])

    def _new_pieces(self, text: str, wrapped: bool) -> Iterator[str]:
        usual = max(self.pieces, key=lambda piece: (not piece.placeholders, len(piece.value))).quoting
        placeholder = any_of(self.placeholders)
        width = max(_LEAST_WIDTH, *(len(piece.value) for piece in self.pieces))
        # Spaces inside a placeholder are no place for a break.
        line = rf"(?:(?>{placeholder.pattern}|.)){{1,{width}}}(?:\n+|\Z)|(?>{placeholder.pattern}|.){{1,{width}}} "
        lines = re.finditer(rf"{line}|(?>{placeholder.pattern}|.){{1,{width}}}|\n+", text)
        breaks = wrapped and not any("\n" in piece.spelling for piece in self.pieces)
        for part in [found[0] for found in lines] if breaks else filter(None, [text]):
            quoting = usual.with_placeholders("".join(placeholder.findall(part))).holding(part)
            body = self._escaped(part, quoting)
            yield _quoted(quoting, [body.replace("\n", "\\n") if breaks else body])


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """With one group, so that `split` keeps what it finds."""
    return re.compile(f"({'|'.join(map(re.escape, sorted({*texts}, key=len, reverse=True))) or '(?!)'})")


def _quoted(quoting: Quoting, parts: Iterable[str]) -> str:
    return "".join([quoting.prefix, quoting.quote, *parts, quoting.quote])
