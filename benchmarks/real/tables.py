"""The results so far, as Markdown. Scores are in points: a mean over test rows, times 100."""

import json
from collections import defaultdict
from math import sqrt
from pathlib import Path
from statistics import fmean, variance
from typing import Any

from benchmarks.figures import table
from benchmarks.real.contenders import CONTENDERS

# By task, a contender's result for each seed.
Results = dict[str, list[dict[str, Any]]]


def tables(folder: Path) -> str:
    found: dict[str, Results] = {name: defaultdict(list) for name in CONTENDERS}
    for path in sorted(folder.glob("*/*/result.json")):
        found[path.parent.name.rpartition("-")[0]][path.parents[1].name].append(json.loads(path.read_text()))
    tasks = sorted({task for results in found.values() for task in results})
    rows = [
        [
            name,
            *(", ".join(f"{100 * fmean(run['scores']):.0f}" for run in results.get(task, [])) for task in tasks),
            f"{fmean(fmean(_row_means(runs)) for runs in results.values()) * 100:.1f}",
            *(lead(results, found[rival]) if rival != name else "" for rival in ("library", "pasted")),
            *(_mean(results, measure) for measure in ("metric_calls", "first_gain", "reflection_tokens", "characters")),
        ]
        for name, results in found.items()
        if results
    ]
    last = [
        "Mean",
        "Over the library",
        "Over pasted",
        "Metric calls",
        "First gain at",
        "Reflection tokens",
        "Characters",
    ]
    return table(["", *tasks, *last], rows)


def lead(ours: Results, theirs: Results) -> str:
    """With a standard error that adds the luck of the search, from the seeds, to that of the test rows."""
    gains, variances = [], []
    for task in ours.keys() & theirs.keys():
        rows = [a - b for a, b in zip(_row_means(ours[task]), _row_means(theirs[task]), strict=True)]
        means = ([fmean(run["scores"]) for run in runs] for runs in (ours[task], theirs[task]))
        gains.append(fmean(rows))
        variances.append(sum(variance(values) / len(values) for values in (rows, *means) if len(values) > 1))
    return f"{100 * fmean(gains):+.1f} ± {100 * sqrt(sum(variances)) / len(gains):.1f}" if gains else ""


def _row_means(runs: list[dict[str, Any]]) -> list[float]:
    return [*map(fmean, zip(*(run["scores"] for run in runs), strict=True))]


def _mean(results: Results, measure: str) -> str:
    values = [run[measure] for runs in results.values() for run in runs if run[measure] is not None]
    return f"{fmean(values):,.0f}" if values else ""
