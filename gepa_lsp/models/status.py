"""The one line that says what a model keeps the user waiting for."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic

_REPEAT_SECONDS = 5.0
# A model that has answered before is more likely thinking than stuck.
_USUAL_SECONDS = 20.0


class Status:
    """`title` names the model and its host."""

    def __init__(self, title: str, timeout: float, notify: Callable[[str], None]) -> None:
        self._title, self._timeout, self._notify = title, timeout, notify
        self._calls, self._has_answered = 0, False
        self._quiet_since, self._troubled_since = 0.0, inf
        self._trouble = ""
        self._told_at: dict[str, float] = {}
        self._timer: asyncio.TimerHandle | None = None

    @property
    def troubled_for(self) -> float:
        """Seconds since the first fault that no reply has followed."""
        return max(0.0, monotonic() - self._troubled_since)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Around a call, with all its retries."""
        if not self._calls:
            self._quiet_since = monotonic()
            self._repeat_later()
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            if not self._calls and self._timer:
                self._timer.cancel()

    def answered(self) -> None:
        self._has_answered, self._quiet_since, self._troubled_since, self._trouble = True, monotonic(), inf, ""

    def troubled(self, trouble: str, lasting: bool) -> None:
        """`trouble` completes a sentence about the model. A `lasting` one is repeated, with its age, until a reply."""
        self._trouble, self._troubled_since = trouble * lasting, min(self._troubled_since, monotonic())
        self._has_answered, self._quiet_since = True, monotonic()
        if not lasting:
            self._notify(f"{self._title} {trouble}.")
        elif monotonic() - self._told_at.get(trouble, -inf) >= _REPEAT_SECONDS:
            self._tell()

    def _tell(self) -> None:
        self._told_at[self._trouble] = monotonic()
        self._notify(f"{self._title} {self._trouble} ({self.troubled_for:.0f} s so far).")

    def _repeat_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_REPEAT_SECONDS, self._repeat)

    def _repeat(self) -> None:
        self._repeat_later()
        quiet = monotonic() - self._quiet_since
        if self._trouble:
            self._tell()
        elif quiet >= (_USUAL_SECONDS if self._has_answered else _REPEAT_SECONDS - 1):
            self._notify(
                f"Waiting for {self._title}: no reply for {quiet:.0f} s, and `timeout` is {self._timeout:g} s. "
                "If it should be quicker, cancel and check the server and its address. No paid call is lost."
            )
