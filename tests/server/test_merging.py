"""Typing beside a candidate: what the diff shows is what is written, and only a conflict asks."""

import random
import re
from collections import Counter
from difflib import SequenceMatcher

import pytest

from tests.editor.stored_runs import GOOD, PROMPT, SEED, store_run, store_search, write_project
from tests.support.lsp_client import CAPABILITIES

MINE = "Never promise a refund."
TYPED = PROMPT.replace(SEED, f"{MINE}\n{SEED}")
REWORDED = "Send the ticket to exactly one queue.\nInvoices go to billing."
CLASHING = PROMPT.replace("one queue", "one single queue")


class Review:
    """The diff view that docs/lsp.md describes."""

    def __init__(self, editor, prompt, candidate):
        self.editor, self.prompt, self.ids = editor, prompt, {"candidate": candidate}
        self.edited, self.unanswered = [], None
        self.sync()

    def sync(self, **keep):
        params = {"uri": self.prompt.as_uri(), **self.ids, "files": self.edited, **keep}
        found = self.editor.request("gepa/diff", params)
        assert not found["withheld"]
        now = self.editor.buffers[self.prompt]
        (self.file,) = found["files"] or [{"uri": self.prompt.as_uri(), "base": now, "text": now}]
        self.scored, self.question = found["scored"], found["question"] or self.unanswered

    @property
    def right(self):
        return self.file["text"]

    def type_left(self, text):
        self.editor.change(self.prompt, text)
        self.sync()

    def type_right(self, text):
        self.edited, self.unanswered = [self.file | {"text": text}], self.question
        self.sync()

    def revert(self, pick):
        left, right = (self.file[side].splitlines(keepends=True) for side in ("base", "text"))
        if hunks := [it for it in SequenceMatcher(None, left, right, autojunk=False).get_opcodes() if it[0] != "equal"]:
            _, start, end, first, last = pick(hunks)
            self.type_right("".join([*right[:first], *left[start:end], *right[last:]]))

    def accept(self):
        return self.editor.command("gepa.apply", self.prompt, {**self.ids, "files": [self.file]})


@pytest.fixture
def review(shared, prompt):
    store_run(prompt, {SEED: range(4), REWORDED: range(8)})
    (editor := shared(diff_view=True)).open(prompt)
    return Review(editor, prompt, 1)


def test_a_line_typed_in_the_diff_outside_the_message_is_written(review):
    assert review.scored
    review.type_right(shown := review.right + "Thank you.\n")
    assert (review.right, review.scored, review.question) == (shown, False, None)
    assert review.accept() and review.editor.buffers[review.prompt] == shown


def test_a_reverted_hunk_stays_reverted_while_the_prompt_is_typed_in(review):
    review.type_right(PROMPT.replace(SEED, GOOD))
    review.type_left(TYPED)
    assert review.right == TYPED.replace(SEED, GOOD) and not review.question
    assert review.accept() and review.editor.buffers[review.prompt] == review.right


def test_taking_back_a_change_in_the_diff_brings_back_the_score(review):
    offered = review.right
    review.type_right(offered + "x")
    review.type_right(offered)
    assert review.scored


def test_a_diff_that_typing_has_overtaken_is_not_written(review):
    review.editor.change(review.prompt, TYPED)
    assert review.accept() is False and review.editor.buffers[review.prompt] == TYPED


def test_a_conflict_in_the_diff_is_a_question_that_quotes_the_edit(review):
    review.type_left(CLASHING)
    assert "overwrites your edit “Route the ticket to one single queue.”" in review.question
    review.sync(keep="mine")
    assert review.question is None and "one single queue" in review.right


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("how", ["action", "command"])
def test_a_line_added_during_the_run_is_merged_in_any_editor(editor, prompt, how, newline):
    store_search(prompt)
    editor.open(prompt, TYPED.replace("\n", newline))
    action = editor.actions(prompt)[0]
    assert action["title"].endswith("keeps your edit, unscored")
    editor.take(action) if how == "action" else editor.command("gepa.apply", prompt)
    assert editor.buffers[prompt] == TYPED.replace(SEED, GOOD).replace("\n", newline)
    assert not editor.sent("window/showMessageRequest")
    score = editor.lenses(prompt)[2]
    assert score["title"].endswith("score this text") and score["command"] == "gepa.evaluate"
    assert not any("candidate 2" in action["title"] for action in editor.actions(prompt))


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ("Overwrite it", PROMPT.replace(SEED, f"{REWORDED}\nBe brief.\nBe kind.")),
        ("Keep my edit", CLASHING.replace("queue.", "queue.\nBe brief.\nBe kind.")),
        ("Neither", CLASHING.replace("queue.", "queue.\nBe brief.")),
    ],
)
def test_the_command_asks_about_a_conflict(editor, tmp_path, answer, result):
    prompt = write_project(tmp_path, PROMPT.replace(SEED, f"{SEED}\nBe brief."))
    store_run(prompt, {f"{SEED}\nBe brief.": [], f"{REWORDED}\nBe brief.\nBe kind.": range(8)})
    editor.open(prompt, CLASHING.replace("queue.", "queue.\nBe brief."))
    keeping, overwriting = (action["title"] for action in editor.actions(prompt)[:2])
    assert keeping.endswith("keeps your edit, unscored") and overwriting.endswith("overwrites your edit")
    editor.answers = [answer]
    assert editor.command("gepa.apply", prompt) is (answer != "Neither")
    assert "one single queue" in editor.sent("window/showMessageRequest")[0]["message"]
    assert editor.buffers[prompt] == result


