"""gepa-lsp beside the gepa library: on the benchmark's worlds, and on tasks that each need one step of GEPA."""

import re
from itertools import count, cycle
from statistics import fmean
from types import SimpleNamespace

import gepa
import pytest

import gepa_lsp
from benchmarks.contenders import CLASSIC, LIBRARY, THRIFTY
from benchmarks.figures import standard_error
from benchmarks.quality import compete
from tests.support.simulated_model import WORLDS, World


def play(seeds, ours):
    """The mean ratio of calls spent, and the gain over the library on each seed. Each seed plays one world."""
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


class Ladder:
    """An adapter and a reflection model. A prompt names its level, and a higher level scores more on every example.

    Each rewrite moves its parent's level by the next of `steps`, in a cycle.
    """

    propose_new_texts = None

    def __init__(self, steps):
        self.steps, self.drafts = cycle(steps), count()

    def evaluate(self, batch, candidate, capture_traces=False):
        scores = [level(candidate["system"]) / 100] * len(batch)
        return gepa.EvaluationBatch(outputs=scores, scores=scores, trajectories=scores if capture_traces else None)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {"system": [{"Feedback": "Go higher."} for _ in eval_batch.scores]}

    def reflect(self, request):
        # The draft's number makes each text new, so that no rewrite is dropped as a repeat.
        return f"```\nLevel {level(request) + next(self.steps)}, draft {next(self.drafts)}.\n```"


def level(text):
    return int(re.search(r"Level (\d+)", text)[1])


def climb(optimize, steps, **options):
    """The levels of the pool, in the order in which they joined it."""
    ladder = Ladder(steps)
    result = optimize(
        seed_candidate={"system": "Level 10."},
        trainset=list(range(12)),
        valset=list(range(100, 130)),
        adapter=ladder,
        reflection_lm=ladder.reflect,
        max_metric_calls=462,
        seed=0,
        **options,
    )
    return [level(candidate["system"]) for candidate in result.candidates]


def assert_climbs_like_the_library(steps, least):
    theirs = climb(gepa.optimize, steps, logger=SimpleNamespace(log=lambda _: None))
    ours = climb(gepa_lsp.optimize, steps, strategy="classic")
    assert theirs[: least + 1] == ours[: least + 1] == list(range(10, 10 + least + 1))


def test_gate_1_saves_the_validation_of_rewrites_that_are_worse_or_no_better():
    # A step up costs 48 calls with the gate. Validating all three rewrites would cost 108, and reach only 4 steps.
    assert_climbs_like_the_library(steps=[-1, 0, +1], least=9)


def test_parents_come_from_the_frontier_so_that_gains_add_up():
    # Every rewrite passes the gate, but only a rewrite of the highest level reaches a new one.
    assert_climbs_like_the_library(steps=[+1], least=12)
