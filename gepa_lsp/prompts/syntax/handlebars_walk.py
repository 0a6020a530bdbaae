"""One pass over a Handlebars template and its partials.

It checks the tags, finds the variables, and writes the template again for the engine, with every
value and loop routed through a helper of ours. So objects print as JSON, no helper hides a column,
and no loop runs away.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from gepa_lsp.prompts.body import role_of
from gepa_lsp.prompts.document import Passage, clean
from gepa_lsp.prompts.output import ROLES
from gepa_lsp.prompts.syntax.handlebars_helpers import BLOCKS, INLINE, Site
from gepa_lsp.prompts.syntax.handlebars_tags import Call, Mustache, Word, scan
from gepa_lsp.prompts.template import Read, RoleLine, Tag, TagKind, check_depth, shown, squeezed, unclosed_block
from gepa_lsp.text.limits import MAX_PROMPT_CHARACTERS
from gepa_lsp.text.spans import Edit, Span, apply_edits

_LOOP_DATA = ("index", "key", "first", "last", "partial-block")
_KINDS: dict[str, TagKind] = {"!": "comment", "/": "close", "else": "else", "": "value", "&": "value", ">": "value"}
_ROLE_FOLLOWS = re.compile(r"\s*+(?:\Z|\{\{~?\s*+role\s)")


@dataclass(slots=True)
class TagFindings:
    """What a template and all its partials have in common."""

    mustache: bool
    reads: list[Read] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    partials: dict[str, str] = field(default_factory=dict)
    inline: set[str] = field(default_factory=set)
    included: int = 0
    reads_history: bool = False
    reads_row: bool = False


@dataclass(frozen=True, slots=True)
class Scope:
    # Whether each context is the row itself, the innermost last.
    contexts: tuple[bool, ...] = (True,)
    local: frozenset[str] = frozenset()
    tested: frozenset[str] = frozenset()
    depth: int = 0
    # The partials being included, and those of them that no block has been entered since.
    including: frozenset[str] = frozenset()
    unconditional: frozenset[str] = frozenset()
    # In a partial, where the prompt itself includes it.
    anchor: Span | None = None


@dataclass(slots=True)
class _Block:
    tag: Mustache
    name: str
    # What the engine knows it as.
    translated: str
    outer: Scope
    site: Site
    ended: bool = False


class Walk:
    def __init__(self, passage: Passage, found: TagFindings, scope: Scope) -> None:
        self.tags: list[Tag] = []
        self._passage = passage
        self._found = found
        self._scope = scope
        self._blocks: list[_Block] = []
        self._has_roles = bool(re.search(r"\{\{~?\s*+role\s+[^\s}]", passage.text))
        # The role of the message that the current tag starts, if it starts one.
        self._role: str | None = None

    def translate(self, role_lines: Sequence[RoleLine] = ()) -> str:
        edits = [line.edit for line in role_lines]
        for tag in scan(self._passage):
            self._role = None
            sigil = "else" if tag.sigil == "^" and not tag.call.words else tag.sigil
            kind = _KINDS.get(sigil, "open")
            if kind != "comment":
                code = {"open": self._open, "else": self._else, "close": self._close, "value": self._value}[kind](tag)
                edits.append(Edit(tag.span, f"{{{{{tag.left}{code}{tag.right}}}}}"))
            key = squeezed(self._passage.text[tag.span.start : tag.span.end].strip("{}~"))
            self.tags.append(Tag(tag.span, kind if self._role is None else "role", key, self._role or ""))
        for block in self._blocks:
            unclosed_block(self._passage, block.tag.span, f"{{{{/{block.name}}}}}")
        self.tags = sorted([*self.tags, *(line.tag for line in role_lines)], key=lambda tag: tag.span)
        return apply_edits(self._passage.text, edits)

    def _value(self, tag: Mustache) -> str:
        call = tag.call
        if tag.sigil == ">":
            return f"> {self._partial(tag)}"
        if call.name == "history" and self._has_roles and _ROLE_FOLLOWS.match(self._passage.text, tag.span.end):
            self._found.reads_history, self._role = True, "assistant"
            return "history"
        if len(call.words) == 1 and not call.named:
            return f"$show {self._argument(call.words[0], tag)}"
        if call.name == "role" and len(call.words) == 2:
            self._role = self._fixed_role(call.words[1]) if isinstance(call.words[1], Word) else ""
            if self._role:
                return f'role "{self._role}"'
        code = self._call(call, tag)
        return code if call.name in ("role", "media", "json") else f"$show ({code})"

    def _fixed_role(self, word: Word) -> str:
        if word.string is not None:
            return role_of(self._passage, word.span, word.string)
        if (name := word.text.strip("“”„‘’")) in ROLES:
            fix = f'Change to "{name}"', Edit(word.span, f'"{name}"')
            self._passage.error(word.span, f'A role goes between straight quotes. Write `"{name}"`.', fix)
        return ROLES.get(name, "")

    def _open(self, tag: Mustache) -> str:
        call, outer = tag.call, self._scope
        check_depth(self._passage, tag.span, outer.depth + 1)
        index = self._site(tag)
        name, enters, tested = call.name, False, frozenset[str]()
        if tag.sigil == "#>":
            code = f" {self._partial(tag)}"
            name = name.strip("\"'")
        elif tag.sigil == "#*":
            label = call.words[-1].string if isinstance(call.words[-1], Word) else None
            self._found.inline.add(label or "")
            if name != "inline" or not label:
                self._passage.error(tag.span, 'The only decorator is `{{#*inline "name"}}`. Write that, or remove it.')
            code = f'inline "{label}"'
        elif name in BLOCKS:
            enters = name in ("each", "with")
            arguments, tested = self._test(call, tag, guarded=name in ("if", "unless"))
            code = f"each ($each {index} {arguments})" if name == "each" else f"{name} {arguments}"
        elif len(call.words) == 1 and not call.named:
            name, enters = "each", True
            code = f"each ($section {index} {self._argument(call.words[0], tag, guarded=True)} this)"
        else:
            name, code = "if", f"if ({self._unknown(call, tag)})"
        self._blocks.append(_Block(tag, call.name, name, outer, self._found.sites[index]))
        self._scope = replace(
            outer,
            contexts=outer.contexts + (False,) * (enters and tag.sigil != "^"),
            local=outer.local | set(call.params),
            tested=outer.tested | tested,
            depth=outer.depth + 1,
            unconditional=frozenset(),
        )
        return tag.sigil + code + (f" as |{' '.join(call.params)}|" if call.params else "")

    def _else(self, tag: Mustache) -> str:
        if not self._blocks or self._blocks[-1].ended:
            self._stray(tag, "is outside a block, or follows its last `{{else}}`")
            return "!"
        block, call = self._blocks[-1], tag.call
        check_depth(self._passage, tag.span, self._scope.depth + 1)
        self._scope = replace(
            self._scope, contexts=block.outer.contexts, local=block.outer.local, depth=self._scope.depth + 1
        )
        if not call.words:
            block.ended = True
            return "else"
        if call.name not in ("if", "unless"):
            advice = "Only `else if` and `else unless` can be chained: nest this block inside `{{else}}`."
            self._passage.error(tag.span, f"{shown(self._passage, tag.span)} is not supported. {advice}")
            return "else"
        arguments, tested = self._test(call, tag, guarded=True)
        self._scope = replace(self._scope, tested=self._scope.tested | tested)
        return f"else {call.name} {arguments}"

    def _close(self, tag: Mustache) -> str:
        if not self._blocks:
            self._stray(tag, "closes no block")
            return "!"
        block = self._blocks.pop()
        block.site.size = tag.span.start - block.tag.span.end
        self._scope = block.outer
        if tag.call.name != block.name:
            closer = f"{{{{/{block.name}}}}}"
            message = f"{shown(self._passage, block.tag.span)} is still open here. Close it with `{closer}`."
            self._passage.error(tag.span, message, (f"Change to {closer}", Edit(tag.span, closer)))
        return f"/{block.translated}"

    def _stray(self, tag: Mustache, cause: str) -> None:
        message = f"{shown(self._passage, tag.span)} {cause}. Remove it, or open the block before it."
        self._passage.error(tag.span, message, ("Remove the tag", Edit(tag.span, "")))

    def _test(self, call: Call, tag: Mustache, *, guarded: bool) -> tuple[str, frozenset[str]]:
        """A block's arguments, and the variables that it checks for."""
        first = len(self._found.reads)
        arguments = self._arguments(call, tag, BLOCKS[call.name], guarded=guarded)
        return arguments, frozenset(read.name for read in self._found.reads[first:] if guarded)

    def _call(self, call: Call, tag: Mustache) -> str:
        if call.name in BLOCKS:
            fix = ("Add the #", Edit(Span(call.span.start, call.span.start), "#")) if call is tag.call else None
            self._passage.error(tag.span, f"`{call.name}` starts a block. Write `{{{{#{call.name} ...}}}}`.", fix)
            return "log"
        if call.name not in INLINE:
            return self._unknown(call, tag)
        if call.name == "media" and "url" not in call.named:
            self._passage.error(tag.span, "`media` needs a URL. Write `{{media url=column}}`.")
        return f"{call.name} {self._arguments(call, tag, INLINE[call.name])}"

    def _unknown(self, call: Call, tag: Mustache) -> str:
        span = call.words[0].span
        if call.name in INLINE:
            self._passage.error(tag.span, f"`{call.name}` is not a block. Remove the `#` and the closing tag.")
            return "log"
        close = get_close_matches(call.name, [*INLINE, *BLOCKS], 1, 0.75)
        message = (
            f"Only your application defines the helper `{call.name}`. Write it out with `{{{{#each}}}}` or "
            "`{{json}}`, or put its result in a dataset column."
        )
        if close:
            message += f" Did you mean `{close[0]}`?"
        elif words := re.fullmatch(
            r"\{\{ *+(\w++(?: \w++)++) *+\}\}", self._passage.text[tag.span.start : tag.span.end]
        ):
            message += f" A column with spaces is written `{{{{[{words[1]}]}}}}`."
        fix = (f"Change to {close[0]}", Edit(span, close[0])) if close else None
        self._passage.warn(span, message, fix=fix, blocks_run=True)
        self._arguments(call, tag, None)
        return f"$refuse {self._site(tag, message)}"

    def _arguments(self, call: Call, tag: Mustache, count: int | None, *, guarded: bool = False) -> str:
        if count not in (None, len(call.words) - 1):
            takes = ("no arguments", "one argument", "two arguments")[count or 0]
            self._passage.error(tag.span, f"`{call.name}` takes {takes}. Correct {shown(self._passage, tag.span)}.")
        words = [self._argument(word, tag, guarded=guarded) for word in call.words[1:]]
        return " ".join([*words, *(f"{key}={self._argument(word, tag)}" for key, word in call.named.items())])

    def _argument(self, word: Word | Call, tag: Mustache, *, guarded: bool = False) -> str:
        if isinstance(word, Call):
            return f"({self._call(word, tag)})"
        if word.is_literal:
            return word.text
        path, names, scope = word.text, word.segments, self._scope
        up = path.split("[")[0].count("..")
        if path[0] != "@":
            in_row = up < len(scope.contexts) and scope.contexts[~up] and (up or not scope.local & {*names[:1]})
        elif in_row := bool(names) and names[0] not in _LOOP_DATA:
            # What Dotprompt takes from the application's context, such as `@auth`, comes from the row.
            path, names = (path, names[1:]) if names[0] == "root" else (f"@root.{path[1:]}", names)
        if in_row and names:
            start = word.span.start + word.text.find(names[0], 5 if word.text.startswith(("this.", "@root")) else 0)
            span = scope.anchor or Span(start, start + len(names[0]))
            self._found.reads.append(Read(names[0], span, guarded or names[0] in scope.tested))
        elif in_row:
            self._found.reads_row = True
        elif self._found.mustache and names and path[0] not in "@.":
            # Mustache looks for a name in each enclosing section, and so perhaps in the row.
            self._found.reads.append(Read(names[0], scope.anchor or word.span, guarded=True))
            return f"($first {' '.join('../' * level + path for level in range(len(scope.contexts)))})"
        # JavaScript reads `items.0` and `items.length`, and the engine does not.
        path = re.sub(r"\[[^\]]*\]|(?<=\.)(\d+)(?=\.|\Z)", lambda m: f"[{m[1]}]" if m[1] else m[0], path)
        return f"($length {path.removesuffix('.length')})" if names[1:] and path.endswith(".length") else path

    def _partial(self, tag: Mustache) -> str:
        target, *context = tag.call.words
        index = self._site(tag)
        name = (target.string or target.text) if isinstance(target, Word) else ""
        passed = self._argument(context[0], tag) if context and not _is_this(context[0]) else "this"
        named = " ".join(f"{key}={self._argument(word, tag)}" for key, word in tag.call.named.items())
        site = self._found.sites[index]
        if not re.fullmatch(r"@?\w[\w.-]*(?:/\w[\w.-]*)*", name):
            site.refusal = "This partial cannot be found. Name it in full: a file in the prompt's folder, or below it."
        elif name != "@partial-block" and name not in self._found.inline:
            self._include(name, tag, site, in_row=passed == "this" and self._scope.contexts[-1])
        if site.refusal:
            self._passage.warn(tag.span, site.refusal, blocks_run=True)
            return f"{name or 'unnamed'} ($refuse {index})"
        return f"{name} ($partial {index} {passed}) {named}"

    def _include(self, name: str, tag: Mustache, site: Site, *, in_row: bool) -> None:
        document, scope = self._passage.document, self._scope
        folder, _, stem = name.rpartition("/")
        path = document.path.parent / folder / f"_{stem}.prompt"
        text = document.read_partial(path)
        if text is None:
            if tag.sigil == ">":
                site.refusal = f"There is no {path.name} for this partial. Put that file beside the prompt."
            return
        site.size = len(text)
        if name in scope.unconditional:
            self._passage.refuse(tag.span, f"The partial `{name}` includes itself without end. Break the cycle.")
        if name in scope.including:
            return
        check_depth(self._passage, tag.span, scope.depth + 1)
        self._found.included += len(text)
        if self._found.included > MAX_PROMPT_CHARACTERS:
            limit = f"the limit of {MAX_PROMPT_CHARACTERS:,} characters"
            self._passage.refuse(tag.span, f"Written out, the partials pass {limit}. Include fewer.")
        anchor = scope.anchor or tag.call.words[0].span
        where = self._passage.locate(tag.call.words[0].span)
        inner = replace(
            scope,
            contexts=(in_row,),
            local=frozenset(tag.call.named) | scope.local,
            depth=scope.depth + 1,
            including=scope.including | {name},
            unconditional=scope.unconditional | {name},
            anchor=anchor,
        )
        walk = Walk(Passage(document, clean(text), lambda _: where, path.name), self._found, inner)
        self._found.partials[name] = walk.translate()
        if roles := [found.role for found in walk.tags if found.kind == "role"]:
            self._role = roles[-1] if tag.sigil == ">" else None

    def _site(self, tag: Mustache, refusal: str = "") -> int:
        self._found.sites.append(Site(self._scope.anchor or tag.span, refusal=refusal))
        return len(self._found.sites) - 1


def _is_this(word: Word | Call) -> bool:
    return isinstance(word, Word) and word.text in ("this", ".")
