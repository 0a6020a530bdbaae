import asyncio
import inspect
import json
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import gepa
import numpy
import pytest
from gepa.adapters.default_adapter.default_adapter import DefaultAdapter, EvaluationResult

import gepa_lsp
from benchmarks.contenders import examples
from gepa_lsp import EvaluationBatch, OptionError
from gepa_lsp.models.base import ModelError
from tests.engine.toy import longer
from tests.support.simulated_model import SEED_PROMPT, WORLDS, Endpoint, World

# With a reflection model that only ever helps, no test depends on luck.
WORLD = World(replace(WORLDS["small"], known=0.1, learns=1, harms=0, forgets=0), seed=0)


class Models:
    """The simulated models as functions. The task model raises `fault` on call number `fails_at`."""

    def __init__(self, fails_at=None, fault=ConnectionError):
        self.asked, self.prompts, self.threads = [], [], set()
        self.fails_at, self.fault = fails_at, fault

    def task(self, messages):
        self.asked.append(messages)
        self.threads.add(threading.current_thread())
        if len(self.asked) == self.fails_at:
            raise self.fault
        return WORLD.answer("\n".join(message["content"] for message in messages))

    def reflection(self, prompt):
        self.prompts.append(prompt)
        return WORLD.reflect(prompt)

    def optimize(self, **changes):
        arguments = {
            "seed_candidate": {"system": SEED_PROMPT},
            "trainset": examples(WORLD.train),
            "valset": examples(WORLD.val),
            "task_lm": None if "adapter" in changes else self.task,
            "reflection_lm": self.reflection,
            "max_metric_calls": 150,
        }
        return gepa_lsp.optimize(**arguments | changes)


@pytest.fixture(scope="module")
def plain():
    return Models().optimize()


def test_the_result(plain):
    assert WORLD.true_score(plain.best_candidate["system"]) > WORLD.true_score(SEED_PROMPT) + 0.1
    assert plain.val_aggregate_scores[plain.best_idx] == max(plain.val_aggregate_scores)
    assert (plain.candidates[0], plain.parents[:2]) == ({"system": SEED_PROMPT}, [[None], [0]])
    assert (plain.stop_reason, plain.held_out, plain.discovery_eval_counts[0]) == ("max_metric_calls", None, 20)
    for row, champions in plain.per_val_instance_best_candidates.items():
        scores = [subscores[row] for subscores in plain.val_subscores]
        assert champions == {index for index, score in enumerate(scores) if score == max(scores)}
    assert json.loads(json.dumps(plain.to_dict()))["best_candidate"] == plain.best_candidate


def test_functions_run_on_the_calling_thread_and_each_call_is_counted():
    models = Models()
    assert models.optimize().total_metric_calls == len(models.asked) <= 150
    assert models.threads == {threading.current_thread()}
    assert models.asked[0] == [
        {"role": "system", "content": SEED_PROMPT},
        {"role": "user", "content": WORLD.val[0]["ticket"]},
    ]


def test_concurrency_runs_that_many_at_once_and_changes_nothing(plain):
    models, meeting = Models(), threading.Barrier(4, timeout=60)

    def task(messages):
        if messages[0]["content"] == SEED_PROMPT and "Ticket 2" in messages[1]["content"]:
            meeting.wait()
        return models.task(messages)

    assert models.optimize(task_lm=task, concurrency=4) == plain
    assert len(models.threads) == 4


async def test_it_works_inside_a_running_event_loop(plain):
    assert Models().optimize() == plain


def test_a_function_may_be_async_or_start_a_loop_of_its_own(plain):
    models = Models()

    async def task(messages):
        return models.task(messages)

    assert models.optimize(task_lm=task) == plain
    assert models.optimize(task_lm=lambda messages: asyncio.run(task(messages))) == plain


