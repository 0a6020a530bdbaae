"""Which dialect a file is in, and the `Prompt` that it holds."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from gepa_lsp.prompts import body, foreign, front_matter
from gepa_lsp.prompts.attached import Attached, attach
from gepa_lsp.prompts.dialects import chainlite, copilot, dotnet, dotprompt, github_models, markdown, prompty
from gepa_lsp.prompts.dialects import source as source_strings
from gepa_lsp.prompts.document import Document, Passage, Unreadable
from gepa_lsp.prompts.model import Anatomy, Component, Prompt, Reading, Use
from gepa_lsp.prompts.model_settings import UNRESOLVED_TOOLS
from gepa_lsp.prompts.spelled import chosen_defaults, variable_wants
from gepa_lsp.prompts.syntax import braces, go, handlebars, jinja, literal
from gepa_lsp.prompts.template import Template
from gepa_lsp.text.address import file_of, is_source, string_name
from gepa_lsp.text.limits import MAX_PROMPT_CHARACTERS
from gepa_lsp.text.spans import Span

_SYNTAXES: dict[str, Callable[[Passage], Template]] = {
    "dotprompt": handlebars.compile,
    "plain": literal.compile,
    "jinja": jinja.compile,
    "format": braces.compile,
    "go": go.compile,
}
_LAYOUTS: dict[str, Callable[[Document], Reading]] = {
    "chainlite": chainlite.read,
    "copilot": copilot.read,
    "dotnet": dotnet.read,
    "github-models": github_models.read,
    "prompty": prompty.read,
}
DIALECTS = (*_SYNTAXES, *_LAYOUTS)
_SUFFIXES = {
    ".prompt": None,
    ".prompt.yml": "github-models",
    ".prompt.yaml": "github-models",
    ".prompt.md": "copilot",
    ".prompty": "prompty",
}
# A message with no more words than this only frames its placeholders.
_FRAME_WORDS = 3
_NOTHING = Attached({})


def is_prompt_file(path: Path) -> bool:
    return bool(_suffix(path))


def is_partial(path: Path) -> bool:
    return path.name.startswith("_") and _suffix(path) == ".prompt"


def prompt_name(path: Path) -> str:
    suffix = _suffix(path)
    return string_name(path) or (path.name[: -len(suffix)] if suffix else path.stem)


def parse(
    source: str,
    path: Path,
    *,
    dialect: str | None = None,
    components: Sequence[str] | None = None,
    read_partial: Callable[[Path], str | None] = lambda _: None,
    attached: Attached = _NOTHING,
) -> Prompt:
    """Never raises. `path` may name a string in its file. `components` chooses among `Prompt.texts`."""
    # Rewrites are parsed with the partials as they were read now.
    return _parse(source, path, dialect, components, cache(read_partial), attached)


def _parse(
    source: str,
    address: Path,
    chosen: str | None,
    names: Collection[str] | None,
    read: Callable[[Path], str | None],
    attached: Attached,
) -> Prompt:
    document = Document(path := file_of(address), source, read)
    dialect = chosen or _SUFFIXES.get(_suffix(address))
    try:
        _check_is_text(document)
        if is_source(path):
            dialect, reading = source_strings.read(document, string_name(address), chosen)
        else:
            foreign.refuse_code(document, trusted=bool(_suffix(path) or chosen))
            dialect = dialect or _detect(document)
            layout = markdown.read if markdown.recognizes(document) else dotprompt.read
            reading = layout(document, _SYNTAXES[dialect]) if dialect in _SYNTAXES else _LAYOUTS[dialect](document)
    except Unreadable:
        reading = Reading()
    settings, descriptions, others = attach(attached, document, reading)
    reads = [(part, read) for part in reading.parts for read in part.template.reads]
    uses = tuple(Use(read.name, document.source_span(part.passage.locate(read.span))) for part, read in reads)
    has_placeholders = bool(reads) or any(part.template.reads_row for part in reading.parts)
    has_roles = any(tag.kind == "role" for part in reading.parts for tag in part.template.tags)
    first_role = reading.first_role if has_placeholders or has_roles else "system"
    sections = {section.name: section for section in body.sections(reading.parts, first_role)}
    if reading.parts and not sections and not has_roles and not is_partial(path):
        end = Span(len(document.text), len(document.text))
        document.report(end, "The prompt has no text yet. Write its instructions here.", "warning", blocks_run=True)
    if names is None:
        prose = [name for name, s in sections.items() if s.role != "assistant" and s.words > _FRAME_WORDS]
        names = [*sections] if reading.extent else prose
    slots = {name: (document, it.slot) for name, it in sections.items()}
    slots |= {name: (it.document, it.slot) for name, it in descriptions.items()}
    components = {
        name: Component(name, slot.text, its.source_span(slot.span))
        for name, (its, slot) in slots.items()
        if name in names
    }
    supplied = {"unresolved-schema": attached.schema, UNRESOLVED_TOOLS: attached.tools}
    problems = [it for it in sorted(document.problems, key=lambda it: it.line) if not supplied.get(it.code)]
    schema = reading.settings.input_schema or {}
    optional = {*schema.get("properties", ())} - {*schema.get("required", ())} | {*reading.settings.defaults}
    given = reading.settings.defaults
    defaults = chosen_defaults(given, variable_wants(source, uses, schema)) if given else {}
    return Prompt(
        address=address,
        path=path,
        source=source,
        sources={it.path: it.source for it in (document, *others)},
        dialect=dialect or "dotprompt",
        problems=(*problems, *(problem for it in others for problem in it.problems)),
        components=components,
        variables=tuple(dict.fromkeys(use.name for use in uses)),
        required=frozenset(read.name for _, read in reads if not read.guarded) - optional,
        uses=uses,
        settings=replace(settings, defaults=defaults),
        rows=reading.rows,
        checks=reading.checks,
        anatomy=Anatomy(
            document,
            reading,
            sections,
            descriptions,
            not has_placeholders or (reading.takes_input and all(use.name != "input" for use in uses)),
            first_role,
            # A rewrite stays a component however short it gets.
            lambda texts: _parse(texts[path], address, chosen, frozenset(components), read, attached.edited(texts)),
        ),
    )


def _suffix(path: Path) -> str:
    return next((it for it in _SUFFIXES if path.name.lower().endswith(it) and not string_name(path)), "")


def _check_is_text(document: Document) -> None:
    if len(document.text) > MAX_PROMPT_CHARACTERS:
        limit = f"the limit of {MAX_PROMPT_CHARACTERS:,} characters"
        document.refuse(Span(0, 0), f"The prompt is longer than {limit}. Move its data to the dataset.")
    if odd := re.search(r"[\0\ud800-\udfff]", document.text):
        document.refuse(Span(*odd.span()), f"{odd[0]!a} is not text. Save the file as UTF-8, or remove the character.")


def _detect(document: Document) -> str:
    start = front_matter.body_start(document.text)
    text = document.text[start:]
    if markdown.is_for_agents(document.path):
        return "plain"
    if not start and dotnet.recognizes(text):
        return "dotnet"
    if not start and github_models.recognizes(text):
        return "github-models"
    if handlebars.recognizes(text):
        return "dotprompt"
    if go.recognizes(text):
        return "go"
    if braces.recognizes(text) and not jinja.recognizes(text):
        return "format"
    if not start and chainlite.recognizes(text):
        return "chainlite"
    if jinja.recognizes(text):
        return "jinja"
    return "dotprompt" if (start and not markdown.recognizes(document)) or "{{" in text else "plain"
