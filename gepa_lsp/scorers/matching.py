"""Scorers that look for given text in the output."""

import asyncio
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import regex
from pydantic import AfterValidator

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.json_fields import same_json
from gepa_lsp.scorers.reference import comparable, correct, quote, quote_output, reference, right_answer
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.settings import Text, key

_QUOTED = re.compile(r"""["'`“‘«„](.+)["'`”’»“]""", re.DOTALL)
REGEX_SECONDS = 3.0


class _TextScorer(Scorer):
    case_sensitive: bool = key(False, "Whether letter case counts.")
    value: Text | None = key(None, "The text to look for instead of the expected column. It may hold `{{column}}`.")

    @property
    def needs_reference(self) -> bool:
        return self.value is None

    @property
    def templates(self) -> Mapping[str, str]:
        return {"value": self.value} if self.value else {}


class Exact(_TextScorer):
    type: Literal["exact"] = key(
        "exact", "The output is the expected value, apart from outer spaces, quotes and a full stop."
    )

    async def __call__(self, case: Case) -> Score:
        expected = reference(case, self.value)
        wanted, given = self._bare(expected), self._bare(case.output)
        if given == wanted or (not isinstance(expected, str) and same_json(expected, case.output)):
            return correct(quote(expected))
        output, words = quote_output(case.output), len(wanted.split())
        shape = "one word only" if words == 1 else "the answer alone, with no other words"
        alone = Remark("format", f"The reply must be {shape}.")
        if given.casefold() == wanted.casefold():
            evidence = f"The reply {output} differs from {quote(expected)} in letter case."
            return Score(0.0, [Remark("evidence", evidence), Remark("format", "Letter case must match.")])
        if re.search(rf"(?<!\w){re.escape(wanted)}(?!\w)", given):
            return Score(
                0.0, [Remark("evidence", f"The reply {output} has {quote(expected)} among other words."), alone]
            )
        # A reply this much longer is a sentence, not another answer.
        wordy = len(given.split()) > 2 * words + 1
        return Score(0.0, [right_answer(expected), Remark("evidence", f"The reply was {output}."), *[alone] * wordy])

    def _bare(self, value: Any) -> str:
        text = _without_stop(comparable(as_text(value), self.case_sensitive))
        quoted = _QUOTED.fullmatch(text)
        return _without_stop(quoted[1].strip()) if quoted else text


def _without_stop(text: str) -> str:
    return text.removesuffix(".").removesuffix("。").rstrip() or text


class Contains(_TextScorer):
    type: Literal["contains"] = key("contains", "The output holds the expected value.")
    at: Literal["start", "end"] | None = key(None, "Where in the output the value must be. Default: anywhere.")

    async def __call__(self, case: Case) -> Score:
        expected = reference(case, self.value)
        wanted, given = (comparable(text, self.case_sensitive) for text in (as_text(expected), case.output))
        demand, met = {
            None: ("contain", wanted in given),
            "start": ("start with", given.startswith(wanted)),
            "end": ("end with", given.endswith(wanted)),
        }[self.at]
        if met:
            return correct(f"the reply does {demand} {quote(expected)}")
        if self.value is None and self.at is None:
            return Score(0.0, [right_answer(expected)])
        return Score(0.0, [Remark("format", f"The reply must {demand} {quote(expected)}.")])


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return value


class Regex(Scorer):
    type: Literal["regex"] = key("regex", "The output matches a regular expression.")
    pattern: Annotated[Text, AfterValidator(_pattern)] = key(
        ..., "The Python regular expression to search the output for."
    )

    @property
    def needs_reference(self) -> bool:
        return False

    async def __call__(self, case: Case) -> Score:
        try:
            # Unlike `re`, this library can stop a pattern that backtracks without end.
            found = await asyncio.to_thread(regex.search, self.pattern, case.output, timeout=REGEX_SECONDS)
        except TimeoutError:
            raise RowError(
                f"The pattern took over {REGEX_SECONDS:g} s on this output. Remove nested repeats such as (a+)+."
            ) from None
        if found:
            return correct(f"the reply matches the pattern {quote(self.pattern)}")
        return Score(0.0, [Remark("format", f"The reply must match the regular expression {quote(self.pattern)}.")])
