"""A source file's syntax tree. Parsing runs none of its code."""

import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from gepa_lsp.text.spans import Span

if TYPE_CHECKING:
    from tree_sitter import Language, Node

STRINGS = ("string", "template_string")
PLACEHOLDERS = ("interpolation", "template_substitution")
_GRAMMARS = {
    "python": ("tree_sitter_python", "language"),
    "javascript": ("tree_sitter_javascript", "language"),
    "typescript": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
}


class Tree:
    def __init__(self, text: str, language: str) -> None:
        from tree_sitter import Parser

        self.text, self.is_python, self._grammar = text, language == "python", _grammar(language)
        # With one byte for each character, the tree's offsets are the text's.
        self._tree = Parser(self._grammar).parse(re.sub(r"[^\x00-\x7f]", "z", text).encode())

    def strings(self) -> list["Node"]:
        """In the file's order."""
        from tree_sitter import Query, QueryCursor

        kinds = " ".join(f"({kind})" for kind in STRINGS[: 1 if self.is_python else 2])
        found = QueryCursor(Query(self._grammar, f"[{kinds}] @string")).captures(self._tree.root_node)
        return sorted(found.get("string", []), key=lambda node: node.start_byte)

    def spelling(self, node: "Node | None") -> str:
        return self.text[node.start_byte : node.end_byte] if node else ""

    def field(self, node: "Node", *names: str) -> str:
        """The spelling of the first of these fields that the node has."""
        return self.spelling(next(filter(None, map(node.child_by_field_name, names)), None))


def span_of(node: "Node") -> Span:
    return Span(node.start_byte, node.end_byte)


@cache
def _grammar(language: str) -> "Language":
    from tree_sitter import Language

    module, function = _GRAMMARS[language]
    return Language(getattr(import_module(module), function)())
