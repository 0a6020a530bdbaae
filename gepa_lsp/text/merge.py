"""A three-way merge of two versions of a text, sentence by sentence.

A prompt's paragraph is often one long line, so lines would conflict too easily. Words would conflict too seldom:
two rewordings of one sentence can merge into a sentence that nobody wrote.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from gepa_lsp.text.diff import matches

# The space before a sentence, and the sentence with any number that a list gives it.
# The last match is the space that ends the text.
_SENTENCE = re.compile(
    r"(\s*+)((?:\d++\.[^\S\r\n]++(?=\S))?+(?:[^\s。！？]++|(?<![.!?])[^\S\r\n]++(?=\S))*+[。！？]*+)"
)
# A rule, fence or tag. Two that read the same may well open or close different things.
_MARKUP = re.compile(r"[\W\d]*|```\w+|\{+[^{}]*\}+|<[^<>]*>")
_VERSIONS_KEPT = 256


@dataclass(frozen=True, slots=True)
class _Hunk:
    """The base's sentences from `start` to `end` became the version's from `first` to `last`."""

    start: int
    end: int
    first: int
    last: int


class _Piece(NamedTuple):
    """A sentence, the space on either side of it, and whether it `leads` its text."""

    gap: str
    sentence: str
    after: str
    leads: bool


@dataclass(frozen=True, slots=True)
class _Version:
    pieces: Sequence[_Piece]
    hunks: Sequence[_Hunk]
    # The base's sentences before which the space has been edited.
    respaced: frozenset[int]

    def rows(self, start: int, end: int) -> range:
        """What became of the base's sentences from `start` to `end`, without what was only added at either end."""

        def moved(index: int, bound: tuple[int, int]) -> int:
            passed = bisect_right(self.hunks, bound, key=lambda it: (it.end, it.start))
            return index + (self.hunks[passed - 1].last - self.hunks[passed - 1].end if passed else 0)

        return range(moved(start, (start, start)), moved(end, (end, end - 1)))

    def between(self, start: int, end: int) -> Sequence[_Piece]:
        rows = self.rows(start, end)
        return self.pieces[rows.start : rows.stop]


class _Text:
    """Joins pieces that may not have been neighbours. `owed` is the least break that the next one gets."""

    def __init__(self, newline: str) -> None:
        self.owed, self._newline = "", newline
        self._parts: list[str] = []
        self._last: _Piece | None = None

    def __str__(self) -> str:
        return "".join(self._parts)

    def put(self, pieces: Sequence[_Piece]) -> None:
        for piece in pieces:
            self._parts += self._gap(piece), piece.sentence
            self._last, self.owed = piece, ""

    def add(self, block: Sequence[_Piece]) -> None:
        """What one side has added keeps the break that follows it."""
        if block:
            self.put(block)
            self.owed = block[-1].after

    def end_line(self) -> None:
        self.owed = _wider(self.owed, self._newline)

    def _gap(self, piece: _Piece) -> str:
        gap, last = piece.gap, self._last
        if last is None:
            return gap if piece.leads else gap.rpartition("\n")[2] * _breaks(gap)
        if not piece.sentence:
            return gap
        if piece.leads:
            return _wider(self._newline, last.after) + gap
        gap = _wider(gap, self.owed) if self.owed else gap
        # Without a full stop, only a line break keeps a sentence apart from the next.
        return gap if last.sentence[-1] in ("。！？.!?" if gap else "。！？") or _breaks(gap) else self._newline


