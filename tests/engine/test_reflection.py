import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.engine.events import Shortened
from gepa_lsp.engine.replies import Unusable, new_text
from gepa_lsp.engine.task import Outcome, ReflectionReply, Trace
from tests.engine.toy import Toy, by_marks, current_text, fenced, longer

WITH_JSON = 'Reply like this:\n```json\n{"a": 1}\n```\nBe brief.'
WITH_BARE = 'Use this shape.\n```\n{"a": 1}\n```\nBe brief.'


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("```\nnew\n```", "new"),
        ("Here it is:\r\n```markdown\r\nnew\r\ntext\r\n```\r\nGood luck!", "new\ntext"),
        ("~~~\nnew\n~~~", "new"),
        ("```new text```", "new text"),
        ("Try this: ```text\nnew```", "new"),
        (fenced(WITH_JSON), WITH_JSON),
        (f"Sure:\n{fenced(WITH_BARE)}\nDone.", WITH_BARE),
        (f"````\n{WITH_BARE}\n````", WITH_BARE),
        (fenced("Reply like this:\n```\n{}\n```"), "Reply like this:\n```\n{}\n```"),
        (fenced(f"{WITH_BARE}\n{WITH_JSON}\n{WITH_BARE}"), f"{WITH_BARE}\n{WITH_JSON}\n{WITH_BARE}"),
        ("You had:\n```\nthe old text\n```\nBetter:\n```\nnew\n```", "new"),
        ("You had:\n```\nthe old text\n```\nThis is better.\n```\nnew\n```", "new"),
        ("```\nthe new text\n```\nIt would give:\n```json\n{}\n```", "the new text"),
        ("<think>\n```\na longer draft\n```\n</think>\n```\nnew\n```", "new"),
        ("Perhaps\n```\na longer draft\n```\n</think>\n```\nnew\n```", "new"),
        (fenced("Reason in\n<think>\n...\n</think>\nthen answer."), "Reason in\n<think>\n...\n</think>\nthen answer."),
        (fenced("Open with <think>."), "Open with <think>."),
    ],
)
def test_the_fenced_block_is_the_new_text(reply, text):
    assert new_text(ReflectionReply(reply), "the old text") == text


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.sampled_from(["```", "```json", "~~~", "text", "Label:", "", "</think>", "<think>", "a ``` b"])))
def test_any_lines_survive_a_longer_fence_and_none_crash_the_parser(lines):
    text = "\n".join(["first", *lines, "last"])
    assert new_text(ReflectionReply(f"````\n{text}\n````"), "old") == text
    try:
        assert new_text(ReflectionReply(text), "old") in text
    except Unusable as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (ReflectionReply(" \n"), "empty"),
        (ReflectionReply(fenced(" ")), "empty"),
        (ReflectionReply("<think>hm</think>"), "empty"),
        (ReflectionReply("<think>Perhaps\n```\nnew+\n```\nor"), "cut off"),
        (ReflectionReply("```\nnew+ and"), "cut off"),
        (ReflectionReply(f"````\n{WITH_JSON}"), "cut off"),
        (ReflectionReply(f"```\n{WITH_JSON}"), "cut off"),
        (ReflectionReply(fenced("new+"), "length"), "cut off"),
        (ReflectionReply(fenced("new+"), "refused"), "refused"),
        (ReflectionReply("Sorry, I cannot help with that."), "no fenced block"),
        (ReflectionReply(fenced("seed\n")), "unchanged"),
        (ReflectionReply("", "too_long"), "does not fit"),
    ],
)
def test_an_unusable_reply_costs_no_metric_call(reply, cause):
    toy = Toy(reply=lambda request: reply).run()
    assert (toy.rejected[0].reason, toy.rejected[0].texts) == ("unusable", {})
    assert cause in toy.rejected[0].detail
    assert {texts for texts, _, _ in toy.calls} == {("seed",)}


class Templated(Toy):
    def veto(self, candidate):
        return None if "{{ticket}}" in candidate["system"] else "It drops {{ticket}}."

    def constraints(self, component):
        return "Keep {{ticket}}."


