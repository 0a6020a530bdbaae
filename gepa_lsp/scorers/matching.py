"""Scorers that look for given text in the output."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from gepa_lsp.scorers.base import Case, RowError, Score
from gepa_lsp.scorers.json_fields import same_json
from gepa_lsp.scorers.reference import comparable, quote, quote_output, reference, right_answer
from gepa_lsp.scorers.usercode import TimedOut, UserCode
from gepa_lsp.text.plain import as_text

_QUOTED = re.compile(r"""["'`“‘«„](.+)["'`”’»“]""", re.DOTALL)
REGEX_SECONDS = 3.0
_SEARCH = "import re\ndef search(output, row): return bool(re.search(row['pattern'], output))"


@dataclass(frozen=True, slots=True)
class Exact:
    case_sensitive: bool = False
    value: str | None = None

    async def __call__(self, case: Case) -> Score:
        expected = reference(case, self.value)
        wanted, given = self._bare(expected), self._bare(case.output)
        if given == wanted or (not isinstance(expected, str) and same_json(expected, case.output)):
            return Score(1.0, f"Correct: {quote(expected)}.")
        output, words = quote_output(case.output), len(wanted.split())
        alone = f"The reply must be {'one word only' if words == 1 else 'the answer alone, with no other words'}."
        if given.casefold() == wanted.casefold():
            lines = [f"The reply {output} differs from {quote(expected)} in letter case.", "Letter case must match."]
        elif re.search(rf"(?<!\w){re.escape(wanted)}(?!\w)", given):
            lines = [f"The reply {output} has {quote(expected)} among other words.", alone]
        else:
            lines = [right_answer(expected), f"The reply was {output}."]
            # This much longer, it is no rival answer but a sentence.
            if len(given.split()) > 2 * words + 1:
                lines.append(alone)
        return Score(0.0, "\n".join(lines))

    def _bare(self, value: Any) -> str:
        text = _without_stop(comparable(as_text(value), self.case_sensitive))
        quoted = _QUOTED.fullmatch(text)
        return _without_stop(quoted[1].strip()) if quoted else text


def _without_stop(text: str) -> str:
    return text.removesuffix(".").removesuffix("。").rstrip() or text


@dataclass(frozen=True, slots=True)
class Contains:
    case_sensitive: bool = False
    value: str | None = None
    at: Literal["start", "end"] | None = None

    async def __call__(self, case: Case) -> Score:
        expected = reference(case, self.value)
        wanted, given = (comparable(text, self.case_sensitive) for text in (as_text(expected), case.output))
        demand, met = {
            None: ("contain", wanted in given),
            "start": ("start with", given.startswith(wanted)),
            "end": ("end with", given.endswith(wanted)),
        }[self.at]
        if met:
            return Score(1.0, f"Correct: the reply does {demand} {quote(expected)}.")
        if self.value is None and self.at is None:
            return Score(0.0, right_answer(expected))
        return Score(0.0, f"The reply must {demand} {quote(expected)}.")


class Regex:
    """Searches in a child process, since nothing else can stop a pattern that backtracks without end.

    The process starts with the first row, and ends with an `async with` block or else with ours.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        here = Path(__file__).parent
        self._search = UserCode(sys.executable, here / "regex", "search", _SEARCH, REGEX_SECONDS, here, processes=2)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._search.__aexit__()

    async def __call__(self, case: Case) -> Score:
        try:
            found = await self._search.score(case.output, {"pattern": self._pattern})
        except TimedOut:
            raise RowError(
                f"The pattern took over {REGEX_SECONDS:g} s on this output. Remove nested repeats such as (a+)+."
            ) from None
        if found:
            return Score(1.0, f"Correct: the reply matches the pattern {quote(self._pattern)}.")
        return Score(0.0, f"The reply must match the regular expression {quote(self._pattern)}.")
