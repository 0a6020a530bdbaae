"""`max_cost` and `timeout_seconds`. A task call costs a cent."""

import time
from itertools import count

import pytest

import gepa_lsp
from tests.runs.support import edit, error, events_of
from tests.support.desk import SEED, gains_everywhere, number


def test_a_test_that_does_not_fit_under_max_cost_is_announced_and_not_run(desk):
    desk.write("max_cost = 1.0", budget=400, val=90, test=100)
    result = desk.optimize()
    assert len(desk.asked) <= 100 and result["stop_reason"] == "max_cost"
    assert "the held-out test does not fit under `max_cost`" in result["said"]
    assert "has finished" in desk.cli("optimize", "--resume").stderr

    edit(desk.config, "max_cost = 1.0", "max_cost = 5.0")
    assert desk.optimize("--resume")["held_out"]["verdict"] == "better"
    assert len(set(desk.asked)) == len(desk.asked) <= 500


def test_a_skipped_test_stands_beside_the_verdict_and_runs_once_there_is_room(desk):
    desk.write("max_cost = 0.5", test=100)
    result = desk.optimize()
    assert (result["best_idx"], result["held_out"]) == (1, None) and len(desk.asked) <= 50
    assert result["verdict"]["caveats"] == ["The held-out test was not run, because it did not fit under `max_cost`."]
    edit(desk.config, "max_cost = 0.5", "")
    assert desk.optimize("--resume")["verdict"]["rows"] == 100


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_the_tests_cost_is_set_aside(desk, strategy):
    desk.write(f'max_cost = 2.0\nstrategy = "{strategy}"', budget=400, train=60, val=20, test=30)
    desk.reflect = lambda request: SEED + " More." * (request.count("More.") + 1)
    desk.answer = lambda system, question: "yes" if number(question) % 10 < system.count("More.") else "no"
    result = desk.optimize()
    assert (result["stop_reason"], result["verdict"]["rows"]) == ("max_cost", 30) and 100 < len(desk.asked) <= 200


def test_a_cap_below_the_seeds_own_cost_holds(desk):
    desk.write("max_cost = 0.2", budget=400, val=90)
    result = desk.optimize()
    assert 20 <= len(desk.asked) < 20 + 8
    assert (result["stop_reason"], len(result["val_subscores"][0])) == ("max_cost", len(desk.asked))


def test_a_mistyped_limit_is_not_lifted_on_a_resume(desk):
    desk.write("max_cost = 0.2", budget=400, val=90).optimize()
    paid = len(desk.asked)
    edit(desk.config, "max_cost = 0.2", 'max_cost = "0.3"')
    assert "keeps the limits" in desk.optimize("--resume")["said"] and len(desk.asked) == paid


def test_no_call_starts_after_the_timeout(desk):
    """The clock starts before the first call, so a slot cannot start a third call that takes over half the limit."""
    desk.write("timeout_seconds = 2\nconcurrency = 4", budget=200, val=60, test=20)
    desk.answer = lambda *asked: time.sleep(1.05) or gains_everywhere(*asked)
    result = desk.optimize()
    assert result["stop_reason"] == "timeout_seconds" and len(desk.started) <= 2 * 4

    desk.answer = gains_everywhere
    edit(desk.config, "timeout_seconds = 2", "")
    assert desk.optimize("--resume")["held_out"]["verdict"] == "better"
    assert len(set(desk.asked)) == len(desk.asked)


def test_no_retry_starts_after_the_timeout(desk):
    desk.write("timeout_seconds = 2\nconcurrency = 1")
    desk.answer = lambda *_: error(429, headers={"Retry-After": "200"})
    assert desk.optimize()["stop_reason"] == "timeout_seconds" and len(desk.started) <= 1


class Metered:
    """A task model that costs a cent and takes a second of a clock of its own."""

    total_cost = 0.0

    def __init__(self):
        self.starts = []

    def __call__(self, messages):
        self.starts.append(self.now())
        self.total_cost += 0.01
        return "yes" if number(messages[1]["content"]) % 10 < messages[0]["content"].count("More.") else "no"

    def now(self):
        return float(len(self.starts))


def reflect(request):
    return f"```\n{SEED}{' More.' * (request.count('More.') + 1)}\n```"


reflect.total_cost = 0.0


