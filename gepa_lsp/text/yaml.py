"""YAML as JSON values that know their place in the text.

PyYAML only supplies the parser's events. Its own loader reads `no` as false and `010` as 8, and
follows aliases without a limit.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from gepa_lsp.text.limits import MAX_ALIAS_CHARACTERS, MAX_NESTING, TOO_DEEP
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.spans import Span

_CONSTANTS: dict[str, bool | None] = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
# JSON's numbers, and `.5`. So a postcode such as 01234 stays text.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99}|(?=\.[0-9]))(?P<fraction>(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?)")
# What the parser would refuse, or take for a line break where editors and YAML 1.2 see none.
_AWKWARD = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class YamlError(Exception):
    """The message gives the cause and the next step; `offset` is in the text that was given to `load`."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


@dataclass(frozen=True, slots=True)
class Node:
    """`value` is plain JSON data, all the way down. A mapping's parts are in `fields`, a list's in `items`."""

    value: Any
    span: Span
    # A scalar as it was spelled, before it was taken for a number, a boolean or null.
    text: str = ""
    # A scalar's quote, `|` or `>`; `{` or `[` for a collection on the line; `*` for an alias; else empty.
    style: str = ""
    items: Sequence["Node"] = ()
    fields: Mapping[str, "Node"] = field(default_factory=dict)
    # Where its key is, for a value in a mapping.
    key: Span | None = None

    def get(self, *path: str) -> "Node | None":
        node = self.fields.get(path[0])
        return node.get(*path[1:]) if node and path[1:] else node


def load(text: str, span: Span | None = None) -> Node:
    """The one document in `text`, or in `span` of it. An empty one has the value None. Raises YamlError."""
    span = span or Span(0, len(text))
    documents = load_all(text, span)
    if len(documents) > 1:
        raise YamlError("A second YAML document starts here. Keep one, and remove the `---`.", documents[1].span.start)
    return documents[0] if documents else Node(None, span)


def load_all(text: str, span: Span | None = None) -> list[Node]:
    """Every document that is not empty. Raises YamlError."""
    import yaml

    start, end = (span.start, span.end) if span else (0, len(text))
    start += text.startswith("\ufeff", start)
    text = text[start:end]
    present = set(text) if _AWKWARD.search(text) else set()
    spare = (chr(code) for code in count(0xF0000) if chr(code) not in present)
    masks = {character: next(spare) for character in present if _AWKWARD.match(character)}
    events = yaml.parse(text.translate(str.maketrans(masks)) if masks else text, yaml.CBaseLoader)
    builder = _Builder(events, start, {ord(mask): character for character, mask in masks.items()})
    try:
        documents = [builder.node(next(events), 0) for event in events if isinstance(event, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket, or a missing colon, is noticed far from where it is.
        unclosed = re.search("quoted scalar|simple key|flow (sequence|mapping)", error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        at = mark.index if mark else 0
        raise YamlError(
            _explained(" ".join(filter(None, [error.problem, error.context])), text, at), start + at
        ) from None
    return [node for node in documents if node.value is not None]


def _explained(cause: str, text: str, at: int) -> str:
    if "nesting depth" in cause:  # the parser looks ahead, and so may meet its own limit first
        return TOO_DEEP
    if text.startswith("\t", at):
        cause, advice = "it is indented with a tab", "Use spaces."
    elif text.startswith("```", at):
        cause, advice = "it has a Markdown code fence", "Remove that line."
    elif re.search(r"^ *+(?:- )?(?:[\w.]++:|-)?\xa0", text[: at + 80], re.MULTILINE):
        cause, advice = "this line or one above has a no-break space", "Replace it with an ordinary space."
    else:
        advice = "Check the indentation, and put quotes around text that holds `: ` or starts with a symbol."
    return f"This is not valid YAML: {cause}. {advice}"


class _Builder:
    def __init__(self, events: Iterator[Any], offset: int, unmask: Mapping[int, str]) -> None:
        self._events = events
        self._offset = offset
        self._unmask = unmask
        # Each anchor's node, with its size and height once its own aliases are written out.
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._aliased = 0
        self._deepest = 0

    def node(self, event: Any, depth: int, key: Span | None = None) -> Node:
        kind = type(event).__name__
        span = Span(self._offset + event.start_mark.index, self._offset + event.end_mark.index)
        if kind == "AliasEvent":
            return replace(self._alias(event.anchor, span, depth), span=span, style="*", key=key)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            message = f"YAML reads `{excerpt(event.tag, 40)}` as a tag. Put quotes around text that starts with `!`."
            raise YamlError(message, span.start)
        aliased, deepest, self._deepest = self._aliased, self._deepest, 0
        self._reach(depth, span)
        if kind == "ScalarEvent":
            text = event.value.translate(self._unmask) if self._unmask else event.value
            quoted = event.style or event.tag == "tag:yaml.org,2002:str"
            node = Node(text if quoted else _resolve(text), span, text, event.style or "", key=key)
        elif kind == "SequenceStartEvent":
            node = self._sequence(span, "[" if event.flow_style else "", depth, key)
        else:
            node = self._mapping(span, "{" if event.flow_style else "", depth, key)
        if event.anchor:
            size = node.span.end - span.start + self._aliased - aliased
            self._anchors[event.anchor] = node, size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return node

    def _sequence(self, opening: Span, style: str, depth: int, key: Span | None) -> Node:
        items = []
        while type(event := next(self._events)).__name__ != "SequenceEndEvent":
            items.append(self.node(event, depth + 1))
        end = self._offset + event.end_mark.index if style else items[-1].span.end
        return Node([item.value for item in items], Span(opening.start, end), style=style, items=items, key=key)

    def _mapping(self, opening: Span, style: str, depth: int, key: Span | None) -> Node:
        fields: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        end = opening.end
        while type(event := next(self._events)).__name__ != "MappingEndEvent":
            name = self.node(event, depth + 1)
            if isinstance(name.value, dict | list):
                raise YamlError("YAML reads this as a mapping. Put quotes around text that starts with `{`.", end)
            if name.text in fields:
                raise YamlError(f"`{excerpt(name.text, 40)}` is given twice. Remove one.", name.span.start)
            value = self.node(next(self._events), depth + 1, name.span)
            end = value.span.end
            if name.text == "<<" and not name.style:
                for source in value.items or [value]:
                    merged = {**source.fields, **merged}
            else:
                fields[name.text] = value
        fields = merged | fields if merged else fields
        span = Span(opening.start, self._offset + event.end_mark.index if style else end)
        return Node({name: node.value for name, node in fields.items()}, span, style=style, fields=fields, key=key)

    def _alias(self, name: str, span: Span, depth: int) -> Node:
        if name not in self._anchors:
            message = f"`*{excerpt(name, 40)}` names no finished anchor. Put quotes around text that starts with `*`."
            raise YamlError(message, span.start)
        node, size, height = self._anchors[name]
        self._reach(depth + height, span)
        self._aliased += size
        if self._aliased > MAX_ALIAS_CHARACTERS:
            message = f"YAML aliases expand past the limit of {MAX_ALIAS_CHARACTERS:,} characters. Use fewer."
            raise YamlError(message, span.start)
        return node

    def _reach(self, depth: int, span: Span) -> None:
        if depth > MAX_NESTING:
            raise YamlError(TOO_DEEP, span.start)
        self._deepest = max(self._deepest, depth)


def _resolve(text: str) -> object:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number["fraction"] else int(text)
    return _CONSTANTS.get(text, text)
