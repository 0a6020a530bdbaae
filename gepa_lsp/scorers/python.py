"""Scores with the user's own function."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.reference import is_blank, right_answer
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.settings import FunctionPath, Positive, key

_SHAPES = "Return a number, a bool, (score, feedback), or a dict with score and optionally feedback and objectives."


class PythonScorer(Scorer):
    type: Literal["python"] = key("python", "Your own function scores the output.")
    function: FunctionPath = key(..., 'The file and the function `score(output, example)`, as in "score.py:score".')
    timeout: Positive = key(60.0, "Seconds that the function may take for one row.")

    @property
    def needs_reference(self) -> bool:
        return False

    def faults(self) -> Iterator[tuple[str, str]]:
        """Its scale is the user's, so any threshold can work."""
        return iter(())

    async def unanswered(self, case: Case) -> Score:
        """Only the function knows what is lowest on its scale."""
        return await self(replace(case, output=""))

    async def __call__(self, case: Case) -> Score:
        score = read_score(await case.run_code(self.name or self.type, case.output))
        if score.feedback.strip():
            return score
        # Reflection can learn nothing from a bare number.
        hint = [] if score.value >= 1 or is_blank(case.expected) else [right_answer(case.expected)]
        return Score(score.value, [*hint, Remark("evidence", f"The score is {score.value:g}.")], score.objectives)


def read_score(returned: Any) -> Score:
    """What a user's function returned, be it a scorer or an evaluator. Raises `RowError`."""
    match returned:
        case {"score": value, **rest} if rest.keys() <= {"feedback", "objectives"}:
            feedback, objectives = rest.get("feedback"), rest.get("objectives") or {}
        case [value, feedback]:
            objectives = {}
        case value:
            feedback, objectives = None, {}
    if not isinstance(objectives, Mapping):
        raise RowError("The scorer's objectives must be a dict from names to numbers.")
    score = _finite(value, "score")
    named = {name: _finite(number, f"objective {name!r}") for name, number in objectives.items()}
    return Score(score, [] if feedback is None else [Remark("prose", as_text(feedback))], named)


def _finite(value: Any, what: str) -> float:
    if isinstance(value, int | float) and abs(value) <= sys.float_info.max:
        return float(value)
    raise RowError(f"The scorer's {what} is {excerpt(repr(value), 200)}, which is not a finite number. {_SHAPES}")
