"""The processes that run a project's own code, and the modules of the project that they import."""

from contextlib import AsyncExitStack
from pathlib import Path

from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.meaning.record import edited_modules
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import Imported
from gepa_lsp.runs.frozen import relative
from gepa_lsp.runs.run import Run
from gepa_lsp.scorers.base import BrokenCode
from gepa_lsp.scorers.python import PythonScorer
from gepa_lsp.scorers.usercode import UserCode, find_python
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.settings import Function
from gepa_lsp.worker.models import RunFailed


class ProjectCode:
    """`scorers` are by name. `edited` says whether a module has changed since the run's stored scores were given."""

    def __init__(self, run: Run, project: Project, recorder: Recorder) -> None:
        self.scorers: dict[str | None, UserCode] = {}
        self.program: UserCode | None = None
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
        if program := project.settings.program:
            self.program = await start(program.function, program.timeout)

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
