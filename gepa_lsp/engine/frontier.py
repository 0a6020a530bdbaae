"""The champions board, and who is picked from it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from random import Random
from statistics import fmean

from gepa_lsp.engine.task import Outcome

EXPLORATION = 0.1
TOP_K = 5


def objective_means(outcomes: Iterable[Outcome]) -> dict[str, float]:
    values = defaultdict(list)
    for outcome in outcomes:
        for name, value in outcome.objectives.items():
            values[name].append(value)
    return {name: fmean(values[name]) for name in sorted(values)}


def contests(outcomes: Sequence[Outcome], frontier_type: str) -> dict[Hashable, float]:
    """A candidate's score in each column of the board."""
    scores: dict[Hashable, float] = {}
    if frontier_type in ("instance", "hybrid"):
        scores.update((row, outcome.score) for row, outcome in enumerate(outcomes))
    if frontier_type in ("objective", "hybrid"):
        scores.update(objective_means(outcomes).items())
    if frontier_type == "cartesian":
        for row, outcome in enumerate(outcomes):
            scores.update(((row, name), value) for name, value in outcome.objectives.items())
    return scores


class Board:
    """Candidates are numbered in the order in which they are added."""

    def __init__(self) -> None:
        self.champions: dict[Hashable, set[int]] = {}
        self._records: dict[Hashable, float] = {}
        self._means: list[float] = []
        self._wins: list[set[Hashable]] = []

    def add(self, scores: Mapping[Hashable, float], mean: float) -> None:
        index = len(self._means)
        self._means.append(mean)
        self._wins.append(set())
        for contest, score in scores.items():
            if contest not in self._records or score > self._records[contest]:
                for beaten in self.champions.get(contest, ()):
                    self._wins[beaten].remove(contest)
                self._records[contest], self.champions[contest] = score, set()
            if score == self._records[contest]:
                self.champions[contest].add(index)
                self._wins[index].add(contest)

    @property
    def frontier(self) -> tuple[int, ...]:
        """Every champion of at least one contest."""
        return tuple(index for index, wins in enumerate(self._wins) if wins)

    @property
    def ranking(self) -> list[int]:
        """By mean, the earliest first on a tie."""
        return sorted(range(len(self._means)), key=lambda index: -self._means[index])

    def weights(self, top: int | None = None) -> dict[int, int]:
        """Wins of each champion whose wins no single other covers, among the `top` best means."""
        kept: list[int] = []
        # Only a set at least as large can cover another. Of equal sets, the ranking decides.
        for index in sorted(self.ranking[:top], key=lambda index: -len(self._wins[index])):
            if self._wins[index] and not any(self._wins[index] <= self._wins[other] for other in kept):
                kept.append(index)
        return {index: len(self._wins[index]) for index in sorted(kept)}

    def select(self, strategy: str, rng: Random) -> int:
        if strategy == "epsilon_greedy" and rng.random() < EXPLORATION:
            return rng.randrange(len(self._means))
        if strategy in ("pareto", "top_k_pareto"):
            weights = self.weights(TOP_K if strategy == "top_k_pareto" else None)
            if weights:
                return rng.choices(list(weights), list(weights.values()))[0]
        return self.ranking[0]
