"""Stored runs against today's code. Never regenerate a fixture: after a new `ENGINE_VERSION`, add one beside it."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from gepa_lsp.engine.search import ENGINE_VERSION
from gepa_lsp.meaning.record import Record
from gepa_lsp.project.load import load
from gepa_lsp.runs.events import FORMAT
from gepa_lsp.runs.launch import Renewal
from gepa_lsp.runs.store import list_runs
from gepa_lsp.worker import models
from gepa_lsp.worker.execute import execute
from tests.runs.stored_call import call
from tests.runs.support import edit, optimize
from tests.support.workspace import run_cli

STORED = Path(__file__).parent / "stored"
PROJECTS = sorted(store.parent for store in STORED.rglob("store"))
RUN_DIRS = sorted(STORED.rglob("run-dir"))
# By the version of the search: the validation scores and the metric calls of its `run-dir`.
FOUND = {
    1: ([0.125, 0.375], 61),
    2: ([0.125, 0.125, 0.75], 70),
    3: ([0.125, 0.125, 0.75], 70),
    4: ([0.125, 0.25, 0.375], 70),
}


def name(folder):
    return folder.relative_to(STORED).as_posix()


def first_line(folder):
    [journal] = [*folder.glob("store/runs/*/*/journal.jsonl"), *folder.glob("journal.jsonl")]
    return json.loads(journal.read_text().partition("\n")[0])


def resumable(folders):
    return [folder for folder in folders if first_line(folder)["engine"] == ENGINE_VERSION]


def copied(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    if (tmp_path / "store").exists():
        (tmp_path / "store").rename(tmp_path / ".gepa")
    return tmp_path / "route.prompt"


def keep_only_what_was_paid_for(journal):
    """Every decision then has to be made again. In today's format, so has every request and every score."""
    lines = journal.read_text().splitlines(keepends=True)
    kept = {"started", "resumed", "called", *(["scored"] if json.loads(lines[0])["format"] < FORMAT else [])}
    journal.write_text("".join(line for line in lines if json.loads(line)["event"] in kept))


class Unpaid:
    sent = dict

    async def complete(self, messages, params, defaults):
        raise AssertionError("A request differs from the stored run's. Raise ENGINE_VERSION if that is meant.")


def test_this_version_of_the_search_has_stored_runs():
    assert resumable(PROJECTS) and resumable(RUN_DIRS)


@pytest.mark.parametrize("folder", resumable(PROJECTS), ids=name)
def test_a_stored_run_resumes_from_its_replies_alone(folder, tmp_path, monkeypatch):
    [run] = list_runs(load(copied(folder, tmp_path)))
    stored = Record.read(run).state
    keep_only_what_was_paid_for(run.journal)
    monkeypatch.setattr(models, "open_model", lambda *_: Unpaid())
    monkeypatch.chdir(tmp_path)

    finished = asyncio.run(execute(run, None, Renewal(), asyncio.Event()))

    assert finished.status == "done", finished.message
    again = Record.read(run).state
    assert len(stored.candidates) > 2 and again.candidates == stored.candidates
    assert [(it.texts, it.reason) for it in again.rejected] == [(it.texts, it.reason) for it in stored.rejected]


@pytest.mark.parametrize("folder", resumable(RUN_DIRS), ids=name)
def test_a_stored_run_dir_resumes_from_its_replies_alone_and_goes_on(folder, tmp_path):
    copied(folder, tmp_path)
    keep_only_what_was_paid_for(tmp_path / "journal.jsonl")
    assert (call(tmp_path, asked := []).val_aggregate_scores, asked) == (FOUND[ENGINE_VERSION][0], [])
    assert call(tmp_path, asked, max_metric_calls=120).total_metric_calls > 70


@pytest.mark.parametrize("engine", ["its own", "another"])
@pytest.mark.parametrize("folder", RUN_DIRS, ids=name)
def test_a_stored_run_dir_returns_its_result_by_todays_rules(folder, engine, tmp_path):
    copied(folder, tmp_path)
    version = first_line(folder)["engine"]
    if engine == "another":
        edit(tmp_path / "journal.jsonl", f'"engine":{version},', '"engine":0,')
    result = call(tmp_path, asked := [])
    assert (result.val_aggregate_scores, result.total_metric_calls, asked) == (*FOUND[version], [])
    # Format 1 stored 0.15 → 0.30, having counted the seed's 17 errors as misses.
    assert (result.stop_reason, result.held_out.before, result.verdict.left_out) == ("max_metric_calls", 1, 17)
    with pytest.raises(ValueError, match="had another seed"):
        call(tmp_path, asked, seed=1)


@pytest.mark.parametrize("folder", PROJECTS, ids=name)
def test_a_stored_run_lists_reports_applies_and_serves_as_a_start_after_a_rename(folder, tmp_path, endpoint):
    prompt = copied(folder, tmp_path).rename(tmp_path / "renamed.prompt")
    stored = optimize(prompt, "--resume")
    assert stored["run"] in run_cli("runs", prompt).stdout and not stored["verdict"]["outdated"]
    assert run_cli("report", prompt, "-o", tmp_path / "page.html").returncode == 0

    edit(tmp_path / "gepa.toml", load(prompt).model("task").api_base, endpoint.url)
    assert optimize(prompt, "--from", stored["run"])["candidates"][1] == stored["best_candidate"]
    assert run_cli("apply", prompt, "--run", stored["run"]).returncode == 0
    assert prompt.read_text() == stored["best_prompt"]
