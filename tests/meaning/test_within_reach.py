"""Paid work stays within reach, whatever happens to the files around it."""

import re
import shlex
import shutil
import subprocess
import sys
import threading
import time

import pytest

from tests.runs.support import edit, error, start, with_env
from tests.support.desk import PROMPT, REWRITE, SEED, gains_everywhere, rows
from tests.support.lsp_client import LspClient
from tests.support.workspace import run_cli, write_files


def kill_at(desk, calls):
    reached, released = threading.Event(), threading.Event()

    def answer(*asked):
        if len(desk.asked) >= calls:
            reached.set()
            released.wait()
        return gains_everywhere(*asked)

    desk.answer = answer
    with start("optimize", desk.prompt) as process:
        assert reached.wait(120)
        process.kill()
        process.communicate()
    released.set()
    desk.answer = gains_everywhere


@pytest.mark.parametrize("role", ["answer", "reflect"])
def test_a_run_that_fails_on_its_key_does_not_hide_the_one_with_paid_work(desk, role):
    desk.write(budget=150, val=60)
    kill_at(desk, 116)
    [paid] = desk.run_ids()
    working = getattr(desk, role)
    setattr(desk, role, lambda *_: error(401))
    desk.cli("optimize", "--no-cache", code=3)
    setattr(desk, role, working)
    assert desk.optimize("--resume")["run"] == paid
    failed = desk.run_ids()[0]
    assert desk.optimize("--resume", "--run", failed)["run"] == failed


def test_a_run_that_fails_after_the_seed_hides_no_candidate(desk):
    desk.write().optimize()
    desk.reflect = lambda _: error(401)
    desk.cli("optimize", code=3)
    desk.cli("apply")
    assert REWRITE in desk.prompt.read_text()


def test_the_printed_command_names_its_run(desk):
    printed = re.search(r"gepa-lsp (apply .*)", desk.write().cli("optimize").stderr)[1]
    desk.reflect = lambda _: f"{SEED} The other run's."
    desk.optimize()
    assert run_cli(*shlex.split(printed), cwd=desk.folder).returncode == 0
    assert desk.prompt.read_text() == PROMPT.replace(SEED, REWRITE)


@pytest.mark.parametrize("name", ["renamed.prompt", "moved/deeper/ask.prompt"])
def test_runs_follow_a_renamed_prompt(desk, name):
    first = desk.write(test=10).optimize()
    (desk.folder / name).parent.mkdir(parents=True, exist_ok=True)
    old, desk.prompt = desk.prompt, desk.prompt.rename(desk.folder / name)
    assert desk.run_ids() == [first["run"]] and desk.report()["title"] == name
    assert desk.optimize("--resume")["best_prompt"] == first["best_prompt"]
    with LspClient(desk.folder) as editor:
        editor.open(desk.prompt)
        assert editor.request("gepa/candidates", {"uri": desk.prompt.as_uri()})["run"] == first["run"]
    assert "Held-out test: better" in desk.cli("apply").stdout and REWRITE in desk.prompt.read_text()

    # From here on neither a whole new text nor another prompt under the old name takes them away.
    desk.prompt.write_text("Something else entirely: {{question}}")
    old.write_text("A new prompt that asks {{question}}")
    assert desk.run_ids() == [first["run"]] and "no stored runs" in run_cli("runs", old).stderr


def test_only_the_renamed_prompt_gets_the_runs(desk):
    run = desk.write().optimize()["run"]
    sibling = write_files(desk.folder, "//- sibling.prompt\n" + PROMPT.replace("one word", "one short word"))
    desk.prompt = desk.prompt.rename(desk.folder / "renamed.prompt")
    assert not run_cli("runs", sibling).stdout and desk.run_ids() == [run]


def test_a_prompt_that_was_away_gets_its_runs_back(desk):
    run = desk.write().optimize()["run"]
    sibling = write_files(desk.folder, "//- sibling.prompt\n" + PROMPT.replace("one word", "one short word"))
    desk.prompt.unlink()
    run_cli("runs", sibling)
    desk.prompt.write_text(PROMPT)
    assert desk.run_ids() == [run] and not run_cli("runs", sibling).stdout


def test_a_prompt_renamed_past_recognition_is_told_how_to_reach_its_runs(desk):
    run = desk.write().optimize()["run"]
    desk.prompt.unlink()
    desk.prompt = write_files(
        desk.folder, "//- new.prompt\n" + PROMPT.replace(SEED, "Reply briefly to whatever is asked of you")
    )
    assert f"ask.prompt is gone. If this is that prompt, --run and --from reach: {run}" in desk.cli("runs").stderr
    assert desk.optimize("--from", run)["candidates"][1] == {"system": REWRITE}