def test_the_import_is_lazy():
    code = (
        "import sys, gepa_lsp; assert 'gepa_lsp.api' not in sys.modules; gepa_lsp.optimize;"
        "assert not {'litellm', 'gepa', 'torch', 'pygls'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_named_models_and_their_settings(serve, plain):
    endpoint = serve(Endpoint(WORLD))
    settings = {"api_base": endpoint.url, "api_key": "sesame"}
    result = Models().optimize(
        task_lm="openai/task", reflection_lm="openai/reflection", task_lm_kwargs=settings, reflection_lm_kwargs=settings
    )
    assert result == plain
    assert (endpoint.calls["task"], endpoint.credentials) == (result.total_metric_calls, {"Bearer sesame"})


def test_an_example_too_long_for_the_task_model_is_never_a_score(serve):
    class Cramped(Endpoint):
        def respond(self, body):
            return 400, {}, {"error": {"message": "This model's maximum context length is 8 tokens."}}

    with pytest.raises(ModelError, match=r"first 5 rows.*cannot fit the request in its context.*8 tokens"):
        Models().optimize(task_lm="openai/task", task_lm_kwargs={"api_base": serve(Cramped(WORLD)).url})


def test_a_testset_gives_a_verdict_outside_the_cap():
    models = Models()
    result = models.optimize(testset=examples(WORLD.unseen[:100]), strategy="thrifty")
    assert result.held_out.verdict == "better"
    assert len(models.asked) == result.total_metric_calls + 200


def test_a_test_row_that_the_seed_answers_is_left_out():
    testset = examples(WORLD.unseen[:30])
    block = "".join(f"\n\nInput: {row['input']}\nOutput: {row['answer']}" for row in testset[:4])
    result = Models().optimize(seed_candidate={"system": SEED_PROMPT + block}, testset=testset, strategy="thrifty")
    assert (result.verdict.rows, result.verdict.left_out) == (26, 4)


def test_a_test_row_that_the_winner_answers_is_left_out():
    def rows(name, count):
        return [{"input": {"title": f"{name} {row}", "body": "Late"}, "answer": "yes"} for row in range(count)]

    block = "".join(f"\n\nInput: {json.dumps(row['input'])}\nOutput: yes" for row in rows("test", 4))
    result = gepa_lsp.optimize(
        {"system": "Go."}, rows("train", 6), rows("val", 6), testset=rows("test", 12), max_metric_calls=40,
        task_lm=lambda messages: "yes" if "Think" in messages[0]["content"] else "no",
        reflection_lm=lambda _: f"```\nThink.{block}\n```",
    )  # fmt: skip
    assert (result.verdict.rows, result.verdict.left_out) == (8, 4)


def test_without_a_valset_the_trainset_serves():
    assert len(Models().optimize(valset=None).val_subscores[0]) == len(WORLD.train)


@pytest.mark.parametrize(
    "shape",
    [
        lambda score: EvaluationResult(score, "NOTE", {"tone": 0.5}),
        lambda score: {"score": score, "feedback": "NOTE", "objectives": {"tone": 0.5}},
        lambda score: SimpleNamespace(score=score, feedback="NOTE", objective_scores={"tone": 0.5}),
    ],
)
def test_an_evaluator_gives_the_score_feedback_and_objectives(shape):
    models = Models()
    result = models.optimize(evaluator=lambda example, output: shape(0.25), frontier_type="hybrid")
    assert (result.val_aggregate_scores, result.val_aggregate_subscores) == ([0.25], [{"tone": 0.5}])
    assert "NOTE" in models.prompts[0]


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: float("nan"), lambda: None])
def test_an_evaluators_fault_on_one_row_is_that_rows_error(fault, caplog, tmp_path):
    first = WORLD.val[0]["ticket"]
    result = Models().optimize(evaluator=lambda example, output: example["input"] != first or fault(), run_dir=tmp_path)
    assert result.val_aggregate_scores == [19 / 20]
    assert "valset[0] ranks as the lowest score" in caplog.text


def test_a_broken_evaluator_stops_within_a_few_calls_and_none_is_lost(tmp_path, plain):
    models = Models()
    with pytest.raises(KeyError, match="label"):
        models.optimize(evaluator=lambda example, output: example["label"], run_dir=tmp_path)
    assert len(models.asked) == 5
    assert models.optimize(run_dir=tmp_path) == plain
    assert len(models.asked) == plain.total_metric_calls


