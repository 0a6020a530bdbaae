"""Handlebars with Dotprompt's helpers, and Mustache."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from dotpromptz_handlebars import Handlebars

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.output import RenderError, RenderMeter
from gepa_lsp.prompts.syntax.handlebars_helpers import helpers
from gepa_lsp.prompts.syntax.handlebars_tags import AS_TEXT
from gepa_lsp.prompts.syntax.handlebars_walk import Scope, TagFindings, Walk
from gepa_lsp.prompts.template import RoleLine, Template
from gepa_lsp.text.limits import MAX_NESTING
from gepa_lsp.text.spans import Edit, Span

# The engine counts a level for each block, partial and `else`.
_ENGINE_DEPTH = 2 * MAX_NESTING + 2
_SINGLE = re.compile(r"(?<![{$^\w}])\{(?P<name>[^\W\d]\w*+)\}(?P<extra>\})?")


def recognizes(text: str) -> bool:
    """Whether `text` has a tag that only Handlebars would."""
    return bool(re.search(r"""\{\{~? *+(?:[#>][*> ]?\w|!|role +["']|media +\w+=|json +[\w@])""", text))


def compile(passage: Passage, role_lines: Sequence[RoleLine] = (), *, mustache: bool = False) -> Template:
    found = TagFindings(mustache)
    walk = Walk(passage, found, Scope())
    source = walk.translate(role_lines)
    if not any(problem.severity == "error" for problem in passage.document.problems):
        try:
            for text in (source, *found.partials.values()):
                Handlebars(max_depth=_ENGINE_DEPTH).compile(text)
        except (ValueError, IndexError) as error:
            passage.error(Span(0, 0), f"This is not valid Handlebars: {error}. Check its tags.")
    for single in _SINGLE.finditer(passage.text):
        # Beside real placeholders, `{name}` is more likely an example than a slip.
        if single["extra"] or not found.reads:
            span, double = Span(*single.span()), f"{{{{{single['name']}}}}}"
            message = f"`{single[0]}` is sent as it is. If it is a placeholder, write `{double}`."
            passage.warn(span, message, fix=(f"Change to {double}", Edit(span, double)))

    def render(values: Mapping[str, Any], meter: RenderMeter) -> str:
        engine = Handlebars(escape_html=False, max_depth=_ENGINE_DEPTH)
        for name, helper in helpers(found.sites, values, meter).items():
            engine.register_helper(name, helper)
        for name, text in found.partials.items():
            engine.register_partial(name, text)
        try:
            return engine.compile(source)(dict(values))
        except RecursionError:
            raise RenderError(f"Partials recurse past the limit of {MAX_NESTING} levels. Check the row.") from None
        except (ValueError, TypeError) as error:
            raise RenderError(f"Handlebars cannot render this row: {error}. Check the row's values.") from None

    rule = f"`{{{{` starts a Handlebars tag: {AS_TEXT}."
    return Template(walk.tags, found.reads, render, rule, found.reads_history, found.reads_row)
