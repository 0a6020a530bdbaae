"""A string in a source file, as a prompt of one message."""

import inspect
import os
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NoReturn

from gepa_lsp.prompts.body import Part, Slot, locator
from gepa_lsp.prompts.document import Document, Passage
from gepa_lsp.prompts.model import Reading, Settings
from gepa_lsp.prompts.output import RenderMeter
from gepa_lsp.prompts.strings import templates
from gepa_lsp.prompts.strings.find import BUILT, Found, prompts_in, strings_in
from gepa_lsp.prompts.template import Read, Template
from gepa_lsp.text.address import LANGUAGES
from gepa_lsp.text.spans import Span

_MOST_LISTED = 12
_ONE_STRING = "Keep the whole text in one string, with a placeholder such as `{name}` for each part that varies."
_DECLARED = re.compile(r"(?:.*\n)??[ \t]*#.*?coding[:=][ \t]*+(?!(?i:utf[-_]?8))([\w.-]+)")
_SYSTEM = re.compile(r"system|instruction|persona|rules|backstory|\bsys_", re.IGNORECASE)


def read(document: Document, name: str, chosen: str | None) -> tuple[str, Reading]:
    """The dialect, and what the string holds. Raises Unreadable."""
    strings = strings_in(document.text, LANGUAGES[document.path.suffix.lower()])
    if (found := strings.get(name)) is None:
        _refuse_name(document, name, strings)
    literal, dedent = found.literal, _dedenting(found)
    # An f-string has its values filled in before it is dedented.
    late = found.tree.is_python and bool(literal.placeholders)
    text = literal.value if late else dedent(literal.value)
    passage = Passage(document, text, locator(text, literal.visible_spans, literal.span))
    try:
        _check(found)
        dialect, template = templates.compile(found, passage, chosen)
        if any(tag.kind == "role" for tag in template.tags):
            raise templates.Unsafe("holds several messages. Move it to a .prompt file.")
    except templates.Unsafe as error:
        document.refuse(document.rest_of_line(found.span.start), f"`{name}` cannot be rewritten safely: it {error}")
    if late:
        render = template.render
        template = replace(template, render=lambda values, meter: dedent(render(values, meter)))
    template = _amid_values(template, found)
    is_system = not template.reads or _SYSTEM.search(found.steps[-1])
    role = found.role or ("system" if is_system else "user")
    rule = "Write no backslash." if found.tag and found.dedent else "Write no ` and no `${`." if found.tag else ""
    settings = Settings(model_line=document.line(found.span), defaults=_constants(found, template, strings))
    part = Part(passage, template, role, _slot(found, template))
    once = not found.tree.is_python and found.has_method("replace") and not literal.placeholders
    rule += " Use each placeholder as often as it is used now." * once
    return dialect, Reading(
        [part], settings, rule=rule.strip(), extent=literal.span, takes_input=role == "system", counted=once
    )


def _refuse_name(document: Document, name: str, strings: Mapping[str, Found]) -> NoReturn:
    file = document.path.name
    likely = [it for it, _ in prompts_in(document.text, LANGUAGES[document.path.suffix.lower()])] or list(strings)
    listed = ", ".join(f"{file}:{it}" for it in likely[:_MOST_LISTED])
    listed += f" and {len(likely) - _MOST_LISTED:,} more" * (len(likely) > _MOST_LISTED)
    advice = (
        f"Name one of its strings: {listed}." if likely else f"Put the prompt in a string, and name it as {file}:NAME."
    )
    if not name:
        document.refuse(Span(0, 0), f"This is source code, and no prompt. {advice}")
    meant = [it for it in strings if it.endswith(f".{name}")]
    assigned = re.search(
        rf"(?m)^(?:export )?(?:const |let |var )?{re.escape(name)} *(?::[^=\n]*)?=(?!=)", document.text
    )
    if assigned and not meant:
        message = f"`{name}` cannot be rewritten safely: it {BUILT}. {_ONE_STRING}"
        document.refuse(document.rest_of_line(assigned.start()), message)
    meant = meant or get_close_matches(name, strings, 1, 0.8)
    advice = f"Did you mean {file}:{meant[0]}?" if meant else advice
    document.refuse(Span(0, 0), f"There is no string named `{name}` here. {advice}")


