"""`eval`, then `report`."""

import pytest
from playwright.sync_api import expect

from gepa_lsp.cli.stored import report
from gepa_lsp.engine.task import Outcome
from gepa_lsp.meaning.choice import to_report
from gepa_lsp.meaning.decision import decision
from gepa_lsp.meaning.gates import Broken, Gate, gates_of, keep_gates, score_gate
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.result import Comparison
from gepa_lsp.project.files import Disk
from gepa_lsp.project.load import load
from gepa_lsp.runs.events import Finished
from gepa_lsp.runs.journal import encode
from gepa_lsp.runs.store import create_run
from gepa_lsp.text.problems import BadInput
from tests.report import journals
from tests.report.journals import Journal, finished
from tests.report.reading import text, texts
from tests.runs.support import edit
from tests.support.desk import REWRITE, SEED, Desk, number


def evaluated(folder, scores=(1, 1, 1, 0)):
    return Journal(folder, kind="evaluate").score(journals.SEED, "val", scores).add(Finished("done")).run


def decided(run):
    record = Record.read(run)
    return decision(record, load(run.locate()), gates_of(record))


def test_the_gates_that_eval_applied_reach_the_report(tmp_path, serve):
    desk = serve(Desk(tmp_path)).write()
    desk.answer = lambda system, question: "yes" if system == SEED or number(question) < 2 else "no"
    desk.commit()
    edit(desk.prompt, SEED, REWRITE)
    desk.cli("eval", "--min-score", "0.5", "--against", "HEAD", code=1)
    data = desk.report()
    assert (data["status"], data["decision"]["headline"]) == ("failed", "Do not ship: it failed 2 checks")
    assert data["checks"][1]["message"].startswith("worse than HEAD. 1.00 → 0.20")
    assert [it["value"] for it in data["figures"]] == ["0.20", "2 of 10", "8", "$0.10"]
    assert data["figures"][-1]["note"].endswith("extra cost of scoring HEAD: $0.10")
    assert data["trouble"]["rows"] == [["val", row] for row in range(2, 10)]
    assert desk.report("--run", data["id"]) == data
    report(desk.prompt, None, tmp_path / "summary.md", None)
    assert "- **FAILED** Minimum score: `0.2 is below 0.5`" in (tmp_path / "summary.md").read_text(encoding="utf-8")


@pytest.mark.editors
def test_the_page_of_an_evaluation_that_fails_a_gate(show, tmp_path):
    broken = (Broken("val", 3, Outcome(1.0, "billing")),)
    against = Gate("against", "passed", "no clear change", ref="<b>main", broken=broken)
    keep_gates(run := evaluated(tmp_path), [score_gate(0.75, 0.9), against])
    page = show(run)
    assert (text(page, ".status"), text(page, ".headline")) == ("Failed", "✗ Do not ship: it failed 1 check")
    assert text(page, "#score") == "Score 0.75 on 4 validation rows"
    expect(page.locator("#score .value")).to_have_css("font-size", "36px")
    assert texts(page, ".check") == [
        "✗ Failed Minimum score: 0.75 is below 0.9",
        "✓ Passed Against the earlier prompt: no clear change",
    ]
    assert texts(page, "#trouble .line") == ["At <b>main ✓ 1.00", "This prompt ✗ 0.00 broken"]
    assert texts(page, "#candidate .passage") == [*journals.SEED.values()]


def test_the_newer_of_a_search_and_a_finished_evaluation_is_reported(tmp_path):
    search = finished(tmp_path).run
    project = load(search.locate())
    evaluation = create_run(project, Disk(), "evaluate")
    assert to_report(project, None).run == search
    with evaluation.journal.open("ab") as file:
        file.write(encode(Finished("done")))
    assert (to_report(project, None).run, to_report(project, search.id).run) == (evaluation, search)
    for run in (search, evaluation):
        run.journal.unlink()
    with pytest.raises(BadInput, match="no run to report on"):
        to_report(project, None)


def test_a_spot_check_is_not_taken_for_the_prompts_score(tmp_path, monkeypatch):
    monkeypatch.setattr(journals, "PROJECT", f"{journals.PROJECT}[eval]\n    min_score = 0.5\n")
    whole = evaluated(tmp_path, (1, 0, 0, 0))
    spot = Journal(tmp_path, kind="evaluate", rows={"val": (0,)}).score(journals.SEED, "val", [1]).add(Finished("done"))
    assert to_report(load(whole.locate()), None).run == whole
    assert decided(spot.run).headline.startswith("No decision") and gates_of(Record.read(spot.run)) == []


@pytest.mark.parametrize(
    ("scores", "headline"),
    [
        ((1, 1, 1, 0), "Fit to ship: it passed 1 check"),
        ((1, 0, 0, 0), "Do not ship: it failed 1 check"),
        ((1, 1, 1, None), "Do not ship yet: it could not be checked"),
    ],
)
def test_an_evaluation_that_kept_no_gates_is_held_to_its_config(tmp_path, monkeypatch, scores, headline):
    monkeypatch.setattr(journals, "PROJECT", f"{journals.PROJECT}[eval]\n    min_score = 0.5\n")
    assert decided(evaluated(tmp_path, scores)).headline == headline


def test_a_pass_is_not_claimed_beyond_what_was_shown(tmp_path):
    keep_gates(run := evaluated(tmp_path), [Gate("min_score", "passed", "")])
    assert decided(run).tone == "good"
    edit(run.locate(), "one queue", "two queues")
    assert (decided(run).tone, decided(run).why) == ("doubt", "Outdated: the prompt changed after this run.")
    edit(run.locate(), "two queues", "one queue")
    keep_gates(run, [Gate("against", "passed", "", Comparison(1, 0.75, -0.7, 0.3, "inconclusive"))])
    assert decided(run).headline == "Your call: it passed, but scored lower than before"
    (run.folder / "gates.json").write_text("[{")
    assert decided(run).headline == "Do not ship yet: it could not be checked"


@pytest.mark.parametrize(("scores", "advised"), [((1, 0, 0, 0), True), ((1, 1, 1, 1), False)])
def test_with_no_pass_mark_optimizing_is_advised_if_rows_fail(tmp_path, scores, advised):
    step = decided(evaluated(tmp_path, scores)).next_step
    assert ("`gepa-lsp optimize`" in step) == advised and "`min_score`" in step
