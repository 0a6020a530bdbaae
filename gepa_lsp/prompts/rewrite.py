"""New component texts, spliced into a prompt file with every other byte left as it is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gepa_lsp.prompts import structure
from gepa_lsp.prompts.body import Section
from gepa_lsp.prompts.document import clean
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.diff import hunk_edits
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.spans import Edit, Span, apply_edits


class RewriteError(Exception):
    """Its message is a sentence that says what the rewrite would break."""


@dataclass(frozen=True, slots=True)
class Transplant:
    """`edits` turn the live text into `source`. `overwrites` names the components that lose an edit of the user's."""

    edits: tuple[Edit, ...]
    source: str
    overwrites: tuple[str, ...]


def rewrite(prompt: Prompt, texts: Mapping[str, str]) -> Prompt:
    """`prompt` with these component texts. Raises RewriteError unless its structure is unchanged."""
    sections = prompt.anatomy.sections
    if unknown := [name for name in texts if name not in sections]:
        raise _gone(prompt, unknown[0])
    edits = _edits(prompt, texts)
    if not edits:
        return prompt
    new = _parsed(prompt, edits)
    flipped = f"The rewrite adds braces or tags that would make the file read as {new.dialect}, not {prompt.dialect}."
    # In another dialect the old placeholders would only seem to be gone.
    if new.dialect != prompt.dialect and prompt.variables:
        raise RewriteError(flipped)
    if _outline(new) != _outline(prompt):
        raise RewriteError("The rewrite adds a role marker or front matter, or changes the sequence of messages.")
    for before, after in zip(sections.values(), new.anatomy.sections.values(), strict=True):
        if difference := structure.difference(before, after):
            raise RewriteError(f"The rewrite of `{before.name}` {difference}.")
        if before.name not in texts and before.slot.text != after.slot.text:
            raise RewriteError(f"The rewrite also changes `{before.name}`, which shares its text through a YAML alias.")
    if new.dialect != prompt.dialect:
        raise RewriteError(flipped)
    return new


def transplant(
    live: Prompt, old: Mapping[str, str], new: Mapping[str, str], known: Iterable[Mapping[str, str]] = ()
) -> Transplant:
    """Put a candidate's texts into a file that may have changed since the run began. Raises RewriteError.

    `old` are the seed's texts and `known` the other candidates'. A user's edit to a component that
    the candidate leaves alone is kept.
    """
    versions = [old, new, *known]
    ours = {name: [_tidy(texts[name]) for texts in versions if name in texts] for name in new}
    places = _places(live.anatomy.sections, ours)
    texts = {}
    overwrites = []
    for name, text in new.items():
        changed = _tidy(text) != _tidy(old.get(name, ""))
        section = places.get(name)
        if section and section.slot.text in ours[name]:
            texts[section.name] = text
        elif section and changed:
            texts[section.name] = text
            overwrites.append(name)
        elif changed:
            raise _gone(live, name)
    edits = _edits(live, texts)
    return Transplant(edits, _parsed(live, edits).source if edits else live.source, tuple(overwrites))


def _places(sections: Mapping[str, Section], ours: Mapping[str, list[str]]) -> dict[str, Section]:
    """Each component's message: the one with a text that we know, wherever it moved, else the one with its name."""
    places = {name: sections[name] for name in ours if name in sections and sections[name].slot.text in ours[name]}
    free = {name: section for name, section in sections.items() if name not in places}
    for name, texts in ours.items():
        moved = (section for text in texts for section in free.values() if section.slot.text == text)
        if name not in places and (section := next(moved, None)):
            places[name] = free.pop(section.name)
    return {name: free[name] for name in ours if name in free} | places


def _tidy(text: str) -> str:
    return clean(text).strip()


def _edits(prompt: Prompt, texts: Mapping[str, str]) -> tuple[Edit, ...]:
    document = prompt.anatomy.document
    edits = []
    for name, section in prompt.anatomy.sections.items():
        slot = section.slot
        text = _tidy(texts[name]) if name in texts else slot.text
        if not text:
            raise RewriteError(f"The rewrite of `{name}` is empty.")
        if text != slot.text:
            start = slot.span.start
            for edit in hunk_edits(document.text[start : slot.span.end], slot.spell(text)):
                span = Span(start + edit.span.start, start + edit.span.end)
                edits.append(document.source_edit(Edit(span, edit.text)))
    return tuple(sorted(edits, key=lambda edit: edit.span))


def _parsed(prompt: Prompt, edits: Iterable[Edit]) -> Prompt:
    new = prompt.edited(apply_edits(prompt.source, edits))
    if error := _first_error(new):
        raise _refusal(prompt, f"With the rewrite, line {error.line} of {prompt.path.name} is broken: {error.message}")
    return new


def _first_error(prompt: Prompt) -> Problem | None:
    return next((problem for problem in prompt.problems if problem.severity == "error"), None)


def _outline(prompt: Prompt) -> object:
    """How many messages it has, the tags that start them, and where the first template begins."""
    parts = prompt.anatomy.reading.parts
    markers = [tag.key for part in parts for tag in part.template.tags if tag.kind == "role"]
    starts = [part.passage.locate(Span(0, 0)) for part in parts if not part.slot]
    return len(prompt.messages), markers, starts


def _gone(prompt: Prompt, name: str) -> RewriteError:
    return _refusal(prompt, f"{prompt.path.name} has no `{name}` message any more. Restore it, or optimize again.")


def _refusal(prompt: Prompt, message: str) -> RewriteError:
    """An error that the file already has comes first, on the line where the user sees it."""
    error = _first_error(prompt)
    return RewriteError(f"First fix line {error.line} of {prompt.path.name}: {error.message}" if error else message)
