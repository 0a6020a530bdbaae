"""A project's models, opened and called through the executor."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gepa_lsp.execution.calls import Calls
from gepa_lsp.models.base import Message, Model, ModelError, ModelSpec, Reply, Role, SetupError
from gepa_lsp.models.open import open_model
from gepa_lsp.project.snapshot import ModelChoice, Project
from gepa_lsp.runs.events import Notice
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.worker.environment import Environment, redirect


class RunFailed(Exception):
    """A model or scorer failed. The run stops, and can be resumed."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem


class Models:
    def __init__(self, project: Project, calls: Calls, env: Environment) -> None:
        self._project, self._calls, self._env = project, calls, env
        self._models: dict[tuple[Role, str | None], tuple[ModelChoice, Model]] = {}

    async def open(self, roles: Iterable[Role]) -> None:
        """Open every model first, so that a missing key is found before any other model is paid."""
        loop = asyncio.get_running_loop()

        def notify(message: str) -> None:
            loop.call_soon_threadsafe(self._notify, message)

        for role in (role for role in roles if role != "judge" or self._project.judged):
            for prompt in self._project.prompts if role == "task" else [None]:
                choice = self._project.model(role, prompt)
                spec = ModelSpec(choice.model, choice.api_base, choice.api_key_env, choice.timeout)
                self._notify(f"loading {choice.model}")
                try:
                    model = await asyncio.to_thread(open_model, spec, self._env.variables, notify, self._calls.pause)
                except SetupError as error:
                    raise BadInput([Problem(choice.file, choice.line, str(error))]) from error
                except ModelError as error:
                    raise RunFailed(Problem(choice.file, choice.line, str(error))) from error
                self._models[role, prompt] = choice, model

    def in_role(self, role: Role) -> list[tuple[ModelChoice, Model]]:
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
        request = _digest(json.dumps([choice.model, choice.api_base, messages, params], sort_keys=True, default=str))
        # A server that the environment puts behind a model's name has replies of its own.
        cached_as = _digest(f"{address} {request}") if (address := redirect(choice)) else request

        async def send() -> Reply:
            try:
                return await model.complete(messages, params)
            except ModelError as error:
                raise RunFailed(Problem(choice.file, choice.line, str(error))) from error

        return await self._calls.complete(key, role, request, send, cached_as if repeatable(model, params) else None)

    def _notify(self, message: str) -> None:
        try:
            self._calls.recorder.emit(Notice(self._env.hide(message)))
        except OSError as error:
            self._calls.failure = error


def repeatable(model: Model, params: Mapping[str, Any]) -> bool:
    """Whether a reply may stand in for the next one to the same request."""
    return model.sent(params).get("temperature") == 0


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
