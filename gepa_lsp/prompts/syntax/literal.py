"""Text with no tags, or with placeholders that only stand for a column."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.output import RenderMeter
from gepa_lsp.prompts.template import Read, Tag, Template
from gepa_lsp.text.spans import Span


def compile(passage: Passage) -> Template:
    return Template((), (), lambda values, meter: passage.text, "Write no `{{`, `{%` or `{name}`.")


def substituting(
    passage: Passage,
    pattern: re.Pattern[str],
    rule: str,
    fill: Callable[[re.Match[str], Any], object] = lambda match, value: value,
) -> Template:
    """Each match of `pattern` is a placeholder for the column in its group `name`, or else stands for `text`."""
    tags, reads = [], []
    for match in pattern.finditer(passage.text):
        if match["name"]:
            passage.count_tag(Span(*match.span()))
            tags.append(Tag(Span(*match.span()), "value", "".join(match[0].split())))
            reads.append(Read(match["name"], Span(*match.span("name"))))

    def render(values: Mapping[str, Any], meter: RenderMeter) -> str:
        return pattern.sub(
            lambda match: meter.show(fill(match, values.get(match["name"]))) if match["name"] else match["text"],
            passage.text,
        )

    return Template(tags, reads, render, rule)
