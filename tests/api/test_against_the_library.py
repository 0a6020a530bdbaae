"""The benchmark's comparison, on its smallest world."""

from statistics import fmean

import pytest

from benchmarks.contenders import CLASSIC, LIBRARY, THRIFTY
from benchmarks.figures import standard_error
from benchmarks.quality import compete
from tests.support.simulated_model import WORLDS, World


@pytest.fixture(scope="module")
def trials():
    worlds = [World(WORLDS["small"], seed) for seed in range(30)]
    for world in worlds:
        del world.unseen[200:]
    return [compete(world, (LIBRARY, CLASSIC, THRIFTY)) for world in worlds]


def test_classic_is_no_worse_at_equal_calls(trials):
    gains = [trial[CLASSIC].score - trial[LIBRARY].score for trial in trials]
    assert fmean(trial[CLASSIC].calls / trial[LIBRARY].calls for trial in trials) == pytest.approx(1, abs=0.02)
    assert fmean(gains) >= -2 * standard_error(gains)


def test_thrifty_is_better(trials):
    assert fmean(trial[THRIFTY].score - trial[LIBRARY].score for trial in trials) > 0.05
