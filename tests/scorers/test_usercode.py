import asyncio
import os
import subprocess
import sys
import textwrap
import time
import venv
from pathlib import Path

import psutil
import pytest

from gepa_lsp.scorers.base import BrokenCode, RowError
from gepa_lsp.scorers.guardian import apart
from gepa_lsp.scorers.python import PythonScorer
from gepa_lsp.scorers.usercode import MAX_CALLS_PER_ROW, UserCode, find_python
from tests.scorers.cases import case

EVALUATES = """
import asyncio, decimal, os, re, sys, time
print("loading")
def score(output, example):
    return eval(output)
"""


async def scored(code, output, expected=None):
    """The score, the feedback and the objectives that a Python scorer makes of what `code` returns."""
    row = case(output, expected, run_code=lambda _, answer: code.score(answer, {"expected": expected}))
    score = await PythonScorer.model_construct()(row)
    return score.value, score.feedback, score.objectives


def result(value, feedback, objectives=None):
    return value, feedback, objectives or {}


@pytest.fixture
def code(tmp_path):
    def make(source, name="score", timeout=30, python=sys.executable):
        return UserCode(
            python, tmp_path / "mine.py", name, textwrap.dedent(source), timeout, tmp_path, 2, lambda *_: None
        )

    before = psutil.Process().children()
    yield make
    assert set(psutil.Process().children()) <= set(before)


async def test_every_documented_result_is_read(code):
    results = {
        "True": result(1, "The score is 1."),
        "decimal.Decimal('0.5')": result(0.5, 'The right answer is "é😀".\nThe score is 0.5.'),
        "0, example['expected']": result(0, "é😀"),
        "{'score': 2, 'feedback': 'x' * 200_000, 'objectives': {'a': False}}": result(2, "x" * 200_000, {"a": 0}),
        "asyncio.sleep(0, (1, 'awaited'))": result(1, "awaited"),
        "print('{}', flush=True) or os.write(1, b'{}\\n') and (1, sys.stdin.read() + 'quiet')": result(1, "quiet"),
    }
    async with code(EVALUATES) as loaded:
        assert {output: await scored(loaded, output, "é😀") for output in results} == results


async def test_a_bad_row_harms_no_other(code, capfd):
    faults = {
        "1 / 0": "mine.py:score raised ZeroDivisionError: division by zero (line 5)",
        "float('nan')": "nan, which is not a finite number",
        "10 ** 400": "not a finite number",
        "None": "Return a number",
        "'0.5'": "Return a number",
        "{'score': 1, 'reason': 'x'}": "Return a number",
        "{'score': 1, 'objectives': {'a': float('inf')}}": "objective 'a'",
        "{(1, 2): 3}": "raised TypeError",
        "sys.exit(3)": "raised SystemExit: 3",
        "os._exit(7)": "exit code 7",
        "time.sleep(600)": "took over 2 s",
        "re.match('(a+)+$', 'a' * 60 + '!')": "took over 2 s",
    }
    async with code(EVALUATES, timeout=2) as loaded:
        rows = (scored(loaded, output) for fault in faults for output in (fault, "1"))
        results = await asyncio.gather(*rows, return_exceptions=True)
    for words, error in zip(faults.values(), results[::2], strict=True):
        assert isinstance(error, RowError)
        assert words in str(error)
    assert {value for value, *_ in results[1::2]} == {1}
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("x = 1\ndef score(:\n", 2, "is malformed"),
        ("\n\nimport not_installed\n", 3, "No module named 'not_installed'"),
        ("def other(a, b): pass\n", 1, "has no attribute 'score'"),
        ("\ndef score(output): pass\n", 2, "takes two arguments"),
        ("import os\nos._exit(4)\n", 1, "exit code 4"),
    ],
)
async def test_code_that_cannot_load_is_located(code, source, line, words):
    with pytest.raises(BrokenCode, match=words) as caught:
        await code(source).__aenter__()
    assert caught.value.line == line


async def test_a_missing_interpreter_is_named(code, tmp_path):
    with pytest.raises(BrokenCode, match="no interpreter at"):
        await code(EVALUATES, python=str(tmp_path / "python")).__aenter__()


async def test_the_frozen_source_runs_as_if_it_were_the_file(code, tmp_path):
    (tmp_path / "mine.py").write_text("changed since")
    (tmp_path / "sibling.py").write_text("WORD = 'beside'")
    source = (
        "\ufefffrom __future__ import annotations\r\nimport dataclasses, sibling\r\n"
        "@dataclasses.dataclass\r\nclass Result:\r\n    score: int\r\n    feedback: str\r\n"
        "def score(output, example): return Result(1, sibling.WORD + __file__)\r\n"
        "if __name__ == '__main__': raise SystemExit"
    )
    async with code(source) as loaded:
        assert await scored(loaded, "") == result(1, f"beside{tmp_path / 'mine.py'}")


