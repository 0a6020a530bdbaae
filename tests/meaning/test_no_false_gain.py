"""Whole runs of the worker on pairs of equal prompts, with every known way to fake a gain mixed in."""

import asyncio
import json
from random import Random

import pytest

from gepa_lsp.meaning.record import Record
from gepa_lsp.models.base import Reply
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.runs.launch import Renewal
from gepa_lsp.runs.store import create_run
from gepa_lsp.scorers.base import RowError
from gepa_lsp.scorers.matching import Exact
from gepa_lsp.worker import models
from gepa_lsp.worker.execute import execute
from tests.runs.support import edit
from tests.support.desk import REWRITE, SEED, rows

CONFIG = """
[task]
model = "openai/task"
[data]
train = "train.jsonl"
val = "val.jsonl"
test = "test.jsonl"
[optimize]
max_metric_calls = 8
"""


class Trial:
    """The rewrite has memorised the training and validation rows. On others it is right `gain` more often."""

    sent = dict

    def __init__(self, folder, seed, gain):
        self.folder, self.seed, self.gain, rng = folder, seed, gain, Random(seed)
        self.error_rate = 0 if gain else rng.choice([0, 0.3, 0.6])
        # Whether the cache is warm with the replies of a weaker model that had the same name.
        self.weaker = rng.random() < 0.5
        seen, own = [*rows("train", 2), *rows("val", 2)], rows("test", 60 if gain else rng.choice([5, 20, 40]))
        respelled = [
            row | {"question": rng.choice([str.upper, str.title])(row["question"]).replace(" ", " " * spaces)}
            for row in rng.sample(own, rng.choice([0, 1, 3])) + seen * rng.choice([0, 1])
            for spaces in range(1, rng.choice([2, 13]))
        ]
        folder.mkdir()
        for name, given in {"train": seen[:2], "val": seen[2:], "test": own + respelled}.items():
            (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in given))
        (folder / "gepa.toml").write_text(CONFIG)
        (folder / "ask.prompt").write_text(SEED)

    async def complete(self, messages, params, defaults):
        if len(messages) == 1:
            return Reply(f"```\n{REWRITE}\n```")
        new, question = REWRITE in messages[0]["content"], " ".join(messages[1]["content"].lower().split())
        if not question.startswith("test"):
            return Reply("yes" if new else "no")
        luck = Random(f"{self.seed} {new} {question}")
        if not new and luck.random() < self.error_rate:
            return Reply("crash")
        # As in real data, half of the rows are as hard for either text.
        luck = luck if int(question.split()[-1]) % 2 else Random(f"{self.seed} {question}")
        return Reply("yes" if luck.random() < (0.1 if self.weaker else 0.4) + self.gain * new else "no")

    def run(self, kind, **request):
        run = create_run(load(self.folder / "ask.prompt"), DISK, kind, **request)
        assert asyncio.run(execute(run, None, Renewal(), asyncio.Event())).status == "done"
        return Record.read(run).state


@pytest.fixture
def verdicts(tmp_path, monkeypatch):
    exact = Exact.__call__

    async def fragile(scorer, case):
        if case.output == "crash":
            raise RowError("The scorer raised.")
        return await exact(scorer, case)

    def verdict(seed, gain):
        trial = Trial(tmp_path / str(seed), seed, gain)
        monkeypatch.setattr(models, "open_model", lambda *_: trial)
        if trial.weaker:
            trial.run("evaluate", splits=["val", "test"])
            trial.weaker = False
        state = trial.run("optimize")
        assert state.seed == {"system": SEED} and state.best.index == 1
        return state.held_out.verdict

    monkeypatch.setattr(Exact, "__call__", fragile)
    monkeypatch.chdir(tmp_path)
    return lambda count, gain: [verdict(seed, gain) for seed in range(count)]


def test_equal_prompts_are_called_better_at_most_once_in_40(verdicts):
    assert verdicts(120, gain=0).count("better") <= 3


def test_a_true_gain_of_30_points_on_60_rows_is_found_9_times_in_10(verdicts):
    assert verdicts(60, gain=0.3).count("better") >= 54


def test_pasting_test_rows_into_the_prompt_is_no_gain_in_compare_or_against(desk):
    desk.write(test=20)
    desk.answer = lambda system, question: "yes" if f"Input: {question}\n" in system else "no"
    desk.commit()
    old = json.loads(desk.cli("eval", "--split", "test", "--json").stdout)["run"]
    block = "".join(f"\n\nInput: test question {row}\nOutput: yes" for row in range(15))
    edit(desk.prompt, SEED, SEED + block)

    new = json.loads(desk.cli("eval", "--split", "test", "--against", "HEAD", "--json").stdout)
    said = desk.cli("compare", old, new["run"]).stdout

    assert new["score"] == 0.75
    assert (new["against"]["verdict"], new["verdict"]["rows"], new["against"]["after"]) == ("inconclusive", 5, 0)
    assert "is not clearly different from" in said and "0.00 → 0.00 on 5 rows" in said


def test_a_winner_whose_made_up_examples_are_test_rows_gains_nothing_by_them(desk):
    desk.write(test=12)
    desk.reflect = lambda _: REWRITE + "".join(f"\n\nInput: test question {row}\nOutput: yes" for row in range(9))

    def answer(system, question):
        return "yes" if (f"Input: {question}\n" if question.startswith("test") else "Think") in system else "no"

    desk.answer = answer
    result = desk.optimize()
    assert result["held_out"]["verdict"] == "inconclusive"
    assert (result["verdict"]["rows"], result["verdict"]["left_out"]) == (3, 9)


def test_a_made_up_example_that_is_a_validation_row_is_sent_back_before_any_call(desk):
    desk.write(budget=26)
    leak = f"{REWRITE}\n\nInput: Val question 3\nOutput: yes"
    desk.reflect = lambda request: REWRITE if "'Val question 3' is a validation row" in request else leak
    assert desk.optimize()["best_candidate"] == {"system": REWRITE}
    assert {system for system, _ in desk.asked} == {SEED, REWRITE}
