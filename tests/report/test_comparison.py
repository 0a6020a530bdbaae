"""Comparing two prompts in Chromium: one comparison at a time, opened at the difference, in a user's words."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from gepa_lsp.engine.events import Rejected, Stopped
from gepa_lsp.models.base import Reply
from gepa_lsp.project.load import load
from gepa_lsp.report import examples
from gepa_lsp.runs.events import Called, Finished, HeldOut, Tally
from gepa_lsp.runs.store import list_runs
from tests.engine.toy import Toy
from tests.report.journals import SEED, Journal, finished, played
from tests.report.reading import text, texts

pytestmark = pytest.mark.editors

STORED = Path(__file__).parents[1] / "runs" / "stored"
OUR_WORDS = re.compile(
    r"(?i)\b(gate|minibatch|frontier|thrifty|seed|parent|metric call|dominated|champion|epoch|iteration|lineage)"
)
LONG = " ".join(f"word{number}" for number in range(200))


def our_words(page):
    """Also in what is folded away, and in what only a screen reader or a tooltip says."""
    for more in page.locator("#rejected-more").all():
        more.click()
        page.locator("#rejected-more + div").wait_for()
    for summary in page.locator(".attempts > details > summary").all():
        summary.click()
    labels = page.locator("[aria-label]").evaluate_all("(all) => all.map((it) => it.ariaLabel)")
    return OUR_WORDS.findall(" ".join([*page.locator("header, nav, main").all_text_contents(), *labels]))


def test_one_comparison_at_a_time_and_named(show, tmp_path):
    page = show(finished(tmp_path).run)

    def comparison():
        [rival] = {re.search("ompared with (the original|candidate .)", it)[1] for it in texts(page, ".compared")}
        filters = texts(page, "#filter-fixed, #filter-broken")
        return rival, texts(page, ".facts dd")[1:3], filters, texts(page, "#val-0 .outcome .label")[0]

    at_first = comparison()
    assert at_first == ("the original", ["3", "1"], ["Fixed 3", "Broken 1"], "The original")
    page.locator("#picker").select_option("1")
    page.locator("#picker").select_option("3")
    assert comparison() == at_first
    page.locator("#against").select_option("1")
    assert comparison() == ("candidate 1", ["1", "1"], ["Fixed 1", "Broken 1"], "Candidate 1")
    assert texts(page, "#failures thead td")[:2] == ["Candidate 1", "Candidate 3"]
    assert texts(page, "#trouble .outcome .label") == ["The original", "Candidate 3"], "the decision stays as it is"
    page.locator("#lineage-3").click()
    assert comparison() == at_first


def test_a_long_prompt_opens_at_its_change(show, tmp_path):
    rules = " ".join(f"Rule {number} is to be kept in mind at all times." for number in range(190))
    journal = Journal(tmp_path, seed={**SEED, "system": rules}).accept([0, 0, 0, 0])
    page = show(journal.accept([1, 0, 0, 0], (0,), system=rules.replace("Rule 150 is", "Rule 150 was")).run)
    assert len(rules) > 8000
    expect(page.locator("#candidate pre ins")).to_be_in_viewport(ratio=1)
    assert "Rule 149 is" in text(page, "#candidate pre") and "Rule 100 is" not in text(page, "#candidate pre")
    for _ in ("before it", "after it"):
        page.locator(".fold").first.click()
    assert text(page, "#candidate pre") == rules.replace("Rule 150 is", "Rule 150 iswas")


def test_long_outputs_open_where_they_differ(show, tmp_path, monkeypatch):
    # Each output of a candidate that is not the best is then cut to 200 characters.
    monkeypatch.setattr(examples, "_SHARED_CHARACTERS", 200 * 2 * 12)
    journal = Journal(tmp_path).accept([0, 0, 0, 0], output=f"😀 {LONG} sales {LONG}")
    journal.accept([1, 0, 0, 0], (0,), output=f"😀 {LONG} returns {LONG}", system="One.")
    page = show(journal.accept([1, 1, 0, 0], (0,), output=f"😀 {LONG} billing {LONG}", system="Two.").run)
    assert texts(page, "#val-0 mark") == ["sales", "billing"]
    assert all("word199" in it and len(it) < 200 for it in texts(page, "#val-0 .output"))
    page.locator("#val-0-after-output").click()
    assert texts(page, "#val-0 .output")[1] == f"😀 {LONG} billing {LONG} Less"
    page.locator("#picker").select_option("1")
    assert [it.split()[0] for it in texts(page, "#val-1 mark")] == ["sales", "returns"]


def test_the_rows_that_it_breaks_are_those_of_the_verdict(show, tmp_path):
    journal = Journal(tmp_path).accept([0, 0, 0, 1]).accept([1, 1, 1, 0], (0,), system="New.")
    journal.score(SEED, "test", [None, 0]).score(journal.pool[1], "test", [0, None])
    test = HeldOut(1, 0, 0, -1, 1, "inconclusive", 1, Tally(breaks=1, failed_after=1, failed_before=1))
    page = show(journal.add(test, Finished("done")).run)
    assert "Keep the original" in text(page, ".headline") and text(page, "#broken .value") == "1"
    assert texts(page, "#trouble .where") == ["data/test.jsonl:2", "data/val.jsonl:4"]


def test_the_edits_that_led_to_a_candidate_can_be_followed(show, tmp_path):
    journal = played(tmp_path, toy := Toy(train=12, val=100), max_metric_calls=300)
    page, edits = show(journal.run), "".join(toy.pool[1].texts.values()).count("+")
    assert edits >= 3
    assert texts(page, "#edits .detail") == [
        "made from the original",
        *(f"made from edit {n}" for n in range(1, edits)),
    ]
    assert page.locator("#rejected .reason").count() == len(toy.seen(Rejected)) - (edits - 1)
    assert our_words(page) == []
    expect(page.locator("#edits ins")).to_have_text(["+"] * edits)


def test_a_failed_combination_names_its_candidates_and_their_scores(show, tmp_path):
    journal = Journal(tmp_path, val=5).accept([0] * 5).accept([1, 1, 1, 0, 0], (0,), system="One.")
    journal.accept([0, 0, 0, 1, 1], (0,), system="Two.")
    detail = "It scored 1 on 5 validation rows; its parents, 3 and 2."
    page = show(journal.add(Rejected(3, (1, 2), {**SEED, "system": "Both."}, "merge", detail)).run)
    said = "On a sample of 5 validation rows it scored 0.20, while candidate 1 scored 0.60 and candidate 2 scored 0.40."
    assert said in texts(page, "#rejected .detail")
    assert our_words(page) == []


def test_a_stop_on_unusable_replies_shows_them(show, tmp_path):
    journal = Journal(tmp_path).accept([1, 0, 0, 0])
    for step in range(1, 11):
        reply = Called(f"reflect/{step}/system/1", "reflection", "", Reply(f"<b>Sorry</b>, take {step}."))
        journal.add(reply, Rejected(step, (0,), {}, "unusable", fault := "The reply held no fenced block."))
    detail = f"10 reflections in a row gave nothing new to run. The last: {fault}"
    page = show(journal.add(Stopped("unusable_reflections", detail, 4, 10), Finished("done")).run)
    assert "try a stronger reflection model" in text(page, "#next-step") and "budget" not in text(page, "#verdict")
    assert text(page, "#stop").endswith("The last time: The reply held no code block.")
    assert text(page, "#last-replies .reply") == "<b>Sorry</b>, take 10."
    assert "Its last reply, which was rejected" in text(page, "#verdict")
    assert text(page, "#tried .value") == "10" and page.locator("#rejected .reason").count() == 8
    page.get_by_text("2 more rewrites").click()
    page.locator("#rejected-8").click()
    expect(page.locator("#rejected .reply")).to_have_text("<b>Sorry</b>, take 9.")


def test_a_shortening_leads_with_the_length(show, tmp_path):
    journal = Journal(tmp_path, aim="shorten").accept([1, 1, 0, 0]).accept([1, 1, 0, 0], (0,), system="Route it.")
    page = show(journal.add(HeldOut(1, 0.5, 0.5, -0.1, 0.1, "inconclusive", 2, Tally()), Finished("done")).run)
    assert text(page, ".headline") == "? Your call: shorter, but it may score lower"
    assert texts(page, ".figure")[0] == "Prompt length ~17 → ~12 tokens, paid on every call"
    assert texts(page, "#candidates li") == [
        "0 the original ~17 tokens 0.50",
        "1 from the original best ~12 tokens 0.50",
    ]
    assert text(page, "#trouble p").startswith("Nothing:") and "beaten" not in text(page, "#lineage")


@pytest.mark.parametrize("name", ["format-1", "format-1/rules", "format-2/rules", "format-2/engine-2/rewrite"])
def test_released_runs_read_in_a_users_words(show, tmp_path, name):
    shutil.copytree(STORED / name, tmp_path, dirs_exist_ok=True)
    (tmp_path / "store").rename(tmp_path / ".gepa")
    page = show(*list_runs(load(tmp_path / "route.prompt")))
    assert "scored replies has no room" in text(page, "#stop") and our_words(page) == []
