"""Build a project's scorer, and start the processes that run its own code."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from gepa_lsp.project.config import Function, JudgeConfig, PythonConfig, RegexConfig, ScorerConfig
from gepa_lsp.project.snapshot import Project
from gepa_lsp.scorers.base import BrokenCode, Scorer
from gepa_lsp.scorers.json_fields import JsonFields
from gepa_lsp.scorers.judge import Judge
from gepa_lsp.scorers.length import Length
from gepa_lsp.scorers.matching import Contains, Exact, Regex
from gepa_lsp.scorers.number import Number
from gepa_lsp.scorers.python import PythonScorer
from gepa_lsp.scorers.similarity import Similarity
from gepa_lsp.scorers.usercode import UserCode, find_python
from gepa_lsp.scorers.weighted import Weighted
from gepa_lsp.text.problems import Problem
from gepa_lsp.worker.calls import RunFailed

_BUILT_IN: dict[str, Callable[..., Scorer]] = {
    "exact": Exact,
    "contains": Contains,
    "number": Number,
    "json": JsonFields,
    "similarity": Similarity,
    "length": Length,
}


async def open_scoring(
    project: Project, editor_python: str | None, stack: AsyncExitStack
) -> tuple[Scorer, UserCode | None]:
    """The scorer and the program, if there is one. Their processes end with `stack`."""

    async def start(function: Function, timeout: float, python: str | None = None) -> UserCode:
        code, processes = project.code(function), project.options().concurrency
        python = find_python(python or project.python, editor_python, project.root)
        try:
            return await stack.enter_async_context(
                UserCode(python, code.path, code.name, code.source, timeout, project.root, processes)
            )
        except BrokenCode as error:
            raise RunFailed(Problem(code.path, error.line or 1, str(error))) from error

    async def build(config: ScorerConfig) -> Scorer:
        if isinstance(config, PythonConfig):
            return PythonScorer(await start(config.function, config.timeout, config.python))
        if isinstance(config, JudgeConfig):
            return Judge(config.rubric, config.threshold)
        if isinstance(config, RegexConfig):
            return await stack.enter_async_context(Regex(config.pattern))
        return _BUILT_IN[config.type](**config.arguments)

    parts = [(config.name or config.type, config.weight, await build(config)) for config in project.scorers]
    scorer = Weighted(parts) if len(parts) > 1 else parts[0][2]
    program = project.settings.program
    return scorer, await start(program.function, program.timeout) if program else None
