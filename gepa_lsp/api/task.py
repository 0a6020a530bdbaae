"""The engine's task, made of a system, a reflection model and lists of examples."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

from gepa_lsp.api.language_models import LanguageModel
from gepa_lsp.api.run_dir import Journal
from gepa_lsp.engine.meter import finite
from gepa_lsp.engine.task import Candidate, Outcome, ReflectionReply, ReflectionRequest, Split, candidate_id
from gepa_lsp.engine.together import together
from gepa_lsp.runs.events import Scored

T = TypeVar("T")


class System(Protocol):
    async def run(self, candidate: Candidate, examples: Mapping[str, Any], traced: bool) -> list[Outcome]:
        """One outcome per example. An example's key names that call within the run."""


class PythonTask:
    """With `batched`, the system gets all the rows of a step at once; else each row takes a slot of its own."""

    def __init__(
        self,
        system: System,
        reflection: LanguageModel,
        data: Mapping[str, Sequence[Any]],
        journal: Journal,
        slots: int,
        batched: bool,
    ) -> None:
        self._system, self._reflection, self._data, self._journal = system, reflection, data, journal
        self._slots, self._batched = asyncio.Semaphore(slots), batched
        self._failure: BaseException | None = None
        self.in_flight: set[asyncio.Future[Any]] = set()
        self.metric_calls = 0

    def size(self, split: Split) -> int:
        return len(self._data[split])

    async def evaluate(self, candidate: Candidate, split: Split, rows: Sequence[int]) -> list[Outcome]:
        name = candidate_id(candidate)
        outcomes = {row: known for row in rows if (known := self._journal.outcome(candidate, split, row))}

        async def run(batch: Sequence[int]) -> None:
            examples = {f"{name}/{split}/{row}": self._data[split][row] for row in batch}
            given = await self._system.run(candidate, examples, split == "train")
            for row, outcome in zip(batch, map(finite, given), strict=True):
                outcomes[row] = outcome
                if outcome.error is None:
                    self._journal.emit(Scored(name, split, row, str(row), outcome))

        new = [row for row in rows if row not in outcomes]
        batches = [new] if self._batched and new else [[row] for row in new]
        await together(self._in_a_slot(partial(run, batch)) for batch in batches)
        # Only now, so that errors which ended the run are not replayed once the evaluator has been mended.
        for row in new:
            if (error := outcomes[row].error) is not None:
                logging.getLogger("gepa_lsp").warning("%sset[%d] ranks as the lowest score. %s", split, row, error)
                self._journal.emit(Scored(name, split, row, str(row), outcomes[row]))
        self.metric_calls += 0 if split == "test" else len(rows)
        return [outcomes[row] for row in rows]

    async def reflect(self, request: ReflectionRequest) -> ReflectionReply:
        reply = await self._in_a_slot(partial(self._reflection.ask, request.key, request.messages, request.params))
        return ReflectionReply(reply.text, reply.finish)

    def veto(self, candidate: Candidate) -> None:
        return None

    def constraints(self, component: str) -> str:
        return ""

    def cost(self, reflection_only: bool = False) -> float:
        costs = self._journal.costs
        return 0.0 if self._journal.replaying else costs["reflection"] if reflection_only else sum(costs.values())

    async def _in_a_slot(self, work: Callable[[], Awaitable[T]]) -> T:
        def ended(call: asyncio.Future[T]) -> None:
            self.in_flight.discard(call)
            if not call.cancelled() and (error := call.exception()):
                self._failure = self._failure or error

        async with self._slots:
            if self._failure:
                raise self._failure
            call = asyncio.ensure_future(work())
            self.in_flight.add(call)
            call.add_done_callback(ended)
            # Another call's failure cancels this caller, but a reply on its way still belongs in the journal.
            await asyncio.wait([call])
            return call.result()