def test_edits_are_worked_out_only_for_the_chosen_action(start, prompt):
    store_run(prompt, {SEED: []} | {f"{SEED} Rule {number}.": [0] for number in range(1, 9)})
    lazy = {"textDocument": CAPABILITIES["textDocument"] | {"codeAction": {"resolveSupport": {"properties": ["edit"]}}}}
    (editor := start(capabilities=lazy)).open(prompt)
    assert not any("edit" in action for action in editor.actions(prompt))
    action = editor.action(prompt, "Apply candidate 7")
    editor.change(prompt, TYPED)
    editor.take(editor.request("codeAction/resolve", action))
    assert editor.buffers[prompt] == TYPED.replace(SEED, f"{SEED} Rule 7.")


def test_an_editor_that_cannot_resolve_gets_the_first_edits_and_then_commands(editor, prompt):
    store_run(prompt, {SEED: []} | {f"{SEED} Rule {number}.": [0] for number in range(1, 9)})
    editor.open(prompt)
    assert sum("edit" in action for action in editor.actions(prompt)) == 3
    editor.take(editor.action(prompt, "Apply candidate 7"))
    assert editor.buffers[prompt] == PROMPT.replace(SEED, f"{SEED} Rule 7.")


def marks(text):
    return set(re.findall(r"typed\d+x", text))


def typed_into(draw, text, mark):
    """A word inside a sentence, a sentence after one, or a line anywhere below the first role."""
    kind, pattern = draw.choice([("word", r"\bthe\b"), ("sentence", r"\.(?=\s)"), ("line", r"\n")])
    at = draw.choice([*re.finditer(pattern, text)]).end()
    return text[:at] + {"word": f" {mark}", "sentence": f" Mind {mark}.", "line": f"Mind {mark}.\n"}[kind] + text[at:]


def test_any_typing_reverting_and_accepting_writes_the_diff_and_asks_before_it_loses_a_word(shared, tmp_path):
    seed = "Read the ticket. Weigh the facts.\nPick the queue.\n\nKeep the tone calm.\nName the queue alone."
    pool = [
        seed.replace("Weigh the facts", "Check all the facts") + "\nInvoices are the job of billing.",
        "You run the desk.\n" + seed.replace("Keep the tone calm.\n", ""),
        "Send the ticket on.\nSay only the name.",
    ]
    original = PROMPT.replace(SEED, seed)
    prompt = write_project(tmp_path, original)
    store_run(prompt, {seed: [], **{text: range(5) for text in pool}})
    (editor := shared(diff_view=True)).open(prompt)
    draw, seen, numbers = random.Random(0), Counter(), iter(range(10**6))
    for _ in range(40):
        editor.change(prompt, original)
        for _ in range(3):
            review = Review(editor, prompt, draw.randint(1, len(pool)))
            typed = marks(editor.buffers[prompt])
            for step in draw.choices(["left", "right", "revert"], k=draw.randint(0, 5)):
                mark, shown = f"typed{next(numbers)}x", marks(review.right)
                if step == "revert":
                    review.revert(draw.choice)
                    # The user has taken these out of the diff themselves.
                    typed -= shown - marks(review.right)
                    continue
                typed.add(mark)
                if step == "left":
                    review.type_left(typed_into(draw, editor.buffers[prompt], mark))
                else:
                    review.type_right(wanted := typed_into(draw, review.right, mark))
                    assert review.right == wanted
            assert review.question or typed <= marks(review.right), (review.file, typed)
            assert not (review.scored and marks(review.right.partition('{{role "user"}}')[0])), review.file
            seen["asked" if review.question else "merged" if typed else "plain"] += 1
            assert review.accept()
            assert editor.buffers[prompt] == review.right
    assert min(seen["asked"], seen["merged"]) > 20 and seen["plain"], seen


def test_rewording_a_sentence_that_a_candidate_dropped_is_an_edit_of_the_original(shared, tmp_path):
    seed = f"{SEED}\nAnswer in English."
    prompt = write_project(tmp_path, PROMPT.replace(SEED, seed))
    store_run(prompt, {seed: range(2), SEED: range(9), f"{seed}\n{MINE}": range(8)})
    (editor := shared(diff_view=True)).open(prompt, typed := PROMPT.replace(SEED, f"{SEED}\nIn French."))
    listed = editor.request("gepa/candidates", {"uri": prompt.as_uri()})["candidates"]
    assert [(it["candidate"], it["better"]) for it in listed] == [(1, True), (2, True)]
    assert "“In French.”" in Review(editor, prompt, 1).question
    assert Review(editor, prompt, 2).right == typed.replace("In French.", f"In French.\n{MINE}")


def test_an_example_typed_beside_the_candidates_keeps_the_line_that_they_share(shared, prompt):
    mine, theirs = (f"\n\nTicket: {it}\nQueue: billing" for it in ("my money back", "charged twice"))
    store_run(prompt, {SEED: range(2), SEED + theirs: range(9)})
    (editor := shared(diff_view=True)).open(prompt, PROMPT.replace(SEED, SEED + mine))
    assert Review(editor, prompt, 1).right == PROMPT.replace(SEED, SEED + theirs + mine)


def test_a_title_never_says_that_it_both_keeps_and_overwrites_an_edit(editor, tmp_path):
    prompt = write_project(tmp_path, PROMPT.replace(SEED, f"{SEED}\nBe brief."))
    store_run(prompt, {f"{SEED}\nBe brief.": [], f"{REWORDED}\nBe brief.": range(8)})
    editor.open(prompt, CLASHING.replace("queue.", "queue.\nBe brief.\nNever guess."))
    overwriting = editor.actions(prompt)[0]["title"]
    assert overwriting.endswith(" · overwrites your edit, unscored") and "keeps" not in overwriting
