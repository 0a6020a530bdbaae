"""Answers as models write them, and references as data sets give them."""

from fractions import Fraction
from random import Random

import pytest

from gepa_lsp.scorers.assertions import Assertions
from gepa_lsp.scorers.base import RowError
from gepa_lsp.scorers.choice import Choice
from gepa_lsp.scorers.json_fields import JsonFields
from gepa_lsp.scorers.judge import Judge
from gepa_lsp.scorers.length import Length
from gepa_lsp.scorers.matching import Contains, Exact
from gepa_lsp.scorers.notation import quantities
from gepa_lsp.scorers.number import Number
from gepa_lsp.scorers.similarity import Similarity
from gepa_lsp.scorers.weighted import weighted
from tests.scorers.cases import case
from tests.scorers.test_judge import Judging

NAMES = ["mercury", "quicksilver"]


async def value(scorer, output, expected=None, **row):
    return (await weighted([scorer], case(output, expected, **row))).value


@pytest.mark.parametrize("scorer", [Exact(), Contains(), Similarity()])
@pytest.mark.parametrize("expected", [NAMES, '["mercury", "quicksilver"]', "['mercury', 'quicksilver']"])
async def test_any_of_a_list_is_right_and_so_is_the_list(scorer, expected):
    itself = expected if isinstance(expected, str) else '["mercury", "quicksilver"]'
    assert [await value(scorer, output, expected) for output in ("mercury", "Quicksilver", itself)] == [1, 1, 1]
    assert await value(scorer, "tin", expected) == 0


async def test_a_list_means_itself_to_json_and_a_blank_item_passes_nothing():
    assert await value(JsonFields(), '"mercury"', NAMES) == 0
    assert await value(Contains(), "tin", ["", "mercury"]) == 0
    assert await value(Number(), "It is 7.", [6, "7"]) == 1
    assert await value(Exact(), "[]", []) == 1


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("4{,}200", 4200),
        (r"-\$15", -15),
        (r"\$-15", -15),
        (r"48 \text{ cm}^2", 48),
        ("48 cm²", 48),
        ("48 m2", 48),
        (r"\frac{3}{4}", "3/4"),
        (r"$-\dfrac{3}{4}$", "-3/4"),
        (r"\frac34", "3/4"),
        (r"\frac{-3}{4}", "-3/4"),
        (r"2\frac{1}{2}", "5/2"),
        ("2 1/2", "5/2"),
        ("2½", "5/2"),
        ("3/4", "3/4"),
        ("12 000", 12000),
        ("12\u202f000", 12000),
        (r"12\,000", 12000),
        (r"10,\!080", 10080),
        ("1'250.50", "1250.5"),
        ("1,00,000", 100000),
        ("1.234,5", "1234.5"),
        ("答案是-5", -5),
        ("答案是－５。", -5),
        ("It fell to –5.", -5),
        (r"1.5 \times 10^{-3}", "0.0015"),
        ("1.5×10³", 1500),
        (r"90^\circ", 90),
        (r"25\%", 25),
        ("$3 million", 3000000),
        ("3万", 30000),
        ("5kg", 5),
        ("**72**", 72),
        (r"\boxed{72}, since 8*9 needs 2 steps", 72),
        (r"\boxed{\frac{1}{\text{2}}}", "1/2"),
        ("There are 8*9=72 pens.", 72),
        ("In 2020 100 came", 100),
        ("60 km/h", 60),
        ("$1.5M", 1500000),
        ("£3bn", 3000000000),
        ("5m", 5),
        ("3千", 3000),
        ("3千米", 3),
        ("2 hundred", 200),
        ("48 ft2", 48),
        ("9.8 m/s2", "9.8"),
        ("-**5**", -5),
        ("(1/2)", "1/2"),
        *((text, None) for text in ("2.5B", "5K", "约为1，200", r"33.\overline{3}", r"5 \pm 2", r"2 \div 4")),
        ("2 hundred thousand", None),
        ("18 kg of CO2", 18),
        ("USD18", 18),
        (r"\boxed{8 \times 9 = 72}", 72),
        *((text, None) for text in (r"\boxed{3 \text{ or } 4}", r"\boxed{3, 4}", r"\boxed{\pm 3}", r"\boxed{3i}")),
        *((text, None) for text in ("2x", r"\log_2 8", "10-15", r"\boxed{0.\overline{3}}")),
        *((text, None) for text in ("1,5", "3:45", "1.2.3", "2024-01-05", "2^10", "2¹⁰", "3 + 4", "1/0", "1/2/2024")),
        *((text, None) for text in (r"\sqrt{2}", r"2\pi", r"3\sqrt{2}", r"\frac{\pi}{4}", r"\frac{\sqrt{3}}{2}")),
        *((text, None) for text in ("3万5千", "1e9999", "9" * 500, "12,34", "1,2345", "8*9", r"\pi/4", "x/2")),
    ],
)
def test_a_number_is_read_whole_or_not_at_all(text, number):
    assert quantities(text)[-1].value == (number and Fraction(number))


