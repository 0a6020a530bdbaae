"""The adapter protocol: the user runs and scores their own system, and says what reflection should see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from gepa_lsp.api.language_models import LanguageModel
from gepa_lsp.api.system import Data, ListSystem
from gepa_lsp.api.threads import Threads
from gepa_lsp.engine.options import OptionError
from gepa_lsp.engine.task import Candidate, Outcome, Split, Trace
from gepa_lsp.text.plain import as_text

DataInst = TypeVar("DataInst")
Trajectory = TypeVar("Trajectory")
Output = TypeVar("Output")

# A record's keys are the adapter's own. A word in a key says which part of a trace it is; the rest is input.
_PARTS = {
    "feedback": ("feedback", "error", "expected", "score"),
    "reasoning": ("reasoning", "thought"),
    "output": ("output", "response", "prediction"),
}


@dataclass
class EvaluationBatch(Generic[Trajectory, Output]):
    """Each list has one entry per example. `trajectories` are needed when traces were asked for."""

    outputs: list[Output]
    scores: list[float]
    trajectories: list[Trajectory] | None = None
    objective_scores: list[dict[str, float]] | None = None


class GEPAAdapter(Protocol[DataInst, Trajectory, Output]):
    def evaluate(
        self, batch: list[DataInst], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[Trajectory, Output]:
        """Run the system with these texts on each example, and score it."""

    def make_reflective_dataset(
        self,
        candidate: dict[str, str],
        eval_batch: EvaluationBatch[Trajectory, Output],
        components_to_update: list[str],
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """For each component, records such as `{"Inputs": ..., "Generated Outputs": ..., "Feedback": ...}`."""


class AdaptedSystem(ListSystem):
    trial_rows = 0

    def __init__(
        self,
        adapter: GEPAAdapter[Any, Any, Any],
        data: Data,
        reflection: LanguageModel,
        threads: Threads,
        slots: int,
        perfect_score: float,
    ) -> None:
        super().__init__(data, reflection, slots)
        self.batched = slots == 1
        for method in ("evaluate", "make_reflective_dataset"):
            if not callable(getattr(adapter, method, None)):
                raise OptionError("adapter", f"adapter has no method {method}(). See GEPAAdapter for the two it needs.")
        if getattr(adapter, "propose_new_texts", None):
            raise OptionError(
                "adapter",
                "An adapter's propose_new_texts is not supported. Set it to None, and shape the request with "
                "reflection_prompt_template.",
            )
        self._adapter, self._threads, self._perfect_score = adapter, threads, perfect_score

    async def score(self, candidate: Candidate, split: Split, rows: Mapping[str, int]) -> list[Outcome]:
        examples, traced = [self.data[split][row] for row in rows.values()], split == "train"
        evaluate = partial(self._threads.call, self._adapter.evaluate, examples, dict(candidate), capture_traces=traced)
        batch = await self.calls.in_a_slot(evaluate)
        needed = {"outputs", "scores", *(["trajectories"] if traced else [])}
        given = {field.name: getattr(batch, field.name, None) for field in fields(EvaluationBatch)}
        columns = {name: list(column) for name, column in given.items() if column is not None}
        for name in sorted({*needed, *columns}):
            if (found := len(columns.get(name, ()))) != len(examples):
                raise ValueError(f"adapter.evaluate() returned {found} {name} for {len(examples)} examples.")
        singles: list[EvaluationBatch[Any, Any]] = [
            EvaluationBatch(**{name: [column[at]] for name, column in columns.items()}) for at in range(len(examples))
        ]
        return [await self._outcome(candidate, row, traced) for row in singles]

    async def _outcome(self, candidate: Candidate, row: EvaluationBatch[Any, Any], traced: bool) -> Outcome:
        [objectives] = row.objective_scores or [{}]
        traces = await self._traces(candidate, row) if traced else {}
        return Outcome(
            float(row.scores[0]),
            as_text(row.outputs[0]),
            objectives={name: float(value) for name, value in (objectives or {}).items()},
            traces=traces,
        )

    async def _traces(self, candidate: Candidate, row: EvaluationBatch[Any, Any]) -> dict[str, tuple[Trace, ...]]:
        """Asked row by row, because the search reuses a row's traces in other minibatches."""
        traces, errors = {}, []
        for name in candidate:
            try:
                records = await self._threads.call(self._adapter.make_reflective_dataset, dict(candidate), row, [name])
            except Exception as error:
                errors.append(error)
            else:
                traces[name] = tuple(map(_trace, records.get(name, ())))
        # Adapters commonly raise when they have no record: for a passing row, or for a component that did not run.
        if not traces and row.scores[0] < self._perfect_score:
            raise errors[0]
        return traces


def _trace(record: Mapping[str, Any]) -> Trace:
    parts: dict[str, dict[str, str]] = {part: {} for part in ("input", *_PARTS)}
    for key, value in record.items():
        part = next((part for part, words in _PARTS.items() if any(word in key.lower() for word in words)), "input")
        parts[part][key] = as_text(value)
    return Trace(**{part: _joined(values) for part, values in parts.items()}, remarks=())


def _joined(values: Mapping[str, str]) -> str:
    return "\n".join(text if len(values) == 1 else f"{key}: {text}" for key, text in values.items())
