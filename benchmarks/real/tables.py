"""The results so far, as Markdown. Scores are in points: a mean over rows, times 100."""

import json
from collections import defaultdict
from itertools import cycle
from math import sqrt
from pathlib import Path
from statistics import fmean, variance
from typing import Any

from benchmarks.figures import table
from benchmarks.real.contenders import CONTENDERS

RESULT_FILES = {"test": "result.json", "val": "result-val.json"}
_COSTS = {"metric_calls": "Metric calls", "reflection_tokens": "Reflection tokens", "characters": "Characters"}
_RIVALS = {"library": "Over the library", "pasted": "Over pasted"}

# By task and then by seed.
Results = dict[str, dict[int, dict[str, Any]]]


def tables(folder: Path, split: str = "test") -> str:
    found: dict[str, Results] = {name: defaultdict(dict) for name in CONTENDERS}
    for path in sorted(folder.glob(f"*/*/{RESULT_FILES[split]}")):
        name, _, seed = path.parent.name.rpartition("-")
        found[name][path.parents[1].name][int(seed)] = json.loads(path.read_text())
    tasks = sorted({task for results in found.values() for task in results})
    # A mean over fewer tasks would not compare with the others.
    whole = {name: results for name, results in found.items() if results and len(results) == len(tasks)}
    scores = [
        [
            name,
            *(", ".join(f"{_points(run):.0f}" for run in results.get(task, {}).values()) for task in tasks),
            f"{fmean(fmean(map(_points, runs.values())) for runs in results.values()):.1f}" if name in whole else "",
            *(lead(results, whole[it]) if it != name and {it, name} <= whole.keys() else "" for it in _RIVALS),
        ]
        for name, results in found.items()
        if results
    ]
    costs = [
        [name, *(f"{_mean(results, cost):,.0f}" for cost in _COSTS), _first_gain(results)]
        for name, results in whole.items()
    ]
    return "\n\n".join(
        [
            table(["", *tasks, "Mean", *_RIVALS.values()], scores),
            table(["", *_COSTS.values(), "Calls to a first validated gain"], costs),
        ]
    )


def lead(ours: Results, theirs: Results) -> str:
    """With a standard error that adds the luck of the search, from the seeds, to that of the rows.

    Runs are paired by seed, since a shortened prompt is made from the library's winner of the same seed.
    """
    gains, variances = [], []
    for task in ours:
        mine, other = ours[task], theirs[task]
        if len(mine) > 1 < len(other):
            mine, other = ({seed: runs[seed] for seed in mine if seed in other} for runs in (mine, other))
        pairs = zip(range(max(len(mine), len(other))), cycle(mine.values()), cycle(other.values()))
        by_seed = [[a - b for a, b in zip(one["scores"], two["scores"], strict=True)] for _, one, two in pairs]
        seeds, rows = [*map(fmean, by_seed)], [*map(fmean, zip(*by_seed, strict=True))]
        gains.append(fmean(rows))
        variances.append(sum(variance(values) / len(values) for values in (rows, seeds) if len(values) > 1))
    return f"{100 * fmean(gains):+.1f} ± {100 * sqrt(sum(variances)) / len(gains):.1f}"


def _points(run: dict[str, Any]) -> float:
    return 100 * fmean(run["scores"])


def _mean(results: Results, measure: str) -> float:
    return fmean(fmean(run[measure] for run in runs.values()) for runs in results.values())


def _first_gain(results: Results) -> str:
    runs = [run for runs in results.values() for run in runs.values()]
    if not (calls := [run["first_gain"] for run in runs if run["first_gain"]]):
        return ""
    span = f"{min(calls)} to {max(calls)}" if min(calls) < max(calls) else str(calls[0])
    return span if len(calls) == len(runs) else f"{span}, in {len(calls)} of {len(runs)} runs"
