"""Text that looks like a prompt, in a file that no config names."""

import re
from collections.abc import Iterator
from pathlib import Path

from gepa_lsp.prompts.dialects import markdown
from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.strings.find import prompts_in
from gepa_lsp.text.address import LANGUAGES, is_source, string_in
from gepa_lsp.text.limits import MAX_PROMPT_CHARACTERS
from gepa_lsp.text.spans import Span


def likely_prompts(file: Path, source: str, line: Span | None = None) -> Iterator[Path]:
    """On one `line`, or else in the whole file. A text goes by its name and its folder's."""
    if not is_source(file):
        hinted = markdown.is_for_agents(file) or re.search(r"(?i)prompt|instruction", f"{file.parent.name}/{file.name}")
        yield from [file] * bool(hinted)
    elif len(source) <= MAX_PROMPT_CHARACTERS:
        document = Document(file, source, lambda _: None)
        for name, found in prompts_in(document.text, LANGUAGES[file.suffix.lower()]):
            span = document.source_span(found.span)
            if not line or (span.start <= line.end and line.start <= span.end):
                yield string_in(file, name)
