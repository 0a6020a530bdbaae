"""What a model is, whoever serves it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

# {"role", "content"} as in the OpenAI API.
Message = Mapping[str, Any]
# Waits so many seconds.
Pause = Callable[[float], Awaitable[None]]
Role = Literal["task", "reflection", "judge"]


@dataclass(frozen=True, slots=True)
class ModelSpec:
    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    timeout: float | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """Journals store it. `cost` is in dollars, None if unknown. `too_long` means the request did not fit."""

    text: str
    finish: Literal["stop", "length", "refused", "too_long"] = "stop"
    reasoning: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None


class ModelError(Exception):
    """A call failed for good. The message names the cause and the next step, and holds no key."""


class SetupError(ModelError):
    """The model cannot be called as configured, and nothing was sent."""


class Model(Protocol):
    async def complete(self, messages: Sequence[Message], params: Mapping[str, Any]) -> Reply:
        """`params` are named as in the OpenAI API. Passing faults are retried; the rest raise `ModelError`."""

    def sent(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """Those of `params` that this model takes. `complete` leaves out the rest, so the caller should name them."""

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        """Dollars for a call of this size, or None if unknown."""
