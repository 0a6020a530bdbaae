"""Paying once, and knowing beforehand how much."""

import re
import subprocess
import sys
from itertools import count

import pytest

from tests.providers.conftest import is_reflection
from tests.providers.mocks import Answer
from tests.runs.support import events_of
from tests.support.desk import SEED, number

REASONING = ["openai", "anthropic", "gemini"]


def ranges(said):
    return [(float(low), float(high)) for low, high in re.findall(r"\$([\d.]+) to \$([\d.]+\d)", said)]


@pytest.mark.parametrize("name", REASONING)
def test_replies_of_a_model_without_a_temperature_are_reused_and_the_plan_says_so(account, name):
    user = account(name).write()
    assert "each is paid for once and reused" in user.cli("eval").said
    assert "10 calls answered from the cache" in user.cli("eval").said and len(user.mock.calls) == 10


@pytest.mark.parametrize("setting", ["temperature = 1", 'temperature = "default"'])
def test_replies_are_not_reused_where_the_user_asked_for_sampling(account, setting):
    user = account("openai").write(setting)
    assert "reused" not in user.cli("eval").said + user.cli("eval").said and len(user.mock.calls) == 20


def test_a_program_that_asks_again_gets_another_sample_and_pays_for_each_once(account):
    user = account("openai").write(optimize='[program]\nfunction = "vote.py:run"\nprompts = ["ask.prompt"]')
    (user.folder / "vote.py").write_text(
        'def run(example, call):\n    return [call("ask", **example) for _ in range(3)]'
    )
    user.cli("eval"), user.cli("eval")
    assert len(user.mock.calls) == 30


@pytest.mark.cold
def test_a_cached_evaluation_needs_no_key_and_does_not_import_litellm(account):
    user = account("openai").write()
    command = [sys.executable, "-m", "gepa_lsp", "eval", user.prompt]

    def imports(**env):
        done = subprocess.run(
            command, env=user.env | env | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True
        )
        assert done.returncode == 0
        return set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))

    assert "litellm" in imports()
    cached = imports(OPENAI_API_KEY="")
    assert "gepa_lsp.worker.execute" in cached and not {"litellm", "openai"} & cached


@pytest.mark.parametrize("name", REASONING)
@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
@pytest.mark.parametrize("gain", [3, 0], ids=["gains", "plateaus"])
def test_the_final_cost_lies_in_the_announced_range_and_in_its_correction(account, name, strategy, gain):
    user, rewrites = (
        account(name).write(train=30, val=20, test=20, budget=200, optimize=f'strategy = "{strategy}"'),
        count(1),
    )

    def answer(call):
        if is_reflection(call):
            return Answer(f"```\n{SEED}{' Mind this rule.' * 4 * next(rewrites)}\n```", reasoning_tokens=2500)
        right = number(call.messages[-1]["content"]) < 5 + gain * call.text.count("Mind") // 4
        return Answer("yes" if right else "no", reasoning_tokens=300)

    user.mock.answer = answer
    result = user.optimize()

    assert (len(result["candidates"]) > 1) == bool(gain)
    first, *corrected = ranges(result["said"])
    assert corrected and all(low <= user.mock.billed <= high for low, high in (first, *corrected))
    assert corrected[0][1] - corrected[0][0] < first[1] - first[0]
    assert sum(it["reply"]["cost"] for it in events_of(user.prompt, "called")) == pytest.approx(user.mock.billed)


def test_an_estimate_that_the_first_replies_belie_is_corrected_while_most_rows_are_unpaid(account):
    user = account("openai").write(val=100)
    user.mock.answer = lambda call: Answer("yes", reasoning_tokens=9000)
    (_, announced), (low, high) = ranges(user.cli("eval").said)
    assert announced < user.mock.billed and low <= user.mock.billed <= high
