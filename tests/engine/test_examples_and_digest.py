import asyncio
import re
from random import Random

import pytest

from gepa_lsp.engine.examples import answered_in, lines_and_examples
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.past import Past
from gepa_lsp.engine.quoting import Quoter
from gepa_lsp.engine.task import Outcome, ReflectionReply, Sample, Setting
from gepa_lsp.text.plain import row_gist
from tests.engine.toy import SEED, Toy, by_marks, current_text, fenced, longer

COLOURS = ("red", "green", "blue")


def given(row):
    return f"the question numbered {row} of the set"


class Labelled(Toy):
    holds_input = False

    def samples(self):
        return [Sample.of(given(row), COLOURS[row % 3], row == 1) for row in range(self.sizes["train"])]

    def setting(self, candidate, component):
        return Setting(holds_input=self.holds_input)


def memorises(texts, split, row):
    return split == "train" and given(row) in texts["system"]


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
@pytest.mark.parametrize("seed", range(4))
def test_quoted_rows_never_carry_a_candidate_through_a_gate(strategy, seed):
    def pastes_what_it_is_shown(request):
        rows = re.findall(r"train input (\d+)", request)[:2]
        return fenced("\n".join([current_text(request), *map(given, rows), "+"]))

    toy = Labelled(memorises, pastes_what_it_is_shown, train=30).run(strategy=strategy, examples=6, seed=seed)
    assert len(toy.pool) == 1 and any("Examples:" in texts[0] for texts, _, _ in toy.calls)


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_a_candidate_quotes_at_most_so_many_rows_and_only_ones_that_may_be_quoted(strategy):
    toy = Labelled(train=30).run(strategy=strategy, examples=5, max_metric_calls=200)
    for member in toy.pool:
        rows = sorted(map(int, re.findall(r"numbered (\d+) of the set\nOutput: ", member.texts["system"])))
        assert rows == [*member.quoted] and len(rows) <= 5 and 1 not in rows
    assert len(toy.pool[-1].quoted) == 5


def entry(row, answer=None):
    return f"Input: {given(row)}\nOutput: {answer or COLOURS[row % 3]}"


@pytest.mark.parametrize(
    ("block", "left"),
    [
        (f"{entry(0)}\n\n{entry(2)}\n\nNo refunds.", "\n\nNo refunds."),
        (f"{entry(0, 'pink')}\n\n{entry(2, 'pink')}\n\nNo refunds.", "\n\nNo refunds."),
        (f"{entry(0)}\n\n{entry(99)}\n\n{entry(2)}", f"\n\nExamples:\n{entry(99)}"),
    ],
)
def test_an_applied_block_is_still_known_after_an_edit_to_it_or_to_the_rows(block, left):
    seed = {"system": f"Name it.\n\nExamples:\n{block}"}
    quoter = Quoter(seed, Labelled(train=30), Options(examples=2))
    assert quoter.split("system", seed["system"]) == (f"Name it.{left}", (0, 2))
    assert quoter.join(seed, [0, 5]) == {"system": f"Name it.{left}\n\nExamples:\n{entry(0)}\n\n{entry(5)}"}


@pytest.mark.parametrize(
    "own",
    [
        f"{entry(2)}\nNo refunds.",
        entry(2, '{\n  "colour": "blue"\n}'),
        f"{entry(2)}\nWhy: the sky.\n\n{entry(3)}\nWhy: blood.",
        f"Never reply like these:\n\n{entry(2, 'pink')}\n\n{entry(3, 'pink')}",
    ],
)
def test_an_example_that_the_user_has_written_more_to_stays_whole(own):
    seed = {"system": f"Name it.\n\nExamples:\n{entry(0)}\n\n{own}"}
    quoter = Quoter(seed, Labelled(train=30), Options(examples=5))
    assert quoter.split("system", seed["system"])[1] == (0,)
    joined = quoter.join(seed, [0, 2, 5])["system"]
    assert joined.endswith(f"{own}\n\nExamples:\n{entry(0)}\n\n{entry(5)}")


