"""Keeps dataset text and model output from being read as an editor's markup."""

import re

from gepa_lsp.text.plain import fenced, printable

# VS Code draws `$(name)` as an icon, and makes a link of `[text](command:name)`, in titles and messages.
_ACTIVE = re.compile(r"(?<=[$\]])\(")
_BLOCK_CHARACTERS = 4000


def inert(text: str) -> str:
    """`text` for a title, a message or a progress report."""
    return _ACTIVE.sub(" (", printable(text))


def block(text: str, language: str = "text") -> str:
    """`text` as a Markdown code block that nothing in it can close."""
    shown = printable(text[:_BLOCK_CHARACTERS])
    if len(text) > _BLOCK_CHARACTERS:
        shown += f"\n… {len(text) - _BLOCK_CHARACTERS:,} more characters"
    return fenced(shown, language)
