import asyncio
import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.scorers.base import RowError
from gepa_lsp.scorers.json_fields import JsonFields
from gepa_lsp.scorers.length import Length
from gepa_lsp.scorers.matching import Contains, Exact, Regex
from gepa_lsp.scorers.number import Number
from gepa_lsp.scorers.similarity import Similarity
from gepa_lsp.scorers.weighted import weighted
from tests.scorers.cases import case

ANN = {"name": "Ann", "age": 30}
WITH_REFERENCE = [Exact(), Contains(), Number(), JsonFields(), Similarity()]


@pytest.mark.parametrize(
    ("scorer", "output", "expected", "value"),
    [
        (Exact(), ' "Billing".\n', "billing", 1),
        (Exact(), "“billing.”", "billing ", 1),
        (Exact(), "`billing`", "Billing.", 1),
        (Exact(), "cafe\u0301", "café", 1),
        (Exact(), "a\nb", "a\r\nb", 1),
        (Exact(), "3.0", 3, 1),
        (Exact(), "True", True, 1),
        (Exact(), "0", 0, 1),
        (Exact(), '{"age":30,"name":"Ann"}', ANN, 1),
        (Exact(), "1", True, 0),
        (Exact(), "5", ".5", 0),
        (Exact(), "", ".", 0),
        (Exact(), "billing team", "billing", 0),
        (Exact(case_sensitive=True), "Billing", "billing", 0),
        (Contains(), "It is Billing, I think", "billing", 1),
        (Contains(case_sensitive=True), "It is Billing", "billing", 0),
        (Contains(at="start"), " yes, it is", "yes", 1),
        (Contains(at="start"), "oh yes", "yes", 0),
        (Contains(at="end"), "oh yes\n", "yes", 1),
        (Contains(at="end"), "yes, it is", "yes", 0),
        (Number(), "2 + 2 makes 4.", 4, 1),
        (Number(), "-$1,234.50", "−1234.5", 1),
        (Number(), "pages 3-5", 5, 0),
        (Number(), "pages 3-5", -5, 0),
        (Number(), "1e3", "1,000", 1),
        (Number(), "about .5", 0.5, 1),
        (Number(), "0.00001", 1e-05, 1),
        (Number(), "-4", 4, 0),
        (Number(), "four", 4, 0),
        (Number(), "9007199254740993", 9007199254740992, 0),
        (Number(tolerance=0.1), "1.1", 1, 1),
        (Number(tolerance=0.1), "105", 100, 0),
        (Number(tolerance=0.1, relative=True), "-105", -100, 1),
        (Number(tolerance=0.1, relative=True), "111", 100, 0),
        (JsonFields(), '{"age":30.0,"name":"Ann"}', ANN, 1),
        (JsonFields(), '```json\n{"age":30,"name":"Ann","city":null}\n```', json.dumps(ANN), 1),
        (JsonFields(), '{"name":"Ann"}', {"name": "Ann", "age": None}, 1),
        (JsonFields(), '{"name":"Ann"}', ANN, 0.5),
        (JsonFields(), '{"age":30,"name":"Ann","x":1,"y":2}', ANN, 0.5),
        (JsonFields(), '{"a":1,"b":[1,2,3,5]}', {"a": 1, "b": [1, 2, 3, 4]}, 0.875),
        (JsonFields(), '{"ok":1}', {"ok": True}, 0),
        (JsonFields(), '{"age":NaN,"name":"Ann"}', ANN, 0),
        (JsonFields(), "[]", ANN, 0),
        (Similarity(), "The  cat sat\n", "the cat sat", 1),
        (Similarity(), "", "the cat sat", 0),
        (Length(min=2, max=3, unit="words"), "one two three", None, 1),
        (Length(min=2, unit="words"), "one", None, 0),
        (Length(max=3), "one\n", None, 1),
        (Length(max=3), "four", None, 0),
    ],
)
async def test_scores(scorer, output, expected, value):
    assert (await scorer(case(output, expected))).value == value


ALONE = "The reply must be one word only."


@pytest.mark.parametrize(
    ("output", "lines"),
    [
        ("shipping", ['The right answer is "billing".', 'The reply was "shipping".']),
        ("It is\nbilling", ['The reply "It is billing" has "billing" among other words.', ALONE]),
        ("I would say shipping", ['The right answer is "billing".', 'The reply was "I would say shipping".', ALONE]),
    ],
)
async def test_exact_keeps_a_wrong_answer_and_a_wrong_format_on_separate_lines(output, lines):
    assert (await Exact()(case(output, "billing"))).feedback.split("\n") == lines


