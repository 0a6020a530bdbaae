"""The part of Go's text/template that prompts use: fields, `if`, `range`, `with`, and a few functions."""

import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.output import RenderError, RenderMeter
from gepa_lsp.prompts.template import (
    Read,
    Tag,
    TagKind,
    Template,
    check_depth,
    shown,
    squeezed,
    unclosed_block,
    unclosed_tag,
)
from gepa_lsp.text.spans import Span

_AS_TEXT = 'write `{{"{{"}}` to send the braces as text'
_STRING = r'(?<!\\)"(?:[^"\\\n]|\\["\\nt])*+"'
_ACTION = re.compile(
    rf"\{{\{{(?P<left>-\s)?(?P<code>(?:{_STRING}|(?!\{{\{{|(?:\s-)?\}}\}}).)*+)(?P<right>\s-)?\}}\}}", re.S
)
_HEAD = re.compile(r"\s*(?P<word>else if|else|end|if|range|with)\b(?:\s+(?P<names>\$\w+(?:\s*,\s*\$\w+)?)\s*:=)?")
_OPERAND = re.compile(rf"{_STRING}|-?(?:0|[1-9]\d{{0,17}})(?:\.\d+)?|true|false|\.|(?:\$\w*|\.\w+)(?:\.\w+)*", re.ASCII)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": lambda value: len(value or ""),
    "not": operator.not_,
    "and": lambda *values: next((value for value in values if not value), values[-1]),
    "or": lambda *values: next(filter(None, values), values[-1]),
    "eq": lambda first, *others: first in others,
    "index": lambda value, *keys: reduce(operator.getitem, keys, value),
    **{name: getattr(operator, name) for name in ("ne", "lt", "le", "gt", "ge")},
}
_KINDS: dict[str, TagKind] = {"": "value", "else": "else", "else if": "else", "end": "close"}


@dataclass(slots=True)
class _Action:
    span: Span
    word: str = ""
    # An operand, or a function and its operands.
    terms: Sequence[str] = ()
    names: Sequence[str] = ()
    body: list["_Action | str"] = field(default_factory=list)
    otherwise: "_Action | None" = None


def recognizes(text: str) -> bool:
    return bool(
        re.search(r"\{\{-? *+(?:\.[A-Za-z]|(?:if|range|with|len|index) [^{}\n]{0,40}?(?<= )(?:\$|\.[A-Za-z]))", text)
    )


def compile(passage: Passage) -> Template:
    root = _Action(Span(0, 0))
    # For each open block: its first action, then its `else` branches.
    blocks = [[root]]
    tags, reads = [], list[Read]()
    for piece in _pieces(passage):
        if isinstance(piece, str):
            blocks[-1][-1].body.append(piece)
        elif piece["code"].lstrip().startswith("/*"):
            tags.append(Tag(Span(*piece.span()), "comment"))
        else:
            action, operands = _action(passage, piece)
            kind = _KINDS.get(action.word, "open")
            reads += _reads(action, operands, blocks[:-1] if kind == "else" else blocks)
            _attach(passage, action, kind, blocks)
            # A quoted string is how this language escapes text.
            if kind != "value" or not re.fullmatch(_STRING, piece["code"].strip()):
                tags.append(Tag(action.span, kind, squeezed(piece["code"])))
    for block in blocks[1:]:
        unclosed_block(passage, block[0].span, "{{end}}")

    def render(values: Mapping[str, Any], meter: RenderMeter) -> str:
        return "".join(_run(root.body, {"": values, "$": values}, meter))

    return Template(tags, reads, render, f"`{{{{` starts a Go template action: {_AS_TEXT}.")


def _pieces(passage: Passage) -> Iterator[str | re.Match[str]]:
    text, at, trim = passage.text, 0, False
    while (start := text.find("{{", at)) >= 0:
        passage.count_tag(Span(start, start + 2))
        if match := _ACTION.match(text, start):
            before = text[at:start].lstrip() if trim else text[at:start]
            yield from (before.rstrip() if match["left"] else before, match)
            at, trim = match.end(), bool(match["right"])
        else:
            unclosed_tag(passage, start, "}}", _AS_TEXT)
            at = start + 2
    yield text[at:].lstrip() if trim else text[at:]


