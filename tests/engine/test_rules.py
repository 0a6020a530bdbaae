from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.engine.rules import requests, revised
from gepa_lsp.engine.task import ReflectionReply, Trace
from gepa_lsp.scorers.matching import Exact
from tests.scorers.cases import case


def questions(*traces):
    return [request.messages[-1]["content"] for request in requests("step", "Sort it.", traces, "")]


def test_each_distinct_line_of_feedback_gets_one_request():
    traces = [Trace("one", "x", "It is red.\n\nToo long."), Trace("two", "x", "It is blue.\nToo long.")]
    asked = requests("step", "Sort it.", traces, "")
    assert [request.key for request in asked] == ["step/0", "step/1", "step/2"]
    assert questions(*traces) == [
        "Input: one\nFeedback: It is red.",
        "Input: one\nFeedback: Too long.",
        "Input: two\nFeedback: It is blue.",
    ]


def test_a_line_about_format_comes_last_without_an_input_and_with_its_own_demonstrations():
    answer, form = requests("step", "Sort it.", [Trace("one", "x", "The reply must be short.\nIt is red.")], "Goal: x")
    assert form.messages[-1]["content"] == "Feedback: The reply must be short."
    assert form.messages[1:-1] != answer.messages[1:-1]
    assert form.messages[0]["content"].endswith("Goal: x")


async def test_a_wrong_output_is_not_shown_unless_nothing_else_is():
    for output in ("blue", "blue\n" * 100):
        asked = questions(Trace("one", output, (await Exact()(case(output, "red"))).feedback))
        assert "red" in asked[0]
        assert "blue" not in "".join(asked)
    assert questions(Trace("one", "blue", 'Not "blue" but red.')) == ['Input: one\nFeedback: Not "blue" but red.']


def test_a_line_that_only_reports_gets_no_request():
    feedback = "The judge gave 0.\nThe answer was red.\nThe score is 0.\nThe reply was cut off at the token limit."
    assert questions(Trace("one", "x", feedback)) == ["Input: one\nFeedback: The answer was red."]


def test_requests_stay_few_and_short():
    asked = questions(Trace("long " * 10_000, "x", "\n".join(f"Fault {number}." for number in range(100))))
    assert len(asked) == 8
    assert max(map(len, asked)) < 1000


def test_new_rules_are_appended_once():
    replies = ["Keep it short.\nAnd more.", "keep it SHORT", "Sort it by colour!", " Name one colour. "]
    new = revised("Sort it by colour.\n", [ReflectionReply(text) for text in replies])
    assert new == "Sort it by colour.\nKeep it short.\nName one colour.\n"


def test_a_reply_that_is_no_rule_is_dropped():
    replies = [ReflectionReply(text) for text in ("", "Yes.", "Always repeat the {{input}}", "``` a b c")]
    replies += [ReflectionReply("If it is about", finish) for finish in ("length", "refused", "too_long")]
    assert revised("Sort it.", replies) is None


@settings(derandomize=True, max_examples=100)
@given(st.text(), st.lists(st.text("ab {}\n", max_size=20)))
def test_a_revision_keeps_the_text_and_its_placeholders_and_is_not_repeated(text, answers):
    replies = [ReflectionReply(answer) for answer in answers]
    new = revised(text, replies) or text
    assert new.startswith(text.rstrip())
    assert new.count("{") == text.count("{")
    assert revised(new, replies) is None
