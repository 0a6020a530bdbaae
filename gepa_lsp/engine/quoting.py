"""Training rows as examples in a candidate: which to quote, and how they are written."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from math import sqrt

from gepa_lsp.engine.examples import ENTRY, LONGEST_ROW, answered_in
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.task import Candidate, Sample, Task
from gepa_lsp.text.plain import gist

_HEADING = "Examples:"
# Some template language would take these for a tag, and a row has to stay text.
_TAG = re.compile(r"\{[{%#]|\$\{|\{[^\W\d][^{}\s]*\}")
# A shorter input may stand in a text by chance.
_RECOGNISABLE = 20
# Rows to choose among, so that choosing takes no longer on a large set.
_MOST_CONSIDERED = 500


def in_turn(samples: Mapping[int, Sample]) -> list[int]:
    """The rows, taken from each kind of answer in turn, so that any start of them covers the kinds."""
    kinds: dict[tuple[str, ...], list[int]] = {}
    for row, sample in samples.items():
        kinds.setdefault(sample.labels, []).append(row)
    turns = ((turn, place, row) for place, rows in enumerate(kinds.values()) for turn, row in enumerate(rows))
    return [row for *_, row in sorted(turns)]


class Quoter:
    """The examples are one block at an edge of the first component, which a reflection sees but does not write."""

    def __init__(self, seed: Candidate, task: Task, options: Options) -> None:
        self._seed, self._task, self._options = seed, task, options
        self.component = next(iter(seed))
        self._samples = task.samples()
        self.most = options.examples if self._samples else 0
        # Examples go last, where they also show the form of the reply, unless they would part a row from its reply.
        self._first = bool(self.most) and task.setting(seed, self.component).holds_input

    def split(self, name: str, text: str) -> tuple[str, tuple[int, ...]]:
        """The text without the training rows in its block of examples, and those rows. What the user added stays."""
        if not self.most or name != self.component:
            return text, ()
        heading = f"\n{_HEADING}\n"
        before, found, rest = f"\n{text}".partition(heading) if self._first else f"\n{text}".rpartition(heading)
        rows, kept = [], []
        while found and rest:
            row, length = self._entry_at(rest)
            if row is None:
                passage = rest.partition("\n\nInput: ")[0]
                # Prose ends the block: what follows it may be examples of another kind, such as wrong ones.
                length = len(passage if passage.startswith("Input: ") and "\n\n" not in passage else rest)
                kept.append(rest[:length])
            else:
                rows.append(row)
            rest = rest[length:].removeprefix("\n").removeprefix("\n")
        if kept and (own := ENTRY.match(kept[0])) and not _TAG.search(own[0]):
            kept[0] = f"{_HEADING}\n{kept[0]}"
        body = "\n\n".join(filter(None, [before[1:].removesuffix("\n"), *kept]))
        return (body, tuple(dict.fromkeys(rows))) if rows else (text, ())

    def join(self, candidate: Candidate, rows: Sequence[int]) -> Candidate:
        """With a new block: as many of `rows`, from the last, as fit beside its prose and the rows in that."""
        if not rows:
            return candidate
        bodies, limit = self.bodies(candidate), self._options.max_length
        body, own = bodies[self.component], self._copied(bodies)
        rows = [row for row in rows if self._gists[row] not in own]
        while rows and (len(rows) + len(own) > self.most or (limit and len(self._joined(body, rows)) > limit)):
            rows.pop(0)
        return {**candidate, self.component: self._joined(body, rows)}

    def bodies(self, candidate: Candidate) -> Candidate:
        return {name: self.split(name, text)[0] for name, text in candidate.items()}

    def block(self, rows: Sequence[int]) -> str:
        return f"{_HEADING}\n" + "\n\n".join(self._entries[row] for row in rows) if rows else ""

    def quoted(self, candidate: Candidate) -> set[int]:
        """The rows in its block, those that a rewrite copied whole into its prose, and their twins."""
        if not self.most:
            return set()
        listed = {self._gists[row] for row in self.split(self.component, candidate.get(self.component, ""))[1]}
        given = listed | (self._copied(self.bodies(candidate)) - self._in_seed)
        return {row for row, its in enumerate(self._gists) if its in given}

    def newly_answered(self, parent: Candidate, child: Candidate) -> set[int]:
        """The rows that a rewrite has written as examples of its own, which it can do even if it may quote none."""
        new = answered_in(child) - answered_in(parent)
        return {row for row, its in enumerate(self._gists) if its in new} if new else set()

    def count(self, candidate: Candidate) -> int:
        return len({self._gists[row] for row in self.quoted(candidate)})

    def typical(self, apart_from: Collection[int]) -> list[int]:
        """For a start, before any row has been run."""
        rows = [row for row in in_turn(self._usable) if row not in apart_from][:_MOST_CONSIDERED]
        return self._most_telling(rows, [], self.most)

    def with_failures(self, rows: Sequence[int], failures: Iterable[int], fixed: Collection[int]) -> list[int]:
        """`rows` with failed ones added. Room is made by dropping what says least, but never a row that it `fixed`."""
        new = [row for row in failures if row in self._entries and row not in rows][:_MOST_CONSIDERED]
        new = self._most_telling(new, rows, max(self.most - len(rows), (self.most + 3) // 4))
        needed = [row for row in rows if row in fixed][-(self.most - len(new)) :] if len(new) < self.most else []
        spare = [row for row in rows if row not in fixed]
        kept = {*needed, *self._most_telling(spare, [*needed, *new], self.most - len(needed) - len(new))}
        return [*(row for row in rows if row in kept), *new]

    def _entry_at(self, text: str) -> tuple[int | None, int]:
        """The row that `text` starts with, if any, and the length of its entry. Its label may have been corrected.

        An entry with a further line under it is the user's own, since that line may belong to it.
        """
        text = f"{text}\n\n"
        alike = self._by_first_line.get(gist(text.partition("\n")[0]), ())
        if found := [row for row in alike if text.startswith(f"{self._entries[row]}\n\n")]:
            return (row := max(found, key=lambda row: len(self._entries[row]))), len(self._entries[row])
        if (entry := ENTRY.match(text)) and text.startswith("\n\n", entry.end()):
            given = gist(entry["input"])
            same = (row for row in alike if self._gists[row] == given and "\n" not in self._samples[row].answer)
            return next(same, None), entry.end()
        return None, 0

    def _copied(self, bodies: Candidate) -> set[str]:
        text = gist(list(bodies.values()))
        return {given for given in self._gists if len(given) >= _RECOGNISABLE and given in text}

    def _most_telling(self, rows: Iterable[int], chosen: Sequence[int], count: int) -> list[int]:
        """One by one, the row with the most common words and labels that are not shown yet, for its length."""
        left, picked = list(dict.fromkeys(rows)), list[int]()
        shown = Counter(feature for row in chosen for feature in self._features[row])

        def worth(row: int) -> float:
            gain = sum(self._weights[feature] / (1 + shown[feature]) ** 2 for feature in self._features[row])
            # Whatever its words, no answer may crowd out the others.
            turns = min((shown[label, ""] for label in self._samples[row].labels), default=0)
            return gain / sqrt(len(self._entries[row])) / (1 + turns)

        while left and len(picked) < count:
            left.remove(row := max(left, key=worth))
            if self._task.veto({**self._seed, self.component: self._joined(self._seed[self.component], [row])}) is None:
                picked.append(row)
                shown.update(self._features[row])
                left = [other for other in left if self._gists[other] != self._gists[row]]
        return picked

    def _joined(self, body: str, rows: Sequence[int]) -> str:
        parts = (self.block(rows), body) if self._first else (body, self.block(rows))
        return "\n\n".join(filter(None, parts))

    @cached_property
    def _in_seed(self) -> set[str]:
        return self._copied(self.bodies(self._seed))

    @cached_property
    def _usable(self) -> dict[int, Sample]:
        return {
            row: sample
            for row, sample in enumerate(self._samples)
            if sample.readable and sample.quotable and sample.input.strip()
            if len(text := f"{sample.input} {sample.answer}") <= LONGEST_ROW and not _TAG.search(text)
            if f"{_HEADING}\n" not in f"{sample.input.strip()}\n{sample.answer}\n"
        }

    @cached_property
    def _entries(self) -> dict[int, str]:
        entries = {row: f"Input: {it.input.strip()}\nOutput: {it.answer}" for row, it in self._usable.items()}
        return {row: entry.replace("\r", "") for row, entry in entries.items()}

    @cached_property
    def _by_first_line(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, entry in self._entries.items():
            rows.setdefault(gist(entry.partition("\n")[0]), []).append(row)
        return rows

    @cached_property
    def _gists(self) -> list[str]:
        return [gist(sample.input) for sample in self._samples]

    @cached_property
    def _features(self) -> dict[int, list[tuple[str, str]]]:
        """Each label alone and with each word of the input, since a word tells something only about its label."""
        return {
            row: [
                (label, word)
                for label in sample.labels or [""]
                for word in dict.fromkeys(["", *re.findall(r"\w+", sample.input.casefold())])
            ]
            for row, sample in self._usable.items()
        }

    @cached_property
    def _weights(self) -> dict[tuple[str, str], float]:
        """How often a word comes with a label, times how surely it points to that label."""
        pairs = Counter(feature for features in self._features.values() for feature in features)
        words = Counter(word for _, word in pairs.elements())
        return {(label, word): count * count / words[word] for (label, word), count in pairs.items()}
