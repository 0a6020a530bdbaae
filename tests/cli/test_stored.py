"""The commands that work on a stored run."""

import json
import os
import re
import stat

import pytest

from gepa_lsp.engine.events import Stopped
from gepa_lsp.runs.events import Copied, HeldOut
from gepa_lsp.runs.journal import Writer
from tests.editor import stored_runs
from tests.support.simulated_model import SEED_PROMPT
from tests.support.workspace import write_files

FIRST = {"system": SEED_PROMPT.replace("support", "customer's")}
BEST = {"system": SEED_PROMPT.replace("support", "café") + "\nBe exact."}


def test_the_result_reads_without_colour_and_is_coloured_on_request(cli, route, store_run):
    events = [Copied(1, 2, "", "my [bold]card\x1b"), HeldOut(1, 0.2, 0.3, -0.1, 0.3, "inconclusive", 60)]
    store_run(route, BEST, events=events)
    shown = cli("optimize", route, "--resume").stdout
    assert "Route the [-support-]{+café+} ticket." in shown
    assert "fixes 1 validation row and breaks 0; length +7 characters" in shown
    assert r'train.jsonl:3: "my [bold]card\x1b"' in shown
    assert "inconclusive" in shown and "-0.10 to +0.30" in shown and "The budget is spent." in shown
    assert "\x1b" not in shown
    coloured = cli(
        "optimize", route, "--resume", env={**os.environ, "FORCE_COLOR": "1", "NO_COLOR": "", "TERM": "xterm"}
    )
    assert "\x1b[31m[-support-]" in coloured.stdout


def test_a_winner_that_fails_the_held_out_test_is_not_applied(cli, route, store_run):
    before = route.read_bytes()
    store_run(route, BEST, events=[HeldOut(1, 0.8, 0.3, -0.7, -0.3, "worse", 60)])
    assert "Not applied" in cli("optimize", route, "--resume", "--apply", code=1).stderr
    assert route.read_bytes() == before


def test_a_mistyped_budget_does_not_continue_a_finished_run_on_the_default_one(cli, route, store_run, endpoint):
    store_run(route, BEST)
    config = route.with_name("gepa.toml")
    config.write_text(config.read_text().replace("= 150", '= "160"'))
    assert "has finished" in cli("optimize", route, "--resume").stderr and not endpoint.calls


def test_a_run_that_reached_its_cost_limit_is_not_told_to_raise_its_budget(cli, route, store_run):
    with Writer(store_run(route, BEST).journal) as writer:
        writer.append(Stopped("max_cost", "The cost reached the limit of $1.", 20))
    assert "To search further, raise `max_cost`" in cli("optimize", route, "--resume").stderr


def test_apply_any_candidate_of_any_run_around_later_edits(cli, route, store_run):
    earlier = store_run(route, FIRST)
    store_run(route, FIRST, BEST)
    edited = route.read_text().replace("{{ticket}}", "Ticket: {{ticket}}")
    route.write_text(edited)
    assert "likely optimistic" in cli("apply", route).stdout
    assert route.read_text(encoding="utf-8") == edited.replace(SEED_PROMPT, BEST["system"])
    assert "already holds" in cli("apply", route).stderr
    cli("apply", route, "--candidate", 0)
    assert route.read_text() == edited
    cli("apply", route, "--run", earlier.id)
    assert route.read_text() == edited.replace(SEED_PROMPT, FIRST["system"])
    assert "from 0 to 2" in cli("apply", route, "--candidate", 3, code=2).stderr


def test_apply_overwrites_an_edit_only_by_force(cli, route, store_run):
    store_run(route, BEST)
    edited = route.read_text().replace("one queue", "a single queue")
    route.write_text(edited)
    assert re.search(r"route\.prompt:2: error: .*overwrite your edit.*--force", cli("apply", route, code=2).stderr)
    assert route.read_text() == edited
    assert "Overwrote your edit of system" in cli("apply", route, "--force").stderr
    assert BEST["system"] in route.read_text(encoding="utf-8")