def examples(name, size):
    return [{"input": f"{name} {row}", "answer": "yes"} for row in range(size)]


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
@pytest.mark.parametrize("room", [5, 30, 70, 120, 200, 260])
@pytest.mark.parametrize("limit", ["max_cost", "timeout_seconds"])
def test_python_holds_either_limit_and_keeps_room_for_the_test(monkeypatch, limit, room, strategy):
    model = Metered()
    monkeypatch.setattr("gepa_lsp.execution.limits.monotonic", model.now)
    monkeypatch.setattr("gepa_lsp.execution.task.monotonic", model.now)
    result = gepa_lsp.optimize(
        {"system": SEED}, examples("train", 60), examples("val", 20), testset=examples("test", 20), task_lm=model,
        reflection_lm=reflect, strategy=strategy, **{limit: room / 100 if limit == "max_cost" else room},
    )  # fmt: skip
    assert len(model.starts) <= room and result.stop_reason in (limit, "perfect_training_score")
    assert room < 200 or result.verdict.rows == 20


def test_a_raised_target_lets_a_finished_run_go_on(desk):
    desk.write("target_score = 0.1", budget=200, train=30)
    desk.reflect = lambda request: SEED + " More." * (request.count("More.") + 1)
    desk.answer = lambda system, question: "yes" if number(question) % 10 < 2 * system.count("More.") else "no"
    first = desk.optimize()
    edit(desk.config, "target_score = 0.1", "target_score = 0.4")
    more = desk.optimize("--resume")
    assert (first["stop_reason"], more["stop_reason"]) == ("target_score", "target_score")
    assert more["val_aggregate_scores"][:2] == first["val_aggregate_scores"] == [0, 0.2]
    assert max(more["val_aggregate_scores"]) == 0.4


def test_the_plan_of_a_resume_counts_the_test_of_a_new_winner(desk):
    desk.write("target_score = 0.1", budget=200, train=30, test=20)
    desk.reflect = lambda request: SEED + " More." * (request.count("More.") + 1)
    desk.answer = lambda system, question: "yes" if number(question) % 10 < 2 * system.count("More.") else "no"
    desk.optimize()
    edit(desk.config, "target_score = 0.1", "target_score = 0.4")
    desk.optimize("--resume")
    plan = events_of(desk.prompt, "planned")[-1]
    assert plan["held_out_calls"] == sum(question.startswith("test") for _, question in desk.asked) == 80
    # The whole budget and both tests, at a cent a call.
    assert plan["cost"] >= (200 + 80) / 100


def test_the_plan_of_a_resume_counts_only_the_rest_of_a_test_that_was_cut_short(desk):
    desk.write("concurrency = 1", budget=32, test=20)
    calls = count()
    desk.answer = lambda *asked: error(401) if "test" in asked[1] and next(calls) >= 32 else gains_everywhere(*asked)
    desk.cli("optimize", code=3)
    desk.answer, desk.asked = gains_everywhere, []
    assert "The held-out test takes up to 8 more calls" in desk.optimize("--resume")["said"]
    assert (events_of(desk.prompt, "planned")[-1]["held_out_calls"], len(desk.asked)) == (40, 8)


def test_a_resume_that_validates_nothing_keeps_time_for_the_test(monkeypatch, tmp_path):
    class Plateau(Metered):
        def __call__(self, messages):
            super().__call__(messages)
            return "yes" if "More." in messages[0]["content"] and number(messages[1]["content"]) % 2 else "no"

    model, numbers = Plateau(), count()
    monkeypatch.setattr("gepa_lsp.execution.limits.monotonic", model.now)
    monkeypatch.setattr("gepa_lsp.execution.task.monotonic", model.now)

    def call(seconds):
        return gepa_lsp.optimize(
            {"system": SEED}, examples("train", 60), examples("val", 10), testset=examples("test", 20), task_lm=model,
            reflection_lm=lambda _: f"```\nMore. {next(numbers)}\n```", timeout_seconds=seconds, run_dir=tmp_path,
        )  # fmt: skip

    assert call(50).verdict.caveats[0].startswith("The held-out test was not run")
    assert call(150).verdict.rows == 20


def test_no_money_is_kept_for_a_test_that_would_leave_no_room_for_a_first_round(desk):
    desk.write('max_cost = 0.7\nstrategy = "thrifty"', budget=200, test=12)
    assert desk.optimize()["best_idx"] == 1 and len(desk.asked) <= 70
