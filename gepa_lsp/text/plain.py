"""Users' text, made safe to show or to send."""

import json
import re
from collections.abc import Mapping, Sequence
from unicodedata import normalize

# Control characters but \n and \t, lone surrogates, and the characters that reorder or break a line.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ROW_NAME = re.compile(r"(?i)_?((row|example|case|test)[ _-]?)?(id|uid|uuid|idx|index)")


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


def fenced(text: str, language: str = "") -> str:
    """As a Markdown code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def split_reasoning(reply: str) -> tuple[str, str]:
    """A model's reasoning and its answer. Some chat templates open the block themselves, so only its end counts."""
    reasoning, _, answer = reply.rpartition("</think>")
    return reasoning.removeprefix("<think>").strip(), answer


def without_figures(notice: str) -> str:
    """The same for notices that differ only in a count or a time, so that a log can show each once."""
    return re.sub(r"(?<=[ (])[\d.,]+", "", notice)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def row_gist(row: object) -> str:
    """Of a row's inputs. A number that only names the row does not make it another."""
    if isinstance(row, Mapping):
        row = {name: value for name, value in row.items() if not _ROW_NAME.fullmatch(str(name))} or row
    return gist(row)


def gist(value: object) -> str:
    """The same for values that differ only in letter case and spacing, at any depth."""
    if isinstance(value, str):
        return "".join(normalize("NFC", value.casefold()).split())
    if isinstance(value, Mapping):
        return "\0".join(gist(value[name]) for name in sorted(value, key=str))
    if isinstance(value, list | tuple):
        return "\0".join(map(gist, value))
    return gist(as_text(value))


def overlap(words: set[str], others: set[str]) -> float:
    """From 0 to 1, the share of words in common."""
    shared = len(words & others)
    return shared / max(len(words) + len(others) - shared, 1)


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
