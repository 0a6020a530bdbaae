"""A three-way merge of two versions of a text, sentence by sentence.

A prompt's paragraph is often one long line, so lines would conflict too easily. Words would conflict too seldom:
two rewordings of one sentence can merge into a sentence that nobody wrote.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from gepa_lsp.text.diff import matches

# The space before a sentence, and the sentence. The last match is the space that ends the text.
_SENTENCE = re.compile(r"(\s*+)((?:[^\s。！？]++|(?<![.!?])[^\S\r\n]++(?=\S))*+[。！？]*+)")
_VERSIONS_KEPT = 256


@dataclass(frozen=True, slots=True)
class _Hunk:
    """The base's sentences from `start` to `end` became the version's from `first` to `last`."""

    start: int
    end: int
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class _Version:
    gaps: Sequence[str]
    sentences: Sequence[str]
    hunks: Sequence[_Hunk]

    def rows(self, start: int, end: int) -> range:
        """What became of the base's sentences from `start` to `end`, without what was only added at either end."""

        def moved(index: int, bound: tuple[int, int]) -> int:
            passed = bisect_right(self.hunks, bound, key=lambda it: (it.end, it.start))
            return index + (self.hunks[passed - 1].last - self.hunks[passed - 1].end if passed else 0)

        return range(moved(start, (start, start)), moved(end, (end, end - 1)))

    def text(self, rows: range) -> str:
        return "".join(self.gaps[row] + self.sentences[row] for row in rows).strip()

    def words(self, rows: range) -> list[str]:
        return [self.sentences[row] for row in rows]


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
        return [mine.text(mine.rows(start, end)) for start, end in self._clashes]

    def keeps_mine(self, *, keep_mine: bool = False) -> bool:
        """Whether the result differs from `theirs`. Quicker than making it, when there is no conflict."""
        if not self.conflicts and _distinct(self.mine) - _distinct(self.base) - _distinct(self.theirs):
            return True
        return self.text(keep_mine=keep_mine) != self.theirs

    def text(self, *, keep_mine: bool = False) -> str:
        """In a conflict `theirs` stands, unless told otherwise."""
        if self.base in (self.mine, self.theirs) or self.mine == self.theirs:
            return self.mine if self.theirs == self.base else self.theirs
        newline = "\r\n" if "\r\n" in self.mine else "\n"
        parts: list[str] = []
        for gap, sentence, leads in self._merged(keep_mine):
            if not parts:
                gap = gap if leads else ""
            elif leads and sentence and not gap:
                gap = newline
            parts += [gap, sentence]
        return "".join(parts)

    @cached_property
    def _clashes(self) -> list[tuple[int, int]]:
        """The stretches of the base in which the two have changed the same sentence, and not in the same way."""
        if self.base in (self.mine, self.theirs):
            return []
        mine, theirs = self._sides
        return [
            (start, end)
            for start, end, both in self._changed
            if both and mine.words(mine.rows(start, end)) != theirs.words(theirs.rows(start, end))
        ]

    @property
    def _sides(self) -> tuple[_Version, _Version]:
        return _version(self.base, self.mine), _version(self.base, self.theirs)

    @cached_property
    def _changed(self) -> list[tuple[int, int, bool]]:
        """The stretches of the base that either has replaced, and whether both have."""
        found: list[tuple[int, int, bool]] = []
        for start, end in sorted((it.start, it.end) for side in self._sides for it in side.hunks if it.end > it.start):
            if found and start < found[-1][1]:
                found[-1] = found[-1][0], max(end, found[-1][1]), True
            else:
                found.append((start, end, False))
        return found

    def _merged(self, keep_mine: bool) -> Iterator[tuple[str, str, bool]]:
        """Each sentence with the space before it, and whether that is the space at the start of a text."""
        base, (mine, theirs) = _version(self.base, self.base), self._sides
        changed = {start: (end, both) for start, end, both in self._changed}
        starts = [{it.start: it for it in side.hunks if it.end > it.start} for side in (mine, theirs)]
        inserts = [{it.start: it for it in side.hunks if it.end == it.start} for side in (mine, theirs)]

        def taken(side: _Version, rows: Sequence[int]) -> Iterator[tuple[str, str, bool]]:
            return ((side.gaps[row], side.sentences[row], row == 0) for row in rows)

        def added(side: int, places: range) -> list[int]:
            return [row for at in places if (it := inserts[side].get(at)) for row in range(it.first, it.last)]

        index = ours = others = 0
        while index < len(base.sentences):
            own, new = added(0, range(index, index + 1)), added(1, range(index, index + 1))
            ours, others, said = ours + len(own), others + len(new), {theirs.sentences[row] for row in new}
            blocks = [taken(theirs, new), taken(mine, [row for row in own if mine.sentences[row] not in said])]
            # What the user put at the very start or end of the text stays there.
            for block in blocks if index else reversed(blocks):
                yield from block
            if index not in changed:
                side, row = (theirs, others) if mine.gaps[ours] == base.gaps[index] else (mine, ours)
                yield from taken(side, [row])
                index, ours, others = index + 1, ours + 1, others + 1
                continue
            end, both = changed[index]
            is_mine = keep_mine if both else index in starts[0]
            side, other = (mine, theirs) if is_mine else (theirs, mine)
            yield from taken(side, side.rows(index, end))
            if not both:
                yield from taken(other, added(is_mine, range(index + 1, end)))
            index, ours, others = end, mine.rows(index, end).stop, theirs.rows(index, end).stop


def distance(base: str, text: str) -> int:
    """How many sentences one has that the other lacks."""
    return len(_distinct(base) ^ _distinct(text))


@lru_cache(_VERSIONS_KEPT)
def _distinct(text: str) -> frozenset[str]:
    return frozenset(_split(text)[1])


@lru_cache(_VERSIONS_KEPT)
def _split(text: str) -> tuple[list[str], list[str]]:
    found = [match.groups() for match in _SENTENCE.finditer(text) if match[2]]
    return [*(gap for gap, _ in found), text[len(text.rstrip()) :]], [*(sentence for _, sentence in found), ""]


@lru_cache(_VERSIONS_KEPT)
def _version(base: str, text: str) -> _Version:
    (_, old), (gaps, new) = _split(base), _split(text)
    hunks, i, j = [], 0, 0
    # The empty sentence that ends both always matches.
    for next_i, next_j in matches(old, new):
        if next_i > i or next_j > j:
            hunks.append(_Hunk(i, next_i, j, next_j))
        i, j = next_i + 1, next_j + 1
    return _Version(gaps, new, hunks)
