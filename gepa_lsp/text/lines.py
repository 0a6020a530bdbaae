"""The one place that converts between offsets and editor positions."""

import re
from bisect import bisect_right

from gepa_lsp.text.spans import Span

# LSP breaks lines at these three only, unlike str.splitlines.
# They are two patterns, since one that starts with a fixed character is found many times more quickly.
_BREAKS = re.compile(r"\n"), re.compile(r"\r(?!\n)")
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def split_lines(text: str) -> list[str]:
    """With their line breaks. The last has none, so it may be empty."""
    lines, begun = [], []
    # Several times quicker than a pattern, though it also breaks at characters that LSP does not.
    for part in text.splitlines(keepends=True):
        begun.append(part)
        if part[-1] in "\r\n":
            lines.append("".join(begun))
            begun.clear()
    return [*lines, "".join(begun)]


class Lines:
    """Positions are (line, column), both from 0, with columns in the code units of `encoding`."""

    def __init__(self, text: str, encoding: str = "utf-32") -> None:
        self.text = text
        self._codec, self._width = _UNITS[encoding]
        self._starts = [0, *sorted(match.end() for pattern in _BREAKS for match in pattern.finditer(text))]

    def __len__(self) -> int:
        return len(self._starts)

    def number(self, offset: int) -> int:
        """The line that holds `offset`, counted from 1 as people do."""
        return bisect_right(self._starts, offset)

    def span(self, number: int) -> Span:
        """Line `number`, counted from 1, without its line break. Past the end it is the last line."""
        number = min(max(number, 1), len(self))
        start = self._starts[number - 1]
        end = self._starts[number] if number < len(self) else len(self.text)
        return Span(start, start + len(self.text[start:end].rstrip("\r\n")))

    def position(self, offset: int) -> tuple[int, int]:
        line = self.number(offset) - 1
        before = self.text[self._starts[line] : offset]
        return line, len(before.encode(self._codec, "surrogatepass")) // self._width

    def offset(self, line: int, column: int) -> int:
        if line >= len(self):
            return len(self.text)
        span = self.span(line + 1)
        units = self.text[span.start : span.end].encode(self._codec, "replace")
        return span.start + len(units[: column * self._width].decode(self._codec, "ignore"))
