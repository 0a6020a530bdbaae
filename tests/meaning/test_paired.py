from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gepa_lsp
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.task import Outcome, Trace
from gepa_lsp.execution.calls import Calls
from gepa_lsp.execution.optimize import optimize
from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.execution.task import RunTask, System
from gepa_lsp.meaning import paired
from gepa_lsp.meaning.verdict import verdict
from gepa_lsp.models.base import Reply
from gepa_lsp.runs.events import FORMAT, Started, Tally
from tests.engine.toy import fenced


def compare(before, after):
    """A score of None is an error."""
    sides = ([Outcome(0, error="raised") if it is None else Outcome(it) for it in side] for side in (before, after))
    return paired.compare((paired.Pair(str(row), *pair) for row, pair in enumerate(zip(*sides, strict=True))), Tally())


@pytest.mark.parametrize(
    ("before", "after", "word"),
    [
        ([0], [1], "inconclusive"),
        ([0] * 5, [1] * 5, "inconclusive"),
        ([0] * 6, [1] * 6, "better"),
        ([1] * 6, [0] * 6, "worse"),
        ([0] * 60, [0] * 60, "inconclusive"),
        ([0] * 60, [1] * 4 + [0] * 56, "inconclusive"),
        ([0.5] * 3, [0.6] * 3, "inconclusive"),
        ([0.5] * 30, [0.6] * 30, "better"),
        ([0.9] * 40, [0.85] * 40, "worse"),
        ([0.3] * 40, [0.1 + 0.2] * 40, "inconclusive"),
        ([None] * 12 + [1] * 28, [1] * 40, "inconclusive"),
        ([1] * 40, [None] * 12 + [1] * 28, "worse"),
        ([0.85] * 40, [None] * 12 + [0.9] * 28, "worse"),
        ([80] * 40, [90] * 12 + [None] * 28, "inconclusive"),
        ([0] * 40, [1] * 36 + [None] * 4, "better"),
        ([-30, -50] * 10, [-20, -35] * 10, "better"),
    ],
)
def test_verdicts(before, after, word):
    assert compare(before, after).verdict == word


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


scores = st.none() | st.integers(-8, 8).map(lambda n: n / 4)


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.tuples(scores, scores), min_size=1, max_size=30), st.sampled_from([-100, -1, 0.5, 1000]))
def test_adding_a_constant_to_every_score_changes_nothing(pairs, constant):
    sides = list(zip(*pairs, strict=True))
    plain, moved = compare(*sides), compare(*([it if it is None else it + constant for it in side] for side in sides))
    assert (moved.verdict, moved.tally) == (plain.verdict, plain.tally)
    assert (moved.low, moved.high) == pytest.approx((plain.low, plain.high))


class Lucky(System):
    """Any rewrite has this true gain. Half of the rows are as hard for every text."""

    rows_at_once, batched, trial_rows = 1, True, 0

    def __init__(self, gain, seed):
        self.gain, self.seed = gain, seed

    def size(self, split):
        return {"train": 20, "val": 15, "test": 60}[split]

    def gists(self, *rewrites):
        return [str(row) for row in range(60)], ()

    async def score(self, candidate, split, rows):
        chance, traces = 0.4 + self.gain * (candidate["system"] != "seed"), {"system": (Trace("", "", ""),)}
        lucks = (Random(f"{self.seed} {split} {row} {candidate if row % 2 else ''}").random() for row in rows.values())
        return [Outcome(float(luck < chance), traces=traces) for luck in lucks]

    async def reflect(self, key, request):
        return Reply(fenced(Random(f"{self.seed} {key}").random()))


async def finding(gain, seed):
    recorder = Recorder(None)
    recorder.emit(Started(FORMAT, 0, "optimize", 0, {"system": "seed"}, 120))
    task = RunTask(Lucky(gain, seed), Calls(recorder, 1, None))
    await optimize(task, Options(seed=seed), recorder.emit, stop_file=None)
    return verdict(recorder.state).finding


async def test_a_search_with_no_gain_to_find_seldom_claims_one():
    found = [await finding(0, seed) for seed in range(100)]
    assert found.count("no_gain") < 50, "most searches should be fooled by their validation set"
    assert found.count("better") <= 2


async def test_a_true_gain_of_30_points_is_confirmed():
    assert [await finding(0.3, seed) for seed in range(100)].count("better") >= 90


def test_the_earliest_wins_a_tie_so_the_test_rows_are_not_paid_for():
    asked = []
    result = gepa_lsp.optimize(
        {"system": "seed"},
        *([{"input": split}] * 3 for split in ("train", "val")),
        testset=[{"input": "test"}],
        task_lm=lambda messages: asked.append(messages[1]["content"]) or messages[0]["content"],
        reflection_lm=lambda request: fenced("new"),
        evaluator=lambda example, output: example["input"] == "train" and output == "new",
        max_metric_calls=12,
    )
    assert (result.num_candidates, result.best_idx, result.held_out) == (2, 0, None) and "test" not in asked
