"""Which dialect a file is in, and the `Prompt` that it holds."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from gepa_lsp.prompts import body, front_matter
from gepa_lsp.prompts.dialects import chainlite, copilot, dotnet, dotprompt, github_models, prompty
from gepa_lsp.prompts.document import Document, Unreadable
from gepa_lsp.prompts.model import Anatomy, Component, Prompt, Reading, Use
from gepa_lsp.prompts.spelled import chosen_defaults, variable_wants
from gepa_lsp.prompts.syntax import braces, go, handlebars, jinja, literal
from gepa_lsp.text.limits import MAX_PROMPT_CHARACTERS
from gepa_lsp.text.spans import Span

_READERS: dict[str, Callable[[Document], Reading]] = {
    "dotprompt": lambda document: dotprompt.read(document, handlebars.compile),
    "plain": lambda document: dotprompt.read(document, literal.compile),
    "jinja": lambda document: dotprompt.read(document, jinja.compile),
    "format": lambda document: dotprompt.read(document, braces.compile),
    "go": lambda document: dotprompt.read(document, go.compile),
    "chainlite": chainlite.read,
    "copilot": copilot.read,
    "dotnet": dotnet.read,
    "github-models": github_models.read,
    "prompty": prompty.read,
}
DIALECTS = tuple(_READERS)
_SUFFIXES = {
    ".prompt": None,
    ".prompt.yml": "github-models",
    ".prompt.yaml": "github-models",
    ".prompt.md": "copilot",
    ".prompty": "prompty",
}
# A message with no more words than this only frames its placeholders.
_FRAME_WORDS = 3


def is_prompt_file(path: Path) -> bool:
    return bool(_suffix(path))


def is_partial(path: Path) -> bool:
    return path.name.startswith("_") and _suffix(path) == ".prompt"


def prompt_name(path: Path) -> str:
    suffix = _suffix(path)
    return path.name[: -len(suffix)] if suffix else path.stem


def parse(
    source: str,
    path: Path,
    *,
    dialect: str | None = None,
    components: Sequence[str] | None = None,
    read_partial: Callable[[Path], str | None] = lambda _: None,
) -> Prompt:
    """Never raises. `dialect` is one of DIALECTS. `components` chooses among `Prompt.messages`."""
    # Rewrites are parsed with the partials as they were read now.
    return _parse(source, path, dialect, components, cache(read_partial))


def _parse(
    source: str, path: Path, chosen: str | None, names: Collection[str] | None, read: Callable[[Path], str | None]
) -> Prompt:
    document = Document(path, source, read)
    dialect = chosen or _SUFFIXES.get(_suffix(path))
    try:
        _check_is_text(document)
        dialect = dialect or _detect(document)
        reading = _READERS[dialect](document)
    except Unreadable:
        reading = Reading()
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
        names = [name for name, s in sections.items() if s.role != "assistant" and s.words > _FRAME_WORDS]
    components = {
        name: Component(name, section.slot.text, document.source_span(section.slot.span))
        for name, section in sections.items()
        if name in names
    }
    schema = reading.settings.input_schema or {}
    optional = {*schema.get("properties", ())} - {*schema.get("required", ())} | {*reading.settings.defaults}
    given = reading.settings.defaults
    defaults = chosen_defaults(given, variable_wants(source, uses, schema)) if given else {}
    return Prompt(
        path=path,
        source=source,
        dialect=dialect or "dotprompt",
        problems=tuple(sorted(document.problems, key=lambda problem: problem.line)),
        components=components,
        variables=tuple(dict.fromkeys(use.name for use in uses)),
        required=frozenset(read.name for _, read in reads if not read.guarded) - optional,
        uses=uses,
        settings=replace(reading.settings, defaults=defaults),
        rows=reading.rows,
        checks=reading.checks,
        anatomy=Anatomy(
            document,
            reading,
            sections,
            has_placeholders,
            first_role,
            # A rewrite stays a component however short it gets.
            lambda text: _parse(text, path, chosen, frozenset(components), read),
        ),
    )


def _suffix(path: Path) -> str:
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), "")


def _check_is_text(document: Document) -> None:
    if len(document.text) > MAX_PROMPT_CHARACTERS:
        limit = f"the limit of {MAX_PROMPT_CHARACTERS:,} characters"
        document.refuse(Span(0, 0), f"The prompt is longer than {limit}. Move its data to the dataset.")
    if odd := re.search(r"[\0\ud800-\udfff]", document.text):
        document.refuse(Span(*odd.span()), f"{odd[0]!a} is not text. Save the file as UTF-8, or remove the character.")


def _detect(document: Document) -> str:
    start = front_matter.body_start(document.text)
    text = document.text[start:]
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
    return "dotprompt" if start or "{{" in text else "plain"
