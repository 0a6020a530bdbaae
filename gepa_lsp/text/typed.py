"""A text that is being typed in, and where its lines have gone."""

from dataclasses import dataclass

from gepa_lsp.text.lines import Lines, split_lines

# A line and a column, both from 0.
Position = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Shift:
    """What one edit did to the lines: those from `start` up to `end` are gone, and the later ones moved `by`."""

    start: int
    end: int
    by: int

    def of(self, line: int) -> int | None:
        return line if line < self.start else line + self.by if line >= self.end else None


class TypedText:
    """Kept as lines, so that an edit costs as much as the lines that it touches, however long the text is."""

    def __init__(self, text: str, encoding: str) -> None:
        self._text: str | None = text
        self._lines: list[str] = []
        self._encoding = encoding

    @property
    def text(self) -> str:
        """The same object until the next edit, which makes comparing it free."""
        if self._text is None:
            self._text = "".join(self._lines)
        return self._text

    def replace(self, start: Position, end: Position, new: str) -> Shift:
        lines = self._lines = self._lines or split_lines(self.text)
        start, end = sorted((start, end))
        # With the line above, whose `\r` may come to stand before a `\n`.
        first, last = max(min(start[0], len(lines)) - 1, 0), end[0] + 1
        old = Lines("".join(lines[first:last]), self._encoding)
        head, tail = (old.offset(line - first, column) for line, column in (start, end))
        edited, before = split_lines(old.text[:head] + new + old.text[tail:]), len(lines)
        # Unless it ends the text, the part ends with a line break, and no line of its own follows that.
        lines[first:last] = edited[:-1] if last < before else edited
        self._text = None
        # A line stays if its start does. Else it moves with what follows the edit, if any of its text does.
        keeps_start = start[1] > 0 or (start[0] == end[0] and len(lines) == before)
        keeps_end = tail < old.span(old.number(tail)).end
        gone = start[0] + keeps_start
        return Shift(gone, max(gone, end[0] + (not keeps_end)), len(lines) - before)
