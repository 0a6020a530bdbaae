"""Which template language a string is in, going by its own text and by what its file does with it."""

import re
from collections.abc import Callable
from dataclasses import replace

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.strings.find import Found
from gepa_lsp.prompts.strings.literal import any_of
from gepa_lsp.prompts.syntax import braces, handlebars, jinja, literal
from gepa_lsp.prompts.template import Template
from gepa_lsp.text.plain import excerpt

_NAME = r"[^\W\d]\w*+"
_FIELD = (
    rf"\{{\s*+(?:await )?(?:(?:self|cls|this)\.(?={_NAME}))?(?P<name>{_NAME})"
    rf"""(?P<path>(?:\??\.{_NAME}(?!\()|\[\w+\]|\['\w+'\]|\["\w+"\])*+)(?:(?:\.strip|\.trim)?\(\))?"""
    r"\s*+(?P<conversion>![rs])?(?::(?P<spec>[^{}\n]*+))?\}"
)
_FORMAT = re.compile(rf"(?P<text>[{{}}])(?P=text)|(?!\{{\s){_FIELD}")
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
    if found.literal.placeholders:
        return _interpolated(found, passage)
    if chosen in _CHOSEN:
        return chosen, _CHOSEN[chosen](passage)
    # With a lone brace it cannot be for `str.format`, so its placeholders are replaced one by one.
    lone = re.search("[{}]", _FORMAT.sub("", text))
    has_fields = not lone and any(field["name"] for field in _FORMAT.finditer(text))
    formatted = chosen == "format" or (found.is_formatted and (has_fields or not _JINJA.search(text)))
    if found.tree.is_python and not formatted and _PERCENT.search(text):
        raise Unsafe("has `%` placeholders. Write them as `{name}`, and fill them in with `.format(name=...)`.")
    if re.search(rf"\$\{{?{_NAME}", text) and ("Template" in found.calls or found.is_followed_by(r"\.\w*substitute\(")):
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
        if "\n" in spelling or not re.fullmatch(rf"\$?{_FIELD}", spelling) or re.search(r"\[[^\W\d]", spelling):
            advice = "Work that out before the string, and put only its variable's name in the placeholder."
            raise Unsafe(f"has logic inside: `{excerpt(spelling, 60)}`. {advice}")
    known = any_of(spellings)
    if len(known.findall(passage.text)) != len(spellings):
        raise Unsafe("has a placeholder that it also spells as plain text. Rename the placeholder.")
    if (found.is_formatted or found.is_replaced) and re.search(rf"\{{\s*{_NAME}\s*\}}", known.sub("", passage.text)):
        raise Unsafe("is filled in twice, as it is written and again later. Use one kind of placeholder for all.")
    pattern = re.compile(rf"(?={known.pattern})\$?{_FIELD}")
    name = "f-string" if found.tree.is_python else "template literal"
    return name, literal.substituting(passage, pattern, _AS_TEXT, braces.fill)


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
