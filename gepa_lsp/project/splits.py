"""Examples into training, validation and test sets, and the rows that repeat within and between them."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import compress
from unicodedata import normalize

from gepa_lsp.engine.task import Split
from gepa_lsp.project.columns import is_draft
from gepa_lsp.project.examples import Rows
from gepa_lsp.project.formats.table import Findings
from gepa_lsp.project.snapshot import Example
from gepa_lsp.scorers.reference import are_classes, is_blank
from gepa_lsp.text.plain import as_text, gist
from gepa_lsp.text.problems import Problem

SET_NAMES: Mapping[Split, str] = {"train": "training", "val": "validation", "test": "test"}
_SHARES: Sequence[Split] = ("train", "train", "val", "test")


@dataclass(frozen=True, slots=True)
class Sets:
    """`absent` are the labels that each set lacks, if one file was shared out."""

    splits: Mapping[Split, Sequence[Example]]
    problems: Sequence[Problem]
    absent: Mapping[Split, Sequence[str]]


def make_sets(files: Mapping[Split | None, Rows], split_by: str | None = None) -> Sets:
    """The rows under None are shared out among the splits."""
    splits: Mapping[Split, Sequence[Example]]
    if None in files:
        splits = _share_out(files[None].examples, split_by)
    else:
        splits = {split: files[split].examples if split in files else () for split in SET_NAMES}
    # One file that serves as two sets is reported once, on the config.
    distinct = {rows.place.name: split for split, rows in reversed(list(files.items()))}
    repeats = _repeats({split: rows for split, rows in files.items() if split in distinct.values()})
    return Sets(splits, repeats, _absent(splits, split_by) if None in files else {})


def _absent(splits: Mapping[Split, Sequence[Example]], split_by: str | None) -> dict[Split, list[str]]:
    """Without `split_by` the labels are the references, if those are classes, and only ones with a row for each set."""
    if not split_by and not are_classes([example.expected for rows in splits.values() for example in rows]):
        return {}
    values = {
        split: [it.row.get(split_by) if split_by else it.expected for it in rows] for split, rows in splits.items()
    }
    counts = Counter(as_text(value) for its in values.values() for value in its if not is_blank(value))
    due = [label for label, count in counts.items() if split_by or count >= len(splits)]
    present = {split: {*map(gist, {*map(as_text, its)})} for split, its in values.items()}
    absent = {split: [label for label in due if gist(label) not in its] for split, its in present.items()}
    return {split: its for split, its in absent.items() if its}


def _share_out(examples: Sequence[Example], split_by: str | None) -> dict[Split, Sequence[Example]]:
    """A row's own inputs decide its split, so no other change moves it, unless a split would lack rows or a label."""
    lots = [_lot(example) for example in examples]
    homes = {lot: _SHARES[lot % len(_SHARES)] for lot in lots}
    # Rows that nobody has checked must not decide a verdict. They wait where reflection does not read them.
    drafts = {lot for lot, example in zip(lots, examples, strict=True) if is_draft(example.row)}
    homes |= {lot: "val" for lot in drafts if homes[lot] == "test"}
    groups: defaultdict[str, dict[int, Split]] = defaultdict(dict)
    # Rows with the same inputs stay together, under the label of one of them.
    for lot, example in dict(zip(lots, examples, strict=True)).items() if split_by else ():
        groups[gist(example.row.get(split_by or ""))][lot] = homes[lot]
    for group in groups.values():
        _fill_empty_splits(group, drafts)
        homes |= group
    _fill_empty_splits(homes, drafts)
    return {split: tuple(compress(examples, (homes[lot] == split for lot in lots))) for split in SET_NAMES}


def _fill_empty_splits(homes: dict[int, Split], drafts: Set[int]) -> None:
    urgency: tuple[Split, ...] = ("val", "train", "test")
    for rank, split in enumerate(urgency):
        sizes = Counter(homes.values())
        if not sizes[split]:
            donors = {other for other in urgency if sizes[other] > (other in urgency[:rank])}
            spare = [lot for lot, home in homes.items() if home in donors and not (split == "test" and lot in drafts)]
            if spare:
                homes[max(spare, key=lambda lot: (sizes[homes[lot]], lot))] = split


def answered_rows(files: Mapping[Split | None, Rows], sets: Sets, answered: Collection[str]) -> list[Problem]:
    """Validation and test rows that the prompt gives away, as after a quoted row has moved to another set."""
    judging = (*sets.splits["val"], *sets.splits["test"]) if answered else ()
    given_away, problems = {it.identity for it in judging if it.gist in answered}, []
    message = (
        "This row stands in the prompt as an example, with its answer. Such a leak makes scores look better than "
        "they are. Remove the example, or move the row to the training set."
    )
    for rows in files.values() if given_away else ():
        findings = Findings()
        for example, line in zip(rows.examples, rows.lines, strict=True):
            if example.identity in given_away:
                findings.add(line, "leak", message, "warning")
        problems += rows.place.problems(findings)
    return problems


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
        for example, line, said in zip(rows.examples, rows.lines, gists[split], strict=True):
            if (first := firsts[split][said]) is not example:
                twin_of = first.where + (", apart from case and spacing" if first.key != example.key else "")
                if first.expected == example.expected:
                    message = f"This row is a duplicate of {twin_of}, so it counts twice. Remove one."
                    findings.add(line, "duplicate", message, "warning")
                else:
                    message = f"This row duplicates the inputs of {twin_of} with another reference. Keep one."
                    findings.add(line, "conflict", message, "warning")
            for name, keyed in others:
                if twin := keyed.get(said):
                    message = (
                        f"This row is also in the {name} set, at {twin.where}. "
                        "Such a leak makes scores look better than they are. Remove one."
                    )
                    findings.add(line, "leak", message, "warning")
        problems += rows.place.problems(findings)
    return problems