@pytest.mark.parametrize(
    ("written", "row"),
    [
        ("title: Late\nbody: It has\nnot come.", {"body": "It has not come.", "title": "late"}),
        ("title: Late\nbody: Hello.\nMy order: 12", {"body": "Hello. My order: 12", "title": "late"}),
        ("Ticket title: Late\nTicket body: Where?", {"Ticket title": "Late", "Ticket body": "Where?"}),
        ('title: Late\ntags: ["a", "b"]', {"title": "Late", "tags": ["a", "b"]}),
        ('{"id": 4, "title": "Late", "body": "Where?"}', {"id": 5, "title": "Late", "body": "Where?"}),
        ("[" * 1000 + "]" * 1000, {"text": "[" * 1000 + "]" * 1000}),
    ],
    ids=["lines", "colon", "spaced names", "list", "object", "nested"],
)
def test_a_row_is_known_in_a_text_however_its_input_was_written(written, row):
    assert row_gist(row) in answered_in({"system": f"Examples:\nInput: {written}\nOutput: shipping"})


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_rows_passed_off_as_made_up_examples_never_earn_a_validation(strategy):
    def copies(request):
        rows = map(int, re.findall(r"train input (\d+)", request)[:3])
        return fenced("\n\n".join([current_text(request), *map(entry, rows)]))

    toy = Labelled(memorises, copies, train=30, val=40).run(strategy=strategy, max_metric_calls=300)
    assert sum(split == "val" for _, split, _ in toy.calls) == 40
    assert any("Input:" in texts[0] for texts, _, _ in toy.calls)


def test_a_search_that_only_swaps_examples_ends_by_naming_what_the_replies_lacked():
    toy = Labelled(lambda texts, split, row: row % 2, lambda request: fenced(current_text(request)), train=60)
    assert "left the text unchanged" in toy.run(strategy="thrifty", examples=4, max_metric_calls=2000).stopped.detail


def test_without_the_option_nothing_is_quoted():
    toy = Labelled(train=30).run(strategy="thrifty")
    assert len(toy.pool) > 1 and not any("numbered" in texts[0] for texts, _, _ in toy.calls)


def test_rows_that_the_prompt_fails_take_the_place_of_those_that_it_never_did():
    def score(texts, split, row):
        return 1.0 if split == "train" and row < 20 else by_marks(texts, split, row)

    toy = Labelled(score, train=30).run(strategy="thrifty", examples=4, max_metric_calls=200)
    assert min(toy.pool[-1].quoted) >= 20


@pytest.mark.parametrize("first", [False, True])
def test_a_block_of_examples_comes_apart_as_it_was_joined(first):
    for seed in range(200):
        rng = Random(seed)
        pieces = ["a", "b c", " -> ", "Examples:", "Output: ", "\n" * (seed % 2), "\n\n" * (seed % 2), "é"]

        def text(rng=rng, pieces=pieces):
            return "".join(rng.choices(pieces, k=rng.randrange(1, 5)))

        toy, samples = Labelled(), [Sample.of(f"{row}{text()}", f"x{text()}x", False) for row in range(6)]
        toy.holds_input, toy.samples = first, lambda samples=samples: samples
        quoter, body = Quoter(SEED, toy, Options.of({"examples": 6})), f"Do{text()}."
        rows = tuple(quoter.typical(rng.sample(range(6), rng.randrange(7))))
        joined = quoter.join({"system": body}, rows)["system"]
        assert quoter.split("system", joined) == (body, rows) and joined.endswith(body) == (first or not rows)


def test_the_digest_reads_every_label_and_a_clear_gain_is_validated_at_once():
    toy = Labelled(train=100, val=40).run(strategy="thrifty", max_metric_calls=300)
    assert [row for row in range(100) if given(row) not in toy.requests[0]] == [1]
    assert toy.pool[1].texts == {"system": "seed+"} and toy.pool[1].metric_calls <= 100


