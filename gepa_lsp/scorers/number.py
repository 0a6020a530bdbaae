"""Scores the number in an output."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import Field

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.notation import quantities
from gepa_lsp.scorers.reference import acceptable, correct, quote, quote_output, reference, right_answer
from gepa_lsp.text.paths import unpacked
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.settings import key


class Number(Scorer):
    type: Literal["number"] = key("number", "The number in the output is the expected one, within a tolerance.")
    tolerance: Annotated[float, Field(ge=0)] = key(0.0, "The largest difference that still passes.")
    relative: bool = key(False, "Whether `tolerance` is a share of the expected number.")

    def row_fault(self, expected: Any, row: Mapping[str, Any]) -> str | None:
        unread = [it for it in acceptable(unpacked(expected)) if _number(it) is None]
        if not unread:
            return None
        return f"The expected value {quote_output(as_text(unread[0]))} is not one number. Write it as in 1234.5."

    def model_answer(self, expected: Any, row: Mapping[str, Any]) -> Any:
        return acceptable(unpacked(expected))[0]

    async def __call__(self, case: Case) -> Score:
        if fault := self.row_fault(reference(case), case.row):
            raise RowError(fault)
        answers, given = acceptable(unpacked(case.expected)), quantities(case.output)
        wanted = [number for it in answers if (number := _number(it)) is not None]
        if not given:
            return Score(0.0, [right_answer(answers[0]), Remark("format", "The reply must give a number, in digits.")])
        right = [
            it.value is not None and any(abs(it.value - number) <= self._allowed(number) for number in wanted)
            for it in given
        ]
        if right[-1]:
            return correct(quote(case.expected))
        allowed = self._allowed(wanted[0])
        margin = f", and may be off by at most {float(min(allowed, Fraction(10**300))):.12g}" if allowed else ""
        read = f"The reply's answer was read as {excerpt(given[-1].written, 40)}{margin}."
        remarks = [right_answer(answers[0]), Remark("evidence", read)]
        if given[-1].value is None:
            remarks[1:] = [
                Remark("evidence", f"No number was read: {quote_output(given[-1].written)} is not one number."),
                Remark("format", "The answer must be one number, written as in 1234.5."),
            ]
        if any(right):
            remarks.append(Remark("format", "The answer must be the last number in the reply."))
        return Score(0.0, remarks)

    def _allowed(self, wanted: Fraction) -> Fraction:
        """Exactly, so that 1.1 is within 0.1 of 1."""
        return Fraction(str(self.tolerance)) * (abs(wanted) if self.relative else 1)


def _number(expected: Any) -> Fraction | None:
    found = quantities(as_text(expected))
    return found[0].value if len(found) == 1 else None
