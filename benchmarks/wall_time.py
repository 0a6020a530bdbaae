"""True score against the clock, with both sides calling the simulated endpoint on loopback through LiteLLM."""

import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from math import inf
from statistics import fmean

from benchmarks.contenders import LIBRARY, LIBRARY_8, LIBRARY_PARALLEL, SLOTS, THRIFTY, run
from benchmarks.figures import Curve, score_at, table, verdict
from gepa_lsp.models.open import preload
from tests.support.simulated_model import WORLDS, Endpoint, Shape, World

LATENCY = 0.3
CONTENDERS = (LIBRARY, LIBRARY_8, LIBRARY_PARALLEL, THRIFTY)


@dataclass(frozen=True)
class Timing:
    """Seconds count from the first request. `floor` is the total call time divided by the slots."""

    curve: Curve
    seconds: float
    floor: float


def time_one(contender: str, shape: Shape, seed: int, latency: float = LATENCY) -> Timing:
    world = World(shape, seed)
    with Endpoint(world, latency).start() as endpoint:
        seen = run(contender, world, shape.budget, endpoint.url)
        endpoint.shutdown()
    assert endpoint.peak <= SLOTS
    start = endpoint.first_request
    curve = [(leader.time - start, world.true_score(leader.prompt)) for leader in seen.leaders]
    busy = latency * (endpoint.calls["task"] + 10 * endpoint.calls["reflection"])
    return Timing(curve, endpoint.last_reply - start, busy / SLOTS)


def warm_up() -> None:
    """LiteLLM's import and its first calls are slow for both sides, and are left out."""
    preload()
    for contender in (LIBRARY, THRIFTY):
        time_one(contender, Shape(topics=4, train=3, val=3, budget=12), 0, latency=0)


def time_to(score: float, timings: Sequence[Timing]) -> float:
    """When the mean over the seeds first reaches `score`."""
    moments = sorted(moment for timing in timings for moment, _ in timing.curve)
    return next((now for now in moments if fmean(score_at(each.curve, now) for each in timings) >= score), inf)


def sections(seeds: range) -> dict[str, str]:
    # By contender: one figure per world.
    reached, seconds, floors = ({contender: [] for contender in CONTENDERS} for _ in range(3))
    # A run mostly waits, so the seeds run side by side, each in a process of its own.
    with ProcessPoolExecutor(len(seeds), initializer=warm_up) as pool:
        for name, shape in WORLDS.items():
            for contender in CONTENDERS:
                print(f"time: {name}, {contender}", file=sys.stderr)
                timings = list(pool.map(time_one, repeat(contender), repeat(shape), seeds))
                if contender == LIBRARY:
                    goal = fmean(timing.curve[-1][1] for timing in timings)
                reached[contender].append(time_to(goal, timings))
                seconds[contender].append(fmean(timing.seconds for timing in timings))
                floors[contender].append(fmean(timing.floor for timing in timings))

    rows = []
    for contender in CONTENDERS:
        waits, wholes, least = ([*by[contender], fmean(by[contender])] for by in (reached, seconds, floors))
        rows += [
            [
                contender,
                "to the library's default score",
                *("never" if wait == inf else f"{wait:.0f} s" for wait in waits),
            ],
            ["", "whole run (× floor)", *(f"{a:.0f} s ({a / b:.1f}×)" for a, b in zip(wholes, least, strict=True))],
        ]
    rival = min((contender for contender in CONTENDERS if contender != THRIFTY), key=lambda it: sum(reached[it]))
    ours, theirs = fmean(reached[THRIFTY]), fmean(reached[rival])
    over = sum(seconds[THRIFTY]) / sum(floors[THRIFTY])
    targets = [
        [
            f"thrifty: time to the library's default score, against {rival}",
            "3× sooner",
            f"{ours:.0f} s against {theirs:.0f} s",
            verdict(theirs >= 3 * ours),
        ],
        ["thrifty: whole run against the floor", "at most 2×", f"{over:.2f}×", verdict(over <= 2)],
    ]
    return {
        "times": table(["", "Time", *WORLDS, "Mean"], rows),
        "time targets": table(["What", "Target", "Measured", ""], targets),
    }
