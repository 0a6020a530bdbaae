import asyncio
import re
from collections import Counter

import pytest

from gepa_lsp.engine.events import Lesson, Step
from gepa_lsp.engine.options import OptionError, Options
from gepa_lsp.engine.strategy import plan
from gepa_lsp.engine.task import Outcome, Trace
from tests.engine.toy import Toy, by_marks, by_table, current_text, in_turn

both_strategies = pytest.mark.parametrize("strategy", ["classic", "thrifty"])
PARTS = {"first": "a", "second": "b", "third": "c"}


def shown_rows(request):
    return [int(row) for row in re.findall(r"train input (\d+)", request)]


def test_one_iteration_from_end_to_end():
    toy = Toy().run(max_metric_calls=16)
    assert [step.phase for step in toy.seen(Step)] == ["seed", "minibatch", "reflect", "gate", "validate"]
    seed, child = toy.pool
    assert (seed.mean, child.mean, child.parents, child.texts) == (0, 0.5, (0,), {"system": "seed+"})
    rows = shown_rows(toy.requests[0])
    assert child.lessons == tuple(Lesson(row, f"feedback {row}") for row in rows)
    assert [row for texts, split, row in toy.calls if (texts, split) == (("seed+",), "train")] == rows
    assert (toy.stopped.reason, toy.stopped.metric_calls) == ("max_metric_calls", 16)


def test_each_epoch_shows_every_row_in_a_new_order():
    toy = Toy(train=12).run(max_metric_calls=200)
    rows = [row for request in toy.requests for row in shown_rows(request)]
    assert sorted(rows[:12]) == sorted(rows[12:24]) == list(range(12))
    assert rows[:12] != rows[12:24]


def test_the_seed_option_changes_the_minibatches():
    assert Toy(train=30).run(seed=1).calls != Toy(train=30).run(seed=2).calls


@both_strategies
def test_reflection_minibatch_size(strategy):
    toy = Toy(train=7).run(reflection_minibatch_size=5, strategy=strategy)
    assert {len(set(shown_rows(request))) for request in toy.requests} == {5}


@both_strategies
def test_a_tie_passes_gate_1_only_when_equal_is_accepted(strategy):
    strict = Toy(lambda *_: 0.5).run(strategy=strategy)
    assert len(strict.pool) == 1
    assert strict.rejected[0].reason == "gate"
    assert len(Toy(lambda *_: 0.5).run(acceptance_criterion="improvement_or_equal", strategy=strategy).pool) > 1


@both_strategies
def test_a_perfect_minibatch_is_skipped_unless_told_otherwise(strategy):
    assert not Toy(lambda *_: 1).run(strategy=strategy).requests
    assert Toy(lambda *_: 1).run(skip_perfect_score=False, strategy=strategy).requests
    assert Toy(lambda *_: 1).run(perfect_score=5, strategy=strategy).requests


def test_round_robin_goes_on_from_the_parents_cursor():
    assert ["".join(member.texts.values()) for member in Toy().run(PARTS).pool[:5]] == [
        "abc",
        "a+bc",
        "a+b+c",
        "a+b+c+",
        "a++b+c+",
    ]


def test_a_failed_proposal_moves_the_cursor_too():
    assert [current_text(request) for request in Toy(lambda *_: 0).run(PARTS).requests[:4]] == ["a", "b", "c", "a"]


@both_strategies
def test_the_all_selector_rewrites_every_component(strategy):
    child = Toy().run(PARTS, module_selector="all", strategy=strategy).pool[1]
    assert all(text.endswith("+") for text in child.texts.values())


def test_a_component_that_never_runs_is_left_alone():
    traces = {"second": (Trace("in", "out", "no"),)}
    toy = Toy(lambda *at: Outcome(by_marks(*at), traces=traces)).run(PARTS)
    assert {current_text(request)[0] for request in toy.requests} == {"b"}


def test_a_text_in_the_pool_is_not_paid_for_again():
    toy = Toy(by_table(seed=[0] * 5, b=[1] * 5), in_turn("b", "seed")).run()
    assert (toy.rejected[0].reason, toy.rejected[0].detail) == ("duplicate", "The text is that of candidate 0.")
    assert max(Counter(toy.calls).values()) == 1


