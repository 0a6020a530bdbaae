"""Whether one text really beats another, judged on the same rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import NormalDist, fmean, stdev

from gepa_lsp.engine.task import Outcome
from gepa_lsp.runs.events import HeldOut, Tally

# A difference in later decimal places is the rounding of floats, not a gain.
_PLACES = 10


@dataclass(frozen=True, slots=True)
class Pair:
    """One row under the old text and the new. Rows that repeat each other have the same `gist`."""

    gist: str
    before: Outcome
    after: Outcome


def fair_rows(gists: Sequence[str], learned: Collection[str]) -> tuple[list[int], Tally]:
    """The test rows that can count: the first of each gist, unless the search could learn from it."""
    firsts = {gist: row for row, gist in reversed(list(enumerate(gists))) if gist not in learned}
    leaked = sum(gist in learned for gist in gists)
    return sorted(firsts.values()), Tally(leaked=leaked, repeated=len(gists) - leaked - len(firsts))


def compare(pairs: Iterable[Pair], tally: Tally, index: int = 0) -> HeldOut:
    """`tally` counts the rows that were left out already. With no row to go by, every figure is 0."""
    groups, failed_before = defaultdict(list), tally.failed_before
    for pair in pairs:
        if pair.before.error is None:
            groups[pair.gist].append(pair)
        else:
            failed_before += 1
    used = [pair for group in groups.values() for pair in group]
    tally = replace(tally, failed_before=failed_before, repeated=tally.repeated + len(used) - len(groups))
    if not used:
        return HeldOut(index, 0.0, 0.0, 0.0, 0.0, "inconclusive", 0, tally)

    seen = [side.score for pair in used for side in (pair.before, pair.after) if side.error is None]
    # Both are tied to the scores and not to 0, so that adding a constant changes nothing.
    width = max(max(seen) - min(seen), 1)
    failure = max(seen) - width
    before = [fmean(pair.before.score for pair in group) for group in groups.values()]
    after = [fmean(it.after.score if it.after.error is None else failure for it in group) for group in groups.values()]
    gains = [round(new - old, _PLACES) for old, new in zip(before, after, strict=True)]
    # Where the old text scored lowest too, an error would cost nothing. The lower bound takes each as a whole loss.
    failed = [any(pair.after.error is not None for pair in group) for group in groups.values()]
    worst = [-width if error else gain for gain, error in zip(gains, failed, strict=True)]
    low, high = _interval(gains, max(*before, *after) - min(*before, *after) or 1.0)
    low = min(low, _interval(worst, width)[0]) if any(failed) else low
    fixes, breaks = sum(gain > 0 for gain in worst), sum(gain < 0 for gain in worst)
    tally = replace(tally, fixes=fixes, breaks=breaks, failed_after=sum(failed))
    return HeldOut(
        index,
        fmean(before),
        fmean(after),
        low,
        high,
        "better" if low > 0 else "worse" if high < 0 else "inconclusive",
        len(gains),
        tally,
    )


def most_lost(test: HeldOut) -> float:
    """Its rows may all have moved a little, yet a row that it lacks may fail outright."""
    loss = test.before - test.after - _interval([0.0] * test.rows, 1.0)[0]
    return max(-test.low, min(loss, 1.0))


def _interval(gains: Sequence[float], span: float) -> tuple[float, float]:
    """Student's 95% interval on the mean gain. `span` is the range of the scores."""
    # Rows that all moved alike have no spread, yet the next row might differ. Two imagined rows, the largest change
    # taken each way, keep the interval open. On pass/fail scores this stays close to the exact sign test.
    largest = max(map(abs, gains)) or span
    gain, padded = fmean(gains), [*gains, largest, -largest]
    margin = _t_quantile(max(1, len(gains) - 1)) * stdev(padded) / sqrt(len(padded))
    return min(gain, max(-span, fmean(padded) - margin)), max(gain, min(span, fmean(padded) + margin))


def _t_quantile(freedom: int) -> float:
    """Student's 97.5% point by the Cornish-Fisher series: within 1% from 3 degrees of freedom."""
    z = NormalDist().inv_cdf(0.975)
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