@pytest.mark.parametrize("good", [0, 40])
@pytest.mark.parametrize(("fault", "raised"), [(lambda: 1 / 0, ZeroDivisionError), (lambda: float("nan"), ValueError)])
def test_an_evaluator_that_breaks_for_good_stops_the_run_and_spoils_no_score(good, fault, raised, tmp_path):
    models = Models()

    def evaluator(example, output):
        return fault() if broken and len(models.asked) > good else example["answer"] in output

    broken = True
    with pytest.raises(raised):
        models.optimize(evaluator=evaluator, run_dir=tmp_path)
    assert len(models.asked) <= good + 5
    broken = False
    assert models.optimize(evaluator=evaluator, run_dir=tmp_path) == Models().optimize(evaluator=evaluator)


def test_a_key_in_an_evaluators_error_is_hidden(monkeypatch, caplog, tmp_path):
    monkeypatch.setenv("GRADER_KEY", key := "key-0123456789")
    first = WORLD.val[0]["ticket"]
    Models().optimize(evaluator=lambda example, output: example["input"] != first or int(key), run_dir=tmp_path)
    assert "ValueError" in caplog.text and key not in caplog.text + (tmp_path / "journal.jsonl").read_text()


def test_a_run_dir_is_no_limit(tmp_path):
    with pytest.raises(OptionError, match="Nothing would stop the search"):
        Models().optimize(max_metric_calls=None, run_dir=tmp_path)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(ConnectionError, ConnectionError), (KeyboardInterrupt, KeyboardInterrupt), (StopIteration, RuntimeError)],
)
def test_a_failed_or_interrupted_run_resumes_without_paying_twice(fault, raised, tmp_path, plain):
    models, before = Models(fails_at=70, fault=fault), set(threading.enumerate())
    with pytest.raises(raised):
        models.optimize(run_dir=tmp_path)
    assert len(models.asked) == 70
    assert set(threading.enumerate()) <= before
    assert models.optimize(run_dir=tmp_path) == plain
    assert len(models.asked) == plain.total_metric_calls + 1
    assert len(set(models.prompts)) == len(models.prompts)


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_a_stopped_run_goes_on_and_then_takes_a_larger_cap(strategy, tmp_path):
    models, common = Models(), {"run_dir": tmp_path, "strategy": strategy}
    stopped = models.optimize(**common, stop_callbacks=lambda state: state.i == 0)
    whole = models.optimize(**common)
    longer_run = models.optimize(**common, max_metric_calls=300)
    assert (stopped.stop_reason, whole.stop_reason) == ("stop_callbacks", "max_metric_calls")
    for earlier, later in ((stopped, whole), (whole, longer_run)):
        assert later.candidates[: earlier.num_candidates] == earlier.candidates
        assert later.total_metric_calls > earlier.total_metric_calls
    assert models.optimize(**common, max_metric_calls=300) == longer_run
    assert len(models.asked) == longer_run.total_metric_calls


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"trainset": examples(WORLD.train[1:])},
        {"seed_candidate": {"system": "x"}},
        {"max_metric_calls": 49},
    ],
)
def test_a_run_dir_refuses_another_run(change, tmp_path):
    Models().optimize(run_dir=tmp_path, max_metric_calls=50)
    with pytest.raises(OptionError, match=f"had (another )?{next(iter(change))}"):
        Models().optimize(**{"run_dir": tmp_path, "max_metric_calls": 50} | change)


def test_stop_files(tmp_path):
    (tmp_path / "gepa.stop").touch()
    assert Models().optimize(run_dir=tmp_path).stop_reason == "stop_file"
    assert Models().optimize(stop_file=tmp_path / "gepa.stop").stop_reason == "stop_file"


def test_the_librarys_stoppers_work_as_stop_callbacks():
    stoppers = [gepa.NoImprovementStopper(99), gepa.ScoreThresholdStopper(2), gepa.MaxMetricCallsStopper(40)]
    assert Models().optimize(stop_callbacks=stoppers).stop_reason == "stop_callbacks"


def test_a_function_with_a_total_cost_is_held_to_the_cost_limit():
    def reflection(prompt):
        reflection.total_cost += 0.5
        return WORLD.reflect(prompt)

    reflection.total_cost = 7.0
    assert Models().optimize(reflection_lm=reflection, max_reflection_cost=1).stop_reason == "max_reflection_cost"
    assert reflection.total_cost == 8


