"""What every template language tells the shared machinery."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.output import RenderMeter
from gepa_lsp.text.limits import MAX_NESTING
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.spans import Edit, Span

TagKind = Literal["value", "open", "else", "close", "statement", "comment", "role"]


@dataclass(frozen=True, slots=True)
class Tag:
    span: Span
    kind: TagKind
    # Equal for two spellings that mean the same, such as `{{x}}` and `{{ x }}`.
    key: str = ""
    # For a tag that starts a message: its role, or empty if that is never sent or depends on the row.
    role: str = ""


@dataclass(frozen=True, slots=True)
class Read:
    """A use of a top-level variable. It is `guarded` if the template allows for its absence."""

    name: str
    span: Span
    guarded: bool = False


@dataclass(frozen=True, slots=True)
class Template:
    """Spans are in the passage's text. `render` may raise RenderError."""

    tags: Sequence[Tag]
    reads: Sequence[Read]
    render: Callable[[Mapping[str, Any], RenderMeter], str]
    # What text in this language must avoid, in words for the reflection model.
    rule: str
    reads_history: bool = False
    reads_row: bool = False
    # Between the template's source and a component's text, for a language whose escapes a model would get wrong.
    unescape: Callable[[str], str] = str
    escape: Callable[[str], str] = str


@dataclass(frozen=True, slots=True)
class RoleLine:
    """A line such as `user:` that starts a message, and the template text that stands in for it."""

    tag: Tag
    replacement: str

    @property
    def edit(self) -> Edit:
        return Edit(self.tag.span, self.replacement)


def squeezed(code: str) -> str:
    """`code` without the spacing and the choice of quotes that change nothing."""
    tokens = re.findall(r""""[^"]*"|'[^']*'|\w+|\S""", code)
    return " ".join(f'"{token[1:-1]}"' if len(token) > 1 and token[0] == "'" else token for token in tokens)


def shown(passage: Passage, span: Span) -> str:
    return f"`{excerpt(passage.text[span.start : span.end], 60)}`"


def check_depth(passage: Passage, span: Span, depth: int) -> None:
    if depth > MAX_NESTING:
        passage.refuse(span, f"Blocks and partials are nested past the limit of {MAX_NESTING} levels. Flatten them.")


def unclosed_tag(passage: Passage, start: int, closer: str, literal: str) -> None:
    """Report a tag that starts at `start` and never ends. `literal` says how to write its opening as text."""
    typed = re.compile(r"\{+[%#]?([^\n{}%]{0,200})([}%]*)").match(passage.text, start)
    assert typed
    span = Span(start, typed.end())
    # With no closing brace at all, only the first word is known to belong to the tag.
    word = re.compile(r" *[\w.]+").match(passage.text, typed.start(1))
    ending = Span(*typed.span(2)) if typed[2] else word and Span(word.end(), word.end())
    fix = (f"Close the tag with {closer}", Edit(ending, closer)) if ending else None
    passage.error(span, f"{shown(passage, span)} is never closed. End it with `{closer}`, or {literal}.", fix)


def unclosed_block(passage: Passage, opening: Span, closer: str) -> None:
    end = len(passage.text.rstrip())
    fix = f"Add {closer} at the end", Edit(Span(end, end), closer)
    passage.error(opening, f"{shown(passage, opening)} is never closed. Add `{closer}` where it should end.", fix)
