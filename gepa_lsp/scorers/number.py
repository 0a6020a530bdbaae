"""Scores the number in an output."""

import re
from dataclasses import dataclass
from decimal import Decimal

from gepa_lsp.scorers.base import Case, RowError, Score
from gepa_lsp.scorers.reference import quote, reference, right_answer
from gepa_lsp.text.plain import as_text, excerpt

# A hyphen after a word or a number, as in "3-5", is no minus sign.
_NUMBER = re.compile(
    r"(?P<minus>(?<!\w)[-−])?[$€£¥]?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)(?P<exponent>[eE][-+]?\d{1,3})?"
)


@dataclass(frozen=True, slots=True)
class Number:
    tolerance: float = 0.0
    relative: bool = False

    async def __call__(self, case: Case) -> Score:
        expected = reference(case)
        references = _numbers(as_text(expected))
        if len(references) != 1:
            raise RowError(f"The expected value {quote(expected)} is not one number. Write it as in 1234.5.")
        wanted, given = references[0], _numbers(case.output)
        if not given:
            return Score(0.0, f"{right_answer(expected)}\nThe reply must give a number, in digits.")
        # In decimal, so that 1.1 is within 0.1 of 1.
        allowed = Decimal(str(self.tolerance)) * (abs(wanted) if self.relative else 1)
        right = [abs(number - wanted) <= allowed for number in given]
        if right[-1]:
            return Score(1.0, f"Correct: {quote(expected)}.")
        margin = f", and may be off by at most {allowed.normalize():f}" if allowed else ""
        lines = [right_answer(expected), f"The reply's answer was read as {excerpt(str(given[-1]), 40)}{margin}."]
        if any(right):
            lines.append("The answer must be the last number in the reply.")
        return Score(0.0, "\n".join(lines))


def _numbers(text: str) -> list[Decimal]:
    return [
        Decimal(("-" if minus else "") + digits.replace(",", "") + exponent)
        for minus, digits, exponent in _NUMBER.findall(text)
    ]
