"""`eval --against`, in scratch git repositories."""

import json
import os
import re
import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from gepa_lsp.cli.baseline import find_baseline
from gepa_lsp.cli.results import Evaluated, Row, regression_gate
from gepa_lsp.engine.task import Outcome
from gepa_lsp.meaning.rows import RowResult
from gepa_lsp.project.load import load
from tests.support.simulated_model import SEED_PROMPT
from tests.support.workspace import ROOT, write_files

PAGE = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
CHECK, EVAL = (shlex.split(line) for line in re.findall(r"^gepa-lsp (.+)", PAGE, re.MULTILINE))


@pytest.fixture
def git(tmp_path):
    def run(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *args], cwd=tmp_path, check=True, capture_output=True)

    run("init")
    return run


@pytest.fixture
def commit(git):
    def run():
        git("add", ".")
        git("commit", "--message", "A change")

    return run


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_documented_commands_pass_a_harmless_commit_and_fail_a_worse_one(cli, tmp_path, endpoint, git, commit):
    world = endpoint.world
    prompt = world.write_project(tmp_path / "prompts", endpoint.url)
    rules = "".join(f"\nTickets about {topic} go to {queue}." for topic, queue in world.queue.items())
    edit(prompt, SEED_PROMPT, SEED_PROMPT + rules)
    commit()
    git("update-ref", "refs/remotes/origin/main", "HEAD")

    edit(prompt, "Route the", "Please route the")
    commit()
    cli(*CHECK)
    assert "PASSED against: no clear change from origin/main" in cli(*EVAL).stdout
    assert ElementTree.parse(tmp_path / "prompt-tests.xml").getroot().get("failures") == "0"

    edit(prompt, rules, "")
    commit()
    against = json.loads(cli(*EVAL, "--json", code=1).stdout)["against"]
    assert (
        against["verdict"] == "worse" and against["low"] <= against["after"] - against["before"] <= against["high"] < 0
    )
    report = ElementTree.parse(tmp_path / "prompt-tests.xml")
    assert "worse than origin/main" in report.find(".//testcase[@name='against']/failure").get("message")
    # Each comparison asks both sides afresh, and the same one again takes both from the cache.
    assert endpoint.calls["task"] == 4 * len(world.val)
    cli(*EVAL, code=1)
    assert endpoint.calls["task"] == 4 * len(world.val)


def test_a_new_prompt_is_no_failure_and_an_unknown_ref_is_bad_input(cli, route, git):
    git("commit", "--allow-empty", "--message", "Nothing yet")
    assert "Git has no commit 'mian'" in cli("eval", route, "--against", "mian", code=2).stderr
    assert "SKIPPED against: new since HEAD" in cli("eval", route, "--against", "HEAD").stdout


def test_new_rows_a_new_scorer_and_checkout_line_ends_are_no_change(route, git, commit):
    git("config", "core.autocrlf", "true")
    route.write_bytes(route.read_text().replace("\n", "\r\n").encode())
    commit()
    edit(route.with_name("gepa.toml"), '"exact"', '"contains"')
    edit(route.with_name("val.jsonl"), "stopped", "quit")
    assert find_baseline(load(route), "HEAD") == "unchanged since HEAD"


def test_the_baseline_has_the_old_partial_and_model_on_todays_rows_and_scorer(route, git, commit):
    partial = write_files(route.parent, "//- _tone.prompt\nBe kind.")
    edit(route, SEED_PROMPT, SEED_PROMPT + " {{> tone}}")
    commit()
    git("mv", "route.prompt", "renamed.prompt")
    edit(partial, "kind", "rude")
    edit(route.with_name("val.jsonl"), "stopped", "quit")
    edit(route.with_name("gepa.toml"), '"exact"', '"contains"')
    write_files(route.parent, '//- renamed.gepa.toml\n[task]\nmodel = "openai/cheaper"\ntemperature = 1.0\n')

    then = find_baseline(load(route.with_name("renamed.prompt")), "HEAD").project
    system, user = then.messages(then.splits["val"][0])
    assert system["content"].endswith("Be kind.") and user["content"].endswith("quit working")
    assert (then.model("task").model, then.model("task").settings) == ("openai/task", {"temperature": 0})
    assert [scorer.type for scorer in then.scorers] == ["contains"]


def test_a_change_of_model_alone_is_compared(route, commit):
    commit()
    edit(route.with_name("gepa.toml"), "openai/task", "openai/cheaper")
    assert find_baseline(load(route), "HEAD").project.model("task").model == "openai/task"


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks")
def test_a_link_that_now_points_elsewhere_is_compared_with_its_old_target(route, commit):
    link, second = route.with_name("current.prompt"), route.with_name("second.prompt")
    link.symlink_to(route.name)
    second.write_text(route.read_text().replace("Route", "Ignore"))
    commit()
    link.unlink()
    link.symlink_to(second.name)
    assert find_baseline(load(link), "HEAD").project.seed == {"system": SEED_PROMPT}


@pytest.mark.parametrize("old", ["{{message}}", "{{#if ticket}}"])
def test_an_old_prompt_that_cannot_run_today_is_not_compared(route, commit, old):
    edit(route, "{{ticket}}", old)
    commit()
    edit(route, old, "{{ticket}}")
    assert find_baseline(load(route), "HEAD").startswith("not compared, because the prompt at HEAD cannot run")


def test_a_github_models_baseline_takes_todays_test_data_and_evaluators(tmp_path, commit):
    fixture = """
        //- sum.prompt.yml
        model: openai/gpt-4.1-mini
        messages:
          - role: system
            content: Summarize the text in one line.
          - role: user
            content: "{{input}}"
        testData:
          - input: An old row
        evaluators:
          - name: opening
            string: {startsWith: Summary}
    """
    prompt = write_files(tmp_path, fixture)
    commit()
    for old, new in [("one line", "ten lines"), ("An old row", "A new row"), ("Summary", "In short")]:
        edit(prompt, old, new)
    then = find_baseline(load(prompt), "HEAD").project
    assert then.seed == {"system": "Summarize the text in one line."}
    assert [example.inputs for rows in then.splits.values() for example in rows] == [{"input": "A new row"}]
    assert [scorer.value for scorer in then.scorers] == ["In short"]


def test_errors_at_the_ref_do_not_hide_a_regression(route):
    project = load(route)

    def evaluated(first, rest):
        outcomes = (first if index < 10 else rest for index in range(20))
        rows = enumerate(zip(project.splits["val"], outcomes, strict=True))
        return Evaluated(project, [Row(row, "val", RowResult(it.score, it), "passed", at) for at, (row, it) in rows])

    good, bad, error = Outcome(1.0), Outcome(0.0), Outcome(0.0, error="raised")
    gate = regression_gate(evaluated(good, error), evaluated(bad, good), "main", 0)
    assert gate.status == "failed" and "Left out 10 rows: 10 that the prompt at main could not be" in gate.message
