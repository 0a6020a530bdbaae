"""Scorers that look for given text in the output."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, Literal

import regex

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.json_fields import same_json
from gepa_lsp.scorers.patterns import REGEX_SECONDS, TOO_SLOW, Pattern
from gepa_lsp.scorers.reference import acceptable, comparable, correct, quote, quote_output, reference, right_answer
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.settings import Text, key

_QUOTED = re.compile(r"""["'`“‘«„](.+)["'`”’»“]""", re.DOTALL)


class _TextScorer(Scorer):
    case_sensitive: bool = key(False, "Whether letter case counts.")
    value: Text | None = key(None, "The text to look for instead of the expected column. It may hold `{{column}}`.")

    @property
    def needs_reference(self) -> bool:
        return self.value is None

    @property
    def templates(self) -> Mapping[str, str]:
        return {"value": self.value} if self.value else {}

    def model_answer(self, expected: Any, row: Mapping[str, Any]) -> Any:
        return acceptable(expected)[0]


class Exact(_TextScorer):
    type: Literal["exact"] = key(
        "exact", "The output is the expected value, apart from outer spaces, quotes and a full stop."
    )

    def label(self, answer: str, row: Mapping[str, Any]) -> str | None:
        return None if self.value else self._bare(answer)

    async def __call__(self, case: Case) -> Score:
        whole, given = reference(case, self.value), self._bare(case.output)
        answers = [whole] if self.value else acceptable(whole)
        for it in (*answers, whole):
            if given == self._bare(it) or (not isinstance(it, str) and same_json(it, case.output)):
                return correct(quote(it))
        # The feedback is about the answer that the reply comes nearest to.
        expected = next((it for it in answers if holds_word(given.casefold(), self._bare(it).casefold())), answers[0])
        wanted = self._bare(expected)
        output, words = quote_output(case.output), len(wanted.split())
        shape = "one word only" if words == 1 else "the answer alone, with no other words"
        alone = Remark("format", f"The reply must be {shape}.")
        if given.casefold() == wanted.casefold():
            evidence = f"The reply {output} differs from {quote(expected)} in letter case."
            return Score(0.0, [Remark("evidence", evidence), Remark("format", "Letter case must match.")])
        if holds_word(given, wanted):
            return Score(
                0.0, [Remark("evidence", f"The reply {output} has {quote(expected)} among other words."), alone]
            )
        # A reply this much longer is a sentence, not another answer.
        wordy = len(given.split()) > 2 * words + 1
        others = [Remark("evidence", f"Any one of {quote(answers)[1:-1]} is right.")] if answers[1:] else []
        said = Remark("evidence", f"The reply was {output}.")
        return Score(0.0, [right_answer(expected), *others, said, *[alone] * wordy])

    def _bare(self, value: Any) -> str:
        text = _without_stop(comparable(as_text(value), self.case_sensitive))
        quoted = _QUOTED.fullmatch(text)
        return _without_stop(quoted[1].strip()) if quoted else text


def holds_word(text: str, word: str) -> bool:
    return word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None


def _without_stop(text: str) -> str:
    return text.removesuffix(".").removesuffix("。").rstrip() or text


class Contains(_TextScorer):
    type: Literal["contains"] = key("contains", "The output holds the expected value.")
    at: Literal["start", "end"] | None = key(None, "Where in the output the value must be. Default: anywhere.")

    async def __call__(self, case: Case) -> Score:
        whole, given = reference(case, self.value), comparable(case.output, self.case_sensitive)
        demand, meets = {
            None: ("contain", given.__contains__),
            "start": ("start with", given.startswith),
            "end": ("end with", given.endswith),
        }[self.at]
        expected, *others = [whole] if self.value else acceptable(whole)
        for it in (expected, *others, whole):
            if meets(comparable(as_text(it), self.case_sensitive)):
                return correct(f"the reply does {demand} {quote(it)}")
        if self.value is None and self.at is None:
            return Score(0.0, [right_answer(expected)])
        return Score(0.0, [Remark("format", f"The reply must {demand} {quote(expected)}.")])


async def search(pattern: str, output: str) -> bool:
    try:
        # Unlike `re`, this library can stop a pattern that backtracks without end.
        return bool(await asyncio.to_thread(regex.search, pattern, output, timeout=REGEX_SECONDS))
    except TimeoutError:
        raise RowError(TOO_SLOW) from None


class Regex(Scorer):
    type: Literal["regex"] = key("regex", "The output matches a regular expression.")
    pattern: Pattern = key(..., "The Python regular expression to search the output for.")

    @property
    def needs_reference(self) -> bool:
        return False

    async def __call__(self, case: Case) -> Score:
        if await search(self.pattern, case.output):
            return correct(f"the reply matches the pattern {quote(self.pattern)}")
        return Score(0.0, [Remark("format", f"The reply must match the regular expression {quote(self.pattern)}.")])