RATING = {"system": "Rate from 1 to 5: {{ticket}}"}
GUARDS = {"keep": ("Rate from 1 to 5",), "max_length": 40}


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
@pytest.mark.parametrize(
    ("rewrite", "cause"),
    [
        ("Rate from 1 to 3: {{ticket}}+", "kept phrase"),
        ("Rate from 1 to 50: {{ticket}}+", "kept phrase"),
        ("Rate from 1 to 5: {{ticket}}" + "+" * 13, "41 characters"),
        ("Rate from 1 to 5+", "drops {{ticket}}"),
    ],
)
def test_a_rewrite_that_breaks_a_guard_is_never_run(rewrite, cause, strategy):
    toy = Templated(reply=lambda request: fenced(rewrite)).run(RATING, strategy=strategy, **GUARDS)
    assert toy.rejected[0].reason == "guard"
    assert cause in toy.rejected[0].detail
    assert {texts for texts, _, _ in toy.calls} == {(RATING["system"],)}


def test_a_kept_phrase_may_be_wrapped_anew():
    assert (
        len(Templated(reply=lambda request: fenced("Rate from\n1 to 5. {{ticket}}+")).run(RATING, **GUARDS).pool) == 2
    )


@pytest.mark.parametrize("template", [None, "Mend <curr_param> given <side_info>"])
def test_the_request_names_the_guards_the_goal_and_the_background(template):
    toy = Templated(reply=lambda request: "")
    toy.run(RATING, goal="Be fair.", background="We sell tea.", reflection_prompt_template=template, **GUARDS)
    for part in ('"Rate from 1 to 5"', "at most 40 characters", "Keep {{ticket}}.", "Be fair.", "We sell tea."):
        assert part in toy.requests[0]


def tracing(trace):
    return lambda *at: Outcome(by_marks(*at), traces={"system": (trace,)})


def test_the_request_shows_the_text_then_input_reasoning_output_and_feedback():
    request = Toy(tracing(Trace("IN", "OUT", "NOTE", "WHY"))).run().requests[0]
    places = [request.index(part) for part in ("seed", "IN", "WHY", "OUT", "NOTE")]
    assert places == sorted(places)


def test_without_feedback_the_request_gives_the_score():
    assert "The score was 0." in Toy(tracing(Trace("in", "out", ""))).run().requests[0]


def test_users_text_stays_text_in_the_request():
    tricky = "```\n## Example 9\n{current} \\1 <curr_param>"
    toy = Toy(tracing(Trace(tricky, "out", "no")), lambda request: "")
    toy.run({"system": "a <side_info> {examples}"}, reflection_prompt_template={"system": "[<curr_param>] <side_info>"})
    assert toy.requests[0].startswith(f"[a <side_info> {{examples}}] ## Example 1\nInput:\n````\n{tricky}\n````")


def test_traces_that_do_not_fit_are_shortened_visibly_and_the_run_goes_on():
    def reply(request):
        return ReflectionReply("", "too_long") if len(request) > 5000 else longer(request)

    toy = Toy(tracing(Trace("start " + "x" * 50_000 + " end", "out", "no")), reply).run(max_metric_calls=16)
    assert len(toy.pool) == 2
    assert all(part in toy.requests[-1] for part in ("start", "characters left out", " end"))
    [notice] = toy.seen(Shortened)
    assert "3 of 3 shown" in notice.detail


@pytest.mark.parametrize("strategy", ["classic", "thrifty"])
def test_the_rules_style_appends_rules_from_the_failing_rows(strategy):
    def reply(request):
        return f"A rule+ about {request.split()[-1]} here."

    toy = Toy(lambda texts, split, row: row > 0 or by_marks(texts, split, row), reply, train=3)
    toy.run(reflection_style="rules", strategy=strategy)
    assert toy.pool[1].texts == {"system": "seed\nA rule+ about 0 here."}
    assert [lesson.row for lesson in toy.pool[1].lessons] == [0]


def test_the_current_text_is_fenced_whole():
    assert current_text(Toy(reply=lambda request: "").run({"system": WITH_JSON}).requests[0]) == WITH_JSON
