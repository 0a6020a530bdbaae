"""Reviewing and applying the candidates of a stored run."""

import pytest

from gepa_lsp.engine.events import Accepted, Stopped
from gepa_lsp.runs.events import Copied, Finished, HeldOut
from tests.editor.stored_runs import GOOD, PROMPT, SEED, WORSE, store_run, store_search, write_project
from tests.support.lsp_client import path_of


def titles(editor, prompt):
    return [action["title"] for action in editor.actions(prompt)]


def test_better_candidates_come_first_and_the_rest_last(editor, prompt):
    store_search(prompt)
    editor.open(prompt)
    assert titles(editor, prompt) == [
        "Apply candidate 2: 0.80 vs 0.40 now · likely optimistic · ~14 tokens (+6)",
        "Show diff of candidate 2",
        "Optimize prompt",
        "Evaluate prompt",
        "Preview the request",
        "Shorten prompt",
        "Draft examples",
        "Evaluate prompt without the cache",
        "Apply candidate 1: 0.20 vs 0.40 now · no better · ~8 tokens (+0)",
    ]
    assert editor.actions(prompt, line=3) == editor.actions(prompt)
    assert [action["kind"] for action in editor.actions(prompt, only=["refactor.rewrite"])] == ["refactor.rewrite"] * 2
    assert [lens["title"] for lens in editor.lenses(prompt)] == [
        "Optimize prompt",
        "Evaluate prompt",
        "Score 0.40",
        "Best of 2 candidates: candidate 2: 0.80 vs 0.40 now · likely optimistic · ~14 tokens (+6)",
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
@pytest.mark.parametrize("odd", ["😀", "\u2028", "\f", "é\x85"])
def test_ranges_are_right_after_an_odd_character(shared, tmp_path, encoding, odd):
    seed, better = f"Route {odd} the ticket to one queue.", f"Route {odd} the ticket to the best queue."
    prompt = write_project(tmp_path, f"{{{{! {odd} }}}}" + PROMPT.replace(SEED, seed))
    store_run(prompt, {seed: [], better: [0]})
    editor = shared(encoding)
    editor.open(prompt)
    original = editor.buffers[prompt]

    editor.change(prompt, original.replace("{{ticket}}", f"{odd} {{{{tikcet}}}}"))
    (typo,) = editor.wait_diagnostics(prompt, "tikcet")
    assert editor.text_at(prompt, typo["range"]) == "tikcet"
    editor.take(editor.action(prompt, "ticket", typo["range"]["start"]["line"]))
    editor.take(editor.actions(prompt)[0])

    assert editor.buffers[prompt] == original.replace(seed, better).replace("{{ticket}}", f"{odd} {{{{ticket}}}}")


def test_a_rewrite_keeps_a_byte_order_mark_crlf_and_a_missing_final_newline(editor, tmp_path):
    text = "\ufeff" + PROMPT.rstrip().replace("\n", "\r\n")
    prompt = write_project(tmp_path, text)
    store_search(prompt)
    editor.open(prompt)
    assert editor.command("gepa.apply", prompt) is True
    assert editor.buffers[prompt] == text.replace(SEED, GOOD.replace("\n", "\r\n"))


def test_an_applied_candidate_brings_its_own_scores_and_can_be_taken_back(editor, prompt):
    store_search(prompt)
    editor.open(prompt)
    editor.take(editor.actions(prompt)[0])

    editor.wait_diagnostics(prompt, "Score 0.80 on 10 validation examples; 2 failed. This is candidate 2.")
    val = prompt.with_name("val.jsonl")
    editor.wait(lambda: [it["severity"] for it in editor.diagnostics.get(val, [])].count(2) == 2)
    assert not any("Outdated" in it["message"] for it in editor.diagnostics[val])
    assert editor.lenses(prompt)[-1]["title"] == "Score 0.80 · likely optimistic"
    assert not any("overwrites" in title for title in titles(editor, prompt))
    editor.take(editor.action(prompt, "Apply the original: 0.40 vs 0.80 now · no better"))
    assert editor.buffers[prompt] == PROMPT


def test_an_action_says_when_it_keeps_an_edit_and_is_refused_once_stale(editor, prompt):
    store_search(prompt)
    editor.open(prompt)
    stale = editor.actions(prompt)[0]
    editor.change(prompt, PROMPT.replace("one queue", "one single queue"))
    assert not editor.apply_edit(stale["edit"])
    action = editor.actions(prompt)[0]
    assert "0.80 vs 0.40 before your edit" in action["title"] and action["title"].endswith("keeps your edit, unscored")
    editor.take(action)
    assert editor.buffers[prompt] == PROMPT.replace(SEED, GOOD).replace("one queue", "one single queue")


def test_candidates_are_compared_with_the_users_own_text_once_that_is_evaluated(editor, prompt):
    store_search(prompt)
    prompt.write_text(PROMPT.replace(SEED, "Always answer with billing."))
    store_run(prompt, {"Always answer with billing.": range(9)}, kind="evaluate")
    editor.open(prompt)
    assert titles(editor, prompt)[-2] == (
        "Apply candidate 2: 0.80 vs 0.90 now · no better · ~14 tokens (+7) · keeps your edit, unscored"
    )


@pytest.mark.parametrize("user", ["{{ticket}}", "Here is what they wrote: {{ticket}}"])
def test_a_score_is_not_claimed_for_a_mix_of_the_candidate_and_the_users_edit(editor, tmp_path, user):
    prompt = write_project(tmp_path, PROMPT.replace("{{ticket}}", user))
    store_search(prompt)
    prompt.write_text(prompt.read_text().replace("{{ticket}}", "Ticket: {{ticket}}"))
    store_run(prompt, {SEED: range(5)}, kind="evaluate")
    editor.open(prompt)
    title = titles(editor, prompt)[0]
    assert title.startswith("Apply candidate 2: 0.80 vs 0.50 now") and "outdated" in title.split(" · ")


def test_the_held_out_verdict_is_shown_wherever_the_winner_is(editor, prompt):
    store_search(prompt, then=[HeldOut(2, 0.5, 0.55, -0.1, 0.2, "inconclusive", 60), Finished("done")])
    editor.open(prompt)
    shown = [titles(editor, prompt)[0], editor.lenses(prompt)[-1]["title"], editor.hover(prompt)]
    shown += [editor.command("gepa.showDiff", prompt)["text"], editor.hover(prompt.parent / "val.jsonl")]
    editor.command("gepa.apply", prompt)
    shown += [editor.wait_diagnostics(prompt, "candidate 2")[0]["message"], editor.lenses(prompt)[-1]["title"]]
    for text in shown:
        assert "inconclusive" in text and "-0.10 to +0.20" in text and "optimistic" not in text


def test_a_plain_client_sees_the_diff_in_a_hover_and_in_a_file(editor, prompt):
    store_search(prompt)
    editor.open(prompt)
    diff = f" {SEED}\n+Invoices go to billing.\n"
    assert diff in editor.hover(prompt, line=2) and "Fixes 5 validation rows and breaks 1." in editor.hover(prompt)
    editor.take(editor.action(prompt, "Show diff"))
    (shown,) = editor.sent("window/showDocument")
    assert diff in path_of(shown["uri"]).read_text(encoding="utf-8")


def test_a_client_with_a_diff_view_gets_the_review_as_data(shared, prompt):
    merged = Accepted(3, 3, (1, 2), {"system": "Route it. Be exact about it."}, (0.0,) * 10, 0, (0,))
    run = store_search(prompt, then=[Copied(2, 3, "", "old ticket 3"), merged, Finished("done")])
    editor, val = shared(diff_view=True), (prompt.parent / "val.jsonl").as_uri()
    editor.open(prompt, "{{! typed }}\n" + PROMPT)

    action = editor.actions(prompt)[0]
    assert "edit" not in action and "copies training text" in action["title"]
    assert action["command"]["command"] == "gepa.review"
    assert action["command"]["arguments"] == [prompt.as_uri(), {"run": run.id, "candidate": 2}]
    assert editor.action(prompt, "Show report")["command"]["command"] == "gepa.showReport"
    review = editor.request("gepa/candidates", {"uri": prompt.as_uri()})
    best, worse, merge = review["candidates"]
    assert review["run"] == run.id and "likely optimistic" in review["verdict"]
    assert best == {
        "candidate": 2,
        "title": action["title"].removeprefix("Review "),
        "score": 0.8,
        "currentScore": 0.4,
        "better": True,
        "parents": [0],
        "lengthChange": 24,
        "tokens": 14,
        "warnings": ["Copies “old ticket 3” from train.jsonl:4."],
        "fixes": [{"uri": val, "line": row + 1, "input": f"new ticket {row}"} for row in range(4, 9)],
        "breaks": [{"uri": val, "line": 1, "input": "new ticket 0"}],
        "files": [{"uri": prompt.as_uri(), "text": "{{! typed }}\n" + PROMPT.replace(SEED, GOOD)}],
    }
    assert not worse["better"] and merge["title"].startswith("candidate 3 (merge of 1 and 2)")
    report = editor.request("gepa/report", {"uri": prompt.as_uri()})
    assert (report["run"], report["root"]) == (run.id, prompt.parent.as_uri())
    assert "Invoices go to billing." in report["html"]


def test_a_partly_reverted_candidate_is_applied_by_component_and_has_no_score(shared, prompt):
    run = store_search(prompt)
    editor = shared(diff_view=True)
    editor.open(prompt)
    reverted = PROMPT.replace(SEED, f"{SEED}\nInvoices go to accounts.")
    editor.change(prompt, "{{! typed later }}\n" + PROMPT)
    details = {"run": run.id, "candidate": 2, "files": [{"uri": prompt.as_uri(), "text": reverted}]}
    assert editor.command("gepa.apply", prompt, details) is True
    assert editor.buffers[prompt] == "{{! typed later }}\n" + reverted
    assert editor.wait_diagnostics(prompt, "Outdated")


def test_any_stored_candidate_can_be_applied_also_to_a_file_that_is_not_open(editor, prompt):
    first = store_search(prompt)
    store_run(prompt, {SEED: [], "Route the ticket very well.": [1]})
    assert editor.command("gepa.apply", prompt, {"run": first.id, "candidate": 1}) is True
    assert editor.buffers[prompt] == PROMPT.replace(SEED, WORSE)
    assert prompt.read_text() == PROMPT


def test_a_run_that_failed_at_once_does_not_hide_the_one_before(editor, prompt):
    store_search(prompt)
    store_run(prompt, {}, then=[Finished("failed", "The key is wrong.")])
    editor.open(prompt)
    assert titles(editor, prompt)[0].startswith("Apply candidate 2")
    assert "Resume the unfinished run" in titles(editor, prompt)
    assert "Resume it?" in editor.wait(lambda: editor.sent("window/showMessageRequest"))[0]["message"]


def test_a_run_that_a_timeout_ended_can_be_resumed_but_does_not_ask_to_be(start, prompt):
    # A shared server may still be asking about the last test's run.
    editor = start()
    store_search(prompt, then=[Stopped("timeout_seconds", "Time is up.", 30), Finished("done")])
    editor.open(prompt)
    editor.wait_diagnostics(prompt, "Score")
    assert "Resume the unfinished run" in titles(editor, prompt)
    assert not editor.sent("window/showMessageRequest")


@pytest.mark.parametrize(
    ("details", "text", "message"),
    [
        ({"candidate": 7}, PROMPT, "has no candidate 7"),
        ({"candidate": -1}, PROMPT, "has no candidate -1"),
        ({"run": "other"}, PROMPT, "has no run 'other'"),
        ({"candidate": "best"}, PROMPT, "cannot use its second argument: candidate"),
        (None, "{{ticket}}\n", "no `system` message any more"),
    ],
)
def test_what_cannot_be_applied_is_named_and_changes_nothing(editor, prompt, details, text, message):
    store_search(prompt)
    editor.open(prompt, text)
    assert editor.command("gepa.apply", prompt, details) is False
    assert editor.wait_message(message)
    assert editor.buffers[prompt] == text


def test_apply_says_so_when_nothing_beat_the_seed(editor, prompt):
    store_run(prompt, {SEED: [0, 1], WORSE: [0]})
    editor.open(prompt)
    assert editor.command("gepa.apply") is False
    assert editor.wait_message("No rewrite beat the original prompt.")


def test_a_very_short_candidate_keeps_its_scores_and_gives_way_to_the_others(shared, prompt):
    run = store_run(prompt, {SEED: range(4), GOOD: range(6), "Say billing.": range(9)})
    editor = shared(diff_view=True)
    editor.open(prompt)
    editor.command("gepa.apply", prompt)
    assert editor.lenses(prompt)[-1]["title"] == "Score 0.90 · likely optimistic"
    assert titles(editor, prompt)[-2] == "Review candidate 1: 0.60 vs 0.90 now · no better · ~14 tokens (+11)"
    assert editor.actions(prompt)[-2]["kind"] == "refactor"
    files = [{"uri": prompt.as_uri(), "text": PROMPT.replace(SEED, "Invoices go to billing.")}]
    editor.command("gepa.apply", prompt, {"run": run.id, "candidate": 1, "files": files})
    assert editor.buffers[prompt] == files[0]["text"]


def test_a_winner_that_is_evaluated_again_is_still_called_optimistic(editor, prompt):
    store_search(prompt)
    prompt.write_text(PROMPT.replace(SEED, GOOD))
    store_run(prompt, {GOOD: range(1, 9)}, kind="evaluate")
    editor.open(prompt)
    assert editor.lenses(prompt)[-1]["title"] == "Score 0.80 · likely optimistic"
    assert "likely optimistic" in editor.wait_diagnostics(prompt, "This is candidate 2.")[0]["message"]


def test_candidates_that_a_syntax_error_holds_back_say_so(editor, prompt):
    store_search(prompt)
    editor.open(prompt, PROMPT + "{{#if urgent")
    action = editor.action(prompt, "Cannot apply candidate 2 (0.80) for now.")
    assert "fix line 5 of route.prompt" in action["title"] and "edit" not in action
    assert editor.lenses(prompt)[-1]["title"] == action["title"]
    withheld = editor.request("gepa/candidates", {"uri": prompt.as_uri()})["withheld"]
    assert "line 5" in withheld and withheld in editor.hover(prompt)
    editor.take(action)
    editor.wait_message("fix line 5 of route.prompt")
    editor.change(prompt, PROMPT)
    assert not any("Cannot" in title for title in titles(editor, prompt))


def test_the_menu_has_all_of_a_large_pool_and_the_way_back(editor, prompt):
    store_run(prompt, {SEED: []} | {f"{SEED} Rule {number}.": [0] for number in range(1, 41)})
    editor.open(prompt)
    assert sum(title.startswith("Apply") for title in titles(editor, prompt)) == 40
    assert len(editor.request("gepa/candidates", {"uri": prompt.as_uri()})["candidates"]) == 40
    assert editor.command("gepa.apply", prompt, {"candidate": 40})
    assert titles(editor, prompt)[-1].startswith("Apply the original")


def test_the_apply_command_says_what_it_did_and_what_it_overwrote(editor, prompt):
    store_search(prompt)
    editor.open(prompt, PROMPT.replace("one queue", "one single queue"))
    editor.command("gepa.apply", prompt, details := {"candidate": 1, "keep": "candidate"})
    assert editor.wait_message("Applied candidate 1: 0.20 vs 0.40").endswith("overwrites your edit.")
    editor.command("gepa.apply", prompt, details)
    editor.wait_message("The prompt already is candidate 1.")
