"""What the report says of each rewrite, against what the real search did."""

import re
from itertools import count, pairwise
from random import Random

import pytest

from gepa_lsp.engine.task import Sample
from gepa_lsp.meaning.attempts import attempts
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.verdict import verdict
from tests.engine.toy import Toy, current_text, fenced
from tests.report.journals import played


def marks(rewrite):
    return sorted(map(int, re.findall(r"#(\d+)", " ".join(rewrite.texts.values()))))


def marking(seed, labelled):
    """Each rewrite adds a number of its own, so a text names its ancestors."""
    numbers = count()

    def score(texts, split, row):
        said = " ".join(texts.values())
        return float(Random(f"{seed} {said} {split} {row}").random() < 0.1 + 0.1 * said.count("#"))

    toy = Toy(score, lambda request: fenced(f"{current_text(request)} #{next(numbers)}"), train=30, val=150)
    toy.samples = lambda: [Sample(f"input {row}", "yes") for row in range(30)] * labelled
    return toy


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_every_rewrite_is_traced_to_the_text_that_it_was_made_from(tmp_path, seed, labelled):
    record = Record.read(played(tmp_path, marking(seed, labelled), max_metric_calls=700 + 70 * seed, seed=seed).run)
    found, pool = attempts(record), record.state.candidates
    lines = [[pool[it.parents[0]], *found.interim[it.index], it] for it in pool[1:]]
    edits = [*(pair for line in lines for pair in pairwise(line)), *((it.base, it.proposal) for it in found.dropped)]
    assert [marks(before) for before, _ in edits] == [marks(after)[:-1] for _, after in edits]
    assert len(edits) == len(pool[1:]) + len(record.state.rejected) and any(found.interim.values())


@pytest.mark.parametrize(
    ("reply", "options", "advice"),
    [
        (lambda request: "I cannot.", {}, "Most replies held no rewrite"),
        (lambda request: fenced("The same idea."), {}, "more budget would not help"),
        (None, {"max_iterations_without_improvement": 2}, "a higher `max_iterations_without_improvement`"),
    ],
    ids=["unusable", "repeats itself", "out of patience"],
)
def test_the_advice_fits_the_reason_for_the_stop(tmp_path, reply, options, advice):
    toy = Toy(lambda *_: 0.0, *filter(None, [reply]), train=3)
    step = verdict(Record.read(played(tmp_path, toy, "classic", **options).run).state).next_step
    assert advice in step and "larger budget" not in step


def test_the_searchs_own_sentences_are_put_in_a_users_words(tmp_path):
    toy = marking(0, labelled=False)
    toy.sizes["val"] = 10
    found = attempts(Record.read(played(tmp_path, toy, "classic", max_metric_calls=400, use_merge=True).run))
    said = {it.proposal.reason: re.sub(r"\d[\d.]*\d|\d", "N", it.why) for it in found.dropped}
    assert said["gate"].endswith("of N training rows it scored N, while the text that it was made from scored N.")
    assert said["merge"].endswith("it scored N, while candidate N scored N and candidate N scored N.")
