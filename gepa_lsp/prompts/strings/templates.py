"""Which template language a string is in, going by its own text and by what its file does with it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.output import RenderMeter
from gepa_lsp.prompts.strings.find import NAMED, Found
from gepa_lsp.prompts.strings.literal import any_of
from gepa_lsp.prompts.syntax import braces, handlebars, jinja, literal
from gepa_lsp.prompts.template import Read, Tag, Template
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.spans import Span

_NAME = r"[^\W\d]\w*+"
_FIELD = (
    rf"\{{\s*+(?:await )?(?:(?:self|cls|this)\.(?={_NAME}))?(?P<name>{_NAME})"
    rf"""(?P<path>(?:\??\.{_NAME}(?!\()|\[\w+\]|\['\w+'\]|\["\w+"\])*+)(?:(?:\.strip|\.trim)?\(\))?"""
    r"\s*+(?P<conversion>![rs])?(?::(?P<spec>[^{}\n]*+))?\}"
)
_FORMAT = re.compile(rf"(?P<text>[{{}}])(?P=text)|(?!\{{\s){_FIELD}")
_PLAIN = re.compile(rf"(?!.*\[[^\W\d])\$?{_FIELD}")
# A condition or a loop decides what the prompt says, and so do words of its own.
_LOGIC = re.compile(r"""\b(?:if|for|lambda|and|or)\b|=>|\?[^.]|\|\||&&|:=|[\n`]|["'][^"']*\w \w+ \w""")
_REPLACED = re.compile(r"""\.replace(?:All)?\(\s*(["'`/])(.{2,60}?)\1""")
_TRIMMED = re.compile(r"\.(?:strip|trim)\(\)")
_POSITIONAL = re.compile(r"(?<!\{)\{\d*+(?:[!:][^{}]*+)?\}(?!\})")
_PERCENT = re.compile(r"%(?:\(\w+\)[-+.\d]*[sdfr]|[sr]\b)")
_JINJA = re.compile(rf"\{{%|\{{\{{-? +{_NAME}[^{{}}:]* \}}\}}")
_CHOSEN: dict[str, Callable[[Passage], Template]] = {
    "plain": literal.compile,
    "jinja": jinja.compile,
    "dotprompt": handlebars.compile,
}
_AS_TEXT = "Any other braces are plain text."


class Unsafe(Exception):
    """Its message follows the string's name: why it cannot be rewritten, and what to do."""


def compile(found: Found, passage: Passage, chosen: str | None) -> tuple[str, Template]:
    """The language's name, and the template. `chosen` is the config's dialect. Raises Unsafe."""
    text = passage.text
    for _, marker in _REPLACED.findall(found.tree.text) if found.is_replaced else ():
        if marker in text and re.search(r"\w", marker) and not re.fullmatch(rf"\{{\{{? *{_NAME} *\}}\}}?", marker):
            raise Unsafe(f"has the marker `{marker}`, which the code replaces. Write it as a placeholder, `{{name}}`.")
    if found.literal.placeholders:
        return _interpolated(found, passage)
    if chosen in _CHOSEN:
        return chosen, _CHOSEN[chosen](passage)
    # With a lone brace it cannot be for `str.format`, so its placeholders are replaced one by one.
    lone = re.search("[{}]", _FORMAT.sub("", text))
    has_fields = not lone and any(field["name"] for field in _FORMAT.finditer(text))
    formatted = chosen == "format" or (found.is_formatted and (has_fields or not _JINJA.search(text)))
    if found.tree.is_python and not formatted and (_PERCENT.search(text) or found.is_used(rf"{NAMED} % ")):
        raise Unsafe("has `%` placeholders. Write them as `{name}`, and fill them in with `.format(name=...)`.")
    substituted = (
        "Template" in found.calls or found.is_used(rf"\bTemplate\({NAMED}") or found.has_method(r"\w*substitute")
    )
    if substituted and re.search(rf"\$\{{?{_NAME}", text):
        raise Unsafe("has `$` placeholders. Write them as `{name}`, and fill them in with `.format(name=...)`.")
    if formatted and (field := _POSITIONAL.search(text)):
        raise Unsafe(f"has the placeholder `{field[0]}`. Give each a name, as in `{{question}}`, for a column to fill.")
    if formatted or (braces.recognizes(text) and not jinja.recognizes(text) and not _JINJA.search(text)):
        replaced = lone or (found.is_replaced and not formatted)
        return "format", braces.bare(passage) if replaced else _formatted(passage)
    if handlebars.recognizes(text):
        return "dotprompt", handlebars.compile(passage)
    if jinja.recognizes(text) or re.search(rf"\{{\{{\s*{_NAME}[\w.]*\s*\}}\}}", text):
        return "jinja", jinja.compile(passage)
    return "plain", literal.compile(passage)


