"""The summary for a pull request."""

import re
from dataclasses import replace

from gepa_lsp.engine.task import Outcome
from gepa_lsp.meaning.gates import Broken, Gate, keep_gates
from gepa_lsp.meaning.record import Record
from gepa_lsp.project.load import load
from gepa_lsp.report.markdown import markdown
from gepa_lsp.runs.events import Finished
from tests.report.journals import SEED, Journal, finished, searched

MARKUP = " @team <img src=x> | [a](b)"


def summary(run, **changes):
    return markdown(replace(Record.read(run), **changes), load(run.locate()))


def outside_code(text):
    return re.sub(r"(?s)(`+).+?\1", "", text)


def test_it_opens_on_the_decision_the_cost_and_what_breaks(tmp_path):
    text = summary(run := finished(tmp_path).run)
    opening, _, rest = text.partition("### The change")
    assert re.findall("### (.+)", opening) == ["Ship it: the rewrite is better", "What it breaks"]
    for said in (
        "| This run cost | **$1.75** |",
        f"gepa-lsp apply route.prompt --run {run.id}",
        "**Why it stopped:** `The budget is spent.`",
        "*Held-out test*: both prompts run on your test rows",
        "| `data/val.jsonl:1` | `billing` | `billing` | `sales` | `Expected billing.` |",
    ):
        assert said in opening
    assert "+Route the refund to one queue. Be brief!" in rest


def test_an_evaluation_gives_each_set_and_the_rows_that_the_earlier_prompt_got_right(tmp_path):
    journal = Journal(tmp_path, kind="evaluate", splits=("val", "test")).score(SEED, "val", [1, 1, 0, 0])
    run = journal.score(SEED, "test", [1, 1]).add(Finished("done")).run
    broken = (Broken("val", 3, Outcome(1.0, "Billing")),)
    keep_gates(run, [Gate("against", "failed", f"worse than{MARKUP}", ref=MARKUP, broken=broken)])
    text = summary(run)
    assert "### Do not ship: it failed 1 check" in text and "validation 0.50, test 1.00" in text
    assert re.findall(r"`data/.*", text) == [
        "`data/val.jsonl:4` | `billing` | `Billing` | `sales` | `Expected billing.` |"
    ]
    assert text.count("@team") == 3 and "@team" not in outside_code(text)


def test_users_text_stands_in_code(tmp_path):
    outdated = summary(finished(tmp_path / "done", suffix=MARKUP).run, edited_modules=(f"{MARKUP}.py",))
    stopped = summary(searched(tmp_path / "failed").add(Finished("failed", MARKUP)).run)
    assert "Outdated: `@team" in outdated and "--resume" in stopped
    for text in (outdated, stopped):
        assert "@team" in text and not re.search("@team|<img", outside_code(text))
