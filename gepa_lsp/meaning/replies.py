"""The models' stored replies: the task model's by the row that they answer, the reflection model's by step."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from gepa_lsp.runs.events import Called, Scored, call_key, owner_of
from gepa_lsp.runs.journal import JournalReader, skim
from gepa_lsp.runs.run import Run


def task_replies(run: Run, candidate: str) -> Mapping[str, Sequence[Called]]:
    """By the row's key. Raises BadInput."""
    calls: defaultdict[str, dict[tuple[str, str], Called]] = defaultdict(dict)
    found: dict[str, Sequence[Called]] = {}
    for event in JournalReader(run.journal).read():
        if isinstance(event, Called) and event.role == "task" and not event.reply.denial:
            calls[owner_of(event.key)][event.key, event.request] = event
        elif isinstance(event, Scored) and event.candidate == candidate:
            found[event.example] = [*calls[call_key(candidate, event.split, event.row)].values()]
    return {row: replies for row, replies in found.items() if replies}


def reflection_replies(run: Run) -> Mapping[int, Sequence[str]]:
    """The different texts of each iteration."""
    texts = {it["key"]: it["reply"]["text"] for it in skim(run.journal, "called", holding='"role":"reflection"')}
    found: defaultdict[int, dict[str, None]] = defaultdict(dict)
    for key, text in texts.items():
        if step := re.match(r"(?:reflect/)?(\d+)", key):
            # What is asked for while the seed is being scored is tried in the first iteration.
            found[max(1, int(step[1]))][text] = None
    return {step: [*replies] for step, replies in found.items()}
