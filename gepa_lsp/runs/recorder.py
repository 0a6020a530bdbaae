"""Resume is replay: the journal answers the calls that it holds, and takes each decision once."""

from collections import Counter

from gepa_lsp.engine.events import Accepted, HeldOut, Rejected, Shortened, Step, Stopped
from gepa_lsp.engine.task import Candidate, Outcome, Split
from gepa_lsp.models.base import Reply
from gepa_lsp.runs.events import Called, Copied, Drafted, Event
from gepa_lsp.runs.journal import Writer, encode

_DECISIONS = (Step, Accepted, Rejected, Shortened, HeldOut, Copied, Drafted)


class Diverged(Exception):
    def __init__(self) -> None:
        super().__init__(
            "Replaying this run gave other candidates than it stored, so it cannot go on. "
            "Its candidates are kept. Start a new run."
        )


class Recorder:
    def __init__(self, writer: Writer) -> None:
        self.state = writer.state
        self.earlier_stops = tuple(event for event in writer.past if isinstance(event, Stopped))
        self._writer = writer
        self._replies = {(call.key, call.request): call.reply for call in writer.past if isinstance(call, Called)}
        self._held = Counter(encode(event) for event in writer.past if isinstance(event, _DECISIONS))
        self._unreplayed = len(self.state.candidates)

    @property
    def replaying(self) -> bool:
        """Whether the search has yet to reach the stored pool. Until then no stop from outside it may end it."""
        return self._unreplayed > 0

    def emit(self, event: Event) -> None:
        if isinstance(event, Accepted) and event.index < len(self.state.candidates):
            if event.texts != self.state.candidates[event.index].texts:
                raise Diverged
            self._unreplayed -= 1
        elif isinstance(event, _DECISIONS) and self._held[line := encode(event)]:
            self._held[line] -= 1
        else:
            self._writer.append(event)

    def outcome(self, candidate: Candidate, split: Split, row: int) -> Outcome | None:
        scored = self.state.scored(candidate, split).get(row)
        return scored.outcome if scored else None

    def reply(self, key: str, request: str) -> Reply | None:
        return self._replies.get((key, request))
