import itertools

import pytest

from gepa_lsp.engine.events import Stopped
from gepa_lsp.engine.past import Past
from tests.engine.toy import Toy, by_marks, fenced

ROOMY = {"max_metric_calls": 5000}


def numbered():
    numbers = itertools.count()
    return lambda request: fenced(f"text {next(numbers)}")


@pytest.mark.parametrize(
    ("options", "iterations"),
    [
        ({"target_score": 0.75}, 3),
        ({"stop_callbacks": (lambda state: False, lambda state: len(state.program_candidates) == 3)}, 2),
    ],
)
def test_each_limit_stops_the_search_and_is_named(options, iterations):
    stopped = Toy().run(**ROOMY, **options).stopped
    assert (stopped.reason, stopped.iteration) == (next(iter(options)), iterations)


def test_the_task_is_told_what_the_next_step_may_take_and_can_stop_it():
    toy = Toy(limit=lambda toy, calls: ("max_cost", f"{calls} calls") if len(toy.requests) == 2 else None).run(**ROOMY)
    assert (toy.stopped.reason, toy.stopped.detail, len(toy.pool)) == ("max_cost", "11 calls", 3)


def test_iterations_without_improvement_count_from_the_last_new_best():
    toy = Toy(lambda texts, split, row: min(by_marks(texts, split, row), 0.6 if split == "val" else 1))
    toy.run(**ROOMY, max_iterations_without_improvement=3)
    assert (toy.stopped.reason, toy.stopped.iteration) == ("max_iterations_without_improvement", 2 + 3)


def test_thrifty_validates_its_waiting_candidate_before_it_gives_up():
    toy = Toy(val=60).run(max_metric_calls=600, max_iterations_without_improvement=1, strategy="thrifty")
    assert toy.stopped.reason == "max_metric_calls"


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_when_every_training_row_passes_it_stops_after_one_pass(strategy):
    toy = Toy(lambda texts, split, row: split == "train", train=10).run(**ROOMY, strategy=strategy)
    assert (toy.stopped.reason, toy.stopped.metric_calls) == ("perfect_training_score", 5 + 10)
    assert "harder examples" in toy.stopped.detail


def test_scores_above_perfect_score_are_named_as_the_cause():
    stopped = Toy(lambda texts, split, row: 2 + row).run(**ROOMY).stopped
    assert "Scores go up to 7, but perfect_score is 1" in stopped.detail


def test_an_epoch_with_no_new_call_is_a_stall():
    def score(texts, split, row):
        """The rewrite is perfect in training and is always selected; the seed stays on the frontier."""
        return texts["system"] != "seed" if split == "train" else (texts["system"] == "seed") == (row == 0)

    toy = Toy(score).run(**ROOMY, candidate_selection_strategy="current_best")
    assert (toy.stopped.reason, len(toy.pool)) == ("stalled", 2)


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_ten_unusable_reflections_in_a_row_stop_it_with_the_cause(strategy):
    toy = Toy(reply=lambda request: "I cannot help with that.", train=3).run(**ROOMY, strategy=strategy)
    assert (toy.stopped.reason, len(toy.requests)) == ("unusable_reflections", 10 if strategy == "classic" else 12)
    assert "no fenced block" in toy.stopped.detail


def test_a_usable_reflection_starts_the_count_again():
    usable, turns = numbered(), itertools.count(1)
    toy = Toy(reply=lambda request: "" if next(turns) % 10 else usable(request)).run(max_metric_calls=40)
    assert toy.stopped.reason == "max_metric_calls"


def test_a_model_that_repeats_a_rejected_text_does_not_loop_for_ever():
    assert Toy(reply=lambda request: fenced("same")).run(**ROOMY).stopped.reason == "unusable_reflections"


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_a_stop_from_outside_is_replayed_and_the_search_goes_on(strategy):
    options = {"max_metric_calls": 400, "strategy": strategy}
    first = Toy(val=50, limit=lambda toy, _: toy.requests and ("max_reflection_cost", "Spent.")).run(**options)
    assert len(first.pool) == 2
    resumed = Toy(val=50).run(**options, past=Past(stops=(first.stopped, first.stopped)))
    searched = first.events.index(first.stopped) + 1
    assert resumed.events[:searched] == first.events[:searched]
    assert [stop.reason for stop in resumed.seen(Stopped)] == ["max_reflection_cost", "max_metric_calls"]
