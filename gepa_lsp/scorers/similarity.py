"""Scores how close an output's wording is to the expected text."""

import re
from collections import Counter
from typing import Literal

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, Score, Scorer
from gepa_lsp.scorers.reference import comparable, correct, quote, reference, right_answer
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.settings import key

_LONGEST_LIST = 200


class Similarity(Scorer):
    """The overlap of character trigrams, which takes linear time and needs no spaces between words."""

    type: Literal["similarity"] = key("similarity", "How close the output's wording is to the expected text.")
    threshold: float = key(0.8, "A row passes at or above this score.")

    async def __call__(self, case: Case) -> Score:
        expected = reference(case)
        wanted, given = (" ".join(comparable(text).split()) for text in (as_text(expected), case.output))
        ours, theirs = _trigrams(wanted), _trigrams(given)
        value = 2 * (ours & theirs).total() / (ours.total() + theirs.total())
        if value == 1:
            return correct(quote(expected))
        remarks = [right_answer(expected)]
        for verb, words in (("lacks", _words_beyond(wanted, given)), ("adds", _words_beyond(given, wanted))):
            if words:
                remarks.append(Remark("advice", f"The reply {verb} these words: {words}"))
        return Score(value, remarks)


def _trigrams(text: str) -> Counter[str]:
    padded = f" {text} "
    return Counter(padded[start : start + 3] for start in range(len(text)))


def _words_beyond(text: str, other: str) -> str:
    shared = set(re.findall(r"\w+", other))
    words = dict.fromkeys(word for word in re.findall(r"\w+", text) if word not in shared)
    return excerpt(", ".join(words), _LONGEST_LIST)