@pytest.mark.parametrize("scorer", WITH_REFERENCE)
async def test_feedback_names_the_expected_value(scorer):
    assert "1234" in (await scorer(case("7", "1234"))).feedback


@pytest.mark.parametrize("scorer", WITH_REFERENCE)
@pytest.mark.parametrize("blank", [None, "", " \n"])
async def test_a_blank_expected_value_never_passes(scorer, blank):
    with pytest.raises(RowError, match="blank"):
        await scorer(case("", blank))


@pytest.mark.parametrize(("scorer", "expected"), [(Number(), "3,5"), (Number(), True), (JsonFields(), "{name: Ann}")])
async def test_an_unreadable_reference_is_the_rows_error(scorer, expected):
    with pytest.raises(RowError, match="The expected value"):
        await scorer(case("3", expected))


async def test_json_names_the_wrong_field_or_the_parse_error():
    wrong = await JsonFields()(case('{"age":31,"name":"Ann"}', ANN))
    assert (wrong.value, wrong.feedback) == (0.5, "The field `age` should be 30, not 31.")
    broken = await JsonFields()(case('{"name":"Ann",', ANN))
    assert broken.value == 0
    assert "line 1 column" in broken.feedback


async def test_number_tells_a_misplaced_answer_from_a_wrong_one():
    assert "must be the last number" in (await Number()(case("4, from 2 + 2", 4))).feedback
    assert "must be the last number" not in (await Number()(case("2 + 2 = 5", 4))).feedback


async def test_similarity_ranks_by_wording_and_names_the_difference():
    near, far = [await Similarity()(case(text, "the cat sat on the mat")) for text in ("the cat sat on a mat", "dogs")]
    assert far.value < 0.1 < 0.7 < near.value < 1
    assert "adds these words: a" in near.feedback
    assert 0.5 < (await Similarity()(case("今日は天気がとても良いです", "今日は天気がとても良い"))).value < 1


async def test_a_value_template_reads_columns_as_text():
    scorer = Contains(value="Dear {{ name }}")
    assert (await scorer(case("Dear {{other}},", name="{{other}}", other="x"))).value == 1
    assert (await scorer(case("Hi", name="Ann"))).feedback == 'The reply must contain "Dear Ann".'
    with pytest.raises(RowError, match="name"):
        await scorer(case("Dear Ann", nom="Ann"))


async def test_a_regex_that_backtracks_without_end_harms_one_row():
    scorer = Regex(pattern=r"^(a|aa)+$")
    rows = (scorer(case(output)) for output in ("a" * 90 + "!", "aaa", "b"))
    stuck, matched, missed = await asyncio.gather(*rows, return_exceptions=True)
    assert "nested repeats" in str(stuck)
    assert (matched.value, missed.value) == (1, 0)
    assert "^(a|aa)+$" in missed.feedback


async def test_weighted_scorers_become_named_objectives():
    scorer = partial(weighted, [Contains(name="right", weight=3), Length(name="short", max=2)])
    score = await scorer(case("billing", "billing"))
    assert (score.value, score.objectives) == (0.75, {"right": 1, "short": 0})
    assert [line.split(":")[0] for line in score.feedback.split("\n")] == ["right", "short"]
    with pytest.raises(RowError, match=r"^right: "):
        await scorer(case("billing", ""))


@pytest.mark.parametrize("scorer", WITH_REFERENCE)
@pytest.mark.parametrize("unit", ["[", "9", "1,000", "```\n", " '"])
async def test_a_huge_output_gets_a_score_and_short_feedback(scorer, unit):
    score = await scorer(case(unit * 100_000, "42"))
    assert score.value == 0
    assert len(score.feedback) < 1000


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(VALUES, st.text() | VALUES.map(json.dumps))
async def test_any_output_scores_between_0_and_1_and_the_reference_scores_1(value, output):
    expected = json.dumps(value)
    for scorer in (Exact(), Contains(), JsonFields(), Similarity()):
        assert 0 <= (await scorer(case(output, expected))).value <= 1
        assert (await scorer(case(expected, expected))).value == 1
