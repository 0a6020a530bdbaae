"""Combines several scorers into one score, and keeps each as a named objective."""

from collections.abc import Sequence
from dataclasses import replace
from math import fsum

from gepa_lsp.scorers.base import Case, RowError, Score, Scorer


async def weighted(scorers: Sequence[Scorer], case: Case) -> Score:
    if len(scorers) == 1:
        return await scorers[0](case)
    shares, remarks, objectives = [], [], {}
    for scorer in scorers:
        name = scorer.name or scorer.type
        try:
            score = await scorer(case)
        except RowError as error:
            raise RowError(f"{name}: {error}") from None
        shares.append(scorer.weight * score.value)
        remarks += [replace(remark, scorer=name) for remark in score.remarks]
        objectives[name] = score.value
        objectives |= {f"{name}.{inner}": value for inner, value in score.objectives.items()}
    return Score(fsum(shares) / fsum(scorer.weight for scorer in scorers), remarks, objectives)
