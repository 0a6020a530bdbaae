"""A prompt's templates, and the messages that their source divides into."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from itertools import pairwise

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.output import ROLES
from gepa_lsp.prompts.template import Tag, Template
from gepa_lsp.text.spans import Edit, Span

_BLOCK_TAGS = ("open", "else", "close")
# Chinese, Japanese and Thai put no spaces between words: two characters count as one.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{1,2}|\w[^\s\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]*")


@dataclass(frozen=True, slots=True)
class Slot:
    """Text that can be replaced: `spell` gives what to write over `span` of the document."""

    text: str
    span: Span
    spell: Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Part:
    """A template. With a `role` it is one message; without, its own tags start messages."""

    passage: Passage
    template: Template
    role: str | None = None
    # For a template that the file does not spell as it is.
    slot: Slot | None = None


@dataclass(frozen=True, slots=True)
class Section:
    """The source of one message. `tags` runs from the tag that starts it to the next one that does."""

    name: str
    role: str
    part: Part
    slot: Slot
    tags: Sequence[Tag]
    # The part of the passage that the slot holds.
    inner: Span

    def spelling(self, tag: Tag) -> str:
        return self.part.passage.text[tag.span.start : tag.span.end]

    @property
    def inner_tags(self) -> list[Tag]:
        return [tag for tag in self.tags if self.inner.start <= tag.span.start < self.inner.end]

    @property
    def words(self) -> int:
        """How many it has beside its tags."""
        text = self.part.passage.text
        return sum(len(_WORD.findall(text, gap.start, gap.end)) for gap in _gaps(self.inner, self.inner_tags))


def locator(text: str, visible_spans: Callable[[], Sequence[Span]], whole: Span) -> Callable[[Span], Span]:
    """For a text that the file spells with escapes or indentation, given where each visible character of it is."""

    @cache
    def places() -> tuple[list[int], Sequence[Span]]:
        return [match.start() for match in re.finditer(r"\S", text)], visible_spans()

    def locate(span: Span) -> Span:
        if span.end == 0:
            return Span(whole.start, whole.start)
        offsets, spans = places()
        if not spans or len(offsets) != len(spans):
            return whole
        first, last = bisect_left(offsets, span.start), bisect_left(offsets, span.end) - 1
        if first <= last:
            return Span(spans[first].start, spans[last].end)
        at = spans[first].start if offsets[first : first + 1] == [span.start] or last < 0 else spans[last].end
        return Span(at, at)

    return locate


def role_of(passage: Passage, span: Span, name: str) -> str:
    """The role that `name` is sent as. `span` holds it, perhaps between quotes."""
    if name.lower() not in ROLES:
        message = f"`{name[:40]}` is not a known role, so it is sent as user. Use system, user or assistant."
        start = passage.text.find(name, span.start, span.end)
        close = get_close_matches(name.lower(), ROLES, 1) if start >= 0 else []
        fix = (f"Change to {close[0]}", Edit(Span(start, start + len(name)), close[0])) if close else None
        passage.warn(span, message, fix=fix)
    return ROLES.get(name.lower(), "user")


def sections(parts: Sequence[Part], first_role: str) -> list[Section]:
    found = []
    seen: Counter[str] = Counter()
    for part in parts:
        for role, span, tags in _regions(part, first_role):
            inner = span if part.slot else _trimmed(part.passage.text, span, tags)
            slot = part.slot or _slot(part, inner)
            if role and slot.text:
                seen[role] += 1
                name = role if seen[role] == 1 else f"{role}.{seen[role]}"
                found.append(Section(name, role, part, slot, tags, inner))
    return found


def _regions(part: Part, first_role: str) -> Iterator[tuple[str, Span, list[Tag]]]:
    role, start, tags = part.role or first_role, 0, list[Tag]()
    for tag in part.template.tags:
        if tag.kind == "role":
            yield role, Span(start, tag.span.start), tags
            role, start, tags = tag.role, tag.span.end, []
        else:
            tags.append(tag)
    yield role, Span(start, len(part.passage.text)), tags


def _gaps(span: Span, tags: Sequence[Tag]) -> list[Span]:
    edges = [Span(0, span.start), *(tag.span for tag in tags), Span(span.end, span.end)]
    return [Span(before.end, after.start) for before, after in pairwise(edges)]


def _trimmed(text: str, span: Span, tags: Sequence[Tag]) -> Span:
    """`span` without the space, comments and tags of other messages' blocks at its edges."""
    opened: list[list[Tag]] = [[]]
    for tag in tags:
        if tag.kind == "open":
            opened.append([tag])
        elif tag.kind == "close" and opened[1:]:
            opened.pop()
        elif tag.kind in _BLOCK_TAGS:
            opened[-1].append(tag)
    foreign = {tag for block in opened for tag in block}
    kept = [tag.span for tag in tags if tag.kind != "comment" and tag not in foreign]
    for gap in _gaps(span, tags):
        if (piece := text[gap.start : gap.end]).strip():
            kept.append(Span(gap.end - len(piece.lstrip()), gap.start + len(piece.rstrip())))
    return Span(min(kept).start, max(kept).end) if kept else Span(span.start, span.start)


def _slot(part: Part, span: Span) -> Slot:
    passage, template = part.passage, part.template
    first, *rest = passage.text[span.start : span.end].split("\n")
    before = passage.text[passage.text.rfind("\n", 0, span.start) + 1 : span.start]
    margins = [line[: -len(line.lstrip(" \t"))] for line in rest if line.strip()]
    indent = before if before.isspace() else ""
    for margin in margins:
        indent = indent if margin.startswith(indent) else margin if indent.startswith(margin) else ""
    text = "\n".join([first, *(line.removeprefix(indent) for line in rest)])
    return Slot(
        template.unescape(text),
        passage.locate(span),
        lambda new: re.sub(r"\n(?!\n)", f"\n{indent}", template.escape(new)),
    )
