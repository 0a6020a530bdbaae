"""The shortest text that scores no worse than the seed on the validation set."""

from math import fsum

from gepa_lsp.engine.briefing import Briefing
from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.examples import lines_and_examples
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.reflection import Proposal
from gepa_lsp.engine.state import Lineage, SearchState
from gepa_lsp.engine.strategy import Plan, Strategy
from gepa_lsp.engine.task import Stop
from gepa_lsp.engine.winner import length, shortest

# The share of its length that a component is cut to: at first, and after each failure in a row.
_SHARES = (0.42, 0.42, 0.45, 0.7, 0.85)
# Once it has been cut, there is less to remove.
_SHARES_LATER = (0.7, 0.85)
_SHORTEST_WORTH_CUTTING = 60
# A version is given up halfway through validation if it is behind on this share of the rows so far.
_HOPELESS = 0.15


class Shorten(Strategy):
    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._failures: dict[str, int] = {}

    @staticmethod
    def plan(options: Options, train: int, val: int) -> Plan:
        rewrites = max(0, (options.max_metric_calls or 0) - val) // val
        return Plan(2 * val, rewrites, rewrites, 0, 2 * rewrites)

    @property
    def step_calls(self) -> int:
        return len(self._state.val)

    @property
    def exhausted(self) -> Stop | None:
        return None if self._next(shortest(self._state.pool)) else ("shortest", "There is no further cut to try.")

    async def iterate(self) -> bool:
        state = self._state
        parent = shortest(state.pool)
        if not (cut := self._next(parent)) or state.meter.left < len(state.val):
            return False
        name, share = cut
        state.begin("reflect")
        if state.options.reflection_style == "rules":
            proposal = self._without_lines(parent, name, share)
        else:
            limit, briefing = round(share * len(parent.texts[name])), Briefing(attempts=tuple(state.attempts))
            proposal = await state.reflector.shorten(f"{state.iteration}/{name}", parent.texts, name, limit, briefing)
        child = Lineage(proposal.texts, (parent.index,), before=parent.texts)
        if child.texts and length(child.texts) >= length(parent.texts):
            state.unusable += 1
            state.reject(child, "guard", "It is no shorter.")
        elif state.screen(proposal, child, "val", state.val):
            state.announce("validate")
            await self._validate(child)
        self._failures[name] = self._failures.get(name, 0) + 1 if shortest(state.pool) is parent else 0
        return True

    async def _validate(self, child: Lineage) -> None:
        state = self._state
        rows = state.val[::2]
        await state.meter.pay((child.texts, "val", rows))
        before, after = (fsum(state.meter.scores(texts, "val", rows)) for texts in (state.pool[0].texts, child.texts))
        if before - after > max(2, _HOPELESS * len(rows)):
            detail = f"It scored {after:g} on {len(rows)} validation rows, where the original scored {before:g}."
            state.reject(child, "gate", detail)
        else:
            await state.validate(child)

    def _next(self, parent: Accepted) -> tuple[str, float] | None:
        """The longest component that has cuts left to try, and the share of it to keep."""
        for name, text in sorted(parent.texts.items(), key=lambda item: -len(item[1])):
            shares = _SHARES_LATER if 2 * len(text) < len(self._state.pool[0].texts[name]) else _SHARES
            if len(text) >= _SHORTEST_WORTH_CUTTING and (failures := self._failures.get(name, 0)) < len(shares):
                return name, shares[failures]
        return None

    def _without_lines(self, parent: Accepted, name: str, share: float) -> Proposal:
        """For a model too small to rewrite: drop random lines, but never the first or one that a guard needs."""
        state, lines = self._state, dict(enumerate(lines_and_examples(parent.texts[name])))
        texts = parent.texts
        for number in state.rng.sample(range(1, len(lines)), len(lines) - 1):
            kept = {**parent.texts, name: "\n".join(line for at, line in lines.items() if at != number).strip()}
            if len(texts[name]) > share * len(parent.texts[name]) and not state.guards.breach(kept):
                texts = kept
                del lines[number]
        return Proposal(texts) if texts != parent.texts else Proposal({}, "No line can be removed.")
