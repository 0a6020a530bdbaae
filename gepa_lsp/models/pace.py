"""When a model's next request may start: at once, until the provider says that it is too soon.

A limit may be on requests or on tokens, over a second or a minute, and shared with other programs. So none is assumed.
The rate falls to what the provider has just been admitting, and grows again until it is refused.
"""

import asyncio
from collections import deque
from dataclasses import dataclass
from math import exp, inf
from time import monotonic

from gepa_lsp.models.base import Pause

_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 30.0
# What a refusal leaves of the rate, and what each reply adds. So about one request in twenty is refused.
_CUT = 0.95
_GAIN_PER_REPLY = 0.003
# Refusals close together mean that the rate is far too high.
_DEEP_CUT = 0.85
# With time alone the rate is e times higher after this long, and 55 times after twice as long.
_RECOVERY_SECONDS = 30.0
# Requests arrive less evenly than they leave, so the user's own figure gets a margin.
_MARGIN = 1.02
_REMEMBERED = 1000
# A request that left only this long before a refused one may yet be refused too.
_IN_TRANSIT = 0.1
# The first request loads the client. Others would gather behind it and leave together, so they wait for its reply.
_LOADING = 5.0
# How often a waiting request asks whether the run still wants it.
_LONGEST_PAUSE = 0.25


def backoff(failures: int) -> float:
    return min(_FIRST_WAIT * 2.0 ** min(failures - 1, 10), _LONGEST_BACKOFF)


@dataclass(slots=True)
class Turn:
    number: int
    time: float
    refused: bool = False


class Pace:
    def __init__(self, requests_per_minute: float | None, pause: Pause) -> None:
        self._most, self._pause = requests_per_minute / 60 / _MARGIN if requests_per_minute else inf, pause
        # Requests a second as of the last slowdown, the number of the first turn after that, and the replies since.
        self._rate, self._slowed_at, self._first_fresh, self._replies = inf, -inf, 0, 0
        self._turns: deque[Turn] = deque([Turn(-1, -inf, refused=True)], _REMEMBERED)
        self._closed_until = -inf
        # Waits since the last reply, and whether the provider was overloaded then.
        self._streak, self._overloaded = 0, False
        self._queue = asyncio.Lock()

    async def turn(self) -> Turn:
        """Requests leave in the order in which they came."""
        queued = self._queue.locked()
        async with self._queue:
            while (wait := self._next_start() - monotonic()) > 1e-6 or queued:
                await self._pause(min(max(wait, 0.0), _LONGEST_PAUSE))
                queued = False
            self._turns.append(turn := Turn(self._turns[-1].number + 1, monotonic()))
        return turn

    def answered(self, turn: Turn) -> None:
        self._replies += 1
        # A slow reply says nothing about a wait that began after it was admitted.
        if turn.number >= self._first_fresh:
            self._streak, self._overloaded = 0, False

    def limited(self, turn: Turn, asked: float | None) -> float:
        """Slow down. `asked` is the wait that the provider named. Returns what this request alone has to wait."""
        self._redate(turn)
        crowded = any(other.refused and other.number >= max(turn.number - 2, 0) for other in self._turns)
        alone, turn.refused = not crowded and (asked or 0.0) <= 1, True
        cut = _CUT if alone or asked is None else _DEEP_CUT
        rate = self._current_rate() * (cut if turn.number >= self._first_fresh else 1)
        if not alone:
            rate = min(rate, self._admitted_rate(turn.time + (asked or 0.0), asked is None))
            self._close(turn, asked)
        self._rate, self._slowed_at, self._replies = rate, monotonic(), 0
        self._first_fresh = self._turns[-1].number + 1
        return (_FIRST_WAIT if asked is None else asked) if alone else 0.0

    def overloaded(self, turn: Turn, asked: float | None) -> None:
        """Hold every request back. The rate stays, since an overload says nothing about it."""
        turn.refused = True
        self._close(turn, asked)
        self._overloaded, self._first_fresh = True, self._turns[-1].number + 1

    def _redate(self, refused: Turn) -> None:
        """At the first refusal, the client may have been loading until now. Then the requests have only just left."""
        if not self._first_fresh:
            delay = monotonic() - refused.time
            for turn in self._turns:
                turn.time = min(turn.time + delay, monotonic())

    def _close(self, turn: Turn, asked: float | None) -> None:
        fresh = turn.number >= self._first_fresh
        if fresh and turn.time >= self._closed_until:
            # Going by the turns since the last wait, since their replies may be slow to come.
            since = (other for other in self._turns if self._closed_until <= other.time < turn.time - _IN_TRANSIT)
            self._streak = 1 if any(not other.refused for other in since) else self._streak + 1
        self._streak = max(1, self._streak)
        # A provider that keeps asking for no wait at all must not be hammered.
        wait = backoff(self._streak) if asked is None else max(asked, backoff(self._streak - 3) * (self._streak > 3))
        if fresh or asked is not None or self._closed_until < turn.time:
            self._closed_until = max(self._closed_until, monotonic() + wait)

    def _next_start(self) -> float:
        # After an overload requests go singly until one is answered.
        rate = min(self._current_rate(), self._most, 1.0 if self._overloaded else inf)
        last = self._turns[-1]
        loading = self._most < inf and last.number == 0 and not (self._replies or last.refused)
        return max(self._closed_until, last.time + max(1 / rate, _LOADING * loading))

    def _current_rate(self) -> float:
        growth = _GAIN_PER_REPLY * self._replies + ((monotonic() - self._slowed_at) / _RECOVERY_SECONDS) ** 2
        return self._rate * exp(growth) if growth < 20 else inf

    def _admitted_rate(self, end: float, guessed: bool) -> float:
        """The highest rate over any stretch that ends when the wait does. One of those is the provider's window."""
        shortest = _FIRST_WAIT if guessed else 1e-3
        admitted = enumerate((turn for turn in reversed(self._turns) if not turn.refused and turn.time <= end), 1)
        return max((count / max(end - turn.time, shortest) for count, turn in admitted), default=1 / _FIRST_WAIT)