@pytest.mark.parametrize(("cap", "at_once"), [(300, True), (200, False)])
def test_a_digest_that_gains_a_little_is_validated_at_once_if_the_budget_is_ample(cap, at_once):
    toy = Labelled(lambda *row: by_marks(*row) / 10, train=100, val=40).run(strategy="thrifty", max_metric_calls=cap)
    assert (toy.pool[1].texts == {"system": "seed+"}, toy.pool[1].metric_calls <= 100) == (at_once, at_once)


def test_the_digest_is_asked_for_before_the_seed_has_its_score():
    scored = []
    toy = Labelled(reply=lambda request: scored.append(len(toy.pool)) or longer(request), train=30)
    toy.run(strategy="thrifty")
    assert scored[0] == 0


def test_a_digest_that_is_no_better_is_not_validated():
    toy = Labelled(lambda texts, split, row: row % 2, train=30).run(strategy="thrifty")
    assert toy.rejected[0].reason == "gate" and len(toy.pool) == 1


def test_a_digest_takes_as_many_rows_of_each_label_as_fit():
    toy = Labelled(train=3000, reply=lambda it: ReflectionReply("", "too_long") if len(it) > 9000 else longer(it))
    toy.run(strategy="thrifty")
    assert len(toy.requests[0]) < 80_000
    digest = next(request for request in toy.requests if len(request) <= 9000)
    counts = [digest.count(f'"answer": "{colour}"') for colour in COLOURS]
    assert min(counts) > 10 and max(counts) - min(counts) <= 1 and toy.pool[1].texts == {"system": "seed+"}


@pytest.mark.parametrize(
    ("options", "past"),
    [
        ({"max_metric_calls": 300}, Past(legs=({"max_metric_calls": 20},))),
        ({}, Past(spent=85)),
        ({"target_score": 0}, Past()),
    ],
    ids=["the run's first cap", "a budget that is nearly spent", "a target that the seed meets"],
)
def test_no_digest_is_paid_for_that_could_not_be_tried(options, past):
    toy = Labelled(train=30)
    asyncio.run(toy.search(past=past, strategy="thrifty", **options))
    assert not any("Labelled rows" in request for request in toy.requests) and toy.stopped.metric_calls <= 100


