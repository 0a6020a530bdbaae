"""The "rules" reflection style: a model too small to rewrite a prompt writes one short rule for one mistake."""

import re
from collections.abc import Mapping, Sequence

from gepa_lsp.engine.task import ReflectionReply, ReflectionRequest, Trace

_INSTRUCTION = "Turn the feedback on one input into one short, general rule for an assistant."
# Far from any user's task, and all of one kind: given mixed kinds, a small model copies the last.
_DEMONSTRATIONS = (
    (
        "The leaves on my tomato plant have turned yellow",
        'The right answer is "gardening".',
        'If the input is about plants or their leaves, reply only "gardening".',
    ),
    (
        "Who won the match last night?",
        'The right answer is "sports_news".',
        'If the input is about a match or who won it, reply only "sports_news".',
    ),
    (
        "How do I tune the strings of a violin?",
        'The right answer is "music".',
        'If the input is about instruments or tuning them, reply only "music".',
    ),
)
_SAMPLING = {"temperature": 0.5, "max_tokens": 32, "stop": ["\n"]}
_MOST_REQUESTS = 8
_LONGEST_PASSAGE = 400
# Enough of an output to recognise it in feedback that cuts it short.
_RECOGNISABLE = 40
# Any of these could change a template's structure, which would cost the other rules of the proposal too.
_MARKUP = re.compile(r"[{}]|```|</?think>")


def requests(key: str, text: str, traces: Sequence[Trace], guidance: str) -> list[ReflectionRequest]:
    """One request for each distinct line of feedback on the failing `traces`."""
    lessons: dict[str, str] = {}
    for trace in traces:
        for line in _lessons(trace):
            lessons.setdefault(line, trace.input)
    opening = _opening(guidance)
    return [
        ReflectionRequest(f"{key}/{position}", (*opening, _question(given, line)), _SAMPLING)
        for position, (line, given) in enumerate(list(lessons.items())[:_MOST_REQUESTS])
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


def _lessons(trace: Trace) -> list[str]:
    lines = [_passage(line) for line in trace.feedback.split("\n") if line.strip()]
    # Shown a wrong output, a small model writes a rule in favour of it.
    quoted = f'"{_passage(trace.output)}"'[:_RECOGNISABLE]
    return [line for line in lines if quoted not in line] or lines


def _opening(guidance: str) -> tuple[Mapping[str, str], ...]:
    turns = [{"role": "system", "content": f"{_INSTRUCTION}\n{guidance}".strip()}]
    for given, line, rule in _DEMONSTRATIONS:
        turns += [_question(given, line), {"role": "assistant", "content": rule}]
    return tuple(turns)


def _question(given: str, line: str) -> dict[str, str]:
    return {"role": "user", "content": f"Input: {_passage(given)}\nFeedback: {line}"}


def _rule(reply: ReflectionReply) -> str | None:
    rule = reply.text.strip().partition("\n")[0].strip()
    usable = reply.finish == "stop" and len(_words(rule)) >= 3 and not _MARKUP.search(rule)
    return rule if usable else None


def _passage(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_PASSAGE]


def _words(line: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", line.casefold()))
