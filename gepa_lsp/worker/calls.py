"""Every model call of a run: answered by the journal, else by the cache, else paid for within the slots."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self
from weakref import WeakValueDictionary

from gepa_lsp.models.base import Message, Model, ModelError, ModelSpec, Reply, SetupError
from gepa_lsp.models.open import close_models, open_model
from gepa_lsp.project.snapshot import ModelChoice, Project
from gepa_lsp.runs.events import Called, Notice, Role
from gepa_lsp.runs.frozen import STORE
from gepa_lsp.runs.recorder import Recorder
from gepa_lsp.runs.store import Run
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.worker.cache import ReplyCache
from gepa_lsp.worker.environment import Environment, redirect

# How long a failed run waits for replies that are already being paid for.
_DRAIN_SECONDS = 10


class RunFailed(Exception):
    """A model or scorer failed. The run stops, and can be resumed."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


class Calls:
    def __init__(self, run: Run, project: Project, recorder: Recorder, env: Environment) -> None:
        self._project, self._recorder, self._env = project, recorder, env
        self._cache = ReplyCache(run.root / STORE / "replies.sqlite", run.id, run.inputs.cache)
        self._slots = asyncio.Semaphore(project.options().concurrency)
        self._models: dict[tuple[Role, str | None], tuple[ModelChoice, Model]] = {}
        self._in_flight: set[asyncio.Task[Reply]] = set()
        self._same_request: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._failure: Exception | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._in_flight and kind is not asyncio.CancelledError:
                await asyncio.wait(self._in_flight, timeout=_DRAIN_SECONDS)
        finally:
            for call in self._in_flight:
                call.cancel()
            await asyncio.gather(*self._in_flight, return_exceptions=True)
            self._cache.close()
        await close_models()

    async def open(self, roles: Iterable[Role]) -> None:
        """Open every model first, so that a missing key is found before any other model is paid."""
        loop = asyncio.get_running_loop()

        def notify(message: str) -> None:
            loop.call_soon_threadsafe(self._notify, message)

        judged = any(scorer.type == "judge" for scorer in self._project.scorers)
        for role in (role for role in roles if role != "judge" or judged):
            for prompt in self._project.prompts if role == "task" else [None]:
                choice = self._project.model(role, prompt)
                spec = ModelSpec(choice.model, choice.api_base, choice.api_key_env, choice.timeout)
                self._notify(f"loading {choice.model}")
                try:
                    model = await asyncio.to_thread(open_model, spec, self._env.variables, notify)
                except SetupError as error:
                    raise BadInput([Problem(choice.file, choice.line, str(error))]) from error
                except ModelError as error:
                    raise RunFailed(Problem(choice.file, choice.line, str(error))) from error
                self._models[role, prompt] = choice, model

    def _notify(self, message: str) -> None:
        try:
            self._recorder.emit(Notice(self._env.hide(message)))
        except OSError as error:
            self._failure = error

    def models(self, role: Role) -> list[tuple[ModelChoice, Model]]:
        return [opened for (other, _), opened in self._models.items() if other == role]

    async def complete(
        self,
        key: str,
        role: Role,
        messages: Sequence[Message],
        *,
        prompt: str | None = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> Reply:
        """`key` places the call in the run. The user's settings override `defaults`."""
        choice, model = self._models[role, prompt]
        params = {**(defaults or {}), **choice.params}
        sent = json.dumps([choice.model, choice.api_base, messages, params], sort_keys=True, default=str)
        request = hashlib.sha256(sent.encode()).hexdigest()[:32]
        if reply := self._recorder.reply(key, request):
            return reply
        repeatable = model.sent(params).get("temperature") == 0
        # A server that the environment puts behind a model's name has replies of its own.
        address = redirect(choice)
        cached_as = hashlib.sha256(f"{address} {request}".encode()).hexdigest()[:32] if address else request

        async def pay() -> Reply:
            try:
                reply = await model.complete(messages, params)
                self._recorder.emit(Called(key, role, request, reply))
            except ModelError as error:
                self._failure = RunFailed(Problem(choice.file, choice.line, str(error)))
                raise self._failure from error
            except OSError as error:
                self._failure = error
                raise
            if repeatable and reply.finish != "too_long":
                self._cache.put(cached_as, reply)
            return reply

        # A twin of a request in flight waits for its reply instead of paying again.
        async with self._same_request.setdefault(request if repeatable else f"{key} {request}", asyncio.Lock()):
            if repeatable and (reply := self._cache.get(cached_as)):
                self._recorder.emit(Called(key, role, request, reply, cached=True))
                return reply
            await self._slots.acquire()
            if self._failure:
                self._slots.release()
                raise self._failure
            call = asyncio.create_task(pay())
            self._in_flight.add(call)
            call.add_done_callback(self._free_slot)
            # Another call's failure cancels this caller, but must not throw away a reply that is on its way.
            await asyncio.wait([call])
            return call.result()

    def _free_slot(self, call: asyncio.Task[Reply]) -> None:
        self._in_flight.discard(call)
        if not call.cancelled():
            # Its caller may be gone, and asyncio prints a traceback for an error that nobody has read.
            call.exception()
        self._slots.release()
