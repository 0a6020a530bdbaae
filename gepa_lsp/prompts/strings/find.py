"""The strings of a source file: each one's name, and what the code around it does with it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from gepa_lsp.prompts.output import ROLES
from gepa_lsp.prompts.strings.literal import Literal, Piece
from gepa_lsp.prompts.strings.quoting import PythonQuoting, Quoting, RawTemplate, ScriptQuoting
from gepa_lsp.prompts.strings.syntax import PLACEHOLDERS, STRINGS, Tree, span_of
from gepa_lsp.text.spans import Span

if TYPE_CHECKING:
    from tree_sitter import Node

NAMED = "NAME"
BUILT = "is built at run time"
_ROLES = {**ROLES, "human": "user", "ai": "assistant"}
_OPERATORS = ("binary_operator", "binary_expression")
_CALLS = ("call", "call_expression", "new_expression")
_SCOPES = ("function_definition", "class_definition", "function_declaration", "class_declaration", "method_definition")
# By kind of node that names a value: the fields that may hold the name.
_BINDINGS = {
    **dict.fromkeys(["assignment", "assignment_expression", "assignment_pattern", "object_assignment_pattern"], "left"),
    **dict.fromkeys(["augmented_assignment", "augmented_assignment_expression"], "left"),
    **dict.fromkeys(["keyword_argument", "default_parameter", "typed_default_parameter", "enum_assignment"], "name"),
    **dict.fromkeys(["variable_declarator", "public_field_definition"], "name"),
    **dict.fromkeys(["required_parameter", "optional_parameter"], "pattern"),
    "field_definition": "property",
    "pair": "key",
}
_NO_VALUES = (*PLACEHOLDERS, "import_statement", "jsx_attribute", "literal_type", "type", "subscript")
_TRIMS = ("strip", "lstrip", "rstrip", "trim", "trimStart", "trimEnd")
_DEDENTS = ("dedent", "cleandoc", "outdent", "stripIndent", "endent")
_FORMATS = re.compile(r"format(?:_map)?|from_?[tT]emplate|from_?[mM]essages|\w*PromptTemplate")
# A variable, or a call that takes nothing: one value, which a column can stand for.
_PLAIN_VALUE = re.compile(r"(?:(?:self|cls|this)\.)?([^\W\d]\w*)(?:\(\))?")
_SOUNDS_LIKE_A_PROMPT = re.compile(r"prompt|system|instruction|template|rules|persona|\buser\b", re.IGNORECASE)
_WORDS_OF_PROSE, _WORDS_IF_SO_NAMED = 12, 4


@dataclass
class Found:
    """`calls` are the functions, methods and tags that take the string, innermost first. `fault` follows its name."""

    tree: Tree
    nodes: list["Node"]
    steps: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    role: str = ""
    # The variable that it is assigned to, and the text of the function or file in which that is done.
    variable: str = ""
    scope: Span = field(default_factory=lambda: Span(0, 0))
    tag: str = ""
    in_a_list: bool = False
    # The variables that `+` puts around it.
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    fault: str = ""

    @property
    def span(self) -> Span:
        return Span(self.nodes[0].start_byte, self.nodes[-1].end_byte)

    @cached_property
    def literal(self) -> Literal:
        return Literal([Piece(self.tree.text, span_of(it), self._quoting(it), _placeholders(it)) for it in self.nodes])

    @cached_property
    def dedent(self) -> str:
        later = (name for name in _DEDENTS if self.is_used(rf"\b{name}\({NAMED}\)"))
        return next(chain((call for call in self.calls if call in _DEDENTS), later), "")

    @cached_property
    def is_formatted(self) -> bool:
        """Whether this file shows that its braces follow `str.format`'s rules."""
        in_a_list = re.search("from_?[mM]essages", self.tree.text) and self.is_used(rf"""['"],\s*{NAMED}\s*[)\]]""")
        given = self.is_used(rf"(?:(?:from_?[tT]emplate|PromptTemplate)\(|\btemplate\s*[=:])\s*{NAMED}")
        return bool(
            in_a_list or given or self.has_method("format|format_map") or any(map(_FORMATS.fullmatch, self.calls))
        )

    @cached_property
    def is_replaced(self) -> bool:
        return self.has_method("replace|replaceAll")

    @property
    def looks_like_a_prompt(self) -> bool:
        named = self.role or _SOUNDS_LIKE_A_PROMPT.search(self.steps[-1])
        words = len(re.findall(r"[A-Za-z]{2,}\s|[^\W\x00-\u024f]{2}", self.tree.text[self.span.start : self.span.end]))
        return words + 1 >= (_WORDS_IF_SO_NAMED if named else _WORDS_OF_PROSE)

    def has_method(self, names: str) -> bool:
        """Whether a method that this pattern matches is called on it, at once or through its name."""
        chained = r"(?:\s*\.\w+\((?:[^()]|\([^()]*+\))*+\))*?"
        return any(re.fullmatch(names, it) for it in self.calls) or self.is_used(rf"{NAMED}{chained}\s*\.(?:{names})\(")

    def grows(self) -> bool:
        """Whether more text is added to its variable, or the list that holds it is joined."""
        name = rf"(?<![\w$]){re.escape(self.variable)}\b"
        again = rf"""\s*(?:\+=|=\s*(?:(?:self\.|this\.)?{name}\s*\+|(?:f["']|`)[^\n]*\{{(?:self\.|this\.)?{name}\}}))"""
        joined = rf"|\.join\((?:self\.)?{name}\)|{name}\.join\(" * self.in_a_list
        return bool(
            self.variable and re.compile(name + again + joined).search(self.tree.text, self.span.end, self.scope.end)
        )

    def is_used(self, pattern: str) -> bool:
        """In `pattern`, `NAMED` stands for its name, or for a longer text that it is part of."""
        return not self.role and bool(re.search(pattern.replace(NAMED, self._named), self.tree.text))

    @cached_property
    def _named(self) -> str:
        """As a variable, a key, a field or a function's result."""
        own = rf"(?<![\w$]){re.escape(self.steps[-1])}\b"
        part = rf"(?:{own} ?\+|\+ ?{own}|\{{{own}\}})"
        wholes = re.findall(rf"(?m)^[ \t]*+(?:[\w.]+[ .])*?(\w++)(?:: \w+)? = \(?\s*+.{{0,200}}?{part}", self.tree.text)
        names = "|".join([own, *(rf"\b{name}\b" for name in sorted(set(wholes)))])
        return rf"""(?:(?:\b\w++\.)?(?:{names})(?:['"]\]|\(\))?|\([^()\n]{{0,200}}?{part}[^()\n]*+\))"""

    def _quoting(self, node: "Node") -> Quoting:
        if self.tree.is_python:
            opening = self.tree.spelling(node.children[0])
            prefix = opening.rstrip("'\"")
            return PythonQuoting(opening[len(prefix) :], prefix)
        return (RawTemplate if self.tag == "raw" else ScriptQuoting)(self.tree.text[node.start_byte])


