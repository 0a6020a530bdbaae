"""The "rules" reflection style: a model too small to rewrite a prompt writes one short rule for one mistake."""

import re
from collections.abc import Mapping, Sequence

from gepa_lsp.engine.feedback import Remark, lines_by_kind
from gepa_lsp.engine.task import ReflectionReply, ReflectionRequest, Trace

_INSTRUCTION = "Turn the feedback into one short, general rule for an assistant."
# Far from any user's task. A request shows one kind only: given mixed kinds, a small model copies the last.
_ON_ANSWERS = (
    (
        'Input: The leaves on my tomato plant have turned yellow\nFeedback: The right answer is "gardening".',
        'For plants or leaves, answer "gardening".',
    ),
    (
        'Input: Who won the match last night?\nFeedback: The right answer is "sports_news".',
        'For matches or winners, answer "sports_news".',
    ),
    (
        'Input: How do I tune the strings of a violin?\nFeedback: The right answer is "music".',
        'For tuning an instrument, answer "music".',
    ),
)
_ON_FORMAT = (
    ("Feedback: The reply must be a table, with no title.", "Answer with a table, with no title."),
    ("Feedback: The reply must have at most 3 lines, but has 9.", "Answer with at most 3 lines."),
    ("Feedback: The reply must be capital letters only.", "Answer with capital letters only."),
)
_SAMPLING = {"temperature": 0.5, "max_tokens": 32, "stop": ["\n"]}
MOST_REQUESTS = 8
_LONGEST_PASSAGE = 400
# Enough of an output to recognise it in feedback that cuts it short.
_RECOGNISABLE = 40
# Any of these could change a template's structure, which would cost the other rules of the proposal too.
_MARKUP = re.compile(r"[{}]|```|</?think>")


def requests(key: str, text: str, traces: Sequence[Trace], guidance: str) -> list[ReflectionRequest]:
    """One request for each distinct line of feedback on the failing `traces`."""
    # For each line, the input to show with it. Shown one with a format fault, a small model invents an answer for it.
    lessons: dict[str, str | None] = {}
    for trace in traces:
        for line, kind in _lessons(trace):
            lessons.setdefault(line, None if kind == "format" else trace.input)
    # A small model heeds the last rule most, and a right answer in the wrong format still fails.
    lines = sorted(lessons, key=lambda line: lessons[line] is None)[-MOST_REQUESTS:]
    return [
        ReflectionRequest(f"{key}/{position}", _messages(lessons[line], line, guidance), _SAMPLING)
        for position, line in enumerate(lines)
    ]


def revised(text: str, replies: Sequence[ReflectionReply]) -> str | None:
    """`text` with each new rule on a line of its own after it, or None if no reply holds one."""
    known = {_words(line) for line in text.split("\n")}
    rules = []
    for reply in replies:
        rule = _rule(reply)
        if rule and _words(rule) not in known:
            known.add(_words(rule))
            rules.append(rule)
    if not rules:
        return None
    body = text.rstrip()
    return "\n".join([body, *rules] if body else rules) + text[len(body) :]


def _lessons(trace: Trace) -> list[tuple[str, str]]:
    remarks = trace.remarks or [Remark("prose", trace.feedback)]
    lines: list[tuple[str, str]] = [(_passage(line), kind) for line, kind in lines_by_kind(remarks)]
    # A rule made from evidence is a guess. Shown a wrong output, a small model writes a rule in favour of it.
    quoted = f'"{_passage(trace.output)}"'[:_RECOGNISABLE]
    return [(line, kind) for line, kind in lines if kind != "evidence" and quoted not in line] or lines


def _messages(given: str | None, line: str, guidance: str) -> tuple[Mapping[str, str], ...]:
    if given is None:
        demonstrations, question = _ON_FORMAT, f"Feedback: {line}"
    else:
        demonstrations, question = _ON_ANSWERS, f"Input: {_passage(given)}\nFeedback: {line}"
    turns = [{"role": "system", "content": f"{_INSTRUCTION}\n{guidance}".strip()}]
    for shown, rule in demonstrations:
        turns += [{"role": "user", "content": shown}, {"role": "assistant", "content": rule}]
    return (*turns, {"role": "user", "content": question})


def _rule(reply: ReflectionReply) -> str | None:
    rule = reply.text.strip().partition("\n")[0].strip()
    usable = reply.finish == "stop" and len(_words(rule)) >= 3 and not _MARKUP.search(rule)
    return rule if usable else None


def _passage(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_PASSAGE]


def _words(line: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", line.casefold()))
