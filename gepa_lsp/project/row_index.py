"""Finds a project's examples by their place in a file, or by the place that they had in a run."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from gepa_lsp.engine.task import Split
from gepa_lsp.project.snapshot import Example

# In the order in which a split speaks for the prompt.
SPLIT_NAMES: dict[Split, str] = {"val": "validation", "train": "training", "test": "test"}


class RowIndex:
    """Its indexes are built on first use, so it is kept for as long as the datasets stay the same."""

    def __init__(self, splits: Mapping[Split, Sequence[Example]]) -> None:
        self.splits = splits

    def find(self, split: Split, row: int, then: "RowIndex") -> Example | None:
        """Where the example that was `row` of `split` among the rows `then` is now."""
        if not 0 <= row < len(then.splits[split]):
            return None
        old, examples = then.splits[split][row], self.splits[split]
        # The key follows the prompt's variables, so a row that is being typed about is known by its values.
        if row < len(examples) and (examples[row].key == old.key or examples[row].row == old.row):
            return examples[row]
        moved = self._by_key[split].get(old.key)
        return None if moved is None else examples[moved]

    def place(self, example: Example) -> tuple[Split, int] | None:
        """The split and the row of an example with these inputs."""
        return next(((split, rows[example.key]) for split, rows in self._by_key.items() if example.key in rows), None)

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
    def _by_key(self) -> Mapping[Split, Mapping[str, int]]:
        return {split: {example.key: row for row, example in enumerate(self.splits[split])} for split in SPLIT_NAMES}

    @cached_property
    def _by_file(self) -> Mapping[Path, list[Example]]:
        files = defaultdict(list)
        for examples in self.splits.values():
            for example in examples:
                files[example.file].append(example)
        return {file: sorted(examples, key=lambda example: example.line) for file, examples in files.items()}
