"""Scores how close an output's wording is to the expected text."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, Score, Scorer
from gepa_lsp.scorers.reference import acceptable, comparable, correct, quote, reference, right_answer
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.settings import key

_LONGEST_LIST = 200


class Similarity(Scorer):
    """The overlap of character trigrams, which takes linear time and needs no spaces between words."""

    type: Literal["similarity"] = key("similarity", "How close the output's wording is to the expected text.")
    threshold: float = key(0.8, "A row passes at or above this score.")

    def model_answer(self, expected: Any, row: Mapping[str, Any]) -> Any:
        return acceptable(expected)[0]

    async def __call__(self, case: Case) -> Score:
        whole, given = reference(case), _plain(case.output)
        theirs = _trigrams(given)
        scored = ((_overlap(_trigrams(_plain(it)), theirs), it) for it in (*acceptable(whole), whole))
        value, expected = max(scored, key=lambda pair: pair[0])
        wanted = _plain(expected)
        if value == 1:
            return correct(quote(expected))
        remarks = [right_answer(expected)]
        for verb, words in (("lacks", _words_beyond(wanted, given)), ("adds", _words_beyond(given, wanted))):
            if words:
                remarks.append(Remark("advice", f"The reply {verb} these words: {words}"))
        return Score(value, remarks)


def _plain(value: Any) -> str:
    return " ".join(comparable(as_text(value)).split())


def _overlap(ours: Counter[str], theirs: Counter[str]) -> float:
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total())


def _trigrams(text: str) -> Counter[str]:
    padded = f" {text} "
    return Counter(padded[start : start + 3] for start in range(len(text)))


def _words_beyond(text: str, other: str) -> str:
    shared = set(re.findall(r"\w+", other))
    words = dict.fromkeys(word for word in re.findall(r"\w+", text) if word not in shared)
    return excerpt(", ".join(words), _LONGEST_LIST)