async def test_a_scorer_imports_a_package_that_only_the_projects_venv_has(code, tmp_path):
    venv.create(tmp_path / ".venv", symlinks=os.name != "nt")
    (next((tmp_path / ".venv").rglob("site-packages")) / "only_theirs.py").write_text("MARK = 0.25")
    source = "import only_theirs\nasync def score(output, example): return only_theirs.MARK"
    with pytest.raises(BrokenCode, match="only_theirs"):
        await code(source).__aenter__()
    async with code(source, python=find_python(None, None, tmp_path)) as loaded:
        assert (await scored(loaded, ""))[0] == 0.25


def test_the_interpreter_is_chosen_in_the_documented_order(tmp_path):
    root = tmp_path / "prompts"
    venv.create(tmp_path / ".venv", symlinks=os.name != "nt")
    assert find_python(None, None, root) == sys.executable
    (tmp_path / ".git").mkdir()
    assert Path(find_python(None, None, root)).is_relative_to(tmp_path / ".venv")
    assert find_python(None, "editor", root) == "editor"
    assert find_python("configured", "editor", root) == "configured"


async def echo(name, values):
    return f"{name}({values['name']})"


async def test_a_program_calls_prompts_and_their_wait_is_outside_its_timeout(code):
    async def slow(name, values):
        await asyncio.sleep(0.8)
        return await echo(name, values)

    source = "def run(example, call): return {'answer': call('b', name=call('a', name=example['q']))}"
    async with code(source, "run", timeout=1.5) as loaded:
        assert await loaded.run_program({"q": "x"}, slow, {}) == '{"answer": "b(a(x))"}'


async def test_an_async_program_makes_calls_side_by_side(code):
    both = asyncio.Barrier(2)

    async def meet(name, values):
        await both.wait()
        return await echo(name, values)

    source = """
        import asyncio
        async def run(example, call):
            return " ".join(await asyncio.gather(call("a", name=1), call("b", name=2)))
    """
    async with code(source, "run") as loaded:
        assert await loaded.run_program({}, meet, {}) == "a(1) b(2)"


async def test_a_program_cannot_swallow_a_failed_call_or_loop_on_calls(code):
    made = []

    async def fail(name, values):
        raise LookupError("the model failed")

    async def count(name, values):
        made.append(name)
        return ""

    source = """
        def run(example, call):
            while example["loop"]:
                try:
                    call("a")
                except Exception:
                    return "swallowed"
    """
    async with code(source, "run") as loaded:
        with pytest.raises(LookupError):
            await loaded.run_program({"loop": True}, fail, {})
        with pytest.raises(RowError, match="Does it loop"):
            await loaded.run_program({"loop": True}, count, {})
        with pytest.raises(RowError, match="returned None"):
            await loaded.run_program({"loop": False}, count, {})
    assert len(made) == MAX_CALLS_PER_ROW


STUCK = """
import re, subprocess, sys
def score(output, example):
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    open("stuck", "w").close()
    re.match("(a+)+$", "a" * 60 + "!")
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_stuck_code_and_its_own_children_die_with_a_killed_parent(tmp_path):
    script = f"""
import asyncio, pathlib, sys
from gepa_lsp.scorers.usercode import UserCode
here = pathlib.Path({str(tmp_path)!r})
asyncio.run(UserCode(sys.executable, here / "mine.py", "score", {STUCK!r}, 600, here, 1, print).score("", {{}}))
"""
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        try:
            wait_until((tmp_path / "stuck").exists)
            family = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert len(family) >= 3
    wait_until(lambda: all(map(gone, family)))


async def test_cancelling_a_row_ends_its_process(code, tmp_path):
    async with code(STUCK) as loaded:
        row = asyncio.create_task(loaded.score("", {}))
        await asyncio.to_thread(wait_until, (tmp_path / "stuck").exists)
        family = [p for p in psutil.Process().children(recursive=True) if Path(p.cwd()) == tmp_path]
        row.cancel()
        await asyncio.wait([row])
        assert family
        await asyncio.to_thread(wait_until, lambda: all(map(gone, family)))


def test_on_windows_a_child_gets_a_process_group_that_ctrl_c_does_not_reach(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    monkeypatch.setattr("subprocess.CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    assert apart() == {"creationflags": 0x200}
