"""Where the tags of a Handlebars template are, and what each one says. The engine keeps no positions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.template import check_depth, shown, unclosed_tag
from gepa_lsp.text.spans import Edit, Span

AS_TEXT = "write `\\{{` to send the braces as text"
_START = re.compile(r"(?<!\\)\\\{\{|(?P<tag>\{\{)")
_INSIDE = r"(?P<code>(?:(?!\{\{|\}~?\}|~\}\}).)*+)"
_RAW = re.compile(r"\{\{\{\{raw\}\}\}\}(?:.*?(?P<end>\{\{\{\{/raw\}\}\}\})|.*)", re.DOTALL)
_COMMENT = re.compile(r"\{\{~?!(?:--.*?(?:(?P<long>--~?\}\})|\Z)|.*?(?:(?P<short>\}\})|\Z))", re.DOTALL)
_TRIPLE = re.compile(rf"\{{\{{(?P<left>~?)\{{(?P<sigil>){_INSIDE}\}}(?P<right>~?)\}}\}}", re.DOTALL)
_DOUBLE = re.compile(
    rf"\{{\{{(?P<left>~?)\s*+(?P<sigil>#>|#\*|[#/^>&]|else(?=[\s~}}])|){_INSIDE}(?P<right>~?)\}}\}}", re.DOTALL
)
_ID = r"[^\s!\"#%-,./;->@\[-^`{-~]++"
_SEGMENT = rf"(?:{_ID}|\[[^\]]*+\])"
_TOKEN = re.compile(
    rf"""\s*+(?:as\s+\|(?P<params>[^|]++)\||(?P<key>{_ID})\s*=|(?P<open>\()|(?P<close>\))"""
    rf"""|(?P<word>"[^"]*+"|'[^']*+'|@?(?:\.\.?/)*+(?:{_SEGMENT}(?:[./]{_SEGMENT})*+|\.\.?))(?=[\s)]|\Z))"""
)


@dataclass(frozen=True, slots=True)
class Word:
    """A path or a literal."""

    text: str
    span: Span

    @property
    def string(self) -> str | None:
        return self.text[1:-1] if self.text[0] in "\"'" else None

    @property
    def is_literal(self) -> bool:
        return self.string is not None or bool(re.fullmatch(r"true|false|null|undefined|-?\d+(\.\d+)?", self.text))

    @property
    def segments(self) -> list[str]:
        """Its names, after any `@`, `../` and `this`."""
        path = re.sub(r"@?(?:\.\.?(?:/|\Z))*(?:this(?:[./]|\Z))?", "", self.text, count=1)
        return [segment.removeprefix("[").removesuffix("]") for segment in re.findall(_SEGMENT, path)]


@dataclass(slots=True)
class Call:
    """`name argument key=value as |param|`, where `words` starts with the name."""

    span: Span
    words: list["Word | Call"] = field(default_factory=list)
    named: dict[str, "Word | Call"] = field(default_factory=dict)
    params: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.words[0].text if self.words and isinstance(self.words[0], Word) else ""


@dataclass(frozen=True, slots=True)
class Mustache:
    """`sigil` is what follows the braces, such as `#`, `/`, `>`, `!` or `else`. `left` and `right` are `~` or empty."""

    span: Span
    sigil: str
    call: Call
    left: str = ""
    right: str = ""


def scan(passage: Passage) -> Iterator[Mustache]:
    """The tags that can be read. The others are reported."""
    text, at = passage.text, 0
    while found := _START.search(text, at):
        start, at = found.span()
        if not found["tag"]:
            continue
        passage.count_tag(Span(start, at))
        if raw := _RAW.match(text, start):
            at = raw.end()
            if not raw["end"]:
                passage.error(Span(start, start + 11), "This raw block is never closed. End it with `{{{{/raw}}}}`.")
        elif comment := _COMMENT.match(text, start):
            at = comment.end()
            if not comment["long"] and not comment["short"]:
                closer = "--}}" if "!--" in comment[0][:6] else "}}"
                passage.error(Span(start, start + 3), f"This comment is never closed. End it with `{closer}`.")
            yield Mustache(Span(start, at), "!", Call(Span(start, at)))
        elif tag := _TRIPLE.match(text, start) or _DOUBLE.match(text, start):
            at = tag.end()
            if call := _call(passage, tag):
                yield Mustache(Span(start, at), tag["sigil"], call, tag["left"], tag["right"])
            else:
                _invalid(passage, tag)
        else:
            unclosed_tag(passage, start, "}}", AS_TEXT)


def _call(passage: Passage, tag: re.Match[str]) -> Call | None:
    at, end = tag.start("code"), tag.start("code") + len(tag["code"].rstrip())
    calls = [Call(Span(at, end))]
    key = ""
    while at < end:
        token = _TOKEN.match(passage.text, at, end)
        if not token or (key and not token["word"] and not token["open"]):
            return None
        at, call = token.end(), calls[-1]
        if token["key"]:
            key = token["key"]
        elif token["params"]:
            call.params = token["params"].split()
        elif token["close"]:
            if not calls.pop().name or not calls:
                return None
        else:
            value = Word(token["word"], Span(*token.span("word"))) if token["word"] else Call(Span(at - 1, at))
            if key:
                call.named[key], key = value, ""
            else:
                call.words.append(value)
            if isinstance(value, Call):
                calls.append(value)
                check_depth(passage, Span(*tag.span()), len(calls))
    named = calls[0].name or (tag["sigil"] == ">" and calls[0].words) or tag["sigil"] in ("else", "^")
    return calls[0] if named and not key and len(calls) == 1 else None


def _invalid(passage: Passage, tag: re.Match[str]) -> None:
    span = Span(*tag.span())
    if not tag["code"].strip():
        passage.error(span, f"{shown(passage, span)} is empty. Write a column's name in it.")
        return
    fix = "Send the braces as text", Edit(Span(span.start, span.start), "\\")
    passage.error(span, f"{shown(passage, span)} is not a Handlebars tag. Correct it, or {AS_TEXT}.", fix)