def _interpolated(found: Found, passage: Passage) -> tuple[str, Template]:
    spellings = found.literal.placeholders
    for spelling in spellings:
        if _LOGIC.search(spelling) or not re.search(_NAME, spelling):
            advice = "Work that out before the string, and put only its variable's name in the placeholder."
            raise Unsafe(f"has logic inside: `{excerpt(spelling, 60)}`. {advice}")
    known = any_of(spellings)
    if len(known.findall(passage.text)) != len(spellings):
        raise Unsafe("has a placeholder that it also spells as plain text. Rename the placeholder.")
    prose = known.sub("", passage.text)
    # Where it is formatted afterwards, any brace of a rewrite would be taken for a placeholder.
    if (found.is_formatted and "{" in prose) or (found.is_replaced and re.search(rf"\{{\s*{_NAME}\s*\}}", prose)):
        raise Unsafe("is filled in twice, as it is written and again later. Use one kind of placeholder for all.")
    plain = {it: field for it in spellings if (field := _PLAIN.fullmatch(it))}
    names = {it: plain[it]["name"] if it in plain else _name_of(it) for it in spellings}
    tags, reads = [], []
    for match in known.finditer(passage.text):
        passage.count_tag(span := Span(*match.span()))
        tags.append(Tag(span, "value", match[0]))
        start, end = plain[match[0]].span("name") if match[0] in plain else (0, len(match[0]))
        reads.append(Read(names[match[0]], Span(span.start + start, span.start + end)))

    def render(values: Mapping[str, Any], meter: RenderMeter) -> str:
        def filled(match: re.Match[str]) -> str:
            value = values.get(names[match[0]])
            value = braces.fill(plain[match[0]], value) if match[0] in plain else value
            return meter.show(value.strip() if isinstance(value, str) and _TRIMMED.search(match[0]) else value)

        return known.sub(filled, passage.text)

    rule = "Write no other brace." if found.is_formatted else _AS_TEXT
    return "f-string" if found.tree.is_python else "template literal", Template(tags, reads, render, rule)


def _name_of(expression: str) -> str:
    """A variable for what it works out, such as `json_dumps_data`. Its own name would hide that it is not `data`."""
    words = re.findall(_NAME, re.sub(r"""'[^']*'|"[^"]*"|\b(?:self|this|new|await)\b""", "", expression)) or ["value"]
    return "_".join(words + re.findall(r"\d+", expression)[:1] * (len(words) == 1))


def _formatted(passage: Passage) -> Template:
    """A component has single braces, since a model would get the doubling wrong."""
    known = any_of(found[0] for found in _FORMAT.finditer(passage.text) if found["name"])

    def unescape(text: str) -> str:
        return _FORMAT.sub(lambda found: found["text"] or found[0], text)

    def escape(text: str) -> str:
        parts = enumerate(known.split(text))
        return "".join(part if at % 2 else re.sub("[{}]", r"\g<0>\g<0>", part) for at, part in parts)

    if escape(unescape(passage.text)) != passage.text:
        raise Unsafe("has a placeholder that it also spells as plain text. Rename the placeholder.")
    return replace(literal.substituting(passage, _FORMAT, _AS_TEXT, braces.fill), unescape=unescape, escape=escape)
