"""The benchmark's comparisons, cut down: each seed plays one of the worlds, with fewer unseen tickets."""

from itertools import cycle
from statistics import fmean

import pytest

from benchmarks.contenders import CLASSIC, LIBRARY, THRIFTY
from benchmarks.figures import standard_error
from benchmarks.quality import compete
from tests.support.simulated_model import WORLDS, World


def play(seeds, ours):
    """The mean ratio of calls spent, and the gain over the library on each seed."""
    worlds = [World(shape, seed) for seed, shape in zip(range(seeds), cycle(WORLDS.values()))]
    for world in worlds:
        del world.unseen[200:]
    trials = [compete(world, (LIBRARY, ours)) for world in worlds]
    calls = fmean(trial[ours].calls / trial[LIBRARY].calls for trial in trials)
    return calls, [trial[ours].score - trial[LIBRARY].score for trial in trials]


def test_classic_is_no_worse_at_equal_calls():
    calls, gains = play(30, CLASSIC)
    assert calls == pytest.approx(1, abs=0.02)
    assert fmean(gains) >= -2 * standard_error(gains)


def test_thrifty_is_better_for_fewer_calls():
    calls, gains = play(8, THRIFTY)
    assert calls < 1
    assert fmean(gains) > 0.05
