"""Whatever a dataset or a model holds stays text."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gepa_lsp.editor.markup import block, inert

PIECES = [*"`~\n\r $[]()<>!\\#\x1b\u2028a", "```", "\n```\n", "](command:x)", "$(zap)"]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)
SEEDED = settings(derandomize=True, database=None, deadline=None)


@SEEDED
@given(TEXTS)
def test_nothing_closes_a_block(text):
    tokens = MarkdownIt().parse(f"{block(text)}\n\nafter")
    assert [token.type for token in tokens] == ["fence", "paragraph_open", "inline", "paragraph_close"]
    assert tokens[0].content.count("`") == text.count("`")


@SEEDED
@given(TEXTS)
def test_a_title_has_no_link_and_no_icon_and_loses_no_bracket(text):
    assert not re.search(r"\]\(|\$\(|\x1b", inert(text))
    assert inert(text).count("(") == text.count("(")


def test_a_long_text_is_cut_visibly():
    assert block("a" * 5000).endswith("a\n… 1,000 more characters\n```")
