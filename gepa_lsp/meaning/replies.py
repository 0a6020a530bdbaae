"""The task model's stored replies, by the row that they answer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from gepa_lsp.runs.events import Called, Scored, call_key, owner_of
from gepa_lsp.runs.journal import JournalReader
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
