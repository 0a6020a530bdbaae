"""GEPA that spends its calls on learning: reflection sees many failures, and generations share one validation."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from gepa_lsp.engine.budget import minibatch_size, round_size, smallest_round, split_round
from gepa_lsp.engine.reflection import Proposal
from gepa_lsp.engine.state import Lineage, SearchState
from gepa_lsp.engine.task import Outcome
from gepa_lsp.engine.together import together


class Thrifty:
    """Follows one line of Gate 1 winners at a time. Its head is `state.waiting`, whose validation is set aside."""

    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._wanted = minibatch_size(state.options, len(state.train))
        # The newest outcome on each training row, from any parent or winner.
        self._latest: dict[int, Outcome] = {}
        self._times_shown: Counter[int] = Counter()
        # The pool's size when a parent was last taken from it.
        self._members = 1

    async def iterate(self) -> bool:
        """One round. False, with nothing spent, if too little is left for one."""
        state, meter, val = self._state, self._state.meter, len(self._state.val)
        size, room = round_size(meter.cap, val), meter.left - val
        if room < max(smallest_round(len(state.train)), size // 2 if state.waiting else 0):
            return False
        # Validation gets at most half of the calls, and never those of the last round.
        due = state.waiting is not None and meter.spent - state.pool[-1].metric_calls >= val and room >= val + size
        if due:
            room -= val
        if room < 1.5 * size:
            size = int(room)
        siblings, gate = split_round(size, len(state.train))
        state.begin("minibatch")
        # Reflecting during a validation bets that the line will go on, so bet only while lines have been winning.
        if due and state.best is not state.pool[-1]:
            await state.settle()
            due = False

        # 1. Select a parent.
        parent, ancestors = self._select()

        # 2. Execute it until it has failed often enough. What the search for failures saves goes to the gate.
        gate += await self._probe(parent, size - siblings * gate) // siblings
        failures, others = self._sorted_rows(parent)
        if not failures:
            if len(others) == len(state.train):
                await state.settle()
            return True

        # 3. Reflect, and 4. mutate, side by side.
        state.announce("reflect")
        drafts = await self._propose(parent, failures, siblings, due)
        ancestors = (state.pool[-1].index,) if due else ancestors
        lessons = parent.lessons if parent is state.waiting else ()
        proposals = [
            (proposal, Lineage(proposal.texts, ancestors, lessons + proposal.lessons, cursor))
            for proposal, cursor in drafts
        ]

        # 5. Accept? Half of Gate 1 asks what a child fixes, and half what it breaks.
        fixable = min(self._wanted, max(2, (gate + 1) // 2))
        rows = [*failures[:fixable], *others, *reversed(failures[fixable:])][:gate]
        children = [child for proposal, child in proposals if state.screen(proposal, child, "train", rows)]
        if due and state.best is not state.pool[-1]:
            for child in children:
                state.reject(child, "unvalidated", "It was not run, because its parent fell short in validation.")
        elif children:
            await self._gate(parent, children, rows)
        return True

    def _select(self) -> tuple[Lineage, tuple[int, ...]]:
        """The head of the line, if it is waiting or has just become the best; else a draw from the frontier."""
        state = self._state
        if state.waiting:
            return state.waiting, state.waiting.parents
        new_best = len(state.pool) > self._members and state.best is state.pool[-1]
        self._members = len(state.pool)
        index = state.best.index if new_best else state.select()
        return state.lineages[index], (index,)

    async def _probe(self, parent: Lineage, allowance: int) -> int:
        """Run rows that nobody has run, then those that failed last time. Returns the calls not needed."""
        state = self._state
        known = state.meter.known(parent.texts, "train")
        rows = state.meter.unpaid(parent.texts, "train", state.rng.sample(state.train, len(state.train)))
        rows.sort(key=lambda row: (1, not self._fails(row), self._times_shown[row]) if row in self._latest else (0,))
        while rows and allowance and (missing := self._wanted - sum(map(self._teaches, known.values()))) > 0:
            count = min(allowance, len(rows), max(missing, allowance // 2))
            await state.meter.pay((parent.texts, "train", rows[:count]))
            rows, allowance = rows[count:], allowance - count
        self._remember(parent)
        return allowance

    def _sorted_rows(self, parent: Lineage) -> tuple[list[int], list[int]]:
        """The rows that the parent has run: its failures, the least shown and lowest first, and the others."""
        state = self._state
        rows = list(state.meter.known(parent.texts, "train"))
        state.rng.shuffle(rows)
        rows.sort(key=lambda row: (self._times_shown[row] if self._fails(row) else inf, self._latest[row].score))
        count = sum(self._teaches(self._latest[row]) for row in rows)
        return rows[:count], rows[count:]

    async def _propose(
        self, parent: Lineage, failures: list[int], siblings: int, validate: bool
    ) -> list[tuple[Proposal, int]]:
        """Each proposal with its child's cursor. With `validate`, the parent is validated meanwhile."""
        state = self._state
        # Rows that earlier candidates failed are paid for already, and fill the request up.
        earlier = sorted(filter(self._fails, self._latest), key=self._times_shown.__getitem__)
        rows = list(dict.fromkeys([*failures, *earlier]))[: self._wanted]
        self._times_shown.update(rows)
        reflections, cursors = [], []
        for sibling in range(min(siblings, len(rows))):
            # Each leads with its own share of the rows, so even a model at temperature 0 writes two rewrites.
            shown = {row: self._latest[row] for row in rows[sibling::siblings] + rows}
            components = state.next_components(parent, shown)
            reflections.append(state.reflector.mutate(f"{state.iteration}.{sibling}", parent.texts, components, shown))
            cursors.append(parent.cursor)
        results = await together([*reflections, *([self._validate_meanwhile(parent, siblings)] if validate else [])])
        return [(proposal, cursor) for proposal, cursor in zip(results, cursors, strict=False) if proposal]

    async def _validate_meanwhile(self, parent: Lineage, siblings: int) -> None:
        state = self._state
        # A first wave leaves slots for the reflections, which must not queue behind the whole validation set.
        await state.meter.pay((parent.texts, "val", state.val[: max(1, state.options.concurrency - siblings)]))
        await state.settle()

    async def _gate(self, parent: Lineage, children: list[Lineage], rows: Sequence[int]) -> None:
        state = self._state
        if len(children) > 1 and children[0].texts == children[1].texts:
            children.pop()
        state.announce("gate")
        await state.meter.pay(*((child.texts, "train", rows) for child in children))
        winners = [child for child in children if state.gate(parent.texts, child, rows)]
        if not winners:
            return
        head = max(winners, key=lambda child: state.total(child.texts, rows))
        for passed in (state.waiting, *winners):
            if passed and passed is not head:
                state.reject(passed, "unvalidated", "It passed Gate 1, then gave way to a rewrite that did no worse.")
        state.waiting = head
        self._remember(head)

    def _remember(self, candidate: Lineage) -> None:
        rows = self._state.meter.known(candidate.texts, "train")
        self._latest.update(zip(rows, self._state.meter.read(candidate.texts, "train", rows), strict=True))

    def _fails(self, row: int) -> bool:
        return not self._state.passes(self._latest[row])

    def _teaches(self, outcome: Outcome) -> bool:
        return not (self._state.options.skip_perfect_score and self._state.passes(outcome))
