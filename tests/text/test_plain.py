import pytest

from gepa_lsp.text.encoding import decode
from gepa_lsp.text.plain import as_text, excerpt, printable


def test_characters_that_steer_a_terminal_are_spelled_out():
    assert printable("a\x1b[2J\u202eb\r\ud800\r\n\té😀") == "a\\x1b[2J\\u202eb\\r\\ud800\n\té😀"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("  a\n\n b ", "a b"), ("0123456789", "0123456789"), ("0123456789x", "012345678…"), ("a " * 99, "a a a a a…")],
)
def test_an_excerpt_is_one_line_within_its_limit(text, expected):
    assert excerpt(text, 10) == expected


def test_values_other_than_strings_are_json():
    assert [as_text(value) for value in ('"x"', {"é": [1, None]}, True)] == ['"x"', '{"é": [1, null]}', "true"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decoding_gives_the_text_and_the_way_back(encoding):
    text = "Réponds à la question suivante en français.\r\nC’est très important.\r\n"
    decoded = decode(text.encode(encoding))
    assert (decoded.text, decoded.encoding) == (text, encoding)


@pytest.mark.parametrize("text", ["", "plain", "a ~{ab~} +AGE- \x1b[0m", "x" * 300_000 + " é"], ids=len)
def test_ascii_and_a_late_accent_are_utf_8(text):
    decoded = decode(text.encode())
    assert (decoded.text, decoded.encoding) == (text, "utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_new_text_is_saved_with_the_files_mark_and_byte_order(encoding):
    decoded = decode("\ufeffRéponds.\r\n".encode(encoding))
    assert decoded.text == "Réponds.\r\n"
    assert decoded.encode("Écris 😀") == "\ufeffÉcris 😀".encode(encoding)
