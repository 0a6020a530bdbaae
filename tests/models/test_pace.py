"""The pace against simulated limits, on a clock that jumps, so that hours take milliseconds."""

import asyncio
import math
import selectors
from random import Random

import pytest

from gepa_lsp.models import pace
from gepa_lsp.models.pace import Pace


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        loop, self.now = self, 0.0

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                loop.now += timeout or 0.0
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def window(requests, per):
    """A limit gives None to admit a request, else the wait."""
    admitted = []

    def limit(now):
        if len(admitted) >= requests and admitted[-requests] > now - per:
            return admitted[-requests] + per - now
        return admitted.append(now)

    return limit


def bucket(requests, per):
    level, then = requests, 0.0

    def limit(now):
        nonlocal level, then
        level, then = min(requests, level + (now - then) * requests / per), now
        if level < 1:
            return (1 - level) * per / requests
        level -= 1
        return None

    return limit


HINTS = {"exact": lambda wait: wait, "whole seconds": math.ceil, "none": lambda wait: None}


@pytest.fixture
def simulate(monkeypatch):
    def simulate(limit, rows, hint="exact", concurrency=64, latency=0.3, per_minute=None, seed=0, cold=0):
        """The times at which requests were admitted, and how many were refused."""
        admitted, refused, queue, rng = [], [], iter(range(rows)), Random(seed)

        async def work(pacer):
            for _ in queue:
                while True:
                    turn = await pacer.turn()
                    await asyncio.sleep(max(0, cold - loop.time()) + rng.uniform(0.01, 0.04))
                    if (wait := limit(loop.time())) is None:
                        break
                    refused.append(loop.time())
                    await asyncio.sleep(rng.uniform(0.01, 0.04))
                    await asyncio.sleep(pacer.limited(turn, HINTS[hint](wait)))
                admitted.append(loop.time())
                await asyncio.sleep(latency * rng.uniform(0.5, 1.5))
                pacer.answered(turn)

        async def run():
            pacer = Pace(per_minute, asyncio.sleep)
            await asyncio.gather(*(work(pacer) for _ in range(concurrency)))

        with asyncio.Runner(loop_factory=JumpingLoop) as runner:
            loop = runner.get_loop()
            monkeypatch.setattr(pace, "monotonic", loop.time)
            runner.run(run())
        return admitted, len(refused)

    return simulate


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("kind", [window, bucket])
@pytest.mark.parametrize("latency", [0.01, 2])
def test_five_a_second_is_nearly_used_up_with_few_refusals(simulate, kind, hint, latency):
    for seed in range(5):
        admitted, refusals = simulate(kind(5, 1), 200, hint, latency=latency, seed=seed)
        assert refusals < 100 and admitted[-1] < 1.3 * 39


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("cold", [0.5, 2, 5])
@pytest.mark.parametrize("latency", [0.3, 0.01], ids=["a refusal comes first", "a reply comes first"])
def test_a_client_that_is_slow_to_send_its_first_requests_does_not_lower_the_rate(simulate, hint, cold, latency):
    for seed in range(5):
        admitted, _ = simulate(window(5, 1), 200, hint, latency=latency, seed=seed, cold=cold)
        assert admitted[-1] - cold < 1.2 * 39


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("kind", [window, bucket])
def test_five_a_minute_is_waited_for(simulate, kind, hint):
    admitted, refusals = simulate(kind(5, 60), 15, hint)
    assert refusals < 40 and admitted[-1] < 200


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("kind", [window, bucket])
def test_a_limit_that_is_met_only_after_a_while_is_nearly_used_up(simulate, kind, hint):
    admitted, refusals = simulate(kind(500, 60), 2500, hint)
    assert refusals < 500 and admitted[-1] < 300


def test_the_run_speeds_up_again_once_the_limit_is_lifted(simulate):
    slow = window(5, 60)
    admitted, _ = simulate(lambda now: slow(now) if now < 200 else None, 1000)
    assert admitted[-1] < 200 + 150 and admitted[-1] - admitted[-200] < 5


def test_refusals_that_no_pace_would_avoid_do_not_bring_the_run_to_a_crawl(simulate):
    rng = Random(0)
    admitted, _ = simulate(lambda now: 0.5 if rng.random() < 0.05 else None, 1000, "none", concurrency=8)
    assert admitted[-1] < 3 * 1000 * 0.35 / 8


def test_requests_per_minute_avoids_every_refusal(simulate):
    admitted, refusals = simulate(window(60, 60), 200, per_minute=60)
    assert refusals == 0 and admitted[-1] < 1.05 * 199