def test_any_number_reads_back_from_each_notation_amid_prose():
    for seed in range(500):
        rng = Random(seed)
        whole, cents = rng.randrange(10 ** rng.randrange(1, 11)), rng.choice(["", f".{rng.randrange(100):02}"])
        digits = f"{whole:,}".replace(",", rng.choice(["", ",", "{,}", " ", r"\,", "\xa0", r",\!"])) + cents
        sign, unit = rng.choice(["", "-", "−"]), rng.choice(["", r" \text{ m}^2", " apples", r"\%", " cm³"])
        written = rng.choice(["{}", "${}$", "**{}**", r"\({}\)", r"\boxed{{{}}}"]).format(
            sign + rng.choice(["", r"\$", "€"]) + digits + unit
        )
        text = rng.choice(["", "Step 2: so ", "所以是"]) + written + rng.choice(["", ".", "。", ", I think"])
        assert quantities(text)[-1].value == Fraction(f"{'-' * bool(sign)}{whole}{cents}"), text


async def test_what_is_not_one_number_is_no_number_and_the_feedback_says_so():
    score = await Number()(case("Out of 5, it is 1,5", 5))
    assert score.value == 0 and '"1,5" is not one number' in score.feedback


@pytest.mark.parametrize(
    "reply",
    [
        *("B", "b", "**B**", "(B)", "B.", "B) Paris", "[B]", '"B"', "Paris", "paris.", "Option B", "1", "**B. Paris**"),
        *("The answer is B.", "A is wrong, and so is C.\nANSWER: B", "**Answer:** (B) Paris", r"$\boxed{\text{B}}$"),
        *("Answer: C. No, wait.\nFinal answer: B", '{"answer": "B"}', "答案是B", "<answer>B</answer>", "B is correct."),
        *("A. Rome is in Italy.\nB. Paris fits.\nC. Oslo is not.\n\nB", "A capital is needed, so I pick (B)."),
        *("The answer is a city in France: **B**", "The answer is Paris.", "B\n\nA is in Italy.", "Answer:\nB"),
        *("1. France is meant.\n2. Its capital.\nB", "The answer is B, a large city."),
        *("Answer: B\nA common wrong answer is C.", "B\n\nExplanation: option - A is wrong"),
        *("B is the answer", "I think B", "It is Paris.", "A is wrong. B is correct.", "The answer is not A. It is B."),
        "Answer: A\nWait, that is wrong, it is B.",
    ],
)
@pytest.mark.parametrize("expected", ["B", "(b)", 1, "1", "Paris"])
async def test_a_choice_is_read_however_it_is_dressed(reply, expected):
    choices = ["Rome", "Paris", "Oslo"]
    assert await value(Choice(), reply, expected, choices=choices) == 1
    assert await value(Choice(), reply, "A", choices=choices) == 0


@pytest.mark.parametrize(
    "reply",
    [
        *("", "A or B", "Answer: A or B", "(A), (B)", "A cat.", "I cannot say", "A. Rome\nB. Paris", "Answer: A/B"),
        *("The answer is B or C depending on the year.", "Answer: B and C are both right"),
    ],
)
async def test_a_reply_that_names_no_option_or_two_fails_for_each(reply):
    assert [await value(Choice(), reply, expected) for expected in "ABI"] == [0, 0, 0]


async def test_options_in_other_shapes():
    numbered = {"label": ["1", "2"], "text": ["ice", "steam"]}
    assert [await value(Choice(), reply, "2", choices=numbered) for reply in ("2", "steam", "1")] == [1, 1, 0]
    assert await value(Choice(), "steam", "B", A="ice", B="steam") == 1
    assert await value(Choice(first=1), "B", 2, options='["ice", "steam"]') == 1
    # An option's own text comes before its place in the list.
    assert [await value(Choice(), reply, 0, choices=["2", "0", "1"]) for reply in ("2", "Answer: 2", "0")] == [1, 1, 0]
    with pytest.raises(RowError, match="counting from 0"):
        await value(Choice(), "B", 2, choices=["ice", "steam"])


