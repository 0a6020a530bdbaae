"""What holds for any options on any task. Scores and replies are random, but fixed by what was asked."""

from collections import Counter
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.engine.options import Options
from gepa_lsp.engine.past import Past
from gepa_lsp.engine.strategy import plan
from gepa_lsp.engine.task import Outcome, ReflectionReply
from tests.engine.toy import Toy, fenced

quick = settings(derandomize=True, max_examples=40, deadline=None)


@st.composite
def cases(draw):
    sizes = {"train": draw(st.integers(1, 25)), "val": draw(st.integers(1, 15))}
    options = {
        "strategy": draw(st.sampled_from(["classic", "thrifty"])),
        "candidate_selection_strategy": draw(
            st.sampled_from(["pareto", "current_best", "epsilon_greedy", "top_k_pareto"])
        ),
        "frontier_type": draw(st.sampled_from(["instance", "objective", "hybrid", "cartesian"])),
        "module_selector": draw(st.sampled_from(["round_robin", "all"])),
        "reflection_minibatch_size": draw(st.none() | st.integers(1, 8)),
        "skip_perfect_score": draw(st.booleans()),
        "use_merge": draw(st.booleans()),
        "seed": draw(st.integers(0, 999)),
    }
    options["max_metric_calls"] = plan(Options(**options), **sizes).minimum + draw(st.integers(0, 200))
    levels = draw(st.sampled_from([(0, 1), (0, 0.25, 0.5, 1), (-2, -1, 0.5)]))
    texts = {name: name for name in draw(st.sampled_from(["a", "ab", "abc"]))}

    def score(texts, split, row):
        rng = Random(f"{options['seed']} {texts} {split} {row}")
        if row and rng.random() < 0.05:
            return Outcome(0, error="boom")
        return Outcome(rng.choice(levels), objectives={"p": rng.choice(levels), "q": rng.choice(levels)})

    def reply(request):
        rng = Random(request)
        return ReflectionReply(fenced(rng.randrange(40)), rng.choices(["stop", "length", "too_long"], [8, 1, 1])[0])

    def run(jitter=None, **changes):
        return Toy(score, reply, **sizes, jitter=jitter).run(texts, **options | changes)

    return run, options


@quick
@given(cases())
def test_the_cap_holds_nothing_is_asked_twice_and_reflection_sees_only_training_rows(case):
    run, options = case
    toy = run()
    assert len(toy.calls) == toy.stopped.metric_calls <= options["max_metric_calls"]
    assert max(Counter(toy.calls).values()) == 1
    assert not any("val input" in request or "test input" in request for request in toy.requests)
    assert len({tuple(member.texts.values()) for member in toy.pool}) == len(toy.pool)


@quick
@given(cases())
def test_the_frontier_matches_a_brute_force_one(case):
    run, _ = case
    pool = run(frontier_type="instance").pool
    for member in pool:
        columns = list(zip(*(other.scores for other in pool[: member.index + 1]), strict=True))
        champions = {index for column in columns for index, score in enumerate(column) if score == max(column)}
        assert set(member.frontier) == champions
        wins = {i: {row for row, column in enumerate(columns) if column[i] == max(column)} for i in champions}
        rank = {i: (pool[i].mean, -i) for i in champions}
        covered = {i for i in wins for j in wins if wins[i] < wins[j] or (wins[i] == wins[j] and rank[i] < rank[j])}
        assert set(member.undominated) == champions - covered


@quick
@given(cases())
def test_only_a_gate_1_winner_is_validated(case):
    run, options = case
    toy = run(use_merge=False)
    for member in toy.pool[1:]:
        mine = tuple(member.texts.values())
        earlier = toy.calls[: toy.calls.index((mine, "val", 0))]
        assert any(call[:2] == (mine, "train") for call in earlier)
    validated = {texts for texts, split, _ in toy.calls if split == "val"}
    assert validated == {tuple(member.texts.values()) for member in toy.pool}

    # Where no rewrite is better in training, none is validated, however well it would do there.
    flat = Toy(lambda texts, split, row: 0.5 if split == "train" else texts["system"] != "seed", **toy.sizes)
    flat.run(**options | {"frontier_type": "instance"})
    assert {texts for texts, split, _ in flat.calls if split == "val"} == {("seed",)}


@quick
@given(cases(), st.integers(1, 20))
def test_neither_reply_order_nor_concurrency_changes_the_run(case, concurrency):
    run, _ = case
    assert run(jitter=1).events == run(jitter=2, concurrency=concurrency).events


@quick
@given(cases(), st.integers(1, 100))
def test_a_larger_budget_replays_the_run_and_goes_on(case, more):
    run, options = case
    first, later = run(), run(past=Past(legs=({}, {"max_metric_calls": options["max_metric_calls"] + more})))
    searched = first.events.index(first.stopped) + 1
    assert later.events[:searched] == first.events[:searched]
    assert later.stopped in later.events[searched:]
    assert later.stopped.metric_calls <= options["max_metric_calls"] + more
