"""A project's models, opened and called through the executor."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Collection, Sequence

from gepa_lsp.execution.calls import Calls
from gepa_lsp.execution.reach import in_doubt, reach
from gepa_lsp.models.base import NOTHING, PROBE, Message, Model, ModelError, ModelSpec, Params, Reply, Role, SetupError
from gepa_lsp.models.open import open_model
from gepa_lsp.models.providers import redirect
from gepa_lsp.project.roles import ModelChoice
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Called, Notice, Status
from gepa_lsp.text.problems import Problem
from gepa_lsp.worker.environment import Environment


class RunFailed(Exception):
    """A model or scorer failed, or a model cannot be called as it is set up. The run stops."""

    def __init__(self, problem: Problem, status: Status = "failed") -> None:
        super().__init__(problem.message)
        self.problem, self.status = problem, status


class Models:
    """They are opened when the first call has to be paid for, so a run that the cache answers loads none."""

    def __init__(self, project: Project, roles: Collection[Role], calls: Calls, env: Environment) -> None:
        self.choices = {use: choice for use, choice in project.models().items() if use[0] in roles}
        self.when_open: Callable[[], None] = lambda: None
        self._calls, self._env = calls, env
        # Roles with the same model share it, and with it the provider's pace.
        self._models: dict[ModelSpec, Model] = {}
        self._opening: asyncio.Future[None] | None = None

    async def open(self) -> None:
        """All at once, so that a missing key is found before any other model is paid."""
        self._opening = self._opening or asyncio.ensure_future(self._open())
        await self._opening

    def sent(self, choice: ModelChoice, params: Params) -> Params:
        """Once they are open."""
        return self._models[choice.spec].sent(params)

    async def check_reflection(self) -> None:
        """The task model's first call, and the judge's, show at once whether those can be called."""
        choice = self.choices["reflection", None]
        if in_doubt(choice.spec, (it.spec for (role, _), it in self.choices.items() if role != "reflection")):
            await reach(self._calls, lambda: self._send(choice, PROBE, NOTHING))

    async def complete(
        self,
        key: str,
        role: Role,
        messages: Sequence[Message],
        *,
        defaults: Params = NOTHING,
        repeat: int = 0,
        choice: ModelChoice | None = None,
    ) -> Reply:
        """`key` places the call in the run. `repeat` counts the same requests that its row has made before.

        `choice` is the task model with a candidate's own tools and schema.
        """
        choice = choice or self.choices[role, None]
        defaults = {**defaults, **choice.defaults}
        cached_as = request = _request(choice, messages, defaults)
        if address := redirect(choice.spec):
            # A server that the environment puts behind a model's name has replies of its own.
            cached_as = _digest(f"{address} {request}")
        if repeat and choice.settings.get("temperature") != 0:
            # A program that asks again wants another sample.
            cached_as = _digest(f"{repeat} {cached_as}")
        return await self._calls.complete(
            key, role, request, lambda: self._send(choice, messages, defaults), cached_as if choice.repeatable else None
        )

    async def stand_in(self, key: str, request: str, run: Callable[[], Awaitable[Reply]]) -> Reply:
        """Work that takes the task model's place, with a call's slot, limits and line in the journal."""

        async def send() -> Reply:
            await self.open()
            return await run()

        return await self._calls.complete(key, "task", request, send)

    def recall(
        self, key: str, choice: ModelChoice, messages: Sequence[Message], stored: Sequence[Called], lone: bool
    ) -> Reply | None:
        """An earlier run's reply to this request, from among its row's. A `lone` request needs no telling apart."""
        request, repeat = _request(choice, messages, choice.defaults), key.rpartition("/")[2]
        found = [it for it in stored if lone or (it.request == request and it.key.rpartition("/")[2] == repeat)]
        if found and not self._calls.recorder.reply(key, request):
            self._calls.recorder.emit(Called(key, "task", request, found[-1].reply, cached=True))
        return found[-1].reply if found else None

    async def _send(self, choice: ModelChoice, messages: Sequence[Message], defaults: Params) -> Reply:
        await self.open()
        try:
            return await self._models[choice.spec].complete(messages, choice.params, defaults)
        except ModelError as error:
            message = str(error)
            for name, source in self._env.sources.items():
                message = message.replace(f"key in {name}.", f"key in {name}, which {source}.")
            raise RunFailed(Problem(choice.file, choice.line, message)) from error

    async def _open(self) -> None:
        loop = asyncio.get_running_loop()

        def notify(message: str) -> None:
            loop.call_soon_threadsafe(self._notify, message)

        for choice in (choice for choice in self.choices.values() if choice.spec not in self._models):
            self._notify(f"loading {choice.model}")
            try:
                model = await asyncio.to_thread(open_model, choice.spec, self._env.variables, notify, self._calls.pause)
            except ModelError as error:
                status: Status = "refused" if isinstance(error, SetupError) else "failed"
                raise RunFailed(Problem(choice.file, choice.line, str(error)), status) from error
            self._models[choice.spec] = model
        self._notify("")
        self.when_open()

    def _notify(self, message: str) -> None:
        try:
            self._calls.recorder.emit(Notice(self._env.hide(message)))
        except OSError as error:
            self._calls.failure = error


def _request(choice: ModelChoice, messages: Sequence[Message], defaults: Params) -> str:
    asked = [choice.model, choice.api_base, messages, {**defaults, **choice.params}]
    return _digest(json.dumps(asked, sort_keys=True, default=str))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