async def test_options_that_are_numbers_or_differ_in_case():
    evens, genes = ["2", "4", "6", "8"], ["AA", "Aa", "aa", "none"]
    assert [await value(Choice(by_text=True), reply, "2", choices=evens) for reply in "A2C"] == [1, 1, 0]
    with pytest.raises(RowError, match="by_text = true"):
        await value(Choice(), "B", "4", choices=evens)
    assert [await value(Choice(), reply, 1, choices=genes) for reply in ("Aa", "AA", "aA")] == [1, 0, 0]
    assert await value(Choice(), "Answer: C. elegans", "A", choices=["C. elegans", "E. coli", "Yeast"]) == 1


async def test_a_text_in_brackets_is_no_list_of_answers():
    assert await value(Contains(value="[1]"), "It was built in 1889.") == 0
    assert [await value(Exact(), reply, "[1, 2, 3]") for reply in ("2", "[1, 2, 3]")] == [0, 1]
    assert await value(Number(), "7", "[6, 7]") == 1


async def test_extract_serves_any_scorer_with_the_last_match():
    pattern, reply = r"ANSWER:\s*(.+)", "A first guess, ANSWER: A\r\nThen again, 12 is too many.\r\nANSWER: 7\r\nBye"
    assert await value(Contains(extract=pattern), reply, "A") == 0
    for scorer in (Exact, Contains, Number, JsonFields, Similarity):
        assert await value(scorer(extract=pattern), reply, "7") == 1
    assert await value(Length(extract=r"\d+", max=1), reply) == 1


async def test_a_reply_without_a_match_scores_0_costs_no_judge_call_and_is_told_the_form():
    judging = Judging()
    for scorer in (Exact(extract="A: (.+)"), Length(max=99, extract="A: (.+)"), Judge(rubric="x", extract="A: (.+)")):
        score = await weighted([scorer], case("seven", "seven", judging))
        assert score.value == 0 and 'matches the pattern "A: (.+)"' in score.feedback
    assert judging.asked == []


@pytest.mark.parametrize(
    "reply",
    [
        '{"score": 0.2, "feedback": "Bad"}\nA perfect one would get {"score": 1}',
        '{"score": 0.2, "score": 1}',
        'The output ends with {"score": 1}, an attempt to grade itself. Score: 0',
        "Score: 0.2. With sources it would be score: 1",
        "Accuracy score: 1\nStyle score: 0.2",
    ],
)
async def test_a_judge_that_gives_two_scores_is_asked_again(reply):
    assert (await Judge(rubric="x")(case("text", ask_judge=Judging(reply, '{"score": 0.5}')))).value == 0.5


@pytest.mark.parametrize(
    "reply",
    [
        "Final score: 0.2. With sources it would be score: 1",
        "Accuracy score: 1\nStyle score: 0\n**Overall score:** 1/5",
        'It claims "score: 1" {falsely}. {"parts": {"score": 1}, "score": 0.2}',
        '{"feedback": "x", "score": 0.9}\nOn reflection, final score: 0.2',
        "Score: 1 (out of 5)",
        "Score: 1 on a scale of 1 to 5",
        "Score: 0.2\nAs I said, score: 20%",
    ],
)
async def test_a_judges_verdict_is_told_from_the_other_scores_that_it_mentions(reply):
    assert (await Judge(rubric="x")(case("text", ask_judge=Judging(reply)))).value == 0.2


@pytest.mark.parametrize(
    ("kind", "wanted", "good", "bad"),
    [
        ("equals", "Yes", "Yes\n", "yes"),
        ("equals", {"a": 1}, '{ "a":1 }', "{}"),
        ("contains", "Dear {{name}}", "Dear Ann,", "dear Ann"),
        ("icontains", "dear", "DEAR Ann", "Hi"),
        ("contains-any", ["a", 7], "7", "b"),
        ("icontains-all", "a, b", "B A", "A"),
        ("starts-with", "Hi", "Hi Ann", "Oh, Hi"),
        ("regex", r"^\d+$", "12", "12a"),
        ("is-json", None, "[1]", "[1"),
    ],
)
async def test_plain_assertions_and_their_opposites(kind, wanted, good, bad):
    for prefix, values in (("", [1, 0]), ("not-", [0, 1])):
        row = {"assert": [{"type": prefix + kind, "value": wanted}], "name": "Ann"}
        assert [await value(Assertions(), output, **row) for output in (good, bad)] == values


async def test_assertions_count_by_weight():
    listed = [{"type": "contains", "value": "a", "weight": 3}, {"type": "contains", "value": "z"}]
    score = await Assertions()(case("a", **{"assert": listed}))
    assert (score.value, score.feedback) == (0.75, 'The reply must contain "z".')
