from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.text.diff import Piece, hunk_edits, word_diff
from gepa_lsp.text.spans import apply_edits

texts = st.lists(st.sampled_from(["a", "bc", "😀", "語", " ", "  ", ".", "\n", "\r\n", "\r", "\u2028"])).map("".join)
long_texts = st.binary(min_size=110, max_size=200).map(lambda numbers: "".join(f"{n}\n" for n in numbers))


def changes(old, new):
    return [(old[edit.span.start : edit.span.end], edit.text) for edit in hunk_edits(old, new)]


def test_a_word_diff_marks_whole_words_and_joins_neighbours():
    assert word_diff("Route the support ticket.", "Route each billing ticket.") == [
        Piece("same", "Route "),
        Piece("removed", "the support"),
        Piece("added", "each billing"),
        Piece("same", " ticket."),
    ]


def test_an_added_sentence_is_shown_whole():
    pieces = word_diff("Route the ticket to a queue.", "Route the refund to a queue. Be brief.")
    assert pieces[-2:] == [Piece("same", " to a queue."), Piece("added", " Be brief.")]


def test_text_without_spaces_is_compared_by_character():
    assert [piece.text for piece in word_diff("請回答問題", "請回覆問題") if piece.kind != "same"] == ["答", "覆"]


def test_each_hunk_is_one_edit_from_its_first_changed_word_to_its_last():
    old, new = "a b c d e\r\nsame\r\nlast one\r\n", "a X c Y e\r\nsame\r\nlast two\r\n"
    assert changes(old, new) == [("b c d", "X c Y"), ("one", "two")]


def test_large_texts_get_exact_edits():
    lines = [f"line {n}\n\n" for n in range(20_000)]
    changed = [f"changed {n}\n\n" if n % 1000 == 0 else line for n, line in enumerate(lines)]
    assert changes("".join(lines), "".join(changed)) == [("line", "changed")] * 20


def test_large_repetitive_texts_are_still_diffed():
    old, new = "x " + "a b " * 50_000, "b a a " * 30_000 + "y"
    assert "".join(piece.text for piece in word_diff(old, new) if piece.kind != "removed") == new


@settings(derandomize=True, deadline=None)
@given(texts | long_texts, texts | long_texts)
def test_a_word_diff_holds_both_texts(old, new):
    pieces = word_diff(old, new)
    assert "".join(piece.text for piece in pieces if piece.kind != "added") == old
    assert "".join(piece.text for piece in pieces if piece.kind != "removed") == new


@settings(derandomize=True, deadline=None)
@given(texts | long_texts, texts | long_texts)
def test_edits_give_the_new_text_and_never_split_a_crlf(old, new):
    edits = hunk_edits(old, new)
    assert apply_edits(old, edits) == new
    assert all(old[at - 1 : at + 1] != "\r\n" for edit in edits for at in (edit.span.start, edit.span.end) if at)
    assert hunk_edits(old, old) == []
