"""Jinja templates: their tags, their variables and their errors. `jinja_sandbox.py` renders them."""

import re
from collections.abc import Iterator, Sequence

from gepa_lsp.prompts.document import Passage
from gepa_lsp.prompts.template import (
    Read,
    RoleLine,
    Tag,
    TagKind,
    Template,
    check_depth,
    squeezed,
    unclosed_block,
    unclosed_tag,
)
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.spans import Span, apply_edits

_AS_TEXT = "put literal text between `{% raw %}` and `{% endraw %}`"
_STRING = r"""(?<!\\)(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_START = re.compile(r"\{[{%#]")
_TAGS = {
    "{{": re.compile(
        rf"\{{\{{[-+]?(?P<code>(?:{_STRING}|\{{(?![{{%])[^{{}}]*+\}}|(?!\{{[{{%]|-?\}}\}}).)*+)-?\}}\}}", re.S
    ),
    "{%": re.compile(rf"\{{%[-+]?(?P<code>(?:{_STRING}|(?!\{{%|[-+]?%\}}).)*+)[-+]?%\}}", re.S),
    "{#": re.compile(r"\{#(?P<code>).*?#\}", re.S),
}
_END_RAW = re.compile(r"\{%[-+]?\s*+endraw\s*+[-+]?%\}")
_NAME = re.compile(rf"{_STRING}|[.|]\s*+\w+|(?P<name>\w++)(?!\s*=[^=])")
_BLOCKS = ("if", "for", "macro", "call", "filter", "with", "block", "autoescape")


def recognizes(text: str) -> bool:
    """Whether `text` has a statement, a comment, or an expression that is more than a name."""
    expression = r"\{\{[^{}:\n]{1,200}?(?:\| *+\w|\w[(\[]| if [^{}]{1,200}? else )"
    # Not `{{ yes or no }}` or `{{ 1 - 5 }}`, which are examples in a `{var}` prompt.
    operator = r"""\{\{(?:- ++\w| *+[^\W\d][\w.]*+ (?:[-+*/~] [\w"']|or ["']|-\}\}))"""
    return bool(re.search(rf"\{{%[-+]?\s*+[a-z]{{2}}|(?<![{{$])\{{#[\s-]|{expression}|{operator}", text))


def compile(passage: Passage, role_lines: Sequence[RoleLine] = (), *, trim_blocks: bool = False) -> Template:
    from gepa_lsp.prompts.syntax import jinja_sandbox

    errors = len(passage.document.problems)
    scanned = list(_scan(passage))
    _check_blocks(passage, scanned)
    source = apply_edits(passage.text, [line.edit for line in role_lines])
    program = jinja_sandbox.Program(source, Lines(passage.text), trim_blocks=trim_blocks)
    # Jinja's own message would only repeat ours, less exactly.
    if program.error and len(passage.document.problems) == errors:
        passage.error(program.error.span or Span(0, 0), str(program.error))
    for span, message in program.unsupported:
        passage.warn(span, message, blocks_run=True)
    reads = [
        Read(name, Span(*match.span()), name not in program.required)
        for _, code in scanned
        for match in _NAME.finditer(passage.text, code.start, code.end)
        # Variables are unknown while the template is half typed: then a lone name is taken for one.
        if (name := match["name"]) in program.variables
        or (program.error and name and name == passage.text[code.start : code.end].strip() and _is_value(passage, code))
    ]
    starts = {line.tag.span.start: line.tag for line in role_lines}
    tags = {tag.span.start: tag for tag, _ in scanned} | starts
    rule = f"`{{{{`, `{{%` and `{{#` start template tags: {_AS_TEXT}."
    return Template([tags[start] for start in sorted(tags)], reads, program.render, rule)


def _is_value(passage: Passage, code: Span) -> bool:
    return passage.text.startswith(("}}", "-}}"), code.end)


def _scan(passage: Passage) -> Iterator[tuple[Tag, Span]]:
    """Each tag, with the span of the code in it."""
    text, at = passage.text, 0
    while opening := _START.search(text, at):
        passage.count_tag(Span(*opening.span()))
        match = _TAGS[opening[0]].match(text, opening.start())
        if not match:
            unclosed_tag(passage, opening.start(), opening[0][1].replace("{", "}") + "}", _AS_TEXT)
            if opening[0] == "{#":
                return
            at = opening.end()
            continue
        span, at = Span(*match.span()), match.end()
        key = squeezed(match["code"])
        if opening[0] == "{%" and key == "raw":
            if not (end := _END_RAW.search(text, at)):
                unclosed_block(passage, span, "{% endraw %}")
                return
            at = end.end()
        else:
            yield Tag(span, _kind(opening[0], key), key), Span(*match.span("code"))


def _kind(opening: str, key: str) -> TagKind:
    if opening != "{%":
        return "value" if opening == "{{" else "comment"
    word = key.partition(" ")[0]
    if word in _BLOCKS or (word == "set" and "=" not in key):
        return "open"
    return "else" if word in ("else", "elif") else "close" if word.startswith("end") else "statement"


def _check_blocks(passage: Passage, scanned: Sequence[tuple[Tag, Span]]) -> None:
    opened: list[Tag] = []
    for tag, _ in scanned:
        if tag.kind == "open":
            opened.append(tag)
            check_depth(passage, tag.span, len(opened))
        elif tag.kind == "close" and opened:
            opened.pop()
    for tag in opened:
        unclosed_block(passage, tag.span, f"{{% end{tag.key.partition(' ')[0]} %}}")