@dataclass(frozen=True)
class Merge:
    """`mine` and `theirs` were both made from `base`. Sentences that either has only added are all kept."""

    base: str
    mine: str
    theirs: str

    @cached_property
    def conflicts(self) -> list[str]:
        """What `mine` says in each place that both have changed. That is empty where it has deleted the text."""
        mine = _version(self.base, self.mine)
        return ["".join(it.gap + it.sentence for it in mine.between(*clash)).strip() for clash in self._clashes]

    def keeps_mine(self, *, keep_mine: bool = False) -> bool:
        """Whether the result differs from `theirs`. Quicker than making it, when there is no conflict."""
        if not self.conflicts and _distinct(self.mine) - _distinct(self.base) - _distinct(self.theirs):
            return True
        return self.text(keep_mine=keep_mine) != self.theirs

    def text(self, *, keep_mine: bool = False) -> str:
        """In a conflict `theirs` stands, unless told otherwise."""
        if self.base in (self.mine, self.theirs) or self.mine == self.theirs:
            return self.mine if self.theirs == self.base else self.theirs
        return self._merged(keep_mine)

    @cached_property
    def _clashes(self) -> list[tuple[int, int]]:
        """The stretches of the base in which the two have changed the same sentence, and not in the same way."""
        if self.base in (self.mine, self.theirs):
            return []
        mine, theirs = self._sides
        return [
            (start, end)
            for start, end, both in self._changed
            if both and _words(mine.between(start, end)) != _words(theirs.between(start, end))
        ]

    @property
    def _sides(self) -> tuple[_Version, _Version]:
        return _version(self.base, self.mine), _version(self.base, self.theirs)

    @cached_property
    def _changed(self) -> list[tuple[int, int, bool]]:
        """The stretches of the base that either has replaced, and whether both have changed them."""
        # The space before a stretch outlasts a rewording, but not a deletion.
        replaced = (
            (it.start, it.end, not other.respaced.isdisjoint(range(it.start + (it.last > it.first), it.end)))
            for side, other in (self._sides, self._sides[::-1])
            for it in side.hunks
            if it.end > it.start
        )
        found: list[tuple[int, int, bool]] = []
        for start, end, both in sorted(replaced):
            if found and start < found[-1][1]:
                found[-1] = found[-1][0], max(end, found[-1][1]), True
            else:
                found.append((start, end, both))
        return found

    def _merged(self, keep_mine: bool) -> str:
        base, (mine, theirs) = _split(self.base), self._sides
        changed, clashes = {start: (end, both) for start, end, both in self._changed}, dict(self._clashes)
        replaced = {it.start for it in mine.hunks if it.end > it.start}
        own, new = (
            {it.start: v.pieces[it.first : it.last] for it in v.hunks if it.end == it.start} for v in self._sides
        )
        text, spans_lines = _Text("\r\n" if "\r\n" in self.mine else "\n"), False
        index = my_row = their_row = 0
        while index < len(base):
            if has_additions := index in own or index in new:
                blocks = own.get(index, ()), new.get(index, ())
                my_row, their_row = my_row + len(blocks[0]), their_row + len(blocks[1])
                # Which line of a longer passage an addition belongs to is unknown, so it gets its own.
                if spans_lines:
                    text.end_line()
                text.add(_together(*blocks, at_start=index == 0))
            end, both = changed.get(index, (index + 1, False))
            if index in changed:
                my_part, their_part = mine.between(index, end), theirs.between(index, end)
            else:
                my_part, their_part = mine.pieces[my_row : my_row + 1], theirs.pieces[their_row : their_row + 1]
            is_mine = (keep_mine or index not in clashes) if both else index in replaced
            body, my_gap = my_part if is_mine else their_part, my_part and my_part[0].gap != base[index].gap
            if my_gap and index not in own:
                text.owed = "" if body or index in clashes else my_part[0].gap
            spans_lines = len(body) > 1 and any(_breaks(it.gap) for it in body[1:])
            if spans_lines and has_additions:
                text.end_line()
            if body and (first := (my_part if my_gap else their_part or my_part)[0]) is not body[0]:
                body = [body[0]._replace(gap=first.gap, leads=first.leads), *body[1:]]
            text.put(body)
            # What the other side added within a passage that was replaced follows it.
            for at in () if both else range(index + 1, end):
                if block := (new if is_mine else own).get(at):
                    if spans_lines:
                        text.end_line()
                    text.add(block)
            index, my_row, their_row = end, my_row + len(my_part), their_row + len(their_part)
        return str(text)


def origin(text: str, versions: Sequence[str]) -> str:
    """The version that `text` was most likely edited from: the first, unless it has most of another's changes to that.

    A sentence that `text` has reworded is no sign of a version that merely dropped it.
    """
    seed, now = _distinct(versions[0]), _distinct(text)
    old, edited = _split(versions[0]), _version(versions[0], text)
    hunks = [(set(_words(old[it.start : it.end])), _words(edited.pieces[it.first : it.last])) for it in edited.hunks]

    def evidence(version: str) -> int:
        its = _distinct(version)
        gone = (before for before, after in hunks if not after or not its.isdisjoint(after))
        shared = [it for it in (its - seed) & now if not _MARKUP.fullmatch(it)]
        return 2 * (len(shared) + len(set().union(*gone) - its - now)) - len(its ^ seed)

    return max(versions, key=evidence)


def _together(own: Sequence[_Piece], new: Sequence[_Piece], *, at_start: bool) -> Sequence[_Piece]:
    """What the two have added in one place. It is said once only if one block is all of the other's beginning."""
    shared = _words(own[: len(new)])
    if shared == _words(new[: len(own)]) and not all(map(_MARKUP.fullmatch, shared)):
        return [*own, *new[len(own) :]]
    # What the user put at the very start or end of the text stays there.
    if at_start:
        return [*own, *new]
    # What either added to the end of the line before stays on that line.
    i, j = (next((n for n, it in enumerate(block) if _breaks(it.gap)), len(block)) for block in (own, new))
    return [*new[:j], *own[:i], *new[j:], *own[i:]]


def _words(pieces: Sequence[_Piece]) -> list[str]:
    return [it.sentence for it in pieces]


def _breaks(gap: str) -> bool:
    return "\n" in gap or "\r" in gap


def _wider(gap: str, other: str) -> str:
    return other if other.count("\n") > gap.count("\n") else gap


@lru_cache(_VERSIONS_KEPT)
def _distinct(text: str) -> frozenset[str]:
    return frozenset(_words(_split(text)))


@lru_cache(_VERSIONS_KEPT)
def _split(text: str) -> list[_Piece]:
    found = [*(match.groups() for match in _SENTENCE.finditer(text) if match[2]), (text[len(text.rstrip()) :], "")]
    afters = [*(gap for gap, _ in found[1:]), ""]
    return [_Piece(gap, sentence, afters[row], row == 0) for row, (gap, sentence) in enumerate(found)]


@lru_cache(_VERSIONS_KEPT)
def _version(base: str, text: str) -> _Version:
    old, new = _split(base), _split(text)
    hunks, respaced, i, j = [], set(), 0, 0
    # The empty sentence that ends both always matches.
    for next_i, next_j in matches(_words(old), _words(new)):
        if next_i > i or next_j > j:
            hunks.append(_Hunk(i, next_i, j, next_j))
        # A deletion leaves the space from either side of it, and an addition brings its own.
        left = old[next_i].gap, old[i if next_j == j else next_i].gap
        if new[next_j].gap not in left and (next_i > i or next_j == j):
            respaced.add(next_i)
        i, j = next_i + 1, next_j + 1
    return _Version(new, hunks, frozenset(respaced))
