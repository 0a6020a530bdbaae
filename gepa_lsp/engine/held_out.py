"""Whether one text really beats another, judged on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist, fmean, stdev
from typing import Literal


@dataclass(frozen=True, slots=True)
class Comparison:
    """Two mean scores, and a paired 95% interval on the gain."""

    before: float
    after: float
    low: float
    high: float
    verdict: Literal["better", "worse", "inconclusive"]


def compare(before: Sequence[float], after: Sequence[float]) -> Comparison:
    """Takes the scores of the same rows, in the same order; there must be at least one."""
    gains = [new - old for old, new in zip(before, after, strict=True)]
    gain = fmean(gains)
    span = float(max(0, *before, *after) - min(0, *before, *after)) or 1.0
    # Rows that all moved alike have no spread, yet the next row might differ. Two imagined rows, the largest
    # gain and the largest loss, keep the interval open. On pass/fail scores this stays close to the exact sign test.
    padded = [*gains, span, -span]
    margin = _t_quantile(max(1, len(gains) - 1)) * stdev(padded) / sqrt(len(padded))
    low = max(-span, min(gain, fmean(padded) - margin))
    high = min(span, max(gain, fmean(padded) + margin))
    return Comparison(
        fmean(before), fmean(after), low, high, "better" if low > 0 else "worse" if high < 0 else "inconclusive"
    )


def _t_quantile(freedom: int) -> float:
    """Student's 97.5% point by the Cornish-Fisher series: within 1% from 3 degrees of freedom."""
    z = NormalDist().inv_cdf(0.975)
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
