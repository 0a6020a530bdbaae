"""What a strategy is: how it spends a budget, and one step of it."""

from dataclasses import dataclass
from typing import Protocol

from gepa_lsp.engine.options import STRATEGIES, Options
from gepa_lsp.engine.state import SearchState
from gepa_lsp.engine.task import Candidate, Stop
from gepa_lsp.text.settings import declared

MINIBATCH = 3


@dataclass(frozen=True, slots=True)
class Plan:
    """What a budget buys, worked out before any call. Without a cap, `rewrites` and `reflections` are 0."""

    # The smallest cap that pays for the seed and one rewrite.
    minimum: int
    # How many rewrites the cap can validate, and about how many the reflection model is asked for.
    rewrites: int
    reflections: int
    # The most that one reflection reads.
    examples_shown: int
    # How many rewrites are asked for if none passes Gate 1, so that no call goes to validation.
    most_reflections: int = 0


class Strategy(Protocol):
    """Subclass it for the defaults, which suit a strategy that validates each winner at once."""

    def __init__(self, state: SearchState) -> None: ...

    @staticmethod
    def plan(options: Options, train: int, val: int) -> Plan: ...

    @property
    def step_calls(self) -> int:
        """The most metric calls that the next iteration makes, counting the validation of what it finds."""

    async def prepare(self, seed: Candidate) -> None:
        """Work that needs no metric call, and goes on while the seed is being scored. It emits nothing."""
        return

    async def iterate(self) -> bool:
        """One iteration. False, with nothing spent, if it does not fit the budget."""

    @property
    def exhausted(self) -> Stop | None:
        """Why `iterate` has nothing left to try, if that is not for lack of budget."""
        return None

    @property
    def owed_calls(self) -> int:
        """The metric calls that `settle` would make. The budget keeps room for them."""
        return 0

    async def settle(self) -> bool:
        """Finish work that was put off, because the search is about to stop. False if there is none."""
        return False


def strategy_of(options: Options) -> type[Strategy]:
    strategy: type[Strategy] = declared("gepa_lsp.engine", STRATEGIES[options.strategy])
    return strategy


def plan(options: Options, train: int, val: int) -> Plan:
    """Both sets must have rows."""
    return strategy_of(options).plan(options, train, val)