@pytest.mark.parametrize(
    ("others", "failed", "rank"),
    [(0.5, Outcome(9, error="boom"), 0), (-3, Outcome(0, error="boom"), -3), (-3, Outcome(float("nan")), -3)],
)
def test_a_row_with_an_error_ranks_lowest_and_still_counts(others, failed, rank):
    toy = Toy(lambda texts, split, row: failed if row == 0 else others, train=3).run()
    assert toy.pool[0].scores == (rank, others, others, others, others)
    assert "feedback 0\nError: " in toy.requests[0]


def test_a_budget_too_small_is_refused_with_the_minimum():
    toy = Toy(val=6)
    with pytest.raises(OptionError, match="at least 18") as refusal:
        toy.run(max_metric_calls=8)
    assert (refusal.value.option, toy.calls) == ("max_metric_calls", [])


@both_strategies
def test_the_plan_says_how_few_rewrites_a_small_budget_affords(strategy):
    planned = plan(Options(max_metric_calls=20, strategy=strategy), train=6, val=6)
    assert (planned.minimum, planned.rewrites, planned.reflections) == (18, 1, 1)
    assert planned.examples_shown == {"classic": 3, "thrifty": 6}[strategy]
    assert len(Toy(val=6).run(max_metric_calls=18, strategy=strategy).pool) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "fast"}, "one of 'classic', 'thrifty'"),
        ({"candidate_selection_strategy": "best"}, "'pareto', 'current_best', 'epsilon_greedy', 'top_k_pareto'"),
        ({"frontier_type": "row"}, "'instance', 'objective', 'hybrid', 'cartesian'"),
        ({"acceptance_criterion": object()}, "'strict_improvement', 'improvement_or_equal'"),
        ({"module_selector": "one"}, "'round_robin', 'all'"),
        ({"reflection_style": "long"}, "'rewrite', 'rules'"),
        ({"reflection_minibatch_size": 0}, "at least 1"),
        ({"max_metric_calls": True}, "whole number"),
        ({"timeout_seconds": -1}, "above 0"),
        ({"target_score": float("nan")}, "a number"),
        ({"use_merge": "no"}, "true or false"),
        ({"keep": (" ",)}, "blank"),
        ({"keep": ("absent",)}, "in no component"),
        ({"reflection_prompt_template": "<curr_param>"}, "lacks <side_info>"),
        ({"reflection_prompt_template": {"user": "<curr_param><side_info>"}}, "the components are 'system'"),
        ({"reflection_prompt_template": "<curr_param><side_info>", "reflection_style": "rules"}, "not 'rules'"),
    ],
)
def test_an_option_that_cannot_work_is_refused_before_any_call(options, message):
    toy = Toy()
    with pytest.raises(OptionError, match=message) as refusal:
        toy.run(**options)
    assert (refusal.value.option, toy.calls) == (next(iter(options)), [])


@pytest.mark.parametrize("frontier_type", ["objective", "hybrid", "cartesian"])
def test_a_frontier_of_named_scores_is_refused_after_three_calls_without_them(frontier_type):
    toy = Toy()
    with pytest.raises(OptionError, match="needs named scores"):
        toy.run(frontier_type=frontier_type)
    assert (len(toy.calls), toy.events[1:]) == (3, [])


class Hanging(Toy):
    """Reflections never return; the one on the text `b` fails, if told to."""

    def __init__(self, fails):
        super().__init__()
        self.fails, self.waiting = fails, asyncio.Event()

    async def reflect(self, request):
        if self.fails and current_text(request.messages[0]["content"]) == "b":
            raise ConnectionError("down")
        self.waiting.set()
        await asyncio.Event().wait()


@both_strategies
async def test_a_failed_call_ends_its_siblings(strategy):
    with pytest.raises(ConnectionError):
        await Hanging(fails=True).search(PARTS, module_selector="all", strategy=strategy)
    assert asyncio.all_tasks() == {asyncio.current_task()}


@both_strategies
async def test_a_cancelled_search_leaves_no_task_behind(strategy):
    toy = Hanging(fails=False)
    running = asyncio.create_task(toy.search(PARTS, module_selector="all", strategy=strategy))
    await toy.waiting.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert asyncio.all_tasks() == {asyncio.current_task()}
