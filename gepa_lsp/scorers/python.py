"""Scores with the user's own function."""

import sys
from dataclasses import dataclass
from typing import Any

from gepa_lsp.scorers.base import Case, RowError, Score
from gepa_lsp.scorers.reference import is_blank, right_answer
from gepa_lsp.scorers.usercode import UserCode
from gepa_lsp.text.plain import as_text, excerpt

_SHAPES = "Return a number, a bool, (score, feedback), or a dict with score and optionally feedback and objectives."


@dataclass(frozen=True, slots=True)
class PythonScorer:
    code: UserCode

    async def __call__(self, case: Case) -> Score:
        match await self.code.score(case.output, case.row):
            case {"score": value, **rest} if rest.keys() <= {"feedback", "objectives"}:
                feedback, objectives = rest.get("feedback"), rest.get("objectives") or {}
            case [value, feedback]:
                objectives = {}
            case value:
                feedback, objectives = None, {}
        if not isinstance(objectives, dict):
            raise RowError("The scorer's objectives must be a dict from names to numbers.")
        score = _finite(value, "score")
        named = {name: _finite(number, f"objective {name!r}") for name, number in objectives.items()}
        if is_blank(feedback):
            # Reflection can learn nothing from a bare number.
            hint = "" if score >= 1 or is_blank(case.expected) else f"{right_answer(case.expected)}\n"
            feedback = f"{hint}The score is {score:g}."
        return Score(score, as_text(feedback), named)


def _finite(value: Any, what: str) -> float:
    if isinstance(value, int | float) and abs(value) <= sys.float_info.max:
        return float(value)
    raise RowError(f"The scorer's {what} is {excerpt(repr(value), 200)}, which is not a finite number. {_SHAPES}")
