"""Markdown and text whose front matter is another tool's, as an agent's skill has. It is neither read nor sent."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gepa_lsp.prompts import front_matter
from gepa_lsp.prompts.body import Part
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.model import Reading
from gepa_lsp.prompts.template import Tag, Template
from gepa_lsp.text.spans import Span

SUFFIXES = (".md", ".markdown", ".mdc", ".txt")
_FOR_AGENTS = re.compile(
    r"(?:skill|agents|claude|gemini|copilot-instructions|.*\.instructions)\.md|.*\.mdc", re.IGNORECASE
)
_OURS = re.compile(
    r"^(?:(?:config|input|output|parameters|defaults|variables|temperature|max_tokens):"
    r"|model:(?! *(?:sonnet|opus|haiku|inherit) *$))",
    re.MULTILINE,
)


def is_for_agents(path: Path) -> bool:
    """An agent reads such a file as it is, so braces in it are no placeholders."""
    return bool(_FOR_AGENTS.fullmatch(path.name))


def recognizes(document: Document) -> bool:
    """A skill or a subagent has a `description`, none of Dotprompt's settings, and at most a nickname for its model."""
    head = document.text[: front_matter.body_start(document.text)]
    is_theirs = not head or (re.search(r"(?m)^description:", head) and not _OURS.search(head))
    return document.path.suffix.lower() in SUFFIXES and bool(is_theirs or is_for_agents(document.path))


def read(document: Document, compile: Callable[[Passage], Template]) -> Reading:
    passage = document.passage(front_matter.body_start(document.text))
    template = compile(passage)
    # The agent fills these in itself, so they have no column, and a rewrite must keep them.
    kept = [Tag(Span(*found.span()), "value", found[0]) for found in re.finditer(r"\$ARGUMENTS\b", passage.text)]
    tags = sorted([*template.tags, *kept], key=lambda tag: tag.span.start)
    return Reading([Part(passage, replace(template, tags=tags))])
