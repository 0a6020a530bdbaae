"""Where the keys of a TOML file are, also while it is half typed. Values are read by tomli, never from here."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from gepa_lsp.text.spans import Span

if TYPE_CHECKING:
    from tree_sitter import Node

# An index stands for one of several `[[tables]]`, or for an item of an array: ("scorer", 1, "type").
Key = tuple[str | int, ...]

# Deeper than any key of ours, and far from the interpreter's recursion limit.
_DEEPEST = 6
_TYPING = re.compile(
    r"""[ \t\ufeff]*(?:(?P<header>\[\[?)[ \t]*)?(?:(?P<key>[\w.-]+)[ \t]*=[ \t]*)?(?P<word>["']?[^\s"'#=\[]*)"""
)
_WORD = re.compile(r""""[^"\r\n#]*+"|'[^'\r\n#]*+'|["']?[\w.+-]*""")


@dataclass(frozen=True, slots=True)
class Entry:
    """`key` is the name as written, or an array's item. `value` includes its quotes; a `[table]` has none."""

    key: Span
    value: Span | None


@dataclass(frozen=True, slots=True)
class Cursor:
    """What is being typed: a table's name, a key of `table`, or the value of its `key`. `word` is all of it."""

    kind: Literal["table", "key", "value"]
    table: Key
    key: str | None
    word: Span


def entries(text: str) -> Mapping[Key, Entry]:
    """Every table, key and array item, in the order of the text."""
    import tree_sitter_toml
    from tree_sitter import Language, Parser

    # One byte for each character, so that the parser's offsets are ours.
    data = text.replace("\ufeff", " ").replace("\r", "\n").encode("ascii", "replace")
    root = Parser(Language(tree_sitter_toml.language())).parse(data).root_node
    found: dict[Key, Entry] = {}
    for key, entry in _walk(root, (), text, Counter(), 0):
        found.setdefault(key, entry)
    return found


def cursor(text: str, offset: int) -> Cursor | None:
    """None in a comment, in a value that spans lines, or after a finished value."""
    start = _line_start(text, offset)
    typing = _TYPING.fullmatch(text, start, offset)
    # The half-typed line would lead the parser astray, and has no bearing on which table it is in.
    known = entries(text[:start] + " " * (offset - start) + text[offset:])
    if not typing or any(it.value and it.value.start < start < it.value.end for it in known.values()):
        return None
    whole = _WORD.match(text, typing.start("word"))
    word = Span(typing.start("word"), max(offset, whole.end() if whole else 0))
    if typing["header"]:
        return Cursor("table", (), None, word)
    headers = [key for key, entry in entries(text[:start]).items() if entry.value is None and _is_header(text, entry)]
    table = headers[-1] if headers else ()
    if not typing["key"]:
        return Cursor("key", table, None, word)
    *parents, key = typing["key"].split(".")
    return Cursor("value", (*table, *parents), key, word)


def _line_start(text: str, offset: int) -> int:
    return max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1


def _is_header(text: str, entry: Entry) -> bool:
    return text[_line_start(text, entry.key.start) : entry.key.start].lstrip(" \t\ufeff").startswith("[")


def _walk(node: "Node", prefix: Key, text: str, tables: Counter[Key], depth: int) -> Iterator[tuple[Key, Entry]]:
    if depth > _DEEPEST:
        return
    children = [child for child in node.named_children if child.type != "comment"]
    if node.type == "array":
        for index, item in enumerate(children):
            yield (*prefix, index), Entry(_span(item), _span(item))
            yield from _walk(item, (*prefix, index), text, tables, depth + 1)
        return
    if node.type in ("table", "table_array_element", "pair") and children:
        name, *children = children
        parts = list(re.finditer(r""""[^"]*"|'[^']*'|[^\s.]+""", text[name.start_byte : name.end_byte]))
        for part in parts[:_DEEPEST]:
            prefix = (*prefix, part[0].strip("\"'"))
            span = Span(name.start_byte + part.start(), name.start_byte + part.end())
            is_value = node.type == "pair" and part is parts[-1]
            yield (
                prefix,
                Entry(span, (_span(children[0]) if children else Span(span.end, span.end)) if is_value else None),
            )
        if node.type == "table_array_element":
            tables[prefix] += 1
            prefix = (*prefix, tables[prefix] - 1)
            yield prefix, Entry(_span(name), None)
    for child in children:
        yield from _walk(child, prefix, text, tables, depth + 1)


def _span(node: "Node") -> Span:
    return Span(node.start_byte, node.end_byte)
