"""Examples into training, validation and test sets, and the rows that repeat within and between them."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from unicodedata import normalize

from gepa_lsp.engine.task import Split
from gepa_lsp.project.columns import DRAFTED, STATUS
from gepa_lsp.project.examples import Rows
from gepa_lsp.project.formats.table import Findings
from gepa_lsp.project.snapshot import Example
from gepa_lsp.scorers.reference import is_blank
from gepa_lsp.text.problems import Problem

SET_NAMES: Mapping[Split, str] = {"train": "training", "val": "validation", "test": "test"}
_SHARES: Sequence[Split] = ("train", "train", "val", "test")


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
    lots = [_lot(example) for example in examples]
    homes = {lot: _SHARES[lot % len(_SHARES)] for lot in lots}
    # Rows that nobody has checked must not decide a verdict. They wait where reflection does not read them.
    drafts = {lot for lot, example in zip(lots, examples, strict=True) if example.row.get(STATUS) == DRAFTED}
    homes |= {lot: "val" for lot in drafts if homes[lot] == "test"}
    urgency: tuple[Split, ...] = ("val", "train", "test")
    for rank, split in enumerate(urgency):
        sizes = Counter(homes.values())
        if not sizes[split]:
            donors = {other for other in urgency if sizes[other] > (other in urgency[:rank])}
            spare = [lot for lot, home in homes.items() if home in donors and not (split == "test" and lot in drafts)]
            if spare:
                homes[max(spare, key=lambda lot: (sizes[homes[lot]], lot))] = split
    return {split: tuple(compress(examples, (homes[lot] == split for lot in lots))) for split in SET_NAMES}


def _lot(example: Example) -> int:
    """A hash of what the inputs say, whatever their columns' names and however a spreadsheet has respelled them."""
    texts = (
        value if type(value) is str else json.dumps(value, sort_keys=True)
        for value in example.inputs.values()
        if not is_blank(value)
    )
    said = "\0".join(sorted(" ".join(normalize("NFC", text).casefold().split()) for text in texts))
    return int.from_bytes(hashlib.blake2b(said.encode("utf-8", "surrogatepass"), digest_size=8).digest())


def _repeats(files: Mapping[Split | None, Rows]) -> list[Problem]:
    gists = {split: [example.gist for example in rows.examples] for split, rows in files.items()}
    firsts = {split: dict(zip(gists[split][::-1], rows.examples[::-1], strict=True)) for split, rows in files.items()}
    problems = []
    for split, rows in files.items():
        findings = Findings()
        others = [(SET_NAMES[other], keyed) for other, keyed in firsts.items() if other and other != split]
        for example, line, gist in zip(rows.examples, rows.lines, gists[split], strict=True):
            if (first := firsts[split][gist]) is not example:
                twin_of = first.where + (", apart from case and spacing" if first.key != example.key else "")
                if first.expected == example.expected:
                    message = f"This row is a duplicate of {twin_of}, so it counts twice. Remove one."
                    findings.add(line, "duplicate", message, "warning")
                else:
                    message = f"This row duplicates the inputs of {twin_of} with another reference. Keep one."
                    findings.add(line, "conflict", message, "warning")
            for name, keyed in others:
                if twin := keyed.get(gist):
                    message = (
                        f"This row is also in the {name} set, at {twin.where}. "
                        "Such a leak makes scores look better than they are. Remove one."
                    )
                    findings.add(line, "leak", message, "warning")
        problems += rows.place.problems(findings)
    return problems
