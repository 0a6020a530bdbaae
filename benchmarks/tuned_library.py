"""Thrifty against the library at its best minibatch size."""

from dataclasses import replace
from statistics import fmean

from benchmarks.contenders import MINIBATCHES, THRIFTY
from benchmarks.figures import table, verdict, with_error
from benchmarks.quality import Trials, by_seed, measure
from tests.support.simulated_model import WORLDS

BUDGETS = {"whole budget": 1, "⅓ budget": 3}


def mean(trials: Trials, contender: str, name: str = "score") -> float:
    return fmean(by_seed(trials, contender, name))


def sweep_table(results: dict[str, Trials]) -> str:
    def cells(trials: Trials, contender: str) -> list[str]:
        calls, tokens = (mean(trials, contender, name) for name in ("calls", "tokens"))
        return [with_error(by_seed(trials, contender)), f"{calls:,.0f}", f"{tokens:,.0f}"]

    header = [title for budget in results for title in (f"Score, {budget}", "Metric calls", "Reflection tokens")]
    rows = (
        [contender, *(cell for trials in results.values() for cell in cells(trials, contender))]
        for contender in (*MINIBATCHES, THRIFTY)
    )
    return table(["", *header], rows)


def targets_table(results: dict[str, Trials]) -> str:
    rows = []
    for budget, trials in results.items():
        _, best = max((mean(trials, contender), contender) for contender in MINIBATCHES)
        ours, theirs = (mean(trials, contender) for contender in (THRIFTY, best))
        what = f"thrifty, {budget}: score over {best}"
        rows.append([what, "at least +0.05", f"{ours:.3f} against {theirs:.3f}", verdict(ours - theirs >= 0.05)])
    return table(["What", "Target", "Measured", ""], rows)


def sections(seeds: range) -> dict[str, str]:
    results = {}
    for budget, divisor in BUDGETS.items():
        shapes = {name: replace(shape, budget=shape.budget // divisor) for name, shape in WORLDS.items()}
        results[budget] = measure(shapes, (*MINIBATCHES, THRIFTY), seeds)
    return {"minibatches": sweep_table(results), "minibatch targets": targets_table(results)}
