"""Resume is replay: the journal answers the calls that it holds, and takes each decision once."""

from collections import Counter, defaultdict
from collections.abc import Callable

from gepa_lsp.engine.events import Accepted, Rejected, Shortened, Step
from gepa_lsp.engine.task import Outcome, Split
from gepa_lsp.models.base import Reply
from gepa_lsp.runs.events import (
    REACH,
    Called,
    Copied,
    Drafted,
    Event,
    Imported,
    Rescored,
    Scored,
    Unpaired,
    call_key,
    owner_of,
)
from gepa_lsp.runs.journal import Writer, encode
from gepa_lsp.runs.state import Replay, RunState

_DECISIONS = (Step, Rejected, Shortened, Copied, Drafted)


class Diverged(Exception):
    def __init__(self) -> None:
        super().__init__(
            "Replaying this run gave other candidates than it stored, so it cannot go on. "
            "Start a new run from its candidates, which are kept."
        )


class Recorder:
    """Without a `writer`, the run is kept in memory only. `listeners` hear each event as it is recorded."""

    def __init__(self, writer: Writer | None) -> None:
        self.listeners: list[Callable[[Event], None]] = []
        self.past = writer.past if writer else []
        self._writer, self._replay = writer, Replay()
        # By metric call, then by the model call's key and request.
        self._replies: defaultdict[str, dict[tuple[str, str], Reply]] = defaultdict(dict)
        self._held: Counter[bytes] = Counter()
        self._deferred: list[Event] | None = None
        for event in self.past:
            self._remember(event)
            if isinstance(event, _DECISIONS):
                self._held[encode(event)] += 1

    @property
    def state(self) -> RunState:
        return self._replay.state

    def emit(self, event: Event) -> None:
        if isinstance(event, Accepted) and event.index < len(pool := self.state.candidates):
            if event.texts != pool[event.index].texts:
                raise Diverged
        elif isinstance(event, _DECISIONS) and self._held[line := encode(event)]:
            self._held[line] -= 1
        elif self._deferred is not None and isinstance(event, Scored | Imported):
            self._deferred.append(event)
        else:
            if self._writer:
                self._writer.append(event)
            self._remember(event)
            for listener in self.listeners:
                listener(event)

    def defer(self) -> None:
        """Set the stored scores aside, and hold new ones back until `release`. A failure then changes no score."""
        self._deferred = []

    def release(self, *first: Event) -> None:
        deferred, self._deferred = self._deferred or [], None
        for event in (*first, *deferred):
            self.emit(event)

    def outcome(self, candidate: str, split: Split, row: int) -> Outcome | None:
        return self._replay.outcome(candidate, split, row) if self._deferred is None else None

    def reply(self, key: str, request: str) -> Reply | None:
        return self._replies[owner_of(key)].get((key, request))

    def has_run(self, candidate: str, split: Split, row: int) -> bool:
        return bool(self._replies.get(call_key(candidate, split, row)) or self.outcome(candidate, split, row))

    def _remember(self, event: Event) -> None:
        self._replay.apply(event)
        match event:
            case Called(role="reflection") if not event.key.startswith(("reflect/", "draft/", REACH)):
                # As a `run_dir` of format 1 has it.
                self._replies[owner_of(key := f"reflect/{event.key}")][key, event.request] = event.reply
            # A row that was turned down and never scored is worth asking again: the server's context may have grown.
            case Called() if event.role == "reflection" or not event.reply.denial:
                self._replies[owner_of(event.key)][event.key, event.request] = event.reply
            case Unpaired():
                for row in event.rows:
                    self._replies.pop(call_key(event.candidate, "test", row), None)
            case Rescored():
                self._held.clear()
