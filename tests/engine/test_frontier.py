from collections import Counter
from random import Random

import pytest

from gepa_lsp.engine.frontier import Board
from gepa_lsp.engine.task import Outcome
from tests.engine.toy import Toy, by_table, current_text, fenced, in_turn

A, B, C = [1, 1, 0, 0, 1], [0, 0, 1, 1, 0], [1, 0, 0, 0, 0]


def board(*rows):
    made = Board()
    for scores in rows:
        made.add(dict(enumerate(scores)), sum(scores) / len(scores))
    return made


def shares(made, strategy):
    rng = Random(0)
    draws = Counter(made.select(strategy, rng) for _ in range(5000))
    return {index: pytest.approx(count / 5000, abs=0.02) for index, count in draws.items()}


def test_the_five_example_board():
    made = board(A, B, C)
    assert made.champions == {0: {0, 2}, 1: {0}, 2: {1}, 3: {1}, 4: {0}}
    assert made.frontier == (0, 1, 2)
    assert made.weights() == {0: 3, 1: 2}
    assert shares(made, "pareto") == {0: 0.6, 1: 0.4}


def test_a_search_fills_the_same_board_and_never_selects_the_dominated_candidate():
    toy = Toy(by_table(seed=A, b=B, c=C), in_turn("b", "c")).run()
    assert [member.frontier for member in toy.pool] == [(0,), (0, 1), (0, 1, 2)]
    assert {current_text(request) for request in toy.requests} == {"seed", "b"}


def test_a_champion_covered_only_by_several_together_stays():
    assert board([1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 0]).weights() == {0: 2, 1: 2, 2: 2}


def test_of_equal_wins_the_higher_mean_stays_and_then_the_earlier():
    assert board([1, 0.1], [1, 0.2], [1, 0.2], [0, 1]).weights() == {1: 1, 3: 1}


def test_the_other_selection_strategies():
    assert shares(board(B, A, A), "current_best") == {1: 1}
    assert shares(board(A, B), "epsilon_greedy") == {0: 0.95, 1: 0.05}
    specialists = [[1 if row == at else 0.1 * at for row in range(7)] for at in range(7)]
    assert shares(board(*specialists), "top_k_pareto") == dict.fromkeys(range(2, 7), 0.2)


@pytest.mark.parametrize(
    ("strategy", "parents"),
    [
        ("pareto", {1, 2, 3, 4, 5, 6}),
        ("top_k_pareto", {2, 3, 4, 5, 6}),
        ("current_best", {6}),
        ("epsilon_greedy", {*range(7)}),
    ],
)
def test_a_search_selects_by_its_strategy(strategy, parents):
    table = {"seed": [0] * 7} | {f"t{at}": [1 if row == at else 0.1 * at for row in range(7)] for at in range(1, 7)}
    listed, proposals = by_table(**table), iter([*list(table)[1:], *(f"worse {n}" for n in range(999))])
    toy = Toy(
        lambda texts, *at: listed(texts, *at) if texts["system"] in table else -1,
        lambda _: fenced(next(proposals)),
        val=7,
    )
    toy.run(max_metric_calls=1500, candidate_selection_strategy=strategy)
    assert {event.parents[0] for event in toy.rejected} == parents


@pytest.mark.parametrize(
    ("frontier_type", "frontier"), [("instance", (0,)), ("objective", (1,)), ("hybrid", (0, 1)), ("cartesian", (1, 2))]
)
def test_frontier_types(frontier_type, frontier):
    def named(score, *styles):
        return [Outcome(score, objectives={"style": style}) for style in styles]

    table = by_table(seed=named(0.9, 0, 0), b=named(0.5, 0.6, 0.6), c=named(0.5, 1, 0))
    toy = Toy(table, in_turn("b", "c"), val=2).run(frontier_type=frontier_type)
    assert toy.pool[-1].frontier == frontier
    assert toy.pool[-1].objectives == {"style": 0.5}


def test_graded_scores_in_another_order_tie_and_the_earlier_wins():
    table = by_table(seed=[Outcome(s) for s in (0.3, 0.2, 0.1)], b=[Outcome(s) for s in (0.1, 0.2, 0.3)])
    seed, rewrite = Toy(table, in_turn("b"), val=3).run().pool
    assert seed.mean == rewrite.mean