def test_a_programs_runs_follow_its_renamed_prompt(desk):
    desk.write('[program]\nfunction = "p.py:run"\nprompts = ["ask.prompt"]')
    write_files(desk.folder, '//- p.py\ndef run(example, call): return call("ask", question=example["question"])\n')
    desk.optimize()
    desk.prompt = desk.prompt.rename(desk.folder / "quiz.prompt")
    edit(desk.config, "ask.prompt", "quiz.prompt")
    desk.cli("apply")
    assert REWRITE in desk.prompt.read_text()


def test_a_long_cyrillic_path(desk):
    desk.write()
    desk.prompt = desk.prompt.rename(desk.folder / f"{'ж' * 53}.prompt")
    assert desk.run_ids() == [] and [desk.optimize()["run"]] == desk.run_ids()


def test_deleting_the_store_during_a_run_is_an_error(desk):
    def answer(system, question):
        if system == REWRITE:
            shutil.rmtree(desk.folder / ".gepa", ignore_errors=True)
        return gains_everywhere(system, question)

    desk.write().answer = answer
    said = desk.cli("optimize", code=3).said
    assert "was deleted or moved while it ran" in said and "No rewrite beat" not in said and "--resume" not in said


@pytest.mark.parametrize("name", ["ask.prompt", "gepa.toml", "val.jsonl", "link.html", "other.prompt"])
def test_no_output_overwrites_an_input(desk, name):
    desk.write().optimize()
    (desk.folder / "link.html").hardlink_to(desk.prompt)
    (desk.folder / "other.prompt").write_text("Another.")
    before = (desk.folder / name).read_bytes()
    assert "would be overwritten" in desk.cli("report", "-o", name, code=2).stderr
    desk.cli("eval", "--junit", name, code=2)
    assert (desk.folder / name).read_bytes() == before


@pytest.mark.parametrize(("encoding", "stray"), [("utf-8", b"\xe2\x82"), ("utf-8", b"\xff"), ("utf-16", b"\n")])
def test_apply_changes_no_stray_byte(desk, encoding, stray):
    """A file that was cut off inside a character, or that has a byte of another encoding."""
    text = f"{PROMPT}{{{{! Déjà réglé }}}}\n"
    desk.write().prompt.write_bytes(before := text.encode(encoding) + stray)
    desk.optimize()
    done = run_cli("apply", desk.prompt)
    assert done.returncode == 0 or "ask.prompt:6: error: This file has bytes that are not valid" in done.stderr
    assert desk.prompt.read_bytes() == (
        before if done.returncode else text.replace(SEED, REWRITE).encode(encoding) + stray
    )


PROBE = """
import sys
from pathlib import Path
from gepa_lsp.runs.journal import is_live
print("ready", flush=True); input()
print(sum(is_live(Path(sys.argv[1])) for _ in range(1500)))
"""


def test_two_readers_do_not_take_each_other_for_a_live_run(tmp_path):
    (journal := tmp_path / "journal.jsonl").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    readers = [subprocess.Popen([sys.executable, "-c", PROBE, journal], **pipes) for _ in range(2)]
    assert [reader.stdout.readline() for reader in readers] == ["ready\n"] * 2
    for reader in readers:
        print(file=reader.stdin, flush=True)
    assert [reader.communicate()[0] for reader in readers] == ["0\n"] * 2


def test_from_starts_with_the_old_winner_on_todays_rows_and_prompt(desk):
    run = desk.write().optimize()["run"]
    desk.write_rows("val", rows("val", 12))
    edit(desk.config, "[data]", '[data]\ntest = "test.jsonl"')
    desk.write_rows("train", rows("other", 6))
    desk.write_rows("test", [*rows("train", 6), *rows("test", 10)])
    edit(desk.prompt, "{{question}}", "Q: {{question}}")
    desk.reflect = lambda _: error(500)

    result = desk.optimize("--from", run)

    assert result["run"] != run and result["best_prompt"] == PROMPT.replace(SEED, REWRITE).replace("{{q", "Q: {{q")
    assert (result["val_aggregate_scores"], len(result["val_subscores"][1])) == ([0, 1], 12)
    # The candidate has learnt from the old run's training rows, so those cannot test it.
    assert (result["verdict"]["rows"], result["verdict"]["left_out"]) == (10, 6)


