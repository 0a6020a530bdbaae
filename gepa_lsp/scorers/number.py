"""Scores the number in an output."""

import re
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.reference import correct, quote, reference, right_answer
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.settings import key

# A hyphen after a word or a number, as in "3-5", is no minus sign.
_NUMBER = re.compile(
    r"(?P<minus>(?<!\w)[-−])?[$€£¥]?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)(?P<exponent>[eE][-+]?\d{1,3})?"
)


class Number(Scorer):
    type: Literal["number"] = key("number", "The number in the output is the expected one, within a tolerance.")
    tolerance: Annotated[float, Field(ge=0)] = key(0.0, "The largest difference that still passes.")
    relative: bool = key(False, "Whether `tolerance` is a share of the expected number.")

    async def __call__(self, case: Case) -> Score:
        expected = reference(case)
        references = _numbers(as_text(expected))
        if len(references) != 1:
            raise RowError(f"The expected value {quote(expected)} is not one number. Write it as in 1234.5.")
        wanted, given = references[0], _numbers(case.output)
        if not given:
            return Score(0.0, [right_answer(expected), Remark("format", "The reply must give a number, in digits.")])
        # In decimal, so that 1.1 is within 0.1 of 1.
        allowed = Decimal(str(self.tolerance)) * (abs(wanted) if self.relative else 1)
        right = [abs(number - wanted) <= allowed for number in given]
        if right[-1]:
            return correct(quote(expected))
        margin = f", and may be off by at most {allowed.normalize():f}" if allowed else ""
        read = f"The reply's answer was read as {excerpt(str(given[-1]), 40)}{margin}."
        remarks = [right_answer(expected), Remark("evidence", read)]
        if any(right):
            remarks.append(Remark("format", "The answer must be the last number in the reply."))
        return Score(0.0, remarks)


def _numbers(text: str) -> list[Decimal]:
    return [
        Decimal(("-" if minus else "") + digits.replace(",", "") + exponent)
        for minus, digits, exponent in _NUMBER.findall(text)
    ]
