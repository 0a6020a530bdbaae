"""Combines several scorers into one score, and keeps each as a named objective."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from math import fsum

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.reference import is_blank, quote, right_answer


async def weighted(scorers: Sequence[Scorer], case: Case) -> Score:
    if len(scorers) == 1:
        return await _score(scorers[0], case)
    shares, remarks, objectives = [], [], {}
    for scorer in scorers:
        name = scorer.name or scorer.type
        try:
            score = await _score(scorer, case)
        except RowError as error:
            raise RowError(f"{name}: {error}") from None
        shares.append(scorer.weight * score.value)
        remarks += [replace(remark, scorer=name) for remark in score.remarks]
        objectives[name] = score.value
        objectives |= {f"{name}.{inner}": value for inner, value in score.objectives.items()}
    return Score(fsum(shares) / fsum(scorer.weight for scorer in scorers), remarks, objectives)


async def _score(scorer: Scorer, case: Case) -> Score:
    if not scorer.extract:
        return await scorer(case)
    if (answer := await asyncio.to_thread(scorer.answer_in, case.output)) is not None:
        return await scorer(replace(case, output=answer))
    score = await scorer.unanswered(case)
    form = Remark("format", f"The reply must give its answer so that it matches the pattern {quote(scorer.extract)}.")
    known = scorer.needs_reference and not is_blank(case.expected)
    hint = [right_answer(scorer.model_answer(case.expected, case.row))] if known else []
    return replace(score, remarks=[form, *hint, *score.remarks])