def _action(passage: Passage, match: re.Match[str]) -> tuple[_Action, list[re.Match[str]]]:
    span, (start, end) = Span(*match.span()), match.span("code")
    head = _HEAD.match(passage.text, start, end)
    word, names = (head["word"], re.findall(r"\$\w+", head["names"] or "")) if head else ("", [])
    terms = list(re.compile(rf"{_STRING}|\S+").finditer(passage.text, head.end() if head else start, end))
    operands = terms[1:] if terms and terms[0][0] in _FUNCTIONS else terms
    fits = not terms if word in ("else", "end") else len(operands) == 1 or 0 < len(operands) < len(terms)
    if fits and all(_OPERAND.fullmatch(operand[0]) for operand in operands):
        return _Action(span, word, [term[0] for term in terms], names), operands
    known = f"fields, if, range, with and {', '.join(_FUNCTIONS)}, without pipes or parentheses"
    passage.error(span, f"{shown(passage, span)} is not supported in a Go template. Use only {known}.")
    return _Action(span, word), []


def _reads(action: _Action, operands: list[re.Match[str]], blocks: list[list[_Action]]) -> Iterator[Read]:
    in_row = not any(block[-1].word in ("range", "with") for block in blocks)
    tested = {
        term.lstrip("$.").partition(".")[0] for b in blocks for a in b if a.word.endswith("if") for term in a.terms
    }
    for operand in operands:
        if (found := re.match(r"(\$?)\.(\w+)", operand[0])) and (found[1] or in_row):
            span = Span(operand.start() + found.start(2), operand.start() + found.end(2))
            yield Read(found[2], span, action.word.endswith(("if", "with")) or found[2] in tested)


def _attach(passage: Passage, action: _Action, kind: TagKind, blocks: list[list[_Action]]) -> None:
    if kind in ("value", "open"):
        blocks[-1][-1].body.append(action)
        blocks += [[action]] if kind == "open" else []
    elif len(blocks) == 1:
        passage.error(action.span, f"{shown(passage, action.span)} is outside a block. Remove it.")
    elif kind == "close":
        blocks.pop()
    else:
        blocks[-1][-1].otherwise = action
        blocks[-1].append(action)
    check_depth(passage, action.span, sum(map(len, blocks)) - 1)


def _run(body: Sequence[_Action | str], scope: Mapping[str, Any], meter: RenderMeter) -> Iterator[str]:
    """`scope` holds the variables, and the dot under the empty name."""
    for action in body:
        if isinstance(action, str):
            meter.spend(len(action))
            yield action
            continue
        value = _evaluate(action, scope)
        if not action.word:
            yield meter.show(value)
        elif not value:
            yield from _run([action.otherwise] if action.otherwise else [], scope, meter)
        elif action.word == "range":
            meter.loop(value, 0, action.span)
            if not isinstance(value, dict | list):
                raise RenderError("`range` needs a list or an object. Correct the row.", action.span)
            for key, item in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
                named = dict(zip(reversed(action.names), (item, key), strict=False))
                yield from _run(action.body, {**scope, **named, "": item}, meter)
        else:
            named = dict.fromkeys([*action.names, *[""] * (action.word == "with")], value)
            yield from _run(action.body, {**scope, **named}, meter)


def _evaluate(action: _Action, scope: Mapping[str, Any]) -> Any:
    if action.word == "else":
        return True
    first, *rest = action.terms
    try:
        if first in _FUNCTIONS:
            return _FUNCTIONS[first](*(_operand(term, scope) for term in rest))
        return _operand(first, scope)
    except (LookupError, TypeError, AttributeError) as error:
        raise RenderError(f"This action does not fit the row ({error}). Correct one of them.", action.span) from None


def _operand(term: str, scope: Mapping[str, Any]) -> Any:
    if term[0] not in ".$":
        return json.loads(term, strict=False)
    name, *keys = term.removesuffix(".").split(".")
    return reduce(lambda value, key: None if value is None else value.get(key), keys, scope[name])
