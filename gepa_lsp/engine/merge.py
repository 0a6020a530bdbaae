"""Crossing two specialists of the frontier."""

from collections.abc import Sequence
from itertools import chain, combinations, zip_longest
from math import fsum

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.reflection import Proposal
from gepa_lsp.engine.state import Lineage, SearchState

TEST_ROWS = 5


class Merger:
    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._tried: set[tuple[int, int]] = set()

    async def attempt(self, owed_calls: int) -> None:
        """Try one new pair, if merging is on, a pair qualifies and the budget has room beside `owed_calls`."""
        state, options = self._state, self._state.options
        if not options.use_merge or len(self._tried) >= options.max_merge_invocations:
            return
        # The better mean comes first in each pair.
        frontier = sorted(state.board.weights(), key=state.board.ranking.index)
        pairs = [pair for pair in combinations(frontier, 2) if pair not in self._tried and self._qualifies(*pair)]
        if not pairs or len(state.val) + owed_calls > state.meter.left:
            return
        pair = state.rng.choice(pairs)
        self._tried.add(pair)
        first, second = (state.pool[index] for index in pair)

        state.announce("merge")
        if len(first.texts) == 1:
            [name] = first.texts
            key = f"{state.iteration}/merge/{len(self._tried)}"
            proposal = await state.reflector.combine(key, name, first.texts[name], second.texts[name])
        else:
            proposal = Proposal(self._crossed(first, second))
        child = Lineage(proposal.texts, pair, cursor=state.lineages[first.index].cursor)
        rows = self._test_rows(first.scores, second.scores)
        if not state.screen(proposal, child, "val", rows):
            return

        await state.meter.pay((child.texts, "val", rows))
        score, *parents = (fsum(state.meter.scores(each.texts, "val", rows)) for each in (child, first, second))
        if score > max(parents):
            state.announce("validate")
            await state.validate(child)
        else:
            detail = (
                f"It scored {score:g} on {len(rows)} validation rows; its parents, {parents[0]:g} and {parents[1]:g}."
            )
            state.reject(child, "merge", detail)

    def _qualifies(self, one: int, other: int) -> bool:
        if one in self._ancestry(other) or other in self._ancestry(one):
            return False
        pool = self._state.pool
        if len(pool[one].texts) == 1:
            return True
        crossed = self._crossed(pool[one], pool[other])
        return all(member.texts != crossed for member in pool)

    def _ancestry(self, index: int) -> set[int]:
        found = {index}
        for member in reversed(self._state.pool):
            if member.index in found:
                found.update(member.parents)
        return found

    def _crossed(self, first: Accepted, second: Accepted) -> dict[str, str]:
        """Each component from whichever changed it since their last common ancestor; from `first` if both did."""
        ancestor = self._state.pool[max(self._ancestry(first.index) & self._ancestry(second.index))]
        return {
            name: second.texts[name] if text == ancestor.texts[name] else text for name, text in first.texts.items()
        }

    def _test_rows(self, first: Sequence[float], second: Sequence[float]) -> list[int]:
        """Rows where one parent is the stronger, from each in turn, and then rows where they tie."""
        rows = self._state.rng.sample(self._state.val, len(first))
        strengths = ([row for row in rows if a[row] > b[row]] for a, b in ((first, second), (second, first)))
        alternating = (row for row in chain(*zip_longest(*strengths)) if row is not None)
        return list(dict.fromkeys([*alternating, *rows]))[:TEST_ROWS]
