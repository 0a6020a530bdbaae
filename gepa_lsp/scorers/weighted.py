"""Combines several scorers into one score, and keeps each as a named objective."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum

from gepa_lsp.scorers.base import Case, RowError, Score, Scorer


@dataclass(frozen=True, slots=True)
class Weighted:
    parts: Sequence[tuple[str, float, Scorer]]

    async def __call__(self, case: Case) -> Score:
        shares, lines, objectives = [], [], {}
        for name, weight, scorer in self.parts:
            try:
                score = await scorer(case)
            except RowError as error:
                raise RowError(f"{name}: {error}") from None
            shares.append(weight * score.value)
            lines += [f"{name}: {line}" for line in score.feedback.split("\n") if line]
            objectives[name] = score.value
            objectives |= {f"{name}.{inner}": value for inner, value in score.objectives.items()}
        return Score(fsum(shares) / fsum(weight for _, weight, _ in self.parts), "\n".join(lines), objectives)
