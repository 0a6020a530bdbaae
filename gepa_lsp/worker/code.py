"""The processes that run a project's own code, and the modules of the project that they import."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from time import monotonic
from typing import Any

from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.meaning.record import edited_modules
from gepa_lsp.models.base import Reply
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Imported
from gepa_lsp.runs.frozen import relative
from gepa_lsp.runs.run import Run
from gepa_lsp.scorers.base import BrokenCode, RowError
from gepa_lsp.scorers.command import Command
from gepa_lsp.scorers.python import PythonScorer
from gepa_lsp.scorers.usercode import UserCode, find_python
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.settings import Function
from gepa_lsp.worker.models import RunFailed


class ProjectCode:
    """`scorers` are by name. `edited` says whether a module has changed since the run's stored scores were given."""

    def __init__(self, run: Run, project: Project, recorder: Recorder) -> None:
        self.scorers: dict[str | None, UserCode] = {}
        self.program: UserCode | None = None
        self._command: Command | None = None
        self._command_digests: dict[str, str] = {}
        # The latest input that the command worked on, and when it was started on that.
        self._worked: tuple[Mapping[str, Any], float] | None = None
        self._probing = asyncio.Lock()
        self._project, self._recorder, self._before = project, recorder, recorder.state
        self.edited = bool(edited_modules(run, self._before))
        self._modules = {} if self.edited else dict(self._before.modules)

    async def start(self, editor_python: str | None, stack: AsyncExitStack) -> None:
        """The processes end with `stack`."""
        project = self._project

        async def start(function: Function, timeout: float, python: str | None = None) -> UserCode:
            code, processes = project.code(function), project.options().concurrency
            python = find_python(python or project.python, editor_python, project.root)
            try:
                return await stack.enter_async_context(
                    UserCode(
                        python, code.path, code.name, code.source, timeout, project.root, processes, self._imported
                    )
                )
            except BrokenCode as error:
                raise RunFailed(Problem(code.path, error.line or 1, str(error))) from error

        for scorer in project.scorers:
            if isinstance(scorer, PythonScorer):
                self.scorers[scorer.name] = await start(scorer.function, scorer.timeout, scorer.python)
        if (program := project.settings.program) and program.function:
            self.program = await start(program.function, program.timeout)
        elif program:
            try:
                self._command = Command(project.command, project.root, program.timeout)
            except BrokenCode as error:
                raise RunFailed(Problem(*project.locate("program", "command"), str(error)), "refused") from error
            self._note_command_files()

    def command_request(self, given: Mapping[str, Any]) -> str:
        """A digest of all that is known to decide the command's output."""
        return hashlib.sha256(as_text([self._project.command, self._command_digests, given]).encode()).hexdigest()[:32]

    async def run_command(self, given: Mapping[str, Any]) -> Reply:
        """The trace is the reply's `reasoning`. A failure is the row's own only if another row still works."""
        assert self._command
        self._note_command_files()
        began = monotonic()
        try:
            output, trace = await self._command.run(given)
        except RowError as error:
            await self._probe(self._command, monotonic())
            return Reply("", "refused", cost=0.0, reason=str(error))
        self._worked = given, began
        return Reply(output, reasoning=trace, cost=0.0, seconds=round(monotonic() - began, 3))

    async def _probe(self, command: Command, failed_at: float) -> None:
        async with self._probing:
            if self._worked and self._worked[1] < failed_at:
                began = monotonic()
                try:
                    await command.run(self._worked[0])
                except RowError as error:
                    message = f"The command now fails even on a row that it worked on before: {error}"
                    raise RunFailed(Problem(*self._project.locate("program", "command"), message)) from error
                self._worked = self._worked[0], began

    def _note_command_files(self) -> None:
        """Not those that hold a prompt, since the user goes on typing there."""
        for path in self._project.command_paths:
            if path in self._project.sources and path not in self._project.prompt_sources and path.is_file():
                self._imported(path, digest := hashlib.sha256(path.read_bytes()).hexdigest())
                self._command_digests[relative(path, self._project.root)] = digest

    def _imported(self, path: Path, digest: str) -> None:
        name, started = relative(path, self._project.root), self._before.started
        if name not in self._modules:
            self._modules[name] = digest
            self._recorder.emit(Imported({name: digest}))
            # Format 1 stored no digests, so there the file's time has to tell.
            if started and started.format == 1 and not self._before.modules:
                self.edited |= path.stat().st_mtime > started.time
        elif self._modules[name] != digest:
            message = "This module changed during the run, and scores from before and after must not be mixed."
            raise RunFailed(Problem(path, 1, message))
