import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.text.lines import Lines


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 8), ("utf-16", 4), ("utf-32", 3)])
def test_an_emoji_a_line_separator_and_a_form_feed_take_columns_not_lines(encoding, column):
    text = "first\r\n😀\u2028\x0cword"
    assert Lines(text, encoding).position(text.index("word")) == (1, column)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "é", "😀", "\u2028", "\x0c", "\x85", "\n", "\r\n", "\ufeff"])),
    st.sampled_from(["utf-8", "utf-16", "utf-32"]),
)
def test_positions_and_offsets_are_inverses(pieces, encoding):
    lines = Lines("".join(pieces), encoding)
    for count in range(len(pieces) + 1):
        before = "".join(pieces[:count])
        line, column = lines.position(len(before))
        assert line == before.count("\n")
        assert lines.offset(line, column) == len(before)
