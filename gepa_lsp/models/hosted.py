"""A model behind an HTTP API: its calls are paced, retried where that can help, and adapted to what it refuses."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from random import uniform
from time import monotonic

from gepa_lsp.models import keys
from gepa_lsp.models.base import NOTHING, PROBE, Message, ModelError, ModelSpec, Params, Pause, Reply
from gepa_lsp.models.client import Client
from gepa_lsp.models.faults import Fault, diagnose
from gepa_lsp.models.pace import Pace, Turn, backoff
from gepa_lsp.models.prefixes import Prefixes
from gepa_lsp.models.providers import Traits, tokens_in
from gepa_lsp.models.status import Status

# Past these the user is better served by a stopped run, which can be resumed: one wait, and a time with no reply.
_LONGEST_WAIT = 300.0
_PATIENCE = 600.0
_LONGEST_QUOTE = 700
# Our count of tokens is rough, so a request is held back only if it is this far past the context.
_SURELY_TOO_LONG = 1.5
# After so many refusals in a row, the account may be at fault and not the rows.
_SUSPICIOUS_REFUSALS = 4


class HostedModel:
    def __init__(
        self, spec: ModelSpec, env: Mapping[str, str], notify: Callable[[str], None], pause: Pause | None
    ) -> None:
        self._spec, self._env, self._pause = spec, env, pause or asyncio.sleep
        self._client, traits = Client(spec, env), Traits(spec, NOTHING)
        self.sent = self._client.sent
        self._title = f"{spec.model} at {traits.host}" if traits.host else spec.model
        self._pace = Pace(spec.requests_per_minute, self._pause)
        self._status = Status(self._title, self._client.timeout, notify)
        self._prefixes = Prefixes(traits)
        # What only its answers could tell: the defaults that do not suit it, and its name for the token limit.
        self._unsuited: set[str] = set()
        self._token_limit = "max_tokens"
        # The latest turn that got a reply, and the refusals since any did.
        self._last_answered, self._refusals = -1, 0
        self._probing = asyncio.Lock()

    async def complete(self, messages: Sequence[Message], params: Params, defaults: Params = NOTHING) -> Reply:
        traits = Traits(self._spec, params)
        certain = traits.is_surely_as_listed or traits.provider == "ollama"
        if certain and traits.context and (size := tokens_in(messages)) > _SURELY_TOO_LONG * traits.context:
            reason = f"The request has about {size:,.0f} tokens, and {self._spec.model} reads {traits.context:,}."
            return Reply("", "too_long", cost=0.0, reason=reason)
        with self._status.waiting():
            return await self._ask(messages, params, traits.usable(defaults))

    async def _ask(self, messages: Sequence[Message], params: Params, defaults: Params) -> Reply:
        # `extra` is what was paid for on the way to the reply.
        failures, doubted, extra = 0, False, Reply("", cost=0.0)
        while True:
            ours = {name: value for name, value in defaults.items() if name not in self._unsuited}
            settings, marking = dict(self.sent({**ours, **params})), self._prefixes.marking
            if "max_tokens" in settings:
                settings[self._token_limit] = settings.pop("max_tokens")
            turn, found = await self._attempt(messages, settings)
            wait = 0.0
            if isinstance(found, Reply):
                self._answered(turn)
                self._last_answered, self._refusals = max(self._last_answered, turn.number), 0
                if "max_tokens" not in ours or found.finish != "length" or found.text.strip():
                    return found.after(extra)
                # It spent our limit on reasoning, which its name did not give away.
                self._unsuited |= {"max_tokens", "stop"}
                extra = found.after(extra)
            elif found.kind == "unclear" and self._adapt(found, ours, settings, marking):
                pass
            elif found.kind in ("too_long", "refused", "unclear") and messages != PROBE:
                self._answered(turn)
                self._refusals += found.kind == "refused"
                unclear = found.kind == "unclear" and not doubted
                if unclear or self._refusals >= _SUSPICIOUS_REFUSALS:
                    extra = extra.after(await self._probe(turn, params, defaults))
                if not unclear:
                    return self._refusal(found).after(extra)
                # Others are answered. Only if it fails again is this request the cause.
                doubted = True
            else:
                failures += found.kind == "passing"
                wait = self._wait(found, turn, failures)
            await self._pause(wait)

    async def _attempt(self, messages: Sequence[Message], settings: Params) -> tuple[Turn, Reply | Fault]:
        async with self._prefixes.marked(messages) as marked:
            if marked is not messages:
                # It may have waited for another call, past a limit of the run.
                await self._pause(0)
            turn = await self._pace.turn()
            try:
                began = monotonic()
                reply = await self._client.call(marked, {**self._prefixes.settings(messages), **settings})
                return turn, replace(reply, seconds=round(monotonic() - began, 3))
            except Exception as error:
                return turn, diagnose(error, tokens_in(messages), keys.advice(self._spec, self._client.variable))

    def _answered(self, turn: Turn) -> None:
        self._pace.answered(turn)
        self._status.answered()

    def _adapt(self, fault: Fault, ours: Params, settings: Params, marking: bool) -> bool:
        """Whether the complaint was about a choice of ours, which is not made again."""
        if marking and re.search("cache_control|prompt_cache", fault.words):
            self._prefixes.give_up()
            return True
        if "max_tokens" in settings and "max_completion_tokens" in fault.words:
            self._token_limit = "max_completion_tokens"
            return True
        named = {name for name in ours if name in settings and re.search(rf"\b{name}", fault.words, re.IGNORECASE)}
        self._unsuited |= named | ({"max_tokens"} if "stop" in named else set())
        return bool(named)

    async def _probe(self, refused: Turn, params: Params, defaults: Params) -> Reply:
        """Raises `ModelError` if a plain request fails too, so that the settings or the account are at fault."""
        async with self._probing:
            if self._last_answered > refused.number:
                return Reply("", cost=0.0)
            await self._pause(0)
            return await self._ask(PROBE, params, defaults)

    def _refusal(self, fault: Fault) -> Reply:
        cause = "refused the request (HTTP 403)" if "403" in fault.cause else fault.cause
        reason = f"{self._spec.model} {cause}: {self._quoted(fault)}"
        return Reply("", "too_long" if fault.kind == "too_long" else "refused", cost=0.0, reason=reason)

    def _wait(self, fault: Fault, turn: Turn, failures: int) -> float:
        """Seconds until this request queues again. Raises `ModelError` if it is not to."""
        if fault.wait and fault.wait > _LONGEST_WAIT and fault.kind != "lasting":
            raise self._failure(fault, f", and asks for a wait of {fault.wait / 60:,.0f} minutes")
        if fault.kind in ("limited", "overloaded") and (waited := self._status.troubled_for) > _PATIENCE:
            raise self._failure(fault, f", and has been for {waited // 60:.0f} minutes")
        if fault.kind == "limited":
            self._status.troubled(f"{fault.cause}, so the run slows down to its pace", lasting=True)
            return self._pace.limited(turn, fault.wait)
        if fault.kind == "overloaded":
            self._status.troubled(
                f"{fault.cause}, so the run retries for up to {_PATIENCE / 60:.0f} minutes", lasting=True
            )
            self._pace.overloaded(turn, fault.wait)
            return 0.0
        if fault.kind != "passing" or failures >= fault.attempts:
            raise self._failure(fault, f", after {failures} attempts" if failures > 1 else "")
        # Spread, so that parallel calls do not return together.
        wait = (backoff(failures) if fault.wait is None else fault.wait) * uniform(1, 1.25)
        self._status.troubled(f"{fault.cause}; retry {failures} of {fault.attempts - 1} in {wait:.1f} s", lasting=False)
        return wait

    def _failure(self, fault: Fault, tried: str) -> ModelError:
        return ModelError(
            " ".join(
                filter(None, [f"{self._title} {fault.cause}{tried}.", fault.advice, f"Details: {self._quoted(fault)}"])
            )
        )

    def _quoted(self, fault: Fault) -> str:
        words = keys.redact(fault.words, self._client.key, self._env)
        # The end names the quota or the filter.
        half = _LONGEST_QUOTE // 2
        return words if len(words) <= _LONGEST_QUOTE else f"{words[:half]} … {words[-half:]}"