def _check(found: Found) -> None:
    """Raises Unsafe."""
    if fault := found.fault or (BUILT if found.grows() else ""):
        raise templates.Unsafe(f"{fault}. {'Correct that.' if 'syntax' in fault else _ONE_STRING}")
    if any(re.search("[bBtT]", piece.quoting.prefix) for piece in found.literal.pieces):
        raise templates.Unsafe("is no text string. Remove its `b` or `t` prefix.")
    if found.tree.is_python and (declared := _DECLARED.match(found.tree.text)):
        raise templates.Unsafe(f"is in a file that declares `{declared[1]}`. Remove that line, and save it as UTF-8.")
    if found.tag and found.dedent and "\\" in found.literal.value:
        raise templates.Unsafe(f"holds a backslash, which each `{found.tag}` library reads in its own way. Remove it.")


def _amid_values(template: Template, found: Found) -> Template:
    """With the values that the code adds before and after the string. They are sent, and are no part of its text."""

    def render(values: Mapping[str, Any], meter: RenderMeter) -> str:
        before, after = ([meter.show(values.get(name)) for name in names] for names in (found.before, found.after))
        return "".join([*before, template.render(values, meter), *after])

    sides = {"before": found.before, "after": found.after}
    rules = [f"The value of `{name}` is sent straight {side} the text." for side, its in sides.items() for name in its]
    reads = [*template.reads, *(Read(name, Span(0, 0)) for name in (*found.before, *found.after))]
    return replace(template, render=render, reads=reads, rule=" ".join([template.rule, *rules]))


def _dedenting(found: Found) -> Callable[[str], str]:
    if not found.dedent:
        return str
    return textwrap.dedent if found.tree.is_python and found.dedent == "dedent" else inspect.cleandoc


def _slot(found: Found, template: Template) -> Slot:
    """The text without the space around it, and without the margin that lines it up with the code."""
    literal = found.literal
    value = literal.value
    lead, trail = value[: len(value) - len(value.lstrip())], value[len(value.rstrip()) :]
    margin = _margin(found, lead, value.strip())

    def spell(text: str) -> str:
        return literal.spelled(lead + re.sub(r"\n(?!\n)", f"\n{margin}", template.escape(text)) + trail)

    return Slot(template.unescape(value.strip().replace(f"\n{margin}", "\n")), literal.span, spell)


def _margin(found: Found, lead: str, body: str) -> str:
    literal, source = found.literal, found.tree.text
    if literal.pieces[1:] or not literal.pieces[0].quoting.multiline:
        return ""
    lines = [lead.rpartition("\n")[2]] * literal.starts_a_line + re.findall(r"\n([ \t]*)\S", body)
    margin = os.path.commonprefix(lines)  # noqa: RUF071 (these are no paths)
    code = source[source.rfind("\n", 0, literal.span.start) + 1 : literal.span.start]
    # Otherwise the later lines are indented for the model's sake, as the items of a list may be.
    lined_up = literal.starts_a_line or found.dedent or 0 < len(code) - len(code.lstrip()) <= len(margin)
    return margin if lined_up else ""


def _constants(found: Found, template: Template, strings: Mapping[str, Found]) -> dict[str, str]:
    """A placeholder for one of the file's own constant strings needs no column."""
    in_code = [*found.before, *found.after, *(read.name for read in template.reads if found.literal.placeholders)]
    names = set(filter(str.isupper, in_code))
    own = {name: strings[name] for name in names & strings.keys() if strings[name].variable == name}
    return {
        name: _dedenting(it)(it.literal.value)
        for name, it in own.items()
        if not (it.fault or it.before or it.after or it.literal.placeholders or it.grows() or f"{name}.2" in strings)
    }