def test_from_refuses_candidates_that_no_longer_fit_and_flags_that_conflict(desk):
    run = desk.write().optimize()["run"]
    edit(desk.prompt, SEED, SEED + " It is about {{question}}.")
    assert "No candidate of run" in desk.cli("optimize", "--from", run, code=2).stderr
    assert "has no run 'x'" in desk.cli("optimize", "--from", "x", code=2).stderr
    assert "Pass one of them" in desk.cli("optimize", "--from", run, "--resume", code=2).stderr
    assert "Add --resume" in desk.cli("optimize", "--run", run, code=2).stderr


def test_a_resume_takes_up_the_repairs_that_messages_advise_and_names_the_rest(desk):
    desk.write("concurrency = 8")
    desk.answer = lambda *_: error(401)
    assert "api_key_env" in desk.cli("optimize", code=3).stderr
    edit(desk.config, "[task]", '[task]\ntimeout = 0.001\napi_key_env = "DESK_KEY"')
    desk.answer = lambda *_: time.sleep(0.2) or "late"
    assert "`timeout`" in desk.cli("optimize", "--resume", code=3, **with_env(DESK_KEY="sesame")).stderr
    edit(desk.config, "timeout = 0.001", "timeout = 60")
    edit(desk.config, "concurrency = 8", "concurrency = 1\nseed = 5")
    alone = threading.Lock()

    def answer(*asked):
        if not alone.acquire(blocking=False):
            return error(400, "two at once")
        time.sleep(0.01)
        alone.release()
        return gains_everywhere(*asked)

    desk.answer = answer
    result = desk.optimize("--resume", **with_env(DESK_KEY="sesame"))
    assert result["best_idx"] == 1 and "Bearer sesame" in desk.credentials
    assert (
        f"your change to `seed`. A new run does: gepa-lsp optimize ask.prompt --from {result['run']}" in result["said"]
    )


def test_a_key_for_another_server_is_not_sent_to_the_runs(desk):
    desk.write().answer = lambda *_: error(401)
    desk.cli("optimize", code=3)
    desk.config.write_text(
        desk.config.read_text().replace(f'"{desk.url}"', f'"{desk.url}/other"\napi_key_env = "DESK_KEY"')
    )
    desk.cli("optimize", "--resume", code=3, **with_env(DESK_KEY="sesame"))
    assert "Bearer sesame" not in desk.credentials


def stored_bytes(desk):
    return sum(file.stat().st_size for file in (desk.folder / ".gepa" / "files").iterdir())


def test_an_added_row_does_not_store_a_large_dataset_again_and_pruning_frees_it(desk):
    train = [row | {"note": f"{position:x} " * 40} for position, row in enumerate(rows("train", 10_000))]
    desk.write(train=train).cli("eval")
    whole = stored_bytes(desk)
    for position in (0, 5000, 10_002):
        train.insert(position, *rows("added", 1, position))
        desk.write_rows("train", train)
        desk.cli("eval")
    assert whole > 2_000_000 and stored_bytes(desk) < 1.4 * whole

    desk.write_rows("train", train[:6])
    desk.cli("eval")
    newest, *older = desk.run_ids()
    assert desk.cli("prune", "--keep", 1, "--dry-run").stdout.split() == older and len(desk.run_ids()) == 5
    desk.cli("prune", "--run", older[0])
    assert len(desk.report("--run", older[1])["examples"]["val"]) == 10
    desk.cli("prune", "--keep", 1)
    assert desk.run_ids() == [newest] and stored_bytes(desk) < 10_000
    assert len(desk.report("--run", newest)["examples"]["val"]) == 10


def test_pruning_keeps_the_run_on_offer_and_the_count_of_test_uses(desk):
    desk.write(test=10).optimize()
    kept = desk.optimize()["run"]
    desk.reflect, working = lambda _: error(401), desk.reflect
    desk.cli("optimize", code=3)
    desk.cli("prune", "--keep", 1)
    assert desk.run_ids()[1:] == [kept]
    desk.reflect = working
    assert desk.optimize()["verdict"]["used_before"] == 2


def test_the_editor_resumes_any_run_and_starts_from_one(desk):
    desk.write().reflect, working = lambda _: error(401), desk.reflect
    desk.cli("optimize", code=3)
    desk.reflect = working
    finished, failed = desk.optimize()["run"], desk.run_ids()[1]
    edit(desk.config, '"exact"', '"contains"')
    with LspClient(desk.folder) as editor:
        editor.open(desk.prompt)
        [restart] = [it["command"] for it in editor.actions(desk.prompt) if it["title"].startswith("Optimize from")]
        assert restart["arguments"][1] == {"from": finished}
        assert "Outdated: the scorer" in editor.run("gepa.resume", desk.prompt, {"run": failed})
        desk.reflect = lambda _: error(401)
        assert "Validation score 0.00 → 1.00" in editor.run("gepa.optimize", desk.prompt, restart["arguments"][1])
