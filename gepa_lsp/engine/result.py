"""What a search found, under the names that the `gepa` library uses."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from gepa_lsp.engine.events import Accepted, HeldOut
from gepa_lsp.engine.held_out import Comparison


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
    # The seed against the best candidate on the test set. None without one, or if the seed is the best.
    held_out: Comparison | None

    @classmethod
    def of(cls, pool: Sequence[Accepted], metric_calls: int, stop_reason: str, held_out: HeldOut | None = None) -> Self:
        columns = list(zip(*(member.scores for member in pool), strict=True))
        return cls(
            candidates=[dict(member.texts) for member in pool],
            parents=[[*member.parents] or [None] for member in pool],
            val_aggregate_scores=[member.mean for member in pool],
            val_subscores=[dict(enumerate(member.scores)) for member in pool],
            val_aggregate_subscores=[dict(member.objectives) for member in pool],
            per_val_instance_best_candidates={row: _champions(scores) for row, scores in enumerate(columns)},
            discovery_eval_counts=[member.metric_calls for member in pool],
            total_metric_calls=metric_calls,
            stop_reason=stop_reason,
            held_out=Comparison(held_out.before, held_out.after, held_out.low, held_out.high, held_out.verdict)
            if held_out
            else None,
        )

    @property
    def best_idx(self) -> int:
        """The highest validation mean; the earliest on a tie."""
        return self.val_aggregate_scores.index(max(self.val_aggregate_scores))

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
        return winner | asdict(self) | {"per_val_instance_best_candidates": champions}


def _champions(scores: Sequence[float]) -> set[int]:
    best = max(scores)
    return {index for index, score in enumerate(scores) if score == best}
