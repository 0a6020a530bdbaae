"""What a search found, under the names that the `gepa` library uses."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from gepa_lsp.engine.events import Accepted
from gepa_lsp.meaning.rows import mean, results
from gepa_lsp.meaning.verdict import Verdict, verdict
from gepa_lsp.runs.events import HeldOut
from gepa_lsp.runs.state import RunState


@dataclass(frozen=True, slots=True)
class Comparison:
    """Two mean scores, and a paired 95% interval on the gain."""

    before: float
    after: float
    low: float
    high: float
    verdict: Literal["better", "worse", "inconclusive"]

    @classmethod
    def of(cls, test: HeldOut) -> Self:
        return cls(test.before, test.after, test.low, test.high, test.verdict)


@dataclass(frozen=True, slots=True)
class Result:
    """Lists run parallel to `candidates`, whose first is the seed. Validation examples are named by position."""

    candidates: list[dict[str, str]]
    # The seed's entry is `[None]`; a merged candidate has two parents.
    parents: list[list[int | None]]
    val_aggregate_scores: list[float]
    val_subscores: list[dict[int, float]]
    # The mean of each named score.
    val_aggregate_subscores: list[dict[str, float]]
    per_val_instance_best_candidates: dict[int, set[int]]
    # The metric calls spent when each candidate joined the pool.
    discovery_eval_counts: list[int]
    total_metric_calls: int
    stop_reason: str
    # The seed against the best candidate on the test set. None if that test was not run.
    held_out: Comparison | None
    verdict: Verdict = field(default_factory=lambda: verdict(RunState()))
    _winner: int | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, state: RunState, changed: Sequence[str] = ()) -> Self:
        """If a limit came before the seed was validated, the seed stands alone, with the rows that it has."""
        rows = {} if state.candidates else results(state, state.seed, "val")
        pool = state.candidates or (Accepted(0, 0, (), state.seed, (mean(rows.values()),), state.metric_calls, (0,)),)
        subscores = [dict(enumerate(member.scores)) for member in state.candidates]
        subscores = subscores or [{row: result.score for row, result in rows.items()}]
        status, found = state.finished.status if state.finished else "failed", verdict(state, changed)
        return cls(
            candidates=[dict(member.texts) for member in pool],
            parents=[[*member.parents] or [None] for member in pool],
            val_aggregate_scores=[member.mean for member in pool],
            val_subscores=subscores,
            val_aggregate_subscores=[dict(member.objectives) for member in pool],
            per_val_instance_best_candidates={row: _champions([it[row] for it in subscores]) for row in subscores[0]},
            discovery_eval_counts=[member.metric_calls for member in pool],
            total_metric_calls=state.metric_calls,
            stop_reason=state.stopped.reason if state.stopped and state.done else status,
            held_out=Comparison.of(state.held_out) if state.held_out and found.tested else None,
            verdict=found,
            _winner=state.best.index if state.best else None,
        )

    @property
    def best_idx(self) -> int:
        """The highest validation mean. On a tie it is the seed, or else the shortest."""
        scores = self.val_aggregate_scores
        return scores.index(max(scores)) if self._winner is None else self._winner

    @property
    def best_candidate(self) -> dict[str, str]:
        return self.candidates[self.best_idx]

    @property
    def num_candidates(self) -> int:
        return len(self.candidates)

    def to_dict(self) -> dict[str, Any]:
        """Every field and the winner, ready for `json.dumps`."""
        champions = {row: sorted(indexes) for row, indexes in self.per_val_instance_best_candidates.items()}
        winner = {"best_idx": self.best_idx, "best_candidate": self.best_candidate}
        fields = {name: value for name, value in asdict(self).items() if not name.startswith("_")}
        return winner | fields | {"per_val_instance_best_candidates": champions}


def _champions(scores: Sequence[float]) -> set[int]:
    best = max(scores)
    return {index for index, score in enumerate(scores) if score == best}
