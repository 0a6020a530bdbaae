"""Scores whether an output's length is within limits."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, Score, Scorer
from gepa_lsp.text.settings import Count, key


class Length(Scorer):
    type: Literal["length"] = key("length", "The output's length is within limits.")
    min: Annotated[int, Field(ge=0)] | None = key(None, "The shortest output that passes.")
    max: Count | None = key(None, "The longest output that passes.")
    unit: Literal["characters", "words"] = key("characters", "What `min` and `max` count.")

    @property
    def needs_reference(self) -> bool:
        return False

    def faults(self) -> Iterator[tuple[str, str]]:
        if self.min is None and self.max is None:
            yield "type", "A `length` scorer needs `min`, `max` or both. Add one."
        if self.min and self.max and self.min > self.max:
            yield "min", "`min` is above `max`, so no output can pass. Swap them."
        yield from super().faults()

    async def __call__(self, case: Case) -> Score:
        size = len(case.output.split() if self.unit == "words" else case.output.strip())
        if self.min is not None and size < self.min:
            return Score(
                0.0, [Remark("format", f"The reply must have at least {self.min} {self.unit}, but has {size}.")]
            )
        if self.max is not None and size > self.max:
            return Score(
                0.0, [Remark("format", f"The reply must have at most {self.max} {self.unit}, but has {size}.")]
            )
        return Score(1.0, [Remark("evidence", f"The length is right: {size} {self.unit}.")])
