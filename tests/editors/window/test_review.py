"""A candidate's diff."""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.editor.stored_runs import CONFIG, GOOD, store_search, write_project
from tests.editors.routing import OPENING, PROMPT, TYPED

pytestmark = [pytest.mark.editors, pytest.mark.xdist_group("window")]


def test_next_previous_and_reject(window, reviewing):
    best = window.tab.inner_text()
    window.lens("Next").click()
    expect(window.lens(re.compile(r"^2\sof"), "span")).to_be_visible()
    expect(window.tab).not_to_have_text(best)
    expect(window.page.locator(".tab", has_text="↔")).to_have_count(1)
    window.keys.press("Alt+[")
    expect(window.tab).to_have_text(best)

    window.lens("Reject").click()
    expect(window.diff).to_have_count(0)
    expect(window.candidates).to_have_count(0)
    expect(window.tab).not_to_have_class(re.compile("dirty"))
    expect(window.editor).not_to_contain_text("Tickets about")


def test_the_list_gives_the_verdict_and_opens_a_fixed_example(window, reviewing):
    expect(window.page.locator(".tree-explorer-viewlet-tree-view .message").first).to_contain_text("likely optimistic")
    fixed = window.candidates.get_by_role("treeitem").filter(has_text="val.jsonl:").first
    number = re.search(r"Ticket 2000(\d\d)", fixed.inner_text())[1]
    fixed.click()
    expect(window.tab).to_contain_text("val.jsonl")
    expect(window.cursor).to_contain_text(f"Ln {int(number) + 1},")


def test_typing_during_a_review_is_kept(window, reviewing, routing):
    window.open(reviewing)
    window.type_at_end(TYPED)
    window.back_to_diff()
    expect(window.proposed).to_contain_text(TYPED)
    window.focus_proposed()
    window.keys.press("Control+Enter")
    expect(window.diff).to_have_count(0)
    routing.assert_improved(window.saved(reviewing), typed=TYPED)


def test_a_broken_prompt_is_given_as_the_reason_for_no_review(window, reviewing):
    window.open(reviewing)
    window.type_at_end("{{#if ticket}}")
    window.back_to_diff()
    expect(window.lens(re.compile(r"^\W*First\sfix.*#if"))).to_be_visible()
    expect(window.lens("Accept")).to_have_count(0)
    window.lens("Reject").click()
    expect(window.diff).to_have_count(0)
    window.command("GEPA: Review candidates")
    expect(window.notification("#if")).to_be_visible()
    window.saved(reviewing)


def test_a_partly_reverted_candidate_is_unscored_and_accepted_as_it_stands(window, reviewing, routing):
    expect(window.diff.locator(".gutterItem")).to_have_count(2)
    window.revert_first_hunk()
    expect(window.lens("Unscored")).to_be_visible()
    expect(window.lens("Scores")).to_have_count(0)
    expect(window.candidates).to_contain_text("unscored")
    window.accept.click()
    expect(window.diff).to_have_count(0)
    routing.assert_improved(window.saved(reviewing), opening=OPENING)


def accepted(window, prompt):
    """Accept, and check that the file becomes the diff."""
    shown = window.proposed_text()
    window.accept.click()
    expect(window.diff).to_have_count(0)
    assert window.saved(prompt) == shown
    return shown


def test_lines_typed_on_both_sides_and_a_reverted_hunk_are_all_written(window, reviewing, routing):
    window.revert_first_hunk()
    expect(window.lens("Unscored")).to_be_visible()
    window.focus_proposed()
    window.keys.press("Control+End")
    window.keys.insert_text(TYPED)
    window.open(reviewing)
    window.keys.press("Control+Home")
    window.keys.press("End")
    window.keys.insert_text("\nBe polite.")
    window.back_to_diff()
    expect(window.proposed).to_contain_text(re.compile(r"Be\spolite"))
    routing.assert_improved(accepted(window, reviewing), opening=OPENING + "Be polite.\n", typed=TYPED)
    window.answer("no run has scored that text", "Score it")
    expect(window.notification("on 20 examples")).to_be_visible()


