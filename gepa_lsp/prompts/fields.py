"""Typed access to a YAML mapping of settings, which names whatever was wrong or never read."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from types import UnionType
from typing import Any

from gepa_lsp.prompts.document import Document
from gepa_lsp.text import yaml
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.spans import Edit, Span
from gepa_lsp.text.yaml import Node

_KINDS: dict[Any, str] = {
    str: "text",
    int: "a whole number",
    int | float: "a number",
    dict: "a mapping of `key: value` lines",
    list: "a list",
    str | list: "text or a list",
    str | dict: "text or a mapping",
    dict | list: "a mapping or a list",
}
# A top-level key with one of these words may change what an application sends. Any other, such as `owner`, is a note.
_SETTING = re.compile(
    r"\b(?:models?|llm|engine|provider|deployment|endpoint|api|config|configuration|settings|options|parameters|params"
    r"|temp|temperature|tokens?|max|min|top|stop|seed|penalty|logit|logprobs|sampling|reasoning|thinking|verbosity"
    r"|safety|tools?|functions?|mcp|middleware|format|schema|json|inputs?|outputs?|response|system|prompts?|messages"
    r"|instructions?|template|examples|shots|history|docs|context|extends|includes?|imports?|partials|default)\b"
    r"|^(?:n|use|base url|candidate count)$"
)


def place(document: Document, node: Node) -> Span:
    """Where to show a problem with `node`: its key, else its first line."""
    return node.key or Span(node.span.start, min(node.span.end, document.rest_of_line(node.span.start).end))


def _is_setting(key: str) -> bool:
    words = re.sub(r"[_.-]|(?<=[a-z])(?=[A-Z])", " ", key)
    return bool(_SETTING.search(words.lower()))


class Fields:
    def __init__(self, document: Document, nodes: Mapping[str, Node], prefix: str = "") -> None:
        self.document = document
        self.nodes = nodes
        self._prefix = prefix
        self._known: set[str] = set()
        self._notes: set[str] = set()
        self._children: list[Fields] = []

    @classmethod
    def parse(cls, document: Document, span: Span) -> "Fields":
        if span.start == span.end:
            return cls(document, {})
        try:
            node = yaml.load(document.text, span)
        except yaml.YamlError as error:
            document.report(document.rest_of_line(error.offset), str(error))
            return cls(document, {})
        if not isinstance(node.value, dict | None):
            document.report(place(document, node), "Settings are expected here. Write them as `key: value` lines.")
        return cls(document, node.fields)

    def get(self, key: str, kind: type | UnionType = object) -> Node | None:
        """The value of `key`, unless it is absent, empty or (which is reported) of another kind."""
        self._known.add(key)
        node = self.nodes.get(key)
        if node is None or node.value is None:
            return None
        if kind is object or (isinstance(node.value, kind) and not isinstance(node.value, bool)):
            return node
        quoted = kind in (int, int | float) and node.style in ("'", '"') and re.fullmatch(r"[\d.]+", node.text)
        message = f"`{self._prefix}{key}` must be {_KINDS[kind]}. {'Remove the quotes' if quoted else 'Change it'}."
        fix = ("Remove the quotes", Edit(node.span, node.text)) if quoted else None
        self.document.report(place(self.document, node), message, fix=fix)
        return None

    def value(self, key: str, kind: type | UnionType) -> Any:
        node = self.get(key, kind)
        return node and node.value

    def child(self, key: str) -> "Fields":
        node = self.get(key, dict)
        return self._adopt(node.fields if node else {}, key)

    def each(self, key: str) -> Iterator[tuple[Node, "Fields"]]:
        """The mappings in the list under `key`."""
        node = self.get(key, list)
        for item in node.items if node else ():
            if isinstance(item.value, dict):
                yield item, self._adopt(item.fields, key)
            else:
                message = f"Each item of `{self._prefix}{key}` must be {_KINDS[dict]}. Change this one."
                self.document.report(place(self.document, item), message)

    def skip(self, *keys: str) -> None:
        """These keys describe the file, and change no request."""
        self._known.update(keys)
        self._notes.update(keys)

    def warn(self, key: str, message: str, *, blocks_run: bool = False, code: str = "") -> None:
        """If `key` is set, say why it is not honoured. The message follows the key's name."""
        if (node := self.get(key)) and node.value not in ([], {}):
            where = place(self.document, node)
            self.document.report(where, f"`{self._prefix}{key}` {message}", "warning", code=code, blocks_run=blocks_run)

    def finish(self) -> None:
        """Warn about every key that nothing asked for, here and below, but for notes at the top level."""
        for key, node in self.nodes.items():
            if key in self._known:
                continue
            span = place(self.document, node)
            close = get_close_matches(key, self._known - self._notes - self.nodes.keys(), 1, 0.8)
            if not (self._prefix or close or _is_setting(key)):
                continue
            advice = f"Did you mean `{close[0]}`?" if close else "Scores may differ from your application's."
            fix = (f"Change to {close[0]}", Edit(span, close[0])) if close else None
            message = f"`{self._prefix}{excerpt(key, 60)}` is not sent to the model. {advice}"
            self.document.report(span, message, "warning", fix=fix)
        for child in self._children:
            child.finish()

    def _adopt(self, nodes: Mapping[str, Node], key: str) -> "Fields":
        self._children.append(Fields(self.document, nodes, f"{self._prefix}{key}."))
        return self._children[-1]