@lru_cache(maxsize=4)
def strings_in(text: str, language: str) -> Mapping[str, Found]:
    """By name. A name's later strings are numbered, as in `ask.user.2`."""
    tree, seen, strings, end = Tree(text, language), Counter[str](), {}, 0
    for node in tree.strings():
        if node.start_byte >= end and (found := _found(tree, node)):
            seen[name := ".".join(found.steps)] += 1
            strings[name if seen[name] == 1 else f"{name}.{seen[name]}"], end = found, found.span.end
    return strings


def _found(tree: Tree, first: "Node") -> Found | None:
    """None for a string that is no value of its own, such as a docstring, a key or a role."""
    node, found = first, Found(tree, [first], scope=Span(0, len(tree.text)))
    while (parent := node.parent) and (nodes := _concatenated(tree, parent)):
        node, found.nodes = parent, nodes
    if _text_of(tree, node) in _ROLES or (parent and parent.type == "expression_statement"):
        return None
    while parent := node.parent:
        if parent.type in _NO_VALUES or node == parent.child_by_field_name("key"):
            return None
        if not found.steps and not _note_use(found, node, parent):
            return None
        _note_name(found, node, parent)
        node = parent
    found.steps = [re.sub(r"[^\w$]+", "_", step).strip("_") or "_" for step in reversed(found.steps)]
    if (found.before or found.after) and any(call not in _TRIMS for call in found.calls if call not in found.steps):
        found.fault = found.fault or BUILT
    if any(it.has_error for it in found.nodes):
        found.fault = "has a syntax error"
    return found if found.steps else None


def _concatenated(tree: Tree, node: "Node") -> list["Node"]:
    """The strings that `node` adds up, if it holds nothing else."""
    strings, pending = [], [node]
    while pending:
        if (part := pending.pop()).type in STRINGS:
            strings.append(part)
        elif part.type == "concatenated_string" or (part.type in _OPERATORS and tree.field(part, "operator") == "+"):
            pending += reversed(part.named_children)
        elif part.type != "comment" and part.type != "line_continuation":
            return []
    return strings


