"""What every strategy works on: the pool, the budget, and the two gates."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import fsum
from random import Random
from typing import Literal

from gepa_lsp.engine.briefing import Briefing, attempt, overall
from gepa_lsp.engine.events import Accepted, Lesson, Phase, Reason, Rejected, SearchEvent, Shortened, Step
from gepa_lsp.engine.frontier import Board, contests, objective_means
from gepa_lsp.engine.guards import Guards
from gepa_lsp.engine.meter import Meter
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.quoting import Quoter
from gepa_lsp.engine.reflection import Proposal, Reflector
from gepa_lsp.engine.task import Candidate, Outcome, Task

_ATTEMPTS_TOLD = 3


@dataclass(slots=True)
class Lineage:
    """A candidate with its parents in the pool, the lessons learnt since them, and its round-robin cursor."""

    texts: Candidate
    parents: tuple[int, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    cursor: int = 0
    # The texts that it was rewritten from, which may be those of a parent that never joined the pool.
    before: Candidate | None = None


class SearchState:
    def __init__(self, seed: Candidate, task: Task, options: Options, emit: Callable[[SearchEvent], None]) -> None:
        self.options, self.emit = options, emit
        self.train, self.val = range(task.size("train")), range(task.size("val"))
        self.rng = Random(options.seed)
        self.meter = Meter(task)
        self.quoter = Quoter(seed, task, options)
        self.guards = Guards(seed, task, options, self.quoter)
        self.reflector = Reflector(task, options, self.guards, self.quoter)
        self.board = Board()
        self.pool: list[Accepted] = []
        self.lineages: list[Lineage] = []
        self.iteration = 0
        # Reflections since the last one that was worth a metric call, and what was wrong with the latest.
        self.unusable = 0
        self.last_fault = ""
        # The latest rewrites that failed, in words, and every training row that some parent has failed.
        self.attempts: deque[str] = deque(maxlen=_ATTEMPTS_TOLD)
        self._failed: dict[int, None] = {}

    @property
    def best(self) -> Accepted:
        return self.pool[self.board.ranking[0]]

    def begin(self, phase: Phase) -> None:
        self.iteration += 1
        self.announce(phase)

    def announce(self, phase: Phase) -> None:
        self.emit(Step(self.iteration, phase))

    def select(self) -> int:
        return self.board.select(self.options.candidate_selection_strategy, self.rng)

    def passes(self, outcome: Outcome) -> bool:
        return outcome.error is None and outcome.score >= self.options.perfect_score

    def is_settled(self, outcome: Outcome) -> bool:
        """Whether a row has nothing to teach: it passes, or its request never reaches the model."""
        return outcome.denied or self.passes(outcome)

    def next_components(self, parent: Lineage, shown: Mapping[int, Outcome]) -> list[str]:
        """The components to rewrite. One that these rows never used has nothing to learn, and loses its turn."""
        names = list(parent.texts)
        turns = names[parent.cursor :] + names[: parent.cursor]
        used = [name for name in turns if any(outcome.traces.get(name) for outcome in shown.values())]
        if self.options.module_selector == "all" or not used:
            return used
        parent.cursor = (names.index(used[0]) + 1) % len(names)
        return used[:1]

    def briefing(self, parent: Candidate, gate: Collection[int], stale: Collection[int] = ()) -> Briefing:
        """For a rewrite that will be judged on the rows `gate`, which it therefore does not quote."""
        rows = list(self.meter.known(parent, "train"))
        outcomes = dict(zip(rows, self.meter.read(parent, "train", rows), strict=True))
        failures = {row: outcome for row, outcome in sorted(outcomes.items()) if not self.is_settled(outcome)}
        self._failed |= dict.fromkeys(failures)
        quoting: Sequence[int] = ()
        if self.quoter.most:
            quoted = self.quoter.split(self.quoter.component, parent[self.quoter.component])[1]
            new = (row for row, outcome in failures.items() if row not in gate and outcome.error is None)
            quoting = self.quoter.with_failures(quoted, new, self._failed)
        return Briefing(overall(failures.values(), len(rows)), tuple(self.attempts), stale, tuple(quoting))

    def screen(self, proposal: Proposal, child: Lineage, split: Literal["train", "val"], rows: Iterable[int]) -> bool:
        """Whether a proposal is worth running on these rows. Costs nothing."""
        for cut in proposal.cuts:
            self.emit(Shortened(self.iteration, cut))
        self.unusable += 1 + proposal.repairs
        twin = next((member.index for member in self.pool if member.texts == child.texts), None)
        if proposal.fault or not child.texts:
            self.reject(replace(child, texts={}), "unusable", proposal.fault)
        if not child.texts:
            return False
        if twin is not None:
            self.reject(child, "duplicate", f"The text is that of candidate {twin}.")
        elif breach := self.guards.breach(child.texts):
            self.reject(child, "guard", breach)
        else:
            if self.meter.unpaid(child.texts, split, rows) and not proposal.fault:
                self.unusable, self.last_fault = 0, ""
            return True
        return False

    def total(self, texts: Candidate, rows: Sequence[int]) -> float:
        return fsum(self.meter.scores(texts, "train", rows))

    def counting(self, parent: Candidate, child: Candidate, rows: Sequence[int]) -> list[int]:
        """A row that the child quotes cannot count in its favour, though it can against it."""
        quoted = self.quoter.quoted(child) | self.quoter.newly_answered(parent, child)
        return [row for row in rows if row not in quoted or self.total(child, [row]) < self.total(parent, [row])]

    def gain(self, parent: Candidate, child: Candidate, rows: Sequence[int]) -> float:
        rows = self.counting(parent, child, rows)
        return self.total(child, rows) - self.total(parent, rows)

    def gate(self, parent: Candidate, child: Lineage, rows: Sequence[int], ties: bool = False) -> bool:
        """Gate 1, on training rows that both have run. With `ties`, an equal score passes whatever the options say."""
        outcomes = self.meter.read(child.texts, "train", rows)
        if all(it.denied for it in outcomes) and not all(it.denied for it in self.meter.read(parent, "train", rows)):
            self.reject(child, "guard", f"The task model takes no request with this rewrite. {outcomes[0].error}")
            return False
        rows = self.counting(parent, child.texts, rows)
        before, after = self.total(parent, rows), self.total(child.texts, rows)
        ties = ties or self.options.acceptance_criterion == "improvement_or_equal"
        if after > before or (after == before and rows and ties):
            return True
        self.reject(child, "gate", f"It scored {after:g} on {len(rows)} training rows; its parent scored {before:g}.")
        return False

    async def validate(self, child: Lineage) -> None:
        """Gate 2: the whole validation set, then the pool and the frontier."""
        outcomes = await self.meter.run(child.texts, "val", self.val)
        scores = tuple(outcome.score for outcome in outcomes)
        self.board.add(contests(outcomes, self.options.frontier_type), fsum(scores) / len(scores))
        member = Accepted(
            index=len(self.pool),
            iteration=self.iteration,
            parents=child.parents,
            texts=dict(child.texts),
            scores=scores,
            metric_calls=self.meter.spent,
            frontier=self.board.frontier,
            objectives=objective_means(outcomes),
            lessons=child.lessons,
            undominated=tuple(self.board.weights()),
            quoted=tuple(sorted(self.quoter.quoted(child.texts))),
        )
        if child.parents and member.mean < (parent := self.pool[child.parents[0]]).mean:
            self._note(child, parent.texts, f"It scored {member.mean:.2f} on other rows, down from {parent.mean:.2f}.")
        self.pool.append(member)
        self.lineages.append(child)
        self.emit(member)

    def reject(self, child: Lineage, reason: Reason, detail: str) -> None:
        # A child with only new examples reaches the gate, but it is the reply that was at fault.
        if reason != "gate" or not self.last_fault:
            self.last_fault = detail
        if child.before and reason in ("gate", "guard"):
            self._note(child, child.before, detail)
        self.emit(Rejected(self.iteration, child.parents, dict(child.texts), reason, detail, child.lessons))

    def _note(self, child: Lineage, before: Candidate, result: str) -> None:
        self.attempts.append(attempt(self.quoter.bodies(before), self.quoter.bodies(child.texts), result))
