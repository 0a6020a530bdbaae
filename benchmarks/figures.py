"""Means, curves and tables."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import fmean, stdev

# Where the best prompt changed, in calls or seconds, and its true score from then on.
Curve = Sequence[tuple[float, float]]


def standard_error(values: Sequence[float]) -> float:
    return stdev(values) / sqrt(len(values))


def with_error(values: Sequence[float], sign: str = "") -> str:
    return f"{fmean(values):{sign}.3f} ± {standard_error(values):.3f}"


def score_at(curve: Curve, place: float) -> float:
    """Until the seed has been scored, it is the best prompt all the same."""
    return next((score for start, score in reversed(curve) if start <= place), curve[0][1])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"
