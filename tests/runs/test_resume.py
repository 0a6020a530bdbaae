import json
import random
import signal
import sys
import threading

import psutil
import pytest

from tests.runs.support import (
    Watched,
    edit,
    events_of,
    is_gone,
    journal_of,
    optimize,
    search_of,
    start,
    wait_until,
)
from tests.support.workspace import run_cli

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
SLOTS = 8


class Trap:
    """Holds every request from number `at` on, so that a test can act at exactly that point of a run."""

    def __init__(self, at):
        self.set(at)

    def set(self, at):
        self.at, self.reached, self.released = at, threading.Event(), threading.Event()

    def __call__(self, number, body):
        if number >= self.at:
            released = self.released
            self.reached.set()
            released.wait()

    def release(self):
        self.at = float("inf")
        self.released.set()


@pytest.mark.parametrize(
    ("seed", "lines"),
    [pytest.param(1, "", marks=pytest.mark.cold), (2, 'strategy = "thrifty"\n'), (3, "use_merge = true\n")],
)
def test_runs_killed_at_random_points_end_with_the_unbroken_pool(tmp_path, serve, unbroken, seed, lines):
    expected, requests = unbroken(lines)
    rng, trap = random.Random(seed), Trap(0)
    endpoint = serve(Watched(trap))
    prompt = endpoint.project(tmp_path, lines)
    in_flight = 0
    for victim, point in zip(("parent", "worker"), sorted(rng.sample(range(1, requests.total() - 10), 2)), strict=True):
        trap.set(point)
        parent = start("optimize", prompt, *(["--resume"] if victim == "worker" else []))
        assert trap.reached.wait(120)
        workers = psutil.Process(parent.pid).children()
        (parent if victim == "parent" else workers[0]).kill()
        _, messages = parent.communicate()
        wait_until(lambda workers=workers: all(map(is_gone, workers)))
        if victim == "worker":
            assert parent.returncode == 3 and "ended unexpectedly" in messages
        trap.release()
        in_flight += SLOTS

    assert search_of(optimize(prompt, "--resume")) == expected
    assert endpoint.requests.keys() == requests.keys()
    assert 0 < (endpoint.requests - requests).total() <= in_flight
    paid = [(call["key"], call["request"]) for call in events_of(prompt, "called")]
    assert len(paid) == len(set(paid))


def test_a_torn_journal_resumes_and_pays_only_for_what_was_cut_off(tmp_path, serve, unbroken):
    expected, _ = unbroken()
    endpoint = serve(Watched())
    prompt = endpoint.project(tmp_path)
    optimize(prompt)
    journal = journal_of(prompt)
    whole = journal.read_bytes()
    kept = whole[: whole.index(b"\n", len(whole) // 2) - 5]
    journal.write_bytes(kept)
    for cache in tmp_path.glob(".gepa/replies.*"):
        cache.unlink()
    endpoint.requests.clear()

    assert search_of(optimize(prompt, "--resume")) == expected
    assert endpoint.requests.total() == whole[kept.rindex(b"\n") :].count(b'{"event":"called"')


@posix_only
def test_a_full_disk_stops_the_run_and_it_resumes(tmp_path, serve, unbroken):
    import resource

    prompt = serve(Watched()).project(tmp_path)
    full = run_cli("optimize", prompt, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)))
    assert full.returncode == 3 and "Cannot write the run's journal" in full.stderr
    assert "Traceback" not in full.stderr
    assert search_of(optimize(prompt, "--resume")) == unbroken()[0]


@posix_only
def test_a_second_process_is_told_so_and_a_cancelled_run_resumes_on_its_frozen_inputs(tmp_path, serve, unbroken):
    trap = Trap(60)
    endpoint = serve(Watched(trap))
    prompt = endpoint.project(tmp_path)
    first = start("optimize", prompt)
    assert trap.reached.wait(120)

    second = run_cli("optimize", prompt, "--resume")
    assert second.returncode == 2 and "Another process is running this run" in second.stderr

    first.send_signal(signal.SIGINT)
    first.communicate()
    assert first.returncode == 130
    trap.release()
    edit(prompt, "{{ticket}}", "{{ticket}}\n{{! typed meanwhile }}")
    (tmp_path / "val.jsonl").write_text(json.dumps({"ticket": "another", "expected": "billing"}) + "\n")
    assert search_of(optimize(prompt, "--resume")) == unbroken()[0]


@pytest.mark.parametrize("lines", ["", 'strategy = "thrifty"\n'])
def test_a_finished_run_continues_on_a_larger_budget_after_its_folder_moved(tmp_path, serve, lines):
    endpoint = serve(Watched())
    before = optimize(endpoint.project(tmp_path / "old", lines))
    (tmp_path / "old").rename(tmp_path / "new")

    after = optimize(tmp_path / "new" / "route.prompt", "--resume", "--max-metric-calls", 300)

    assert after["run"] == before["run"]
    assert after["candidates"][: len(before["candidates"])] == before["candidates"]
    assert 150 < after["total_metric_calls"] <= 300
    assert endpoint.calls["task"] == after["total_metric_calls"]


def test_a_run_that_a_stop_file_ended_goes_on_as_if_unbroken(tmp_path, serve, unbroken):
    stop = tmp_path / "stop"
    prompt = serve(Watched(lambda number, _: number == 50 and stop.touch())).project(tmp_path, 'stop_file = "stop"\n')
    assert optimize(prompt)["stop_reason"] == "stop_file"
    stop.unlink()
    assert search_of(optimize(prompt, "--resume")) == unbroken()[0]
