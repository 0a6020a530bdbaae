"""Users' text, made safe to show or to send."""

import json
import re

# Control characters but \n and \t, lone surrogates, and the characters that reorder or break a line.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with whatever could steer a terminal or an editor spelled out, as in `\\x1b`."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def excerpt(text: str, limit: int) -> str:
    """The start of `text` on one printable line of at most `limit` characters."""
    words = " ".join(text.split(maxsplit=limit)[:limit])
    line = printable(words[: limit + 1])
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def as_text(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
