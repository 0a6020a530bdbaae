"""Which run a command means when it names none. A later run that came to nothing hides no paid work."""

from collections.abc import Callable, Iterable

from gepa_lsp.meaning.gates import is_yardstick
from gepa_lsp.meaning.record import Record
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.store import find_run, list_runs
from gepa_lsp.text.problems import BadInput, Problem


def chosen(project: Project, run_id: str | None, choose: Callable[[Iterable[Record]], Record | None]) -> Record:
    """The run with this id, or else the optimization that `choose` picks. Raises BadInput."""
    if run_id:
        return Record.read(find_run(project, run_id))
    if record := choose(map(Record.read, list_runs(project, "optimize"))):
        return record
    message = "This prompt has not been optimized yet. Start with Optimize prompt, or `gepa-lsp optimize`."
    raise BadInput([Problem(*project.top, message)])


def to_report(project: Project, run_id: str | None) -> Record:
    """The run with this id, or else the latest. Raises BadInput."""
    if found := Record.read(find_run(project, run_id)) if run_id else latest(project, Record.read):
        return found
    message = "This prompt has no run to report on. Start with `gepa-lsp eval` or `gepa-lsp optimize`."
    raise BadInput([Problem(*project.top, message)])


def latest(project: Project, read: Callable[[Run], Record]) -> Record | None:
    """The newer of the optimization to show and the last evaluation. Raises BadInput."""
    search = to_show(map(read, list_runs(project, "optimize")))
    unfinished = None
    for run in list_runs(project, "evaluate"):
        if search and run.id < search.run.id:
            break
        if not (is_yardstick(run) or run.inputs.is_spot_check):
            if (record := read(run)).state.done:
                return record
            unfinished = unfinished or record
    return search or unfinished


def to_show(searches: Iterable[Record]) -> Record | None:
    """The newest that has a result, else that has scored its seed, else the newest. `searches` are newest first."""
    passed = []
    for record in searches:
        if has_result(record):
            return record
        passed.append(record)
    return next((record for record in passed if record.state.candidates), next(iter(passed), None))


def to_resume(searches: Iterable[Record]) -> Record | None:
    """The newest, unless it failed at once and the last one that got further is unfinished too."""
    newest = None
    for record in searches:
        newest = newest or record
        if has_paid_work(record):
            return newest if record.state.done else record
    return newest


def has_result(record: Record) -> bool:
    state = record.state
    return len(state.candidates) > 1 or (bool(state.candidates) and (state.done or record.running))


def has_paid_work(record: Record) -> bool:
    """A run that fails at its first reflection has paid for the seed, and that is not yet a search."""
    state = record.state
    failed = state.finished is not None and state.finished.status in ("failed", "refused")
    scored = not failed and any(usage.calls for role, usage in state.usage.items() if role != "reflection")
    return state.done or record.running or len(state.candidates) > 1 or state.reflected or scored
