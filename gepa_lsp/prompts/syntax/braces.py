"""`{name}` placeholders, as Python's `str.format` and simple replacement fill them."""

import re
from dataclasses import replace
from typing import Any

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.output import RenderError
from gepa_lsp.prompts.syntax.literal import substituting
from gepa_lsp.prompts.template import Template
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.spans import Span

_RULE = "A single word in braces counts as a placeholder."
_NAME = r"[^\W\d]\w*+"
# The format specification is narrow on purpose: `{name: value}` and `{a:1}` are examples, not placeholders.
_PLACEHOLDER = (
    rf"\{{(?P<name>{_NAME})(?P<path>(?:\.{_NAME}|\[\w+\])*+)(?P<conversion>![rs])?"
    r"(?::(?P<spec>(?:[<>^]\d{1,3}|0\d{1,2})?,?(?:\.\d{1,2})?[dfe%]?)(?<!:))?\}"
)
_BARE = re.compile(_PLACEHOLDER)
_ESCAPED = re.compile(rf"(?P<text>[{{}}])(?P=text)|{_PLACEHOLDER}")
# In a component, literal braces are single, except around a name, which would then be a placeholder.
_SPELLED = re.compile(rf"\{{{_PLACEHOLDER}\}}|(?P<brace>[{{}}])(?P=brace)")
_DOUBLED = re.compile(rf"(\{{\{{ *+{_NAME}[\w.-]*+ *+\}}\}})")
_TWICE_ESCAPED = re.compile(rf"\{{\{{{_DOUBLED.pattern}\}}\}}")


def recognizes(text: str) -> bool:
    # `${HOME}` belongs to a shell, and `\frac{a}{b}` and `x^{n}` to LaTeX.
    text = re.sub(r"\\[A-Za-z]++(?:\{[^{}\n]*+\})++|[$^]\{|(?<=\b\w_)\{", "", text)
    text = _TWICE_ESCAPED.sub("", text)
    other = re.search(rf"\{{\{{(?: ++{_NAME}(?! *+[:,])|{_NAME}[\w.-]*+ *+\}}\}})", text)
    return not other and any(match["name"] for match in _ESCAPED.finditer(text))


def compile(passage: Passage) -> Template:
    # A file with a lone brace cannot be for str.format, so its `}}` is two braces, as in nested JSON.
    if re.search("[{}]", _ESCAPED.sub("", passage.text)):
        return bare(passage)
    template = substituting(passage, _ESCAPED, _RULE, fill)
    if _DOUBLED.search(_TWICE_ESCAPED.sub("", passage.text)):
        return replace(template, unescape=_unescape, escape=_escape)
    # A first `{{name}}` would make the file look like Handlebars, so it is spelled to reach the model as it is.
    return replace(
        template,
        unescape=lambda text: "".join(
            it if at % 2 else _unescape(it) for at, it in enumerate(_TWICE_ESCAPED.split(text))
        ),
        escape=lambda text: "".join(
            f"{{{{{it}}}}}" if at % 2 else _escape(it) for at, it in enumerate(_DOUBLED.split(text))
        ),
    )


def bare(passage: Passage) -> Template:
    """For placeholders that are replaced one by one, so that no brace is ever doubled."""
    return substituting(passage, _BARE, _RULE, fill)


def _unescape(text: str) -> str:
    return _SPELLED.sub(lambda match: match["brace"] or match[0], text)


def _escape(text: str) -> str:
    """Doubled braces keep a rewrite with a JSON example from breaking the application's `str.format`."""
    pattern = rf"\{{\{{{_NAME}\}}\}}|{_PLACEHOLDER}|(?P<brace>[{{}}])"
    return re.sub(pattern, lambda match: match[0] * 2 if match["brace"] else match[0], text)


def fill(match: re.Match[str], value: Any) -> object:
    try:
        for key in re.findall(r"\w+", match["path"]):
            is_length = key == "length" and isinstance(value, list | str)
            value = len(value) if is_length else value[int(key) if isinstance(value, list) else key]
        if match["conversion"]:
            value = repr(value) if match["conversion"] == "!r" else as_text(value)
        return format(value, match["spec"]) if match["spec"] else value
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        message = f"`{match[0]}` does not fit this row's `{match['name']}` ({error}). Correct the row."
        raise RenderError(message, Span(*match.span())) from None
