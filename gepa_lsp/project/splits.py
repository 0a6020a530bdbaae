"""Examples into training, validation and test sets, and the rows that repeat within and between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gepa_lsp.engine.task import Split
from gepa_lsp.project.examples import Rows
from gepa_lsp.project.formats.table import Findings
from gepa_lsp.project.snapshot import Example
from gepa_lsp.text.problems import Problem

SET_NAMES: Mapping[Split, str] = {"train": "training", "val": "validation", "test": "test"}
# By the first hexadecimal digit of a row's key: a half, a quarter and a quarter.
_SHARES: Sequence[Split] = ("train",) * 8 + ("val",) * 4 + ("test",) * 4


@dataclass(frozen=True, slots=True)
class Sets:
    splits: Mapping[Split, Sequence[Example]]
    problems: Sequence[Problem]


def make_sets(files: Mapping[Split | None, Rows]) -> Sets:
    """The rows under None are shared out among the splits."""
    splits: Mapping[Split, Sequence[Example]]
    if None in files:
        splits = _share_out(files[None].examples)
    else:
        splits = {split: files[split].examples if split in files else () for split in SET_NAMES}
    # One file that serves as two sets is reported once, on the config.
    distinct = {rows.place.name: split for split, rows in reversed(list(files.items()))}
    return Sets(splits, _repeats({split: rows for split, rows in files.items() if split in distinct.values()}))


def _share_out(examples: Sequence[Example]) -> dict[Split, Sequence[Example]]:
    """A row's own inputs decide its split, so no other change moves it, unless a split would be left empty."""
    homes = {example.key: _SHARES[int(example.key[0], 16)] for example in examples}
    keys = {split: [key for key, home in homes.items() if home == split] for split in SET_NAMES}
    urgency: tuple[Split, ...] = ("val", "train", "test")
    for rank, split in enumerate(urgency):
        spare = [other for other in urgency if len(keys[other]) > (other in urgency[:rank])]
        if spare and not keys[split]:
            donor = keys[max(spare, key=lambda other: len(keys[other]))]
            donor.remove(key := max(donor))
            keys[split].append(key)
            homes[key] = split
    return {split: tuple(example for example in examples if homes[example.key] == split) for split in SET_NAMES}


def _repeats(files: Mapping[Split | None, Rows]) -> list[Problem]:
    firsts = {split: {example.key: example for example in reversed(rows.examples)} for split, rows in files.items()}
    problems = []
    for split, rows in files.items():
        findings = Findings()
        others = [(SET_NAMES[other], keyed) for other, keyed in firsts.items() if other and other != split]
        for example, line in zip(rows.examples, rows.lines, strict=True):
            if (first := firsts[split][example.key]) is not example:
                if first.expected == example.expected:
                    message = f"This row is a duplicate of {first.where}, so it counts twice. Remove one."
                    findings.add(line, "duplicate", message, "warning")
                else:
                    message = f"This row duplicates the inputs of {first.where} with another reference. Keep one."
                    findings.add(line, "conflict", message, "warning")
            for name, keyed in others:
                if twin := keyed.get(example.key):
                    message = (
                        f"This row is also in the {name} set, at {twin.where}. "
                        "Such a leak makes scores look better than they are. Remove one."
                    )
                    findings.add(line, "leak", message, "warning")
        problems += rows.place.problems(findings)
    return problems