def test_callbacks_follow_the_run(plain, capsys):
    accepted, events = [], []
    watcher = SimpleNamespace(on_candidate_accepted=accepted.append, on_state_saved=print)
    with pytest.warns(UserWarning, match="on_state_saved"):
        Models().optimize(callbacks=[watcher, events.append], display_progress_bar=True)
    assert [event["new_score"] for event in accepted] == plain.val_aggregate_scores[1:]
    hooks = [event["hook"] for event in events]
    assert (hooks[0], hooks[-1]) == ("on_optimization_start", "on_optimization_end")
    assert hooks.count("on_iteration_start") == hooks.count("on_iteration_end") == events[-1]["total_iterations"]
    assert f"{plain.total_metric_calls}/150 metric calls" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"use_wandb": True}, "does not support use_wandb"),
        ({"max_metric_call": 9}, "Did you mean max_metric_calls"),
        ({"frontier_type": "rows"}, "'instance'"),
        ({"seed_candidate": "text"}, "must map names to texts"),
        ({"trainset": []}, "trainset is empty"),
        ({"trainset": "train.jsonl"}, "list of examples"),
        ({"valset": [{"input": "a", "answer": " "}]}, r"valset\[0\] has no 'answer'"),
        ({"task_lm": None}, "name or a function"),
        ({"reflection_lm": None}, "name or a function"),
        ({"reflection_lm_kwargs": {"temperature": 1}}, "only when"),
        ({"adapter": object()}, "no method evaluate"),
        ({"evaluator": print, "adapter": DefaultAdapter(print)}, "not both"),
        ({"max_cost": 1}, "cost is unknown"),
        ({"callbacks": [3]}, "no function"),
        ({"keep": "absent words"}, "'absent words'"),
        ({"max_metric_calls": None}, "Nothing would stop"),
        ({"stop_callbacks": [3]}, "must be functions"),
        ({"concurrency": 0}, "at least 1"),
    ],
)
def test_an_argument_that_cannot_work_is_refused_by_name(change, message):
    models = Models()
    with pytest.raises(OptionError, match=message) as refusal:
        models.optimize(**change)
    assert (refusal.value.option, models.asked) == (next(iter(change)), [])


def test_library_arguments_that_ask_for_what_happens_anyway_are_taken(plain):
    assert Models().optimize(use_wandb=False, cache_evaluation=True, batch_sampler="epoch_shuffled") == plain
    defaults = {name: given.default for name, given in inspect.signature(gepa.optimize).parameters.items()}
    ours = inspect.signature(gepa_lsp.optimize).parameters.keys()
    theirs = {name: defaults[name] for name in defaults.keys() - ours - {"cache_evaluation", "track_best_outputs"}}
    assert Models().optimize(**theirs) == plain


@pytest.mark.parametrize("concurrency", [None, 3])
def test_the_librarys_default_adapter_runs_unchanged(concurrency):
    models = Models()
    result = models.optimize(adapter=DefaultAdapter(models.task), concurrency=concurrency)
    assert WORLD.true_score(result.best_candidate["system"]) > WORLD.true_score(SEED_PROMPT) + 0.1
    assert result.total_metric_calls == len(models.asked)


class Pipeline:
    """Two components, of which `fallback` runs on odd examples only."""

    def __init__(self):
        self.batches = []

    def evaluate(self, batch, candidate, capture_traces=False):
        self.batches.append((len(batch), capture_traces))
        score = "".join(candidate.values()).count("+") / 100
        return EvaluationBatch(batch, [score] * len(batch), batch if capture_traces else None)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        [name] = components_to_update
        rows = [row for row in eval_batch.trajectories if name == "main" or row % 2]
        if not rows:
            raise LookupError("no records")
        return {
            name: [{"Feedback": "more", "Question": row, "Context": {"k": name}, "Model output": "o"} for row in rows]
        }


