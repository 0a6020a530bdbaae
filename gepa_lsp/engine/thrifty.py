"""GEPA that spends its calls on learning: reflection sees many failures, and generations share one validation."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, inf, sqrt

from gepa_lsp.engine.options import Options
from gepa_lsp.engine.reflection import Proposal
from gepa_lsp.engine.state import Lineage, SearchState
from gepa_lsp.engine.strategy import MINIBATCH, Plan, Strategy
from gepa_lsp.engine.task import Candidate, Outcome
from gepa_lsp.engine.together import together

_FAILURES_SHOWN = 20
_SIBLINGS = 2
# A round gives this part of its calls to each sibling's Gate 1, and at least two rows.
_GATE_PART = 6
# The calls in which the digest meets the seed. With fewer than the least, chance would decide.
_TRIAL_CALLS = 20
_FEWEST_TRIAL_CALLS = 14
# A digest is validated at once if so many validations still fit, or if it gains this much on each row of its gate.
_AMPLE_VALIDATIONS = 4
_CLEAR_GAIN = 0.3


class Thrifty(Strategy):
    """Follows one line of Gate 1 winners at a time. The newest of them waits for its validation."""

    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._wanted = self.plan(state.options, len(state.train), len(state.val)).examples_shown
        self._waiting: Lineage | None = None
        # The newest outcome on each training row, from any parent or winner.
        self._latest: dict[int, Outcome] = {}
        self._times_shown: Counter[int] = Counter()
        # The pool's size when a parent was last taken from it.
        self._members = 1
        # The proposal made from the labels, until it has met the seed, and the rows kept apart for that.
        self._digest: Proposal | None = None
        self._trial_rows: list[int] = []

    @staticmethod
    def plan(options: Options, train: int, val: int) -> Plan:
        cap, shown = options.max_metric_calls or 0, min(train, options.reflection_minibatch_size or _FAILURES_SHOWN)
        minimum, spare = 2 * val + _smallest_round(train), cap - val
        if cap < minimum:
            return Plan(minimum, 0, 0, shown)
        size = min(_round_size(cap, val), spare - val)
        rewrites = max(1, round(spare / (val + max(val, size))))
        rounds = max(1, round((spare - rewrites * val) / size))
        siblings = _split_round(size, train)[0]
        most = siblings * ceil((spare - val) / min(size // 2, siblings * train))
        digests = spare - val >= _FEWEST_TRIAL_CALLS
        return Plan(minimum, rewrites, rounds * siblings + digests, shown, most + digests)

    @property
    def step_calls(self) -> int:
        state, val = self._state, len(self._state.val)
        if self._digest:
            return _TRIAL_CALLS + val
        due = self._waiting is not None and state.meter.spent - state.pool[-1].metric_calls >= val
        return _round_size(state.meter.cap, val) + val * (1 + due)

    @property
    def owed_calls(self) -> int:
        return len(self._state.val) if self._waiting else 0

    async def settle(self) -> bool:
        state, child, self._waiting = self._state, self._waiting, None
        # A merge may have arrived at the same texts meanwhile.
        if child is None or any(member.texts == child.texts for member in state.pool):
            return False
        state.announce("validate")
        await state.validate(child)
        return True

    async def prepare(self, seed: Candidate) -> None:
        """Labels cost nothing to read, so the first proposal is made from all of them."""
        state = self._state
        cap = state.options.max_metric_calls
        if state.reflector.can_digest and (cap is None or cap - 2 * len(state.val) >= _FEWEST_TRIAL_CALLS):
            self._trial_rows = state.rng.sample(state.train, min(_TRIAL_CALLS // 2 + 1, (len(state.train) + 1) // 2))
            quoting = state.quoter.typical(self._trial_rows) if state.quoter.most else []
            self._digest = await state.reflector.digest("0.digest", seed, quoting)

    async def iterate(self) -> bool:
        state, meter, val = self._state, self._state.meter, len(self._state.val)
        if digest := self._digest:
            self._digest = None
            await self._try_digest(digest)
            return True
        size, room = _round_size(meter.cap, val), meter.left - val
        if room < max(_smallest_round(len(state.train)), size // 2 if self._waiting else 0):
            return False
        # Validation gets at most half of the calls, and never those of the last round.
        due = self._waiting is not None and meter.spent - state.pool[-1].metric_calls >= val and room >= val + size
        if due:
            room -= val
        if room < 1.5 * size:
            size = int(room)
        siblings, gate = _split_round(size, len(state.train))
        state.begin("minibatch")
        # Reflecting during a validation bets that the line will go on, so bet only while lines have been winning.
        if due and state.best is not state.pool[-1]:
            await self.settle()
            due = False

        # 1. Select a parent.
        parent, ancestors = self._select()

        # 2. Execute it until it has failed often enough. What the search for failures saves goes to the gate.
        gate += await self._probe(parent, size - siblings * gate) // siblings
        failures, others = self._sorted_rows(parent)
        if not failures:
            if len(others) == len(state.train):
                await self.settle()
            return True

        # Half of Gate 1 will ask what a child fixes, and half what it breaks.
        fixable = min(self._wanted, max(2, (gate + 1) // 2))
        if state.quoter.most:
            # The other failures are there to be quoted.
            fixable = min(fixable, (len(failures) + 1) // 2)
            # Mending a row that is quoted already would not count.
            fair = sorted(failures, key=state.quoter.quoted(parent.texts).__contains__)
            rows = [*fair[:fixable], *others][: min(gate, max(2 * fixable, 4))]
        else:
            rows = [*failures[:fixable], *others, *reversed(failures[fixable:])][:gate]

        # 3. Reflect, and 4. mutate, side by side.
        state.announce("reflect")
        drafts = await self._propose(parent, failures, rows, siblings, due)
        ancestors = (state.pool[-1].index,) if due else ancestors
        lessons = parent.lessons if parent is self._waiting else ()
        proposals = [
            (proposal, Lineage(proposal.texts, ancestors, lessons + proposal.lessons, cursor, parent.texts))
            for proposal, cursor in drafts
        ]

        # 5. Accept?
        children = [child for proposal, child in proposals if state.screen(proposal, child, "train", rows)]
        if due and state.best is not state.pool[-1]:
            for child in children:
                state.reject(child, "unvalidated", "It was not run, because its parent fell short in validation.")
        elif children:
            await self._gate(parent, children, rows)
        return True

    async def _try_digest(self, digest: Proposal) -> None:
        state, seed = self._state, self._state.lineages[0]
        child, calls = (
            Lineage(digest.texts, (0,), before=seed.texts),
            int(min(_TRIAL_CALLS, state.meter.left - len(state.val))),
        )
        state.begin("minibatch")
        if not state.screen(digest, child, "train", self._trial_rows):
            return
        probed = self._trial_rows[: calls // 2 + 1]
        await state.meter.pay((seed.texts, "train", probed))
        self._remember(seed)
        failures, others = self._sorted_rows(seed)
        rows = [*failures[: 2 * (calls - len(probed)) // 3], *others, *failures][: calls - len(probed)]
        rows = list(dict.fromkeys(rows))
        # A digest has read every label, so a tie on these few rows is more often chance than its true worth.
        await self._gate(seed, [child], rows, ties=True)
        clear = state.gain(seed.texts, child.texts, rows) >= _CLEAR_GAIN * len(rows) * (
            state.options.perfect_score or 1
        )
        # The user is waiting for a first result. And on real models a digest is often better than the children that
        # beat it at Gate 1, which would otherwise be validated in its place.
        if clear or state.meter.left >= _AMPLE_VALIDATIONS * len(state.val):
            await self.settle()

    def _select(self) -> tuple[Lineage, tuple[int, ...]]:
        """The head of the line, if it is waiting or has just become the best; else a draw from the frontier."""
        state = self._state
        if self._waiting:
            return self._waiting, self._waiting.parents
        new_best = len(state.pool) > self._members and state.best is state.pool[-1]
        self._members = len(state.pool)
        index = state.best.index if new_best else state.select()
        return state.lineages[index], (index,)

    async def _probe(self, parent: Lineage, allowance: int) -> int:
        """Run rows that nobody has run, then those that failed last time. Returns the calls not needed."""
        state = self._state
        known = state.meter.known(parent.texts, "train")
        rows = state.meter.unpaid(parent.texts, "train", state.rng.sample(state.train, len(state.train)))
        quoted = state.quoter.quoted(parent.texts)
        rows = [row for row in rows if row not in quoted] or rows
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
        self, parent: Lineage, failures: list[int], gate: Sequence[int], siblings: int, validate: bool
    ) -> list[tuple[Proposal, int]]:
        """Each proposal with its child's cursor. With `validate`, the parent is validated meanwhile."""
        state = self._state
        # Rows that earlier candidates failed are paid for already, and fill the request up.
        earlier = sorted(filter(self._fails, self._latest), key=self._times_shown.__getitem__)
        rows = list(dict.fromkeys([*failures, *earlier]))[: self._wanted]
        self._times_shown.update(rows)
        reflections, cursors = [], []
        briefing = state.briefing(parent.texts, gate, stale={*rows} - {*failures})
        for sibling in range(min(siblings, len(rows))):
            # Each leads with its own share of the rows, so even a model at temperature 0 writes two rewrites.
            shown = {row: self._latest[row] for row in rows[sibling::siblings] + rows}
            components = state.next_components(parent, shown)
            key = f"{state.iteration}.{sibling}"
            reflections.append(state.reflector.mutate(key, parent.texts, components, shown, briefing))
            cursors.append(parent.cursor)
        results = await together([*reflections, *([self._validate_meanwhile(parent, siblings)] if validate else [])])
        return [(proposal, cursor) for proposal, cursor in zip(results, cursors, strict=False) if proposal]

    async def _validate_meanwhile(self, parent: Lineage, siblings: int) -> None:
        state = self._state
        # A first wave leaves slots for the reflections, which must not queue behind the whole validation set.
        await state.meter.pay((parent.texts, "val", state.val[: max(1, state.options.concurrency - siblings)]))
        await self.settle()

    async def _gate(self, parent: Lineage, children: list[Lineage], rows: Sequence[int], ties: bool = False) -> None:
        """With `ties`, a child that improves some row needs only an equal score."""
        state = self._state

        def improves(child: Lineage) -> bool:
            fair = state.counting(parent.texts, child.texts, rows)
            return any(state.total(child.texts, [row]) > state.total(parent.texts, [row]) for row in fair)

        if len(children) > 1 and children[0].texts == children[1].texts:
            children.pop()
        state.announce("gate")
        await state.meter.pay(*((child.texts, "train", rows) for child in children))
        winners = [it for it in children if state.gate(parent.texts, it, rows, ties and improves(it))]
        if not winners:
            return
        head = max(winners, key=lambda child: state.gain(parent.texts, child.texts, rows))
        for passed in (self._waiting, *winners):
            if passed and passed is not head:
                detail = "It beat its parent on the sample, but a later rewrite was validated instead."
                state.reject(passed, "unvalidated", detail)
        self._waiting = head
        self._remember(head)

    def _remember(self, candidate: Lineage) -> None:
        rows = self._state.meter.known(candidate.texts, "train")
        self._latest.update(zip(rows, self._state.meter.read(candidate.texts, "train", rows), strict=True))

    def _fails(self, row: int) -> bool:
        return not self._state.is_settled(self._latest[row])

    def _teaches(self, outcome: Outcome) -> bool:
        return not (self._state.options.skip_perfect_score and self._state.is_settled(outcome))


def _smallest_round(train: int) -> int:
    return 2 * min(train, MINIBATCH)


def _round_size(cap: int | None, val: int) -> int:
    """Training calls in a round. By the square root, a larger budget buys both more rounds and surer ones."""
    spare = 10 * val if cap is None else max(0, cap - 2 * val)
    return max(2 * MINIBATCH, round(3 * sqrt(spare)))


def _split_round(size: int, train: int) -> tuple[int, int]:
    """How many proposals a round of this size makes, and on how many rows each is checked."""
    return _SIBLINGS if size >= 2 * _GATE_PART else 1, min(train, max(2, size // _GATE_PART))
