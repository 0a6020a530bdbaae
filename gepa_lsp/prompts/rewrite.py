"""New component texts, spliced into a prompt file with every other byte left as it is."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from gepa_lsp.prompts import structure
from gepa_lsp.prompts.body import Section
from gepa_lsp.prompts.descriptions import without_descriptions
from gepa_lsp.prompts.document import clean
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.diff import hunk_edits
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.spans import Edit, Span, apply_edits


class RewriteError(Exception):
    """Its message is a sentence that says what the rewrite would break."""


@dataclass(frozen=True, slots=True)
class Transplant:
    """`edits` turn a file's live text into `source`. `overwrites` are the components that lose a user's edit."""

    edits: tuple[Edit, ...]
    source: str
    overwrites: tuple[str, ...]


def rewrite(prompt: Prompt, texts: Mapping[str, str]) -> Prompt:
    """`prompt` with these component texts. Raises RewriteError unless its structure is unchanged."""
    if unknown := [name for name in texts if name not in prompt.texts]:
        raise _gone(prompt, unknown[0])
    described = {name: text for name, text in texts.items() if name in prompt.anatomy.descriptions}
    prompt = _with_descriptions(prompt, described)
    return _with_messages(prompt, {name: text for name, text in texts.items() if name not in described})


def _with_descriptions(prompt: Prompt, texts: Mapping[str, str]) -> Prompt:
    new = _parsed(prompt, texts)
    old, now = ([it.settings.tools, it.settings.output_schema] for it in (prompt, new))
    wanted = {**prompt.texts, **{name: _tidy(text) for name, text in texts.items()}}
    if texts and (new.texts != wanted or without_descriptions(old) != without_descriptions(now)):
        raise RewriteError("The rewrite cannot be written as that description alone. Keep it to plain sentences.")
    return new


def _with_messages(prompt: Prompt, texts: Mapping[str, str]) -> Prompt:
    if (new := _parsed(prompt, texts)) is prompt:
        return prompt
    flipped = f"The rewrite adds braces or tags that would make the file read as {new.dialect}, not {prompt.dialect}."
    # In another dialect the old placeholders would only seem to be gone, unless all of them are.
    if new.dialect != prompt.dialect and prompt.variables and (new.variables or not prompt.anatomy.reading.extent):
        raise RewriteError(flipped)
    if _outline(new) != _outline(prompt):
        raise RewriteError("The rewrite adds a role marker or front matter, or changes the sequence of messages.")
    for before, after in zip(prompt.anatomy.sections.values(), new.anatomy.sections.values(), strict=True):
        if difference := structure.difference(before, after):
            raise RewriteError(f"The rewrite of `{before.name}` {difference}.")
        if before.name not in texts and before.slot.text != after.slot.text:
            raise RewriteError(f"The rewrite also changes `{before.name}`, which shares its text through a YAML alias.")
    if prompt.anatomy.reading.counted and sorted(it.name for it in new.uses) != sorted(it.name for it in prompt.uses):
        raise RewriteError(
            "The rewrite changes how often a placeholder is used, and the code fills each use on its own."
        )
    if new.dialect != prompt.dialect:
        raise RewriteError(flipped)
    return new


def transplant(
    live: Prompt, old: Mapping[str, str], new: Mapping[str, str], known: Iterable[Mapping[str, str]] = ()
) -> dict[Path, Transplant]:
    """Put a candidate's texts into files that may have changed since the run began. Raises RewriteError.

    `old` are the seed's texts and `known` the other candidates'. A user's edit to a component that
    the candidate leaves alone is kept.
    """
    versions, present = [old, new, *known], live.texts
    ours = {name: [_tidy(texts[name]) for texts in versions if name in texts] for name in new}
    places = {name: section.name for name, section in _places(live.anatomy.sections, ours).items()}
    places |= {name: name for name in live.anatomy.descriptions}
    texts = {}
    overwrites = []
    for name, text in new.items():
        changed = _tidy(text) != _tidy(old.get(name, ""))
        place = places.get(name)
        if place and present[place] in ours[name]:
            texts[place] = text
        elif place and changed:
            texts[place] = text
            overwrites.append(name)
        elif changed:
            raise _gone(live, name)
    edits = _edits(live, texts)
    return {
        path: Transplant(edits.get(path, ()), source, tuple(it for it in overwrites if live.file_of(it) == path))
        for path, source in _parsed(live, texts, edits).sources.items()
    }


def _places(sections: Mapping[str, Section], ours: Mapping[str, list[str]]) -> dict[str, Section]:
    """Each component's message: the one with a text that we know, wherever it moved, else the one with its name."""
    places = {name: sections[name] for name in ours if name in sections and sections[name].slot.text in ours[name]}
    free = {name: section for name, section in sections.items() if name not in places}
    for name, texts in ours.items():
        moved = (section for text in texts for section in free.values() if section.slot.text == text)
        if name not in places and (section := next(moved, None)):
            places[name] = free.pop(section.name)
    return {name: free[name] for name in ours if name in free} | places


