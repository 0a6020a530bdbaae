"""The engine's task: a system under test, with each metric call journaled and a broken scorer found early."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from time import monotonic
from typing import Protocol

from gepa_lsp.engine.examples import answered_in, examples_in
from gepa_lsp.engine.meter import finite
from gepa_lsp.engine.task import (
    Candidate,
    Outcome,
    ReflectionReply,
    ReflectionRequest,
    Sample,
    Setting,
    Split,
    Stop,
    candidate_id,
)
from gepa_lsp.engine.together import together
from gepa_lsp.execution.calls import Calls
from gepa_lsp.models.base import Reply
from gepa_lsp.runs.events import Scored, call_key


class System(Protocol):
    """What is optimized: a project in the worker, or the caller's functions. It pays through `Calls`."""

    # How many rows may be under way at once, and whether it takes all the rows of a step as one.
    rows_at_once: int
    batched: bool = False
    # If so many first rows all have errors, the scorer is broken. 0 if a row cannot be scored again for free.
    trial_rows: int

    def size(self, split: Split) -> int: ...

    def row_key(self, split: Split, row: int) -> str:
        """What finds the row again after its set has changed."""
        return str(row)

    def gists(self, *rewrites: Candidate) -> tuple[Sequence[str], Collection[str]]:
        """The gist of each test row, and the gists that the search could learn from or that `rewrites` answer."""

    async def score(self, candidate: Candidate, split: Split, rows: Mapping[str, int]) -> Sequence[Outcome]:
        """`rows` are by the key of their metric call. Training rows get traces."""

    async def reflect(self, key: str, request: ReflectionRequest) -> Reply: ...

    def broken(self, finding: str, last: Outcome) -> BaseException:
        """What to raise when no row can be scored."""
        return ValueError(f"{finding}: {last.error}")

    def veto(self, candidate: Candidate) -> str | None:
        return None

    def constraints(self, component: str) -> str:
        return ""

    def setting(self, candidate: Candidate, component: str) -> Setting:
        return Setting()

    def samples(self) -> Sequence[Sample]:
        return ()

    def only_in_validation(self) -> Collection[str]:
        """The gists of the validation rows that are no training rows."""
        return ()


class RunTask:
    def __init__(self, system: System, calls: Calls) -> None:
        self.system, self.calls, self.recorder = system, calls, calls.recorder
        self.size, self.constraints = system.size, system.constraints
        self.setting, self.samples = system.setting, cache(system.samples)
        # Counted as the search asks for them, so a replay counts up from 0.
        self.metric_calls = 0
        self._turns = asyncio.Semaphore(system.rows_at_once)
        # A row that had a score. Scoring it again from its stored replies tells whether the scorer still works.
        self._witness: tuple[Candidate, Split, int] | None = None
        self._proven = asyncio.Event()
        state = self.recorder.state
        for split in ("val", "train", "test"):
            for row, scored in state.scored(state.seed, split).items():
                self._note(state.seed, split, row, scored.outcome)
        if not system.trial_rows:
            self._proven.set()

    def halt(self, calls: int) -> Stop | None:
        return self.calls.limits.halt(calls) if self.calls.limits else None

    def veto(self, candidate: Candidate) -> str | None:
        """A made-up example can hit a validation row, by chance or because the model knows the data."""
        for its, given in examples_in(candidate).items():
            if its in self._unanswered_in_validation:
                return f"The rewrite's example {given!r} is a validation row, whose score it would give away."
        return self.system.veto(candidate)

    @cached_property
    def _unanswered_in_validation(self) -> set[str]:
        return set(self.system.only_in_validation()) - answered_in(self.recorder.state.seed)

    async def reflect(self, request: ReflectionRequest) -> ReflectionReply:
        began = monotonic()
        reply = await self.system.reflect(f"reflect/{request.key}", request)
        if self.calls.limits:
            self.calls.limits.reflected(monotonic() - began)
        return ReflectionReply(reply.text, reply.finish, reply.reason)

    async def evaluate(self, candidate: Candidate, split: Split, rows: Sequence[int]) -> list[Outcome]:
        name, began = candidate_id(candidate), monotonic()
        outcomes = {row: known for row in rows if (known := self.recorder.outcome(name, split, row))}
        if missing := [row for row in dict.fromkeys(rows) if row not in outcomes]:
            outcomes |= await self._score_rows(candidate, split, missing)
            if self.calls.limits:
                self.calls.limits.timed(name, split, missing, monotonic() - began)
        self.metric_calls += 0 if split == "test" else len(rows)
        return [outcomes[row] for row in rows]

    async def _score_rows(self, candidate: Candidate, split: Split, rows: Sequence[int]) -> dict[int, Outcome]:
        name, system = candidate_id(candidate), self.system
        batches = [rows] if system.batched else [[row] for row in rows]
        queue, trial = iter(enumerate(batches)), min(len(rows), system.trial_rows)
        outcomes: dict[int, Outcome] = {}
        unrecorded: list[int] = []

        async def score(batch: Sequence[int]) -> None:
            found = await system.score(candidate, split, {call_key(name, split, row): row for row in batch})
            for row, outcome in zip(batch, map(finite, found), strict=True):
                self._note(candidate, split, row, outcome)
                if outcome.error is not None and not outcome.denied:
                    await self._check_scoring()
                outcomes[row] = outcome
                unrecorded.append(row)
            # Errors stay out of the journal until some row has a score, so that a resume scores those rows afresh.
            while unrecorded and self._proven.is_set():
                row = unrecorded.pop(0)
                self.recorder.emit(Scored(name, split, row, system.row_key(split, row), outcomes[row]))
            if unrecorded and len(unrecorded) == trial:
                raise system.broken(f"None of the first {trial} rows could be scored", found[-1])

        async def work() -> None:
            for position, batch in queue:
                if position >= trial:
                    await self._proven.wait()
                await self._turns.acquire()
                await self.calls.to_its_end(score(batch), self._turns.release)

        await together(work() for _ in range(min(system.rows_at_once, len(batches))))
        return outcomes

    def _note(self, candidate: Candidate, split: Split, row: int, outcome: Outcome) -> None:
        if outcome.error is None and self._witness is None:
            self._witness = candidate, split, row
            self._proven.set()

    async def _check_scoring(self) -> None:
        """An error is its row's own only if a row that had a score still gets one."""
        if self._witness and self.system.trial_rows:
            candidate, split, row = self._witness
            [outcome] = await self.system.score(candidate, split, {call_key(candidate_id(candidate), split, row): row})
            if outcome.error is not None:
                raise self.system.broken("Scoring now fails even on a row that it worked on before", outcome)
