"""Scores whether an output's length is within limits."""

from dataclasses import dataclass
from typing import Literal

from gepa_lsp.scorers.base import Case, Score


@dataclass(frozen=True, slots=True)
class Length:
    min: int | None = None
    max: int | None = None
    unit: Literal["characters", "words"] = "characters"

    async def __call__(self, case: Case) -> Score:
        size = len(case.output.split() if self.unit == "words" else case.output.strip())
        if self.min is not None and size < self.min:
            return Score(0.0, f"The reply must have at least {self.min} {self.unit}, but has {size}.")
        if self.max is not None and size > self.max:
            return Score(0.0, f"The reply must have at most {self.max} {self.unit}, but has {size}.")
        return Score(1.0, f"The length is right: {size} {self.unit}.")
