"""Resume is replay: the journal answers the calls that it holds, and takes each decision once."""

from collections import Counter
from dataclasses import replace

from gepa_lsp.engine.events import Accepted, HeldOut, Rejected, Shortened, Step, Stopped
from gepa_lsp.engine.options import Options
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
        self._writer = writer
        self._replies: dict[tuple[str, str], Reply] = {}
        for event in writer.past:
            self._remember(event)
        self._held = Counter(encode(event) for event in writer.past if isinstance(event, _DECISIONS))
        self._unreplayed = len(self.state.candidates)

    @property
    def replaying(self) -> bool:
        """Whether the search has yet to reach the stored pool. Until then no stop from outside it may end it."""
        return self._unreplayed > 0

    def replayed(self, options: Options) -> Options:
        """The options that repeat what the journal holds, and then go on."""
        stop_file_exists, budgets = options.stop_file_exists, self.state.budgets
        return replace(
            options,
            max_metric_calls=budgets[0] if budgets else None,
            later_budgets=tuple(budgets[1:]),
            earlier_stops=tuple(event for event in self._writer.past if isinstance(event, Stopped)),
            stop_file_exists=(lambda: not self.replaying and stop_file_exists()) if stop_file_exists else None,
            stop_callbacks=tuple(
                lambda seen, stop=stop: stop(seen) and not self.replaying for stop in options.stop_callbacks
            ),
        )

    def emit(self, event: Event) -> None:
        if isinstance(event, Accepted) and event.index < len(self.state.candidates):
            if event.texts != self.state.candidates[event.index].texts:
                raise Diverged
            self._unreplayed -= 1
        elif isinstance(event, _DECISIONS) and self._held[line := encode(event)]:
            self._held[line] -= 1
        else:
            self._writer.append(event)
            self._remember(event)

    def _remember(self, event: Event) -> None:
        # A row that did not fit ended the run, and is worth asking again: the server's context may have grown.
        if isinstance(event, Called) and (event.role == "reflection" or event.reply.finish != "too_long"):
            self._replies[event.key, event.request] = event.reply

    def outcome(self, candidate: Candidate, split: Split, row: int) -> Outcome | None:
        scored = self.state.scored(candidate, split).get(row)
        return scored.outcome if scored else None

    def reply(self, key: str, request: str) -> Reply | None:
        return self._replies.get((key, request))
