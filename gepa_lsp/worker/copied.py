"""Find text that a rewrite pasted in from training rows: it may be memorised, or private."""

import re
from collections.abc import Iterator, Sequence

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate
from gepa_lsp.project.snapshot import Example
from gepa_lsp.runs.events import Copied
from gepa_lsp.text.plain import as_text

_RUN_WORDS = 8
_LABEL_WORDS = 5
_MOST_FLAGS = 20
# Scripts without spaces count a character as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+")


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _runs(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(_RUN_WORDS)), strict=False)


def copied_text(candidate: Accepted, seed: Candidate, train: Sequence[Example]) -> list[Copied]:
    """One flag for each row that shares a run of words with the candidate, but not with the seed."""
    added = {run for text in candidate.texts.values() for run in _runs(_words(text))}
    # What it quotes as examples is marked as that.
    added -= {run for row in candidate.quoted for run in _runs(_words(" ".join(map(as_text, train[row].row.values()))))}
    added -= {run for text in seed.values() for run in _runs(_words(text))}
    references = (_words(as_text(example.expected)) for example in train)
    labels = {word for words in references if len(words) <= _LABEL_WORDS for word in words}
    added = {run for run in added if sum(word in labels for word in run) * 2 <= _RUN_WORDS}
    flags: list[Copied] = []
    for row, example in enumerate(train if added else ()):
        words = _words(" ".join(map(as_text, example.row.values())))
        starts = [start for start, run in enumerate(_runs(words)) if run in added]
        if starts:
            last = max(start for offset, start in enumerate(starts) if start == starts[0] + offset)
            flags.append(Copied(candidate.index, row, example.key, " ".join(words[starts[0] : last + _RUN_WORDS])))
    return sorted(flags, key=lambda flag: -len(flag.words))[:_MOST_FLAGS]