def test_a_large_set_that_is_sorted_by_label_gives_examples_of_each():
    toy = Labelled()
    toy.samples = lambda: [Sample.of(given(row), COLOURS[row // 1000], False) for row in range(3000)]
    assert {row // 1000 for row in Quoter(SEED, toy, Options.of({"examples": 4})).typical(())} == {0, 1, 2}


@pytest.mark.parametrize("tag", ["{{x}}", "{% if x %}", "{question:>10}", "{a.b}", "${input:x}"])
def test_a_row_that_a_template_could_read_as_a_tag_is_not_quoted(tag):
    toy = Labelled()
    toy.samples = lambda: [Sample.of(f"see {tag}", "red", False), Sample.of('see {"a": 1}', "red", False)]
    assert Quoter(SEED, toy, Options.of({"examples": 4})).typical(()) == [1]


def test_answers_that_mostly_differ_are_no_labels_to_keep():
    toy = Labelled(reply=lambda request: fenced("Add them up.+"))
    toy.samples = lambda: [Sample.of("sum", answer, False) for answer in ("1", "2", "3", "18", "18", "72")]
    assert len(toy.run({"system": "1. Read. 2. Add. 3. Answer."}).pool) == 2


@pytest.mark.parametrize(("changes", "members"), [((0.25, -0.25), 2), ((), 1), ((0.25, -0.5), 1)])
def test_a_digest_passes_gate_1_on_a_tie_if_it_improves_a_row(changes, members):
    left = iter(changes)
    toy = Labelled(lambda texts, split, row: 0.5 if texts == SEED else 0.5 + next(left, 0), train=30, val=40)
    assert len(toy.run(strategy="thrifty", max_metric_calls=100).pool) == members


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_a_quoted_row_that_holds_another_row_counts_once(strategy):
    toy = Labelled(train=30)
    toy.samples = lambda: [Sample.of(f"I want to cancel my order {row or ''}", "red", False) for row in range(30)]
    toy.run(strategy=strategy, examples=6, max_metric_calls=200)
    assert len(toy.pool[-1].quoted) == 6 and not [it for it in toy.rejected if it.reason == "guard"]


@pytest.mark.parametrize("labels", [(0, 1, 2), (True, False, False)])
def test_numbers_and_booleans_are_labels_too(labels):
    toy = Labelled()
    toy.samples = lambda: [Sample.of(given(row), labels[row // 1000], False) for row in range(3000)]
    assert {labels[row // 1000] for row in Quoter(SEED, toy, Options.of({"examples": 4})).typical(())} == {*labels}


def test_new_examples_do_not_hide_a_reflection_model_that_is_always_cut_off():
    def by_examples(texts, split, row):
        return len(texts["system"]) / 10_000

    toy = Labelled(by_examples, lambda request: ReflectionReply("", "length"), train=100)
    toy.run(strategy="thrifty", examples=24, max_metric_calls=1000)
    assert toy.stopped.reason == "unusable_reflections" and len(toy.pool) > 1
    assert sum("cut off" in it.detail for it in toy.rejected) == len(toy.requests) <= 11


def test_the_rows_of_an_edited_block_of_examples_count_towards_the_limit():
    applied = Labelled(train=30).run(strategy="thrifty", examples=6, max_metric_calls=200).pool[-1].texts["system"]
    toy = Labelled(train=30).run({"system": applied.replace("Output:", "Reply:", 1)}, strategy="thrifty", examples=6)
    assert {member.texts["system"].count("numbered") for member in toy.pool} == {6} and len(toy.pool) > 1


@pytest.mark.parametrize("seed", range(10))
def test_a_digest_that_only_copies_rows_is_not_validated(seed):
    def outcome(texts, split, row):
        return Outcome(1, "right") if memorises(texts, split, row) else Outcome(0, "wrong")

    toy = Labelled(outcome, lambda request: fenced("\n".join(map(given, range(10)))), train=30, val=40)
    assert len(toy.run(strategy="thrifty", examples=12, seed=seed).pool) == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_sibling_does_not_win_on_the_rows_that_it_copies(seed):
    def score(texts, split, row):
        text = texts["system"]
        return memorises(texts, split, row) or (0.4 if "honest" in text else 0.05 if "copies" in text else 0)

    def reply(request):
        copied = map(given, re.findall(r"train input (\d+)", request)[:4])
        return fenced({2: "\n".join(["copies", *copied]), 3: "honest"}.get(len(toy.requests), ""))

    (toy := Labelled(score, reply, train=30)).run(strategy="thrifty", examples=12, max_metric_calls=300, seed=seed)
    assert "honest" in toy.pool[1].texts["system"]


@pytest.mark.parametrize("seed", range(6))
def test_a_gate_takes_failures_that_can_count_before_quoted_ones(seed):
    start = {"system": "Name it.\n\nExamples:\n" + "\n\n".join(map(entry, range(2, 22)))}
    toy = Labelled(lambda *_: 0, train=24, val=8)
    toy.run(start, strategy="thrifty", examples=20, max_metric_calls=60, seed=seed)
    details = [event.detail for event in toy.events if getattr(event, "reason", "") == "gate"]
    assert details and not any("on 0 training rows" in detail for detail in details)


def test_lines_and_examples_make_up_the_whole_text():
    rng = Random(0)
    for _ in range(300):
        text = "".join(rng.choices(["Input: a", "Output: b", "\n", "\n", "\r\n", "word"], k=rng.randrange(12)))
        assert "\n".join(lines_and_examples(text)) == text
