import asyncio
import re
from random import Random

import pytest

from tests.engine.toy import Toy, by_marks, current_text, fenced


def thrifty(toy, cap, **options):
    return toy.run(max_metric_calls=cap, strategy="thrifty", **options)


def test_generations_share_a_validation_and_pass_on_their_lessons():
    toy = thrifty(Toy(train=40, val=50), 170)
    _, child = toy.pool
    assert child.parents == (0,)
    assert child.texts["system"].count("+") >= 3
    assert len(child.lessons) > 20


@pytest.mark.parametrize("cap", range(46, 330, 19))
def test_the_last_gate_1_winner_is_always_validated(cap):
    toy = thrifty(Toy(train=30, val=20), cap)
    assert toy.pool[-1].texts["system"] == max(texts[0] for texts, _, _ in toy.calls)


def test_reflection_is_shown_failures_only():
    toy = thrifty(Toy(lambda texts, split, row: row % 2 or by_marks(texts, split, row), train=60), 400)
    shown = [[int(row) for row in re.findall(r"train input (\d+)", request)] for request in toy.requests]
    assert {row % 2 for rows in shown for row in rows} == {0}
    assert max(map(len, shown)) == 20


def test_gate_1_catches_a_rewrite_that_breaks_more_than_it_fixes():
    def score(texts, split, row):
        return (0.4 if row % 2 else 0) if "+" in texts["system"] else (0 if row % 2 else 1)

    assert len(thrifty(Toy(score, train=60), 300).pool) == 1


def test_a_line_that_falls_short_gives_way_to_the_frontier():
    def score(texts, split, row):
        return by_marks(texts, split, row) if split == "train" else texts["system"] == "seed"

    toy = thrifty(
        Toy(score, lambda request: fenced(f"{current_text(request)}+{Random(request).random()}"), train=30), 300
    )
    assert len(toy.pool) > 2
    assert {member.parents for member in toy.pool[1:]} == {(0,)}


def test_siblings_try_different_components():
    toy = Toy(lambda texts, split, row: by_marks({"": texts["second"]}, split, row), train=30)
    thrifty(toy, 200, texts={"first": "a", "second": "b"})
    assert [current_text(request) for request in toy.requests[:2]] == ["a", "b"]
    assert toy.pool[-1].texts["first"] == "a"


def test_reflections_run_side_by_side_and_during_a_validation():
    class Slots(Toy):
        def __init__(self):
            super().__init__(train=30, val=40)
            self.slots, self.busy, self.snapshots = asyncio.Semaphore(4), [], []

        async def hold(self, kind, ticks):
            async with self.slots:
                self.busy.append(kind)
                self.snapshots.append(sorted(self.busy))
                for _ in range(ticks):
                    await asyncio.sleep(0)
                self.busy.remove(kind)

        async def evaluate(self, candidate, split, rows):
            await asyncio.gather(*(self.hold(split, 10) for _ in rows))
            return await super().evaluate(candidate, split, rows)

        async def reflect(self, request):
            await self.hold("reflect", 100)
            return await super().reflect(request)

    assert thrifty(Slots(), 300, concurrency=4).snapshots.count(["reflect", "reflect", "val", "val"]) >= 5
