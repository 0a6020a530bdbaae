"""Scores how close an output's wording is to the expected text."""

import re
from collections import Counter

from gepa_lsp.scorers.base import Case, Score
from gepa_lsp.scorers.reference import comparable, quote, reference, right_answer
from gepa_lsp.text.plain import as_text, excerpt

_LONGEST_LIST = 200


class Similarity:
    """The overlap of character trigrams, which takes linear time and needs no spaces between words."""

    async def __call__(self, case: Case) -> Score:
        expected = reference(case)
        wanted, given = (" ".join(comparable(text).split()) for text in (as_text(expected), case.output))
        ours, theirs = _trigrams(wanted), _trigrams(given)
        value = 2 * (ours & theirs).total() / (ours.total() + theirs.total())
        if value == 1:
            return Score(value, f"Correct: {quote(expected)}.")
        lines = [right_answer(expected)]
        for verb, words in (("lacks", _words_beyond(wanted, given)), ("adds", _words_beyond(given, wanted))):
            if words:
                lines.append(f"The reply {verb} these words: {words}")
        return Score(value, "\n".join(lines))


def _trigrams(text: str) -> Counter[str]:
    padded = f" {text} "
    return Counter(padded[start : start + 3] for start in range(len(text)))


def _words_beyond(text: str, other: str) -> str:
    shared = set(re.findall(r"\w+", other))
    words = dict.fromkeys(word for word in re.findall(r"\w+", text) if word not in shared)
    return excerpt(", ".join(words), _LONGEST_LIST)