def test_an_adapter_with_several_components():
    adapter, prompts = Pipeline(), []
    result = gepa_lsp.optimize(
        {"main": "m", "fallback": "f"}, range(6), range(4), adapter,
        reflection_lm=lambda prompt: prompts.append(prompt) or longer(prompt), max_metric_calls=60,
    )  # fmt: skip
    assert all("+" in text for text in result.best_candidate.values())
    assert adapter.batches[:2] == [(4, False), (3, True)]
    assert 'Context: {"k": "main"}\n```\nOutput:\n```\no\n```\nFeedback:\n```\nmore' in prompts[0]


@pytest.mark.parametrize(
    ("method", "faulty", "error"),
    [
        ("evaluate", lambda *_, **__: EvaluationBatch([1], [1]), "returned 1 outputs for 20 examples"),
        ("make_reflective_dataset", lambda *_: int("oops"), "oops"),
        ("propose_new_texts", print, "propose_new_texts is not supported"),
    ],
)
def test_a_faulty_adapter_is_reported(method, faulty, error):
    adapter = Pipeline()
    setattr(adapter, method, faulty)
    with pytest.raises(ValueError, match=error):
        Models().optimize(adapter=adapter)


class Plain:
    def __init__(self, text):
        self.text = text


class Slotted:
    __slots__ = ("_text",)

    def __init__(self, text):
        self._text = text


class Tagged:
    """Its data is private, and `to_dict` is no conversion that we could call."""

    def __init__(self, text):
        self.kind, self._text = "example", text

    def to_dict(self, schema):
        return {schema: self._text}


def circular(text):
    row = {"text": text}
    return row | {"set": [row.setdefault("self", row)]}


class Terse(Plain):
    def __repr__(self):
        return "<example>"


@pytest.mark.parametrize(
    "make",
    [
        Plain,
        Slotted,
        Tagged,
        circular,
        Terse,
        lambda text: {"row": Plain(text)},
        lambda text: numpy.array([0] * 999 + [len(text)] + [0] * 999),
    ],
)
def test_a_run_dir_tells_datasets_of_plain_objects_apart(make, tmp_path):
    class Echo(Pipeline):
        def evaluate(self, batch, candidate, capture_traces=False):
            return super().evaluate([1] * len(batch), candidate, capture_traces)

    def call(*texts):
        adapter = Echo()
        arguments = {"adapter": adapter, "reflection_lm": longer, "max_metric_calls": 20, "run_dir": tmp_path}
        return gepa_lsp.optimize({"main": "m"}, [make(text) for text in texts], **arguments), adapter.batches

    first, _ = call("a", "b")
    assert call("a", "b") == (first, [])
    with pytest.raises(OptionError, match="had another trainset"):
        call("a", "another")


def test_a_rewrite_too_long_for_the_task_model_only_loses(serve, tmp_path):
    class Cramped(Endpoint):
        def respond(self, body):
            if body["messages"][0]["content"] == SEED_PROMPT:
                return super().respond(body)
            return 400, {}, {"error": {"message": "This model's maximum context length is 8 tokens."}}

    settings = {"task_lm": "openai/task", "task_lm_kwargs": {"api_base": serve(Cramped(WORLD)).url}}
    for cap in (60, 70):
        result = Models().optimize(**settings, max_metric_calls=cap, run_dir=tmp_path)
        assert (result.num_candidates, result.stop_reason) == (1, "max_metric_calls")


def test_no_limit_may_be_written_as_infinity(tmp_path, plain):
    assert Models().optimize(timeout_seconds=float("inf"), target_score=float("inf"), run_dir=tmp_path) == plain


def test_an_adapters_examples_are_told_apart_by_more_than_their_input():
    sets = [[{"instruction": f"{name} {row}", "input": ""} for row in range(8)] for name in ("train", "val", "test")]

    class Alpaca(Pipeline):
        def evaluate(self, batch, candidate, capture_traces=False):
            return super().evaluate([1] * len(batch), candidate, capture_traces)

    result = gepa_lsp.optimize(
        {"main": "m"}, *sets[:2], Alpaca(), reflection_lm=longer, testset=sets[2], max_metric_calls=30
    )
    assert (result.held_out.verdict, result.verdict.rows) == ("better", 8)
