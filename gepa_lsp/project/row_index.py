"""Finds a project's examples by their place in a file, or by the place that they had in a run."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from gepa_lsp.engine.task import Split
from gepa_lsp.project.snapshot import Example

# In the order in which a split speaks for the prompt.
SPLIT_NAMES: dict[Split, str] = {"val": "validation", "train": "training", "test": "test"}


class RowIndex:
    """Its indexes are built on first use, so it is kept for as long as the datasets stay the same."""

    def __init__(self, splits: Mapping[Split, Sequence[Example]]) -> None:
        self.splits = splits
        self._moves: WeakKeyDictionary[RowIndex, dict[Split, Mapping[int, int]]] = WeakKeyDictionary()

    def find(self, split: Split, row: int, then: "RowIndex") -> Example | None:
        """Where the example that was `row` of `split` among the rows `then` is now."""
        moves = self._moves.setdefault(then, {})
        if split not in moves:
            moves[split] = _moves(then.splits[split], self.splits[split])
        moved = moves[split].get(row)
        return None if moved is None else self.splits[split][moved]

    def place(self, example: Example) -> tuple[Split, int] | None:
        """The split and the row of the example with these inputs that is most like this one."""

        def distance(place: tuple[Split, int]) -> tuple[bool, bool, int]:
            other = self.splits[place[0]][place[1]]
            return other.file != example.file, other.row != example.row, abs(other.line - example.line)

        return min(self._by_key.get(example.key, ()), key=distance, default=None)

    def at(self, file: Path, line: int) -> Example | None:
        """The last example that starts on or above `line`."""
        examples = self._by_file.get(file, [])
        index = bisect_right(examples, line, key=lambda example: example.line)
        return examples[index - 1] if index else None

    @property
    def files(self) -> Collection[Path]:
        return self._by_file.keys()

    @cached_property
    def first(self) -> Example | None:
        return next((example for split in SPLIT_NAMES for example in self.splits[split]), None)

    @cached_property
    def _by_key(self) -> Mapping[str, list[tuple[Split, int]]]:
        places = defaultdict(list)
        for split in SPLIT_NAMES:
            for row, example in enumerate(self.splits[split]):
                places[example.key].append((split, row))
        return places

    @cached_property
    def _by_file(self) -> Mapping[Path, list[Example]]:
        files = defaultdict(list)
        for examples in self.splits.values():
            for example in examples:
                files[example.file].append(example)
        return {file: sorted(examples, key=lambda example: example.line) for file, examples in files.items()}


def _moves(then: Sequence[Example], now: Sequence[Example]) -> dict[int, int]:
    """Each row's new number. No two get the same, so rows with one input keep their own scores."""
    # Rows that are alike in every column can only be told apart by the unchanged rows before or after them.
    shorter, shift = min(len(then), len(now)), len(now) - len(then)
    start = next((row for row in range(shorter) if then[row].row != now[row].row), shorter)
    tail = next((it for it in range(shorter - start) if then[-1 - it].row != now[-1 - it].row), shorter - start)
    end = len(then) - tail
    moves = {row: row for row in range(start)} | {row: row + shift for row in range(end, len(then))}
    # The key follows the prompt's variables, so a row that is being typed about is known by its values.
    identities: list[Callable[[Example], Hashable]] = [lambda it: repr(it.row), lambda it: it.key]
    for identity in identities:
        free, taken = defaultdict[Hashable, deque[int]](deque), set(moves.values())
        for row in (row for row in range(start, end + shift) if row not in taken):
            free[identity(now[row])].append(row)
        for row in range(start, end):
            if row not in moves and (rows := free.get(identity(then[row]))):
                moves[row] = rows.popleft()
    return moves
