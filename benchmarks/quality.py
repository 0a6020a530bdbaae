"""True score against metric calls, with the simulated models in-process."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from benchmarks.contenders import CLASSIC, LIBRARY, LIBRARY_8, LIBRARY_PARALLEL, THRIFTY, THRIFTY_THIRD, run
from benchmarks.figures import Curve, score_at, standard_error, table, verdict, with_error
from tests.support.simulated_model import WORLDS, Shape, World

CONTENDERS = (LIBRARY, LIBRARY_8, LIBRARY_PARALLEL, CLASSIC, THRIFTY_THIRD, THRIFTY)
# A check that the rules carry over: nothing was tuned on these.
OTHER_WORLDS = {
    "weak reflection": Shape(topics=24, train=80, val=50, budget=500, learns=0.2, harms=0.4, forgets=0.08),
    "forgetful reflection": Shape(topics=24, train=80, val=50, budget=500, forgets=0.2, dilution=0.012),
    "noisy labels": Shape(topics=16, train=60, val=40, budget=400, obeys=0.75, mislabelled=0.12),
    "good seed": Shape(topics=30, train=120, val=60, budget=600, known=0.8),
    "12 validation rows": Shape(topics=20, train=100, val=12, budget=300),
    "12 training rows": Shape(topics=10, train=12, val=40, budget=400),
}


@dataclass(frozen=True)
class Trial:
    curve: Curve
    score: float
    calls: int
    reflections: int
    tokens: int


# By contender, then by world, then by seed.
Trials = Mapping[str, Mapping[str, Sequence[Trial]]]


def compete(world: World, contenders: Iterable[str], curves: bool = False) -> dict[str, Trial]:
    """The library's defaults must come before classic, which is to spend as much as they really did."""
    trials: dict[str, Trial] = {}
    true_score = cache(world.true_score)
    for contender in contenders:
        # Under a hard cap, half an iteration's worst case goes unspent on average.
        budget = trials[LIBRARY].calls + (world.shape.val + 6) // 2 if contender == CLASSIC else world.shape.budget
        seen = run(contender, world, budget)
        curve = [(leader.calls, true_score(leader.prompt)) for leader in seen.leaders[0 if curves else -1 :]]
        trials[contender] = Trial(curve, curve[-1][1], seen.calls, seen.reflections, seen.tokens)
    return trials


def measure(shapes: Mapping[str, Shape], contenders: Sequence[str], seeds: range, curves: bool = False) -> Trials:
    trials: dict[str, dict[str, list[Trial]]] = {contender: {} for contender in contenders}
    for name, shape in shapes.items():
        print(f"quality: {name}", file=sys.stderr)
        for seed in seeds:
            for contender, trial in compete(World(shape, seed), contenders, curves).items():
                trials[contender].setdefault(name, []).append(trial)
    return trials


def by_seed(trials: Trials, contender: str, measure: str = "score") -> list[float]:
    """Each seed's mean over the worlds."""
    return [fmean(getattr(trial, measure) for trial in seed) for seed in zip(*trials[contender].values(), strict=True)]


def lead(trials: Trials, contender: str, rival: str) -> list[float]:
    return [ours - theirs for ours, theirs in zip(by_seed(trials, contender), by_seed(trials, rival), strict=True)]


def scores_table(trials: Trials) -> str:
    def row(contender: str) -> list[str]:
        scores = [with_error([trial.score for trial in world]) for world in trials[contender].values()]
        calls, reflections, tokens = (
            fmean(by_seed(trials, contender, name)) for name in ("calls", "reflections", "tokens")
        )
        return [
            contender,
            *scores,
            with_error(by_seed(trials, contender)),
            f"{calls:.0f}",
            f"{reflections:.1f}",
            f"{tokens:,.0f}",
        ]

    worlds = [f"{name} ({shape.budget:,})" for name, shape in WORLDS.items()]
    return table(["", *worlds, "Mean", "Metric calls", "Reflections", "Reflection tokens"], map(row, trials))


def targets_table(trials: Trials) -> str:
    """Thrifty's targets are in `tuned_library`, since its rival is the library's best setting."""
    gains = lead(trials, CLASSIC, LIBRARY)
    level = fmean(gains) >= -2 * standard_error(gains)
    row = [f"{CLASSIC}: score over {LIBRARY}", "no worse, within 2 standard errors", with_error(gains, "+")]
    return table(["What", "Target", "Measured", ""], [[*row, verdict(level)]])


def other_worlds_table(trials: Trials) -> str:
    rows = (
        [
            f"{name} ({shape.budget})",
            *(with_error([trial.score for trial in worlds[name]]) for worlds in trials.values()),
        ]
        for name, shape in OTHER_WORLDS.items()
    )
    return table(["World (budget)", *trials], rows)


def plot(trials: Trials, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3.8), layout="constrained")
    for axes, (name, shape) in zip(figure.subplots(1, len(WORLDS), sharey=True), WORLDS.items(), strict=True):
        for contender, worlds in trials.items():
            places = range(round(fmean(trial.calls for trial in worlds[name])) + 1)
            scores = [[score_at(trial.curve, place) for trial in worlds[name]] for place in places[:-1]]
            scores.append([trial.score for trial in worlds[name]])
            means, errors = list(map(fmean, scores)), list(map(standard_error, scores))
            [line] = axes.plot(
                places, means, "--" if "library" in contender else "-", marker="o", markevery=[-1], label=contender
            )
            band = ([mean + side * error for mean, error in zip(means, errors, strict=True)] for side in (-1, 1))
            axes.fill_between(places, *band, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set(title=f"{name} (budget {shape.budget:,})", xlabel="metric calls")
    figure.axes[0].set_ylabel("true score of the best prompt (simulated)")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(trials), frameon=False
    )
    figure.savefig(path, dpi=100)


def sections(seeds: range, picture: Path) -> dict[str, str]:
    trials = measure(WORLDS, CONTENDERS, seeds, curves=True)
    plot(trials, picture)
    others = measure(OTHER_WORLDS, (LIBRARY, LIBRARY_8, THRIFTY_THIRD, THRIFTY), seeds)
    return {
        "scores": scores_table(trials),
        "score targets": targets_table(trials),
        "other worlds": other_worlds_table(others),
    }
