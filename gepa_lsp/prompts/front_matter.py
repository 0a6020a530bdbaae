"""The YAML between two `---` lines at the top of a file."""

import re

from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.fields import Fields
from gepa_lsp.text.spans import Edit, Span

# Dotprompt allows a licence or a shebang first. There, a key must follow: Markdown has headings and rules too.
_OPENING = re.compile(r"\s*+^---[^\S\n]*+(?:\n|\Z)|(?:#.*+\n|[ \t]*+\n)++---[^\S\n]*+\n(?=\s*+[a-z][\w.]*+:)", re.M)
_CLOSING = re.compile(r"^---[^\S\n]*+(?:\n|\Z)", re.M)
_YAML_LINES = re.compile(r"(?:\n*+(?:[\w.]++:|[ \t#-]).*+(?:\n|\Z))*+")
_UNOPENED = re.compile(r"(?:model|config|input|output):.*+\n(?:(?:[\w.]++:| ).*+\n)*+---$", re.M)


def body_start(text: str) -> int:
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    return closing.end() if closing else opening.end() if opening else 0


def read(document: Document) -> tuple[Fields, int]:
    """The settings, which are empty if there are none or they are broken, and where the body starts."""
    opening = _OPENING.match(document.text)
    if not opening:
        if _UNOPENED.match(document.text):
            message = "These settings are sent as text, because no `---` line comes before them. Add one."
            start = Edit(Span(0, 0), "---\n")
            document.report(document.rest_of_line(0), message, "warning", fix=("Add the `---`", start))
        return Fields.parse(document, Span(0, 0)), 0
    if closing := _CLOSING.search(document.text, opening.end()):
        return Fields.parse(document, Span(opening.end(), closing.start())), closing.end()
    settings = _YAML_LINES.match(document.text, opening.end())
    assert settings
    end = settings.end()
    fix = Edit(Span(end, end), "---\n" if document.text[end - 1] == "\n" else "\n---\n")
    line = document.rest_of_line(document.text.rindex("---", 0, opening.end()))
    document.report(line, "The front matter is never closed. End it with a `---` line.", fix=("Add the `---`", fix))
    return Fields.parse(document, Span(0, 0)), end


def settings_span(text: str) -> Span:
    """Empty if there are none."""
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    return Span(opening.end(), closing.start()) if opening and closing else Span(0, 0)
