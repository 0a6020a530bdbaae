from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.engine.events import HeldOut
from gepa_lsp.engine.held_out import compare
from tests.engine.toy import Toy, fenced


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([0], [1], "inconclusive"),
        ([0] * 5, [1] * 5, "inconclusive"),
        ([0] * 6, [1] * 6, "better"),
        ([1] * 6, [0] * 6, "worse"),
        ([0] * 60, [0] * 60, "inconclusive"),
        ([0] * 60, [1] * 4 + [0] * 56, "inconclusive"),
        ([0.5] * 3, [0.6] * 3, "inconclusive"),
        ([0.5] * 30, [0.6] * 30, "better"),
        ([-30, -50] * 10, [-20, -35] * 10, "better"),
    ],
)
def test_verdicts(before, after, verdict):
    assert compare(before, after).verdict == verdict


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.tuples(*[st.integers(-20, 20).map(lambda n: n / 10)] * 2), min_size=1, max_size=30))
def test_the_interval_is_open_holds_the_gain_and_mirrors(pairs):
    before, after = zip(*pairs, strict=True)
    forward, backward = compare(before, after), compare(after, before)
    assert forward.low < forward.high
    assert forward.low - 1e-9 <= forward.after - forward.before <= forward.high + 1e-9
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))


@pytest.mark.parametrize("rows", [5, 20, 100])
def test_the_interval_covers_the_true_gain_of_graded_scores(rows):
    rng = Random(rows)
    trials = [compare(*([rng.random() * 0.8 + lift for _ in range(rows)] for lift in (0, 0.2))) for _ in range(200)]
    assert sum(trial.low <= 0.2 <= trial.high for trial in trials) >= 186


def verdicts(gain):
    """Of 100 whole searches in which any rewrite has this true gain. Half of the rows are as hard for every text."""

    def one(seed):
        def score(texts, split, row):
            luck = Random(f"{seed} {split} {row} {texts if row % 2 else ''}").random()
            return luck < 0.4 + gain * (texts["system"] != "seed")

        toy = Toy(score, lambda request: fenced(Random(request).random()), train=20, val=15, test=60)
        return toy.run(max_metric_calls=120, seed=seed).seen(HeldOut)

    return [event.verdict for seed in range(100) for event in one(seed)]


def test_a_search_with_no_gain_to_find_seldom_claims_one():
    found = verdicts(0)
    assert len(found) > 50, "most searches should be fooled by their validation set"
    assert found.count("better") <= 5


def test_a_true_gain_of_30_points_is_confirmed():
    assert verdicts(0.3).count("better") >= 90


def test_held_out_calls_come_last_and_are_outside_the_cap():
    toy = Toy(test=7).run(max_metric_calls=16)
    assert [split for _, split, _ in toy.calls].index("test") == toy.stopped.metric_calls == len(toy.calls) - 14
    assert (toy.events[-1].index, toy.events[-1].rows, toy.events[-1].verdict) == (1, 7, "better")
