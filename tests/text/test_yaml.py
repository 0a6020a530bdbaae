import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.text.yaml import YamlError, load, load_all


def test_only_json_spellings_are_numbers_and_booleans():
    values = load("[no, on, 01234, 1e-3, 2024-01-02, 1:30, 1_000, .5, -3, True, ~, '7', !!str 8, .nan]").value
    assert values == ["no", "on", "01234", 0.001, "2024-01-02", "1:30", "1_000", 0.5, -3, True, None, "7", "8", ".nan"]


def test_spans_count_the_characters_of_the_text_as_given():
    text = "\ufeffa: 😀\u2028\x0c\x85é\r\nb:\r\n  - 1.10\r\n"
    root = load(text)
    first, item = root.get("a"), root.get("b").items[0]
    assert first.value == text[first.span.start : first.span.end] == "😀\u2028\x0c\x85é"
    assert (item.value, item.text, text[item.span.start : item.span.end]) == (1.1, "1.10", "1.10")
    assert root.get("b").key.start == text.index("b")


def test_aliases_merges_and_several_documents():
    assert load("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}").value["b"] == {"x": 1, "y": 3}
    assert [node.value for node in load_all("---\na: 1\n---\n---\na: 2\n")] == [{"a": 1}, {"a": 2}]


EXPANDING = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DEEPENING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a: 1\nb: 'open\nc: 2\n", 2, "not valid YAML"),
        ("a: 1\nb: c: d\n", 2, "not valid YAML"),
        ("a: 1\nb: [x\nc: 2\n", 2, "not valid YAML"),
        ("a:\n\tb: 1\n", 2, "with a tab"),
        ("```yaml\na: 1\n```", 1, "code fence"),
        ("a:\xa01\nb: 2\n", 2, "no-break space"),
        ("a: 1\na: 2\n", 2, "given twice"),
        ("a: 1\nb: {{name}}\n", 2, "quotes"),
        ("a: 1\nb: !important text\n", 2, "tag"),
        ("a: 1\n---\nb: 2\n", 3, "second YAML document"),
        ("a: &a [*a]", 1, "no finished anchor"),
        pytest.param("[" * 100_000, 1, "limit of 50 levels", id="nested"),
        pytest.param(EXPANDING, 20, "limit of 20,000,000", id="expanding"),
        pytest.param(DEEPENING, 50, "limit of 50 levels", id="deepening"),
    ],
)
def test_errors_name_the_line_and_the_cause(text, line, words):
    with pytest.raises(YamlError, match=words) as error:
        load(text)
    assert text.count("\n", 0, error.value.offset) + 1 == line


PIECES = [
    *"[]{},\"'\\|>#?%\t\n\r\x00\ud800\ufeff",
    ": ",
    "- ",
    "  ",
    "a",
    "1",
    "&a ",
    "*a",
    "<<",
    "!",
    "---",
    "\\U",
    "!%ff",
]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_json_data_or_a_located_error(text):
    try:
        json.dumps(load(text).value, allow_nan=False)
    except YamlError as error:
        assert 0 <= error.offset <= len(text)