@lru_cache(16)
def _hunks(old: str, new: str) -> tuple[Edit, ...]:
    """Each keystroke elsewhere in the file asks for the same ones again."""
    return tuple(hunk_edits(old, new))


def _tidy(text: str) -> str:
    return clean(text).strip()


def _edits(prompt: Prompt, texts: Mapping[str, str]) -> dict[Path, tuple[Edit, ...]]:
    anatomy, edits = prompt.anatomy, defaultdict[Path, list[Edit]](list)
    for name, given in texts.items():
        description = anatomy.descriptions.get(name)
        document = description.document if description else anatomy.document
        slot = description.slot if description else anatomy.sections[name].slot
        if not (text := _tidy(given)):
            raise RewriteError(f"The rewrite of `{name}` is empty.")
        if text != slot.text:
            start = slot.span.start
            for edit in _hunks(document.text[start : slot.span.end], slot.spell(text)):
                span = Span(start + edit.span.start, start + edit.span.end)
                edits[document.path].append(document.source_edit(Edit(span, edit.text)))
    return {path: tuple(sorted(found, key=lambda edit: edit.span)) for path, found in edits.items()}


def _parsed(prompt: Prompt, texts: Mapping[str, str], edits: Mapping[Path, Iterable[Edit]] | None = None) -> Prompt:
    """`prompt` itself if the texts change nothing."""
    if not (edits := edits or _edits(prompt, texts)):
        return prompt
    new = prompt.edited({path: apply_edits(prompt.sources[path], found) for path, found in edits.items()})
    unwritable = RewriteError(f"The rewrite cannot be written in this string. {prompt.anatomy.reading.rule}".strip())
    if error := _first_error(new):
        if prompt.anatomy.reading.extent and prompt.anatomy.reading.rule and not _first_error(prompt):
            raise unwritable
        raise _refusal(prompt, f"With the rewrite, line {error.line} of {error.file.name} is broken: {error.message}")
    if prompt.anatomy.reading.extent and new.source != prompt.source:
        wanted = " ".join(text for name, text in texts.items() if name in prompt.messages).split()
        reads_back = new.dialect != prompt.dialect or wanted == " ".join(new.messages.values()).split()
        if _around(new) != _around(prompt) or not reads_back:
            raise unwritable
    return new


def _around(prompt: Prompt) -> tuple[str, str]:
    return prompt.source[: prompt.extent.start], prompt.source[prompt.extent.end :]


def _first_error(prompt: Prompt) -> Problem | None:
    return next((problem for problem in prompt.problems if problem.severity == "error"), None)


def _outline(prompt: Prompt) -> object:
    """How many messages it has, the tags that start them, and where the first template begins."""
    parts = prompt.anatomy.reading.parts
    markers = [tag.key for part in parts for tag in part.template.tags if tag.kind == "role"]
    starts = [part.passage.locate(Span(0, 0)) for part in parts if not part.slot]
    return len(prompt.messages), markers, starts


def _gone(prompt: Prompt, name: str) -> RewriteError:
    kind = prompt.kind_of(name)
    return _refusal(prompt, f"{prompt.address.name} has no `{name}` {kind} any more. Restore it, or optimize again.")


def _refusal(prompt: Prompt, message: str) -> RewriteError:
    """An error that the file already has comes first, on the line where the user sees it."""
    error = _first_error(prompt)
    return RewriteError(f"First fix line {error.line} of {error.file.name}: {error.message}" if error else message)
