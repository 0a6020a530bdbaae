"""ChainLite's `.prompt`: Jinja, in blocks headed `# instruction`, `# input` and `# output`."""

import re

from gepa_lsp.prompts.body import Part
from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.model import Reading
from gepa_lsp.prompts.output import role_mark
from gepa_lsp.prompts.syntax import jinja
from gepa_lsp.prompts.template import RoleLine, Tag
from gepa_lsp.text.spans import Span

_ROLES = {
    "instruction": "system",
    "system": "system",
    "input": "user",
    "user": "user",
    "output": "assistant",
    "assistant": "assistant",
    "distillation instruction": "",
    "distillation_instruction": "",
}
_HEADING = re.compile(rf"^#[ \xa0]?({'|'.join(_ROLES)})[ \t\xa0]*$", re.MULTILINE | re.IGNORECASE | re.ASCII)


def recognizes(text: str) -> bool:
    """Markdown has such headings too, but capitalizes them and has no Jinja."""
    headings = [match[1] for match in _HEADING.finditer(text)]
    if not _HEADING.match(text.lstrip()) or not {"input", "user"} & {heading.lower() for heading in headings}:
        return False
    return jinja.recognizes(text) or any(map(str.islower, headings))


def read(document: Document) -> Reading:
    passage = document.passage(0)
    lines = []
    for match in _HEADING.finditer(passage.text):
        span, role = Span(*match.span()), _ROLES[match[1].lower()]
        passage.count_tag(span)
        lines.append(RoleLine(Tag(span, "role", role, role), role_mark(role)))
        if not role:
            document.report(span, "This block is for a distilled model, so it is not sent or optimized.", "info")
    rule = "Write no `#` heading that reads just Instruction, Input, Output, System, User or Assistant."
    return Reading([Part(passage, jinja.compile(passage, lines, trim_blocks=True))], rule=rule)
