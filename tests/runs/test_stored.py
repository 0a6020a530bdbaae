"""Runs that a release stored must open, whole, in every later one. Never regenerate these fixtures."""

import json
import re
import shutil
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gepa_lsp.engine.task import Outcome
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import review
from gepa_lsp.meaning.summary import closing, progress
from gepa_lsp.project.load import load
from gepa_lsp.runs.events import FORMAT, Event, Scored
from gepa_lsp.runs.journal import JournalReader, Writer
from gepa_lsp.runs.store import list_runs
from gepa_lsp.text.problems import BadInput
from tests.runs.support import edit, journal_of
from tests.support.workspace import ROOT, run_cli

STORED = Path(__file__).parent / "stored"
seeded = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def prompt(tmp_path):
    shutil.copytree(STORED / "format-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "store").rename(tmp_path / ".gepa")
    return tmp_path / "route.prompt"


def test_there_is_a_stored_run_of_each_format():
    assert {path.name for path in STORED.iterdir()} == {f"format-{number}" for number in range(1, FORMAT + 1)}


def test_format_1_opens_whole(prompt):
    [run] = list_runs(load(prompt))
    state = Record.read(run).state
    assert state.revision == len(run.journal.read_bytes().splitlines())
    assert [candidate.mean for candidate in state.candidates] == [0.375, 0.5, 0.5, 0.625, 0.5, 0.625]
    assert [candidate.parents for candidate in state.candidates] == [(), (0,), (1,), (1,), (3,), (3,)]
    assert (
        [leg["max_metric_calls"] for leg in state.past.legs],
        state.metric_calls,
        state.held_out_calls,
        len(state.rejected),
    ) == ([40, 90], 86, 24, 2)
    assert (state.held_out.before, state.held_out.after, state.held_out.verdict) == (0.25, 0.5, "inconclusive")
    assert sum(usage.calls for usage in state.usage.values()) == 117
    frozen = run.frozen
    assert frozen.seed == state.candidates[0].texts
    scored = state.scored(state.best.texts, "val")
    assert [scored[row].example for row in range(len(scored))] == [example.key for example in frozen.splits["val"]]

    assert run_cli("report", prompt, "-o", prompt.with_suffix(".html")).returncode == 0
    assert run_cli("apply", prompt).returncode == 0
    assert state.best.texts["system"] in prompt.read_text()


def test_a_run_of_another_engine_version_applies_but_does_not_resume(prompt):
    edit(journal_of(prompt), '"engine":1,', '"engine":0,')
    refused = run_cli("optimize", prompt, "--resume", "--max-metric-calls", 200)
    assert refused.returncode == 2 and "opens but cannot resume" in refused.stderr
    assert run_cli("apply", prompt).returncode == 0


def test_a_newer_format_says_to_upgrade(prompt):
    edit(journal_of(prompt), '"format":1,', '"format":99,')
    refused = run_cli("apply", prompt)
    assert refused.returncode == 2 and "Upgrade" in refused.stderr


def test_a_damaged_line_is_named_and_nothing_is_cut(prompt):
    journal = journal_of(prompt)
    lines = journal.read_bytes().splitlines(keepends=True)
    damaged = b"".join([*lines[:40], b"\0\0\0\n", *lines[40:]])
    journal.write_bytes(damaged)
    refused = run_cli("optimize", prompt, "--resume")
    assert refused.returncode == 2 and "journal.jsonl:41" in refused.stderr
    assert journal.read_bytes() == damaged


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@seeded
@given(data=st.data())
def test_any_damage_gives_a_located_problem_or_a_state_that_can_be_shown(prompt, data):
    lines = journal_of(prompt).read_bytes().splitlines(keepends=True)
    last_of_kind = {json.loads(line)["event"]: number for number, line in enumerate(lines)}
    number = data.draw(st.sampled_from(sorted(last_of_kind.values())))
    record = json.loads(lines[number])
    record[data.draw(st.sampled_from(sorted(record)))] = data.draw(json_values)
    lines[number] = data.draw(st.just(json.dumps(record).encode()) | st.binary(max_size=20)) + b"\n"
    path = prompt.with_name("damaged.jsonl")
    path.write_bytes(b"".join(lines))

    reader = JournalReader(path)
    try:
        reader.replay()
    except BadInput as damage:
        assert damage.problems[0].line == reader.state.revision + 1 > number
    state = reader.state
    assert closing(state) and progress(state).fraction <= 1
    assert len([review(state, candidate) for candidate in state.ranked]) == len(state.candidates)


@seeded
@given(text=st.text(st.characters()), torn=st.integers(0, 30))
def test_any_text_survives_the_journal_after_a_torn_line(prompt, text, torn):
    path = prompt.with_name("torn.jsonl")
    first, second, *_ = journal_of(prompt).read_bytes().splitlines(keepends=True)
    path.write_bytes(first + second[:torn])
    event = Scored("id", "val", 0, "key", Outcome(0.5, output=f"{text}\ud83d\u2028"))
    with Writer(path) as writer:
        writer.append(event)
    assert list(JournalReader(path).read())[1:] == [event]


def test_the_manual_lists_every_event_and_field():
    table = (ROOT / "docs" / "runs.md").read_text(encoding="utf-8").partition("### Journal format")[2]
    rows = re.findall(r"^\| `(\w+)` \| (`.*?) \|", table, re.MULTILINE)
    assert {name: set(re.findall(r"\w+", listed)) for name, listed in rows} == {
        kind.__name__.lower(): {field.name for field in fields(kind)} for kind in get_args(Event)
    }


def test_a_run_that_ends_while_it_is_read_is_not_reported_as_interrupted(prompt, monkeypatch):
    [run] = list_runs(load(prompt))
    *lines, last = run.journal.read_bytes().splitlines(keepends=True)
    run.journal.write_bytes(b"".join(lines))
    writer, replay = Writer(run.journal), JournalReader.replay

    def ending(reader):
        with writer:
            state = replay(reader)
            run.journal.write_bytes(b"".join([*lines, last]))
        return state

    monkeypatch.setattr(JournalReader, "replay", ending)
    assert Record.read(run).status == "running"