def _note_use(found: Found, node: "Node", parent: "Node") -> bool:
    """What is done with the string before it gets a name. False if it only serves another value."""
    tree, above = found.tree, parent.parent
    found.in_a_list |= parent.type in ("list", "array", "tuple")
    if parent.type in _OPERATORS and (operator := tree.field(parent, "operator")) in ("+", "%", "*"):
        is_left = node == parent.child_by_field_name("left")
        value = _PLAIN_VALUE.fullmatch(tree.field(parent, "right" if is_left else "left"))
        if operator == "+" and value and not found.calls:
            found.before, found.after = [value[1]] * (not is_left) + found.before, found.after + [value[1]] * is_left
        else:
            found.fault = found.fault or ("is filled in with `%`" if operator == "%" else BUILT)
    elif node == parent.child_by_field_name("object") and above and above.type in _CALLS:
        found.calls.append(method := tree.field(parent, "attribute", "property"))
        if method == "join" and node.type in STRINGS:
            return False
        harmless = method in ("replace", "replaceAll") or _FORMATS.fullmatch(method)
        if not harmless and not (
            method in _TRIMS and re.fullmatch(r"\((.(\\n| )+.)?\)", tree.field(above, "arguments"))
        ):
            found.fault = found.fault or (BUILT if method in ("join", "concat") else f"is changed by `{method}`")
    elif parent.type in _CALLS and node == parent.child_by_field_name("arguments"):
        found.calls.append(call := _last_name(tree.field(parent, "function", "constructor")))
        if call in ("replace", "replaceAll", "format"):
            return False
        if node.type == "template_string":
            found.tag = call
            if call not in (*_DEDENTS, "raw"):
                found.fault = f"is changed by its tag `{call}`"
        elif call in ("join", "concat"):
            found.fault = BUILT
        elif call not in _DEDENTS and not call.endswith(("emplate", "essages")):
            found.steps.append(call)
    return True


def _note_name(found: Found, node: "Node", parent: "Node") -> None:
    tree = found.tree
    if parent.type in _SCOPES:
        if found.scope == Span(0, len(tree.text)) and "function" in parent.type:
            found.scope = span_of(parent)
        name = tree.field(parent, "name")
        found.steps += [name] * (name not in ("__init__", "constructor"))
    elif parent.type == "export_statement" and not found.steps:
        found.steps.append("default")
    elif parent.type in _CALLS and found.steps:
        call = _last_name(tree.field(parent, "function", "constructor"))
        found.calls += [call] * bool(_FORMATS.fullmatch(call) and node == parent.child_by_field_name("arguments"))
    elif not found.steps and (role := _role(tree, node, parent)):
        found.role = role
        found.steps.append(role)
    elif parent.type in _BINDINGS:
        name = _last_name(tree.field(parent, _BINDINGS[parent.type]))
        if not found.steps:
            found.variable = name if parent.type not in ("pair", "keyword_argument") else ""
            found.fault = BUILT if parent.type.startswith("augmented") else found.fault
        # A message is known by its role. The names of the request that holds it add nothing.
        holds_a_function = node.type in ("arrow_function", "function_expression", "lambda")
        found.steps += [name] * (not found.role or holds_a_function)


def _role(tree: Tree, node: "Node", parent: "Node") -> str:
    """As in `{"role": "system", "content": ...}` and `("system", ...)`."""
    if parent.type in ("tuple", "array") and parent.named_children[0] != node:
        return _ROLES.get(_text_of(tree, parent.named_children[0]), "")
    if parent.parent and _last_name(tree.field(parent, "key", "name")) == "content":
        for other in parent.parent.named_children:
            if _last_name(tree.field(other, "key", "name")) == "role":
                return _ROLES.get(tree.field(other, "value").removesuffix(" as const").strip("'\"`"), "")
    return ""


def _text_of(tree: Tree, node: "Node") -> str:
    return tree.spelling(node).strip("'\"`") if node.type in STRINGS and node.end_byte - node.start_byte < 20 else ""


def _last_name(code: str) -> str:
    """`system` for `self.system`, `"system"` and `prompts["system"]`."""
    return re.split(r"[.\[]", code.rstrip("]"))[-1].strip("'\"` #?")[:60]


def _placeholders(string: "Node") -> list[Span]:
    return [span_of(child) for child in string.children if child.type in PLACEHOLDERS]


def prompts_in(text: str, language: str) -> Iterator[tuple[str, Found]]:
    return ((name, found) for name, found in strings_in(text, language).items() if found.looks_like_a_prompt)
