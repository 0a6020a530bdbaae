"""What a model is, whoever serves it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Literal, Protocol

# {"role", "content"} as in the OpenAI API.
Message = Mapping[str, Any]
# Settings, named as in the OpenAI API. One that is None is left to the provider.
Params = Mapping[str, Any]
# Waits so many seconds.
Pause = Callable[[float], Awaitable[None]]
Role = Literal["task", "reflection", "judge"]

LOCAL_PREFIX = "local/"
NOTHING: Params = MappingProxyType({})
GREEDY: Params = MappingProxyType({"temperature": 0})
# The cheapest request that shows whether a model can be called at all. JSON mode needs that word in it.
PROBE: Sequence[Message] = ({"role": "user", "content": "This only checks the connection. Reply with the JSON {}."},)


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """`base_model` is the listed model behind a name of the user's own, such as an Azure deployment's."""

    model: str
    api_base: str | None = None
    api_key_env: str | None = None
    timeout: float | None = None
    requests_per_minute: float | None = None
    base_model: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """Journals store it. `cost` is in dollars, None if unknown. `too_long` means the request did not fit.

    With a `reason`, the provider turned this request down, so `text` is no answer of the model's.
    """

    text: str
    finish: Literal["stop", "length", "refused", "too_long"] = "stop"
    reasoning: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    reason: str = ""
    # How long the request took, without any wait for its turn.
    seconds: float | None = field(default=None, compare=False)
    # Whether `text` is the JSON of the model's tool calls, in place of its words.
    called: bool = False

    @property
    def denial(self) -> str:
        """Why there is nothing to score, if there is not."""
        return self.reason or ("The request does not fit the model's context." if self.finish == "too_long" else "")

    def after(self, earlier: "Reply") -> "Reply":
        """Also billed for a call that was made on the way to it."""
        return replace(
            self,
            prompt_tokens=self.prompt_tokens + earlier.prompt_tokens,
            completion_tokens=self.completion_tokens + earlier.completion_tokens,
            cost=None if self.cost is None or earlier.cost is None else self.cost + earlier.cost,
        )


class ModelError(Exception):
    """A call failed for good. The message names the cause and the next step, and holds no key."""


class SetupError(ModelError):
    """The model cannot be called as configured, and nothing was sent."""


class Model(Protocol):
    async def complete(self, messages: Sequence[Message], params: Params, defaults: Params = NOTHING) -> Reply:
        """`params` are the user's. `defaults` are ours, and are left out wherever they would do harm.

        Passing faults are retried. One that concerns this request alone is a reply, and the rest raise `ModelError`.
        """

    def sent(self, params: Params) -> Params:
        """Those of `params` that this model takes. `complete` leaves out the rest, so the caller should name them."""
