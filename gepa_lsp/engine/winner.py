"""Which candidate a search ends with. Length is a cost, which the user pays on every call."""

from collections.abc import Sequence

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate

# Means that are equal but for the rounding of floats.
_PLACES = 10


def length(texts: Candidate) -> int:
    return sum(map(len, texts.values()))


def by_score(pool: Sequence[Accepted]) -> list[Accepted]:
    """The highest mean first. On a tie the seed comes first, since nothing has beaten it, and then the shorter."""
    return sorted(pool, key=lambda it: (-it.mean, it.index > 0, length(it.texts)))


def by_length(pool: Sequence[Accepted]) -> list[Accepted]:
    """Those that score no worse than the seed, the shortest first, and then the others by score."""
    good = [it for it in pool if round(it.mean - pool[0].mean, _PLACES) >= 0]
    return [*sorted(good, key=lambda it: length(it.texts)), *(it for it in by_score(pool) if it not in good)]


def shortest(pool: Sequence[Accepted]) -> Accepted:
    return by_length(pool)[0]
