"""Reading the new text out of a reflection model's reply."""

import re

from gepa_lsp.engine.edits import BadEdit, edited
from gepa_lsp.engine.task import ReflectionReply

_THOUGHT = r"think|thinking|thought|reasoning"
_OPENED = re.compile(rf"<({_THOUGHT})>", re.IGNORECASE)
# Some chat templates open the block themselves, so the reply only closes it.
_CLOSED = re.compile(rf"^</(?:{_THOUGHT})>", re.IGNORECASE | re.MULTILINE)
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})[ \t]*([\w+#.-]*)\s*")
_JSON = re.compile(r"""[\[{\s]*\{\s*(?:"|'|\w+: ).*[}\]]|\[\s*["\d].*\]|\{\s*\}|\[\s*\]""", re.DOTALL)
_CUT_OFF = "The reply was cut off. If that keeps happening, raise the reflection model's max_tokens."
REFUSED = "The reflection model refused the request."
_FAULTS = {
    "length": _CUT_OFF,
    "refused": REFUSED,
    "too_long": "The request does not fit the reflection model's context. Use a model with a longer one.",
}


# What a model writes in place of a part that it does not care to repeat.
_ELISION = re.compile(
    r"""
    # A line of its own, in brackets or between dots.
    ^[ \t#/*-]*(?:[\[(<]|\.\.\.|…)[^\n]{0,60}
    (?:\b(?:unchanged|as\ before|same\ as|rest\ of\ the)\b | (?<!\bare\ )(?<!\bis\ )(?<!\bbe\ )\bomitted\b
       | \b(?:existing|remaining|previous|original)\ (?:rule|instruction|text|prompt)(?!\w*\ (?:do|appl|are|is)))
    [^\n]{0,60}$
    | ^\W*\[\ *(?:\.\.\.|…)\ *\]\W*$
    | ^\W*[\[(]\ *(?:\.\.\.|…)[^\n]{0,80}(?:\.\.\.|…)\ *[\])]\W*$
    | ^\W*(?:(?:the\ )?rest\ (?:of\ the\ \w+\ )?|everything\ else\ )(?:is\ |stays\ |remains\ )?
      (?:unchanged|the\ same|(?:the\ same\ )?as\ before)\W*$
    # Inside a line, only with dots.
    | [\[(]\ *(?:\.\.\.|…)[^\n\])]{0,60}\b(?:unchanged|as\ before|same|omitted|rest)\b[^\n\])]{0,60}[\])]
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


class Unusable(Exception):
    """The reply holds no new text. The message says why."""


class Malformed(Unusable):
    """It seems to hold one, but not as it was asked for, so asking again may get it."""


def new_text(reply: ReflectionReply, current: str) -> str:
    """`current` with the reply's edits, or else the reply's fenced block. Of several, the longest that is new."""
    if reply.finish != "stop":
        raise Unusable(f"{_FAULTS[reply.finish]} {reply.reason}".strip())
    answer = _without_reasoning(reply.text.replace("\r\n", "\n"))
    if not answer.strip():
        raise Unusable("The reply was empty.")
    try:
        whole = edited(current, answer)
    except BadEdit as error:
        raise Malformed(str(error)) from None
    blocks = [it.strip() for it in ([whole] if whole is not None else _blocks(answer.split("\n"), current))]
    blocks = blocks or [block.strip() for block in _loose_block(answer)]
    if not any(blocks):
        raise Unusable("The reply's fenced block was empty.")
    changed = [block for block in blocks if block and block != current.strip()]
    if not changed:
        raise Unusable("The reply left the text unchanged.")
    text = max(changed, key=len)
    if elision := next(
        (found[0].strip() for found in _ELISION.finditer(text) if found[0].strip() not in current), None
    ):
        raise Malformed(f"The reply leaves part of the text out, with {elision!r}.")
    if whole is None and _is_a_sample(text, blocks, answer, current):
        raise Malformed("The reply's fenced block is only a sample inside a text that has no fence around it.")
    return text


def _is_a_sample(text: str, blocks: list[str], answer: str, current: str) -> bool:
    """Whether what stands around the block is more like the prompt than the block is."""
    for block in blocks:
        answer = answer.replace(block, "")
    words, inside, outside = (set(re.findall(r"\w+", it.casefold())) for it in (current, text, answer))
    if _is_json(text) and not _is_json(current):
        return len(outside) > 5
    return len(words & outside) > max(len(words) / 2, 3 * len(words & inside))


def _is_json(text: str) -> bool:
    """Or a sketch of it, such as {"city": ...}."""
    return _JSON.fullmatch(text.strip()) is not None


def _without_reasoning(text: str) -> str:
    if opened := _OPENED.match(text.lstrip()):
        closed = re.search(f"</{opened[1]}>", text, re.IGNORECASE)
        if not closed:
            raise Unusable(_CUT_OFF)
        return text[closed.end() :]
    closed = _CLOSED.search(text)
    if closed and not _OPENED.search(text, 0, closed.start()) and "```" in text[closed.end() :]:
        return text if text.lstrip().startswith("```") else text[closed.end() :]
    return text


def _blocks(lines: list[str], current: str) -> list[str]:
    """The outermost blocks, if the fences stand on lines of their own and pair up."""
    fences = [(number, match[1], match[2]) for number, line in enumerate(lines) if (match := _FENCE.fullmatch(line))]
    spans: list[tuple[int, int]] = []
    start, outer, depth = 0, "", 0
    for number, marks, language in fences:
        if depth == 0:
            start, outer, depth = number, marks, 1
            if spans and not language and _continues(lines, spans[-1], number, current):
                start = spans.pop()[0]
        elif marks.startswith(outer):
            depth += 1 if language else -1
            if depth == 0:
                spans.append((start, number))
    return [] if depth else ["\n".join(lines[first + 1 : last]) for first, last in spans]


def _continues(lines: list[str], block: tuple[int, int], reopened: int, current: str) -> bool:
    """Whether the fence that seemed to close `block` opened an example inside it, which ends at `reopened`."""
    first, last = block
    if not lines[first].strip().startswith(lines[reopened].strip()) or lines[last].strip() != lines[reopened].strip():
        return False
    text = "\n".join(lines[first + 1 : last]).strip()
    if text.rstrip("*").endswith(":"):
        return True
    between = [line for line in lines[last + 1 : reopened] if line.strip()]
    introduces_a_block = not between or between[-1].rstrip("* ").endswith(":") or between[-1].startswith(("#", "**"))
    return not introduces_a_block and text != current.strip()


def _loose_block(answer: str) -> list[str]:
    """A block whose fences share a line with other text."""
    fences = list(re.finditer(r"`{3,}", answer))
    if not fences:
        raise Malformed("The reply held no fenced block.")
    if len(fences) % 2 or fences[0][0] != fences[-1][0]:
        raise Unusable(_CUT_OFF)
    return [re.sub(r"\A[\w+#.-]*\n", "", answer[fences[0].end() : fences[-1].start()])]
