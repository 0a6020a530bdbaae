"""Markdown and text whose front matter is another tool's, as an agent's skill has. It is neither read nor sent."""

import re
from collections.abc import Callable
from pathlib import Path

from gepa_lsp.prompts import front_matter
from gepa_lsp.prompts.body import Part
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.model import Reading
from gepa_lsp.prompts.template import Template

SUFFIXES = (".md", ".markdown", ".mdc", ".txt")
_FOR_AGENTS = re.compile(r"(?:skill|agents|claude|gemini|.*[.-]instructions)\.md|.*\.mdc", re.IGNORECASE)


def is_for_agents(path: Path) -> bool:
    """An agent reads such a file as it is, so braces in it are no placeholders."""
    return bool(_FOR_AGENTS.fullmatch(path.name))


def recognizes(document: Document) -> bool:
    """Unless its front matter has Dotprompt's settings. An agent's `model` is a nickname, with no provider."""
    head = document.text[: front_matter.body_start(document.text)]
    model = r"model:.*/" if re.search(r"(?m)^description:", head) else "model:"
    is_ours = re.search(rf"(?m)^(?:config:|input:|output:|{model})", head) and not is_for_agents(document.path)
    return document.path.suffix.lower() in SUFFIXES and not is_ours


def read(document: Document, compile: Callable[[Passage], Template]) -> Reading:
    passage = document.passage(front_matter.body_start(document.text))
    return Reading([Part(passage, compile(passage))])
