"""What a rewrite may not change in a message: its blocks, and the placeholders in each scope."""

from collections.abc import Iterable, Iterator

from gepa_lsp.prompts.body import Section
from gepa_lsp.prompts.template import Tag

_FIXED = ("open", "else", "close", "statement")


def describe(section: Section) -> Iterator[str]:
    """The rules, as sentences for the reflection model."""
    tags = section.inner_tags
    values = {tag.key: section.spelling(tag) for tag in tags if tag.kind == "value"}
    if values:
        yield f"Keep each of these placeholders exactly as written, and add no other: {_listed(values.values())}."
    else:
        yield "Add no placeholders."
    if blocks := [section.spelling(tag) for tag in tags if tag.kind in _FIXED]:
        yield f"Keep these template tags, in this order: {_listed(blocks)}."
        yield "Move no placeholder into or out of a block."
    if any(tag.kind == "comment" for tag in tags):
        yield "Keep the template comments."
    yield f"The text is one {section.role} message: add no role markers and no front matter."


def difference(old: Section, new: Section) -> str | None:
    """How `new` breaks the rules, to follow the words "The rewrite"."""
    before, after = _placeholders(old), _placeholders(new)
    for section, ours, theirs, verb in ((old, before, after, "drops"), (new, after, before, "adds")):
        keys = {key for _, key in theirs}
        if extra := {key: section.spelling(tag) for (_, key), tag in ours.items() if key not in keys}:
            return f"{verb} {_listed(extra.values())}"
    if [tag.key for tag in old.tags if tag.kind in _FIXED] != [tag.key for tag in new.tags if tag.kind in _FIXED]:
        blocks = _listed(old.spelling(tag) for tag in old.tags if tag.kind in _FIXED)
        return f"changes the template's blocks, which were {blocks}" if blocks else "adds a template block"
    if moved := before.keys() ^ after.keys():
        names = {key for _, key in moved}
        spelled = dict.fromkeys(old.spelling(tag) for tag in before.values() if tag.key in names)
        return f"moves {_listed(spelled)} into or out of a block"
    return None


def _placeholders(section: Section) -> dict[tuple[int, str], Tag]:
    """By scope and key. A scope is numbered by the block tag that starts it."""
    found = {}
    scopes = [0]
    count = 0
    for tag in section.tags:
        if tag.kind == "value":
            found[scopes[-1], tag.key] = tag
        elif tag.kind in _FIXED:
            count += 1
            if tag.kind != "open":
                scopes.pop()
            # After a statement such as `set`, a name may mean something else.
            if tag.kind != "close" or not scopes:
                scopes.append(count)
    return found


def _listed(spellings: Iterable[str]) -> str:
    return ", ".join(f"`{spelling}`" for spelling in spellings)
