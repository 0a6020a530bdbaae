"""What a search takes over from earlier work, so that a replay repeats it and then goes on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from gepa_lsp.engine.events import Stopped

LimitValues = Mapping[str, int | float | None]
# A higher score, or a shorter text that scores no worse.
Aim = Literal["improve", "shorten"]


@dataclass(frozen=True, slots=True)
class Inherited:
    """A candidate that joins the pool without Gate 1, because it has passed it before."""

    texts: Mapping[str, str]
    parents: tuple[int, ...] = (0,)


@dataclass(frozen=True, slots=True)
class Past:
    # The limits that the run began with, then each looser set that a resume gave. The search ends under each in turn.
    legs: tuple[LimitValues, ...] = ({},)
    # How it has stopped so far. A replay cannot work out when a timeout or the like came.
    stops: tuple[Stopped, ...] = ()
    # The last iteration that it began.
    iteration: int = 0
    inherited: tuple[Inherited, ...] = ()
    # Metric calls that count against the budget although the replay does not make them.
    spent: int = 0
    aim: Aim = "improve"
