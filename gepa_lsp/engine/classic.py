"""GEPA as specified: one minibatch, one reflection and at most one validation in each iteration."""

from gepa_lsp.engine.options import Options
from gepa_lsp.engine.state import Lineage, SearchState
from gepa_lsp.engine.strategy import MINIBATCH, Plan, Strategy


class Classic(Strategy):
    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._size = self.plan(state.options, len(state.train), len(state.val)).examples_shown
        self._epoch: list[int] = []

    @staticmethod
    def plan(options: Options, train: int, val: int) -> Plan:
        size = min(train, options.reflection_minibatch_size or MINIBATCH)
        step, spare = 2 * size, max(0, (options.max_metric_calls or 0) - val)
        # A parent runs each training row only once, so on a plateau an iteration soon costs half as much.
        most = max(0, spare - val - min(train, (spare - val) // 2)) // size
        # About every second proposal passes Gate 1.
        return Plan(2 * val + step, spare // (step + val), 2 * spare // (2 * step + val), size, most)

    @property
    def step_calls(self) -> int:
        return 2 * self._size + len(self._state.val)

    async def iterate(self) -> bool:
        state, meter = self._state, self._state.meter

        # 1. Select a parent.
        index = state.select()
        parent = state.lineages[index]

        # 2. Execute it on a minibatch.
        rows = self._minibatch()
        if len(meter.unpaid(parent.texts, "train", rows)) + len(rows) + len(state.val) > meter.left:
            return False
        state.begin("minibatch")
        shown = dict(zip(rows, await meter.run(parent.texts, "train", rows), strict=True))
        if state.options.skip_perfect_score and all(map(state.is_settled, shown.values())):
            return True

        # 3. Reflect on the traces, and 4. mutate.
        state.announce("reflect")
        components = state.next_components(parent, shown)
        briefing = state.briefing(parent.texts, rows)
        proposal = await state.reflector.mutate(str(state.iteration), parent.texts, components, shown, briefing)
        child = Lineage(proposal.texts, (index,), proposal.lessons, parent.cursor, parent.texts)
        if not state.screen(proposal, child, "train", rows):
            return True

        # 5. Accept? First on the same minibatch, then on the whole validation set.
        state.announce("gate")
        await meter.pay((child.texts, "train", rows))
        if state.gate(parent.texts, child, rows):
            state.announce("validate")
            await state.validate(child)
        return True

    def _minibatch(self) -> list[int]:
        """The next rows of a shuffled epoch. Its last minibatch is filled up with other rows."""
        state = self._state
        if not self._epoch:
            self._epoch = state.rng.sample(state.train, len(state.train))
        rows = [self._epoch.pop() for _ in range(min(self._size, len(self._epoch)))]
        if missing := self._size - len(rows):
            rows += state.rng.sample([row for row in state.train if row not in rows], missing)
        return rows