def test_apply_leaves_the_file_alone_if_nothing_beat_the_seed(cli, route, store_run):
    store_run(route)
    route.write_text(edited := route.read_text().replace("one queue", "a single queue"))
    assert "nothing to apply" in cli("apply", route, "--force").stdout
    assert route.read_text() == edited


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks and POSIX modes")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_apply_keeps_encoding_line_ends_mode_and_symlink(cli, route, store_run, encoding):
    text = "\ufeff" + route.read_text().rstrip()
    real = route.with_name("shared") / "real.txt"
    real.parent.mkdir()
    real.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    real.chmod(0o640)
    route.unlink()
    route.symlink_to(real)
    store_run(route, BEST)
    cli("apply", route)
    assert real.read_bytes() == text.replace(SEED_PROMPT, BEST["system"]).replace("\n", "\r\n").encode(encoding)
    assert route.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert list(real.parent.iterdir()) == [real]


def test_apply_changes_every_file_of_a_program_or_none(cli, route, store_run):
    program = """
        //- first.prompt
        Say what this ticket is about: {{ticket}}
        //- program.py
        def run(example, call): return call("route", ticket=call("first", ticket=example["ticket"]))
    """
    first = write_files(route.parent, program)
    with route.with_name("gepa.toml").open("a") as config:
        config.write('[program]\nfunction = "program.py:run"\nprompts = ["first.prompt", "route.prompt"]\n')
    legacy = ("{{! Déjà réglé, à vérifier après la réunion de février }}\n" + route.read_text()).encode("cp1252")
    route.write_bytes(legacy)
    rewrite = {"first/user": "Name the product in this ticket: {{ticket}}"}
    store_run(route, rewrite | {"route/system": "Route it, 日本語 too."}, rewrite | {"route/system": BEST["system"]})

    assert "Save it as UTF-8" in cli("apply", route, "--candidate", 1, code=2).stderr
    assert first.read_text().startswith("Say what") and route.read_bytes() == legacy
    assert not list(route.parent.glob(".*.tmp"))
    cli("apply", route)
    assert first.read_text().startswith("Name the product") and b"caf\xe9" in route.read_bytes()


def test_runs_lists_runs_and_their_candidates_past_a_damaged_one(cli, route, store_run):
    assert "no stored runs" in cli("runs", route).stderr
    damaged, run = store_run(route), store_run(route, FIRST, BEST)
    damaged.journal.write_text("nonsense\n")
    done = cli("runs", route)
    _, newest, oldest = done.stdout.splitlines()
    assert newest.split()[:2] == [run.id, "done"] and "0.00 to 0.10 on validation (likely optimistic)" in newest
    assert oldest.split() == [damaged.id, "unreadable"] and "journal.jsonl:1: error" in done.stderr
    candidates = cli("runs", route, "--run", run.id).stdout.splitlines()
    assert candidates[1].split() == ["2", "0.10", "1", "2", "0", "+7", "0", "0", "16"]


def test_report(cli, route, store_run):
    earlier = store_run(route, {"system": "An earlier attempt at routing."})
    store_run(route, BEST)
    cli("report", route)
    assert "Be exact" in route.with_name("route.report.html").read_text(encoding="utf-8")
    cli("report", route, "--run", earlier.id, "-o", "out/page.html")
    assert "earlier attempt" in (route.parent / "out" / "page.html").read_text(encoding="utf-8")


def test_picked_rows_neither_pass_for_an_evaluation_nor_push_one_out(cli, tmp_path):
    prompt, pool = stored_runs.write_project(tmp_path / "picked"), {stored_runs.SEED: range(4)}
    stored_runs.store_run(prompt, pool, kind="evaluate")
    older, _ = (stored_runs.store_run(prompt, pool, kind="evaluate", picked=(0,)) for _ in range(2))
    assert cli("prune", prompt, "--keep", "1").stdout.split() == [older.id]
    listed = [(it["score"], it["result"]) for it in json.loads(cli("runs", prompt, "--json").stdout)["runs"]]
    assert listed == [(None, "1.00 on 1 picked row"), (0.4, "0.40 on val")]
