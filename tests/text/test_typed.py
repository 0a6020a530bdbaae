import random
import re

import pytest

from gepa_lsp.text.typed import TypedText

PIECES = ["\n", "\r", "\r\n", "a", "é", "😀", "\f", "\x85", "\u2028"]


@pytest.mark.parametrize(("encoding", "codec"), [("utf-8", "utf-8"), ("utf-16", "utf-16-le"), ("utf-32", "utf-32-le")])
def test_random_edits_give_the_text_that_splicing_does(encoding, codec):
    chance, text = random.Random(0), ""
    typed = TypedText(text, encoding)

    def position(offset):
        *above, before = re.split("\r\n|\r|\n", text[:offset])
        return len(above), len(before.encode(codec)) // len("a".encode(codec))

    for _ in range(2000):
        places = [at for at in range(len(text) + 1) if text[at - 1 : at + 1] != "\r\n"]
        start, end = sorted(chance.choices(places, k=2))
        new = "".join(chance.choices(PIECES, k=chance.randrange(8)))
        typed.replace(position(start), position(end), new)
        text = text[:start] + new + text[end:]
        assert typed.text == text


@pytest.mark.parametrize(
    ("start", "end", "new", "text", "lines"),
    [
        ((1, 0), (1, 1), "x", "aa\nxb\ncc", [0, 1, 2]),
        ((1, 0), (1, 0), "\n", "aa\n\nbb\ncc", [0, 2, 3]),
        ((1, 2), (1, 2), "\n", "aa\nbb\n\ncc", [0, 1, 3]),
        ((1, 0), (2, 0), "", "aa\ncc", [0, None, 1]),
        ((0, 2), (1, 2), "", "aa\ncc", [0, None, 1]),
        ((2, 0), (9, 0), "", "aa\nbb\n", [0, 1, None]),
        ((0, 99), (0, 99), "x", "aax\nbb\ncc", [0, 1, 2]),
        ((9, 0), (9, 0), "x", "aa\nbb\nccx", [0, 1, 2]),
    ],
)
def test_an_edit_says_where_each_line_went(start, end, new, text, lines):
    typed = TypedText("aa\nbb\ncc", "utf-16")
    shift = typed.replace(start, end, new)
    assert typed.text == text and [shift.of(line) for line in range(3)] == lines