def test_only_a_true_conflict_asks_and_keeping_the_edit_shows_in_the_diff(window, reviewing, routing):
    window.open(reviewing)
    window.replace_text(PROMPT.replace("a help desk", "our help desk"))
    window.back_to_diff()
    expect(window.lens(re.compile(r"Overwrites\syour"))).to_be_visible()
    window.accept.click()
    window.confirm("You work at our help desk.", "Keep my edit")
    expect(window.lens("Unscored")).to_be_visible()
    routing.assert_improved(accepted(window, reviewing), opening="You work at our help desk.\n")


def test_a_conflict_outlasts_typing_in_the_diff_and_ends_when_its_block_is_reverted(window, reviewing, routing):
    window.open(reviewing)
    window.replace_text(PROMPT.replace("a help desk", "our help desk"))
    window.back_to_diff()
    expect(overwrites := window.lens(re.compile(r"Overwrites\syour"))).to_be_visible()
    window.focus_proposed()
    window.keys.press("Control+End")
    window.keys.insert_text(TYPED)
    expect(window.lens(re.compile(r"Drop\smy"))).to_be_visible()
    window.accept.click()
    window.confirm("You work at our help desk.", "Cancel")
    window.revert_first_hunk()
    expect(overwrites).to_have_count(0)
    routing.assert_improved(accepted(window, reviewing), opening="You work at our help desk.\n", typed=TYPED)


def test_typing_in_the_diff_outlasts_the_window_and_an_applied_best_is_said(window, reviewing, routing):
    window.focus_proposed()
    window.keys.press("Control+End")
    window.keys.insert_text(TYPED)
    expect(window.lens(re.compile(r"Drop\smy"))).to_be_visible()
    window.reload()
    expect(window.status).to_be_visible()
    expect(window.diff).to_have_count(0)
    window.command("GEPA: Review candidates")
    expect(window.proposed).to_contain_text(TYPED)
    expect(window.candidates.get_by_text("Candidate 1")).to_be_in_viewport()
    routing.assert_improved(accepted(window, reviewing), typed=TYPED)

    window.command("GEPA: Review candidates")
    window.answer("already has the best", "Review the others")
    expect(window.lens(re.compile(r"no\sbetter"))).to_be_visible()


def test_a_file_that_the_server_sees_only_saved_is_not_edited_while_unsaved(window, folder):
    file = write_project(folder).rename(folder / "route.tpl")
    (folder / "gepa.toml").write_text(f'{CONFIG}[prompt]\nsource = "route.tpl"\n')
    store_search(file)
    window.open(file)
    window.type_at_end(TYPED)
    window.open(folder / "gepa.toml")
    window.command("GEPA: Review candidates")
    expect(window.notification("Save route.tpl first")).to_be_visible()
    window.open(file)
    window.saved(file)
    window.open(folder / "gepa.toml")
    window.command("GEPA: Review candidates")
    expect(window.accept).to_be_visible()
    text = accepted(window, file)
    assert GOOD in text and text.endswith(TYPED)


def test_seeded_typing_and_reverting_never_parts_the_file_from_the_diff(window, reviewing):
    draw, typed = random.Random(1), []
    for step in draw.sample(["left", "right"] * 3 + ["revert"], 7):
        if step == "revert":
            window.revert_first_hunk()
            continue
        window.open(reviewing) if step == "left" else window.focus_proposed()
        window.keys.press(draw.choice(["Control+Home", "Control+End"]))
        window.keys.press("End")
        typed.append(f"Typed{len(typed)}.")
        # Key by key, so that merges overtake the typing.
        window.keys.type(f"\n{typed[-1]}", delay=30)
        window.back_to_diff()
        expect(window.proposed).to_contain_text(typed[-1])
    text = accepted(window, reviewing)
    assert [word for word in typed if text.count(word) != 1] == []
