"""What changed between two texts, in time that grows about as the texts do."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Literal

from gepa_lsp.text.spans import Edit, Span

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_WORD = re.compile(r"\r\n|[^\S\r\n]+|[^\W\u3040-\u30ff\u3400-\u9fff]+|.", re.DOTALL)
# difflib is quadratic at best, so it only sees gaps of up to this many pairs of tokens.
_SMALL_GAP = 10_000
_MAX_DEPTH = 8


@dataclass(frozen=True, slots=True)
class Piece:
    kind: Literal["same", "removed", "added"]
    text: str


def word_diff(old: str, new: str) -> list[Piece]:
    """Both texts in one sequence, word by word. What was removed comes before what replaces it."""
    pieces: list[Piece] = []
    done = 0
    for edit in _joined(old, [edit for hunk in _line_edits(old, new) for edit in _word_edits(old, hunk)]):
        start, end = edit.span.start, edit.span.end
        pieces += [Piece("same", old[done:start]), Piece("removed", old[start:end]), Piece("added", edit.text)]
        done = end
    return [piece for piece in [*pieces, Piece("same", old[done:])] if piece.text]


def hunk_edits(old: str, new: str) -> list[Edit]:
    """One edit for each run of changed lines, from its first changed word to its last."""
    edits = []
    for hunk in _line_edits(old, new):
        before, after = _WORD.findall(old, hunk.span.start, hunk.span.end), _WORD.findall(hunk.text)
        head, tail = _shared_ends(before, after)
        start = hunk.span.start + sum(map(len, before[:head]))
        end = hunk.span.end - sum(map(len, before[len(before) - tail :]))
        edits.append(Edit(Span(start, end), "".join(after[head : len(after) - tail])))
    return edits


def _line_edits(old: str, new: str) -> list[Edit]:
    return _edits(_LINE.findall(old), _LINE.findall(new), 0)


def _word_edits(old: str, hunk: Edit) -> list[Edit]:
    return _edits(_WORD.findall(old, hunk.span.start, hunk.span.end), _WORD.findall(hunk.text), hunk.span.start)


def _joined(old: str, edits: Sequence[Edit]) -> Iterator[Edit]:
    """Changes that only a space separates read better as one."""
    first = 0
    for last, edit in enumerate(edits):
        if last + 1 < len(edits) and old[edit.span.end : edits[last + 1].span.start] == " ":
            continue
        yield Edit(Span(edits[first].span.start, edit.span.end), " ".join(e.text for e in edits[first : last + 1]))
        first = last + 1


def _edits(old: list[str], new: list[str], offset: int) -> list[Edit]:
    starts = list(accumulate(map(len, old), initial=offset))
    edits = []
    i = j = 0
    for next_i, next_j in [*matches(old, new), (len(old), len(new))]:
        # An insertion or removal slides to the right, so that an added sentence does not start with a full stop.
        if (next_i == i or next_j == j) and next_i < len(old) and old[i] == new[j]:
            next_i, next_j = i, j
        if next_i > i or next_j > j:
            edits.append(Edit(Span(starts[i], starts[next_i]), "".join(new[j:next_j])))
        i, j = next_i + 1, next_j + 1
    return edits


def matches(old: list[str], new: list[str], depth: int = 0) -> list[tuple[int, int]]:
    """Rising pairs of indexes of equal tokens: patience diff, with difflib in the small gaps."""
    head, tail = _shared_ends(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    old, new = old[head:old_end], new[head:new_end]
    middle: list[tuple[int, int]] = []
    if 0 < len(old) * len(new) <= _SMALL_GAP:
        blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        middle = [(i + k, j + k) for i, j, size in blocks for k in range(size)]
    elif old and new and depth < _MAX_DEPTH and (anchors := _anchors(old, new)):
        i = j = 0
        for next_i, next_j in [*anchors, (len(old), len(new))]:
            middle += [(i + x, j + y) for x, y in matches(old[i:next_i], new[j:next_j], depth + 1)]
            middle.append((next_i, next_j))
            i, j = next_i + 1, next_j + 1
        middle.pop()
    return [
        *((k, k) for k in range(head)),
        *((head + i, head + j) for i, j in middle),
        *((old_end + k, new_end + k) for k in range(tail)),
    ]


def _shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    most = min(len(old), len(new))
    head = next((k for k in range(most) if old[k] != new[k]), most)
    return head, next((k for k in range(most - head) if old[~k] != new[~k]), most - head)


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest rising run among the tokens that each side has exactly once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {token: j for j, token in enumerate(new) if in_new[token] == 1 == in_old[token]}
    ends: list[tuple[int, int]] = []
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in ((i, places[token]) for i, token in enumerate(old) if token in places):
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    run = []
    last = ends[-1] if ends else None
    while last:
        run.append(last)
        last = previous[last]
    return run[::-1]
