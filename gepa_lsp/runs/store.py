"""The runs under `.gepa/`: making, finding and deleting them."""

import json
import shutil
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from gepa_lsp.engine.options import LIMITS
from gepa_lsp.engine.past import Aim, Inherited
from gepa_lsp.engine.search import ENGINE_VERSION
from gepa_lsp.engine.task import Split
from gepa_lsp.project.columns import is_draft
from gepa_lsp.project.files import Files
from gepa_lsp.project.readiness import Kind
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import FORMAT, Started
from gepa_lsp.runs.frozen import STORE, freeze, relative
from gepa_lsp.runs.identity import home_of, homes, orphans, settle
from gepa_lsp.runs.journal import Writer, skim
from gepa_lsp.runs.run import Inputs, Run, runs_in
from gepa_lsp.text.problems import BadInput, Problem


class NoSuchRun(BadInput):
    pass


def _unreviewed(project: Project) -> int:
    rows = (*project.splits["train"], *project.splits["val"])
    return len({it.identity for it in rows if is_draft(it.row)})


def create_run(
    project: Project,
    files: Files,
    kind: Kind,
    *,
    splits: Sequence[Split] | None = None,
    max_metric_calls: int | None = None,
    inherited: Sequence[Inherited] = (),
    aim: Aim = "improve",
    earlier: Files | None = None,
    **request: Any,
) -> Run:
    """Blocks while it copies the inputs. `splits` are for an evaluation, and `request` are fields of `Inputs`."""
    if problems := project.blockers(kind, splits=splits, max_metric_calls=max_metric_calls):
        raise BadInput(problems)
    settings, root, run = project.settings.optimize, project.root, None
    cap = (max_metric_calls or settings.max_metric_calls) if kind == "optimize" else None
    limits = {name: getattr(settings, name) for name in LIMITS} | {"max_metric_calls": cap} if cap else {}
    try:
        with _lock(root):
            run = _new_run(project, kind)
            inputs = Inputs(
                prompt=relative(project.path, root),
                origin=str(root),
                model=project.other_model,
                plain_rows=False,
                splits=tuple(splits or project.eval_splits),
                earlier=freeze(project.earlier_reads, earlier, root) if earlier else None,
                **dict(freeze(project.reads, files, root)),
                **request,
            )
            (run.folder / "inputs.json").write_text(json.dumps(inputs.model_dump(), indent=1), encoding="utf-8")
            with Writer(run.journal) as writer:
                seed, now = dict(project.seed), time.time()
                drafts = _unreviewed(project) if kind == "optimize" else 0
                writer.append(
                    Started(FORMAT, ENGINE_VERSION, kind, now, seed, cap, limits, tuple(inherited), aim, drafts)
                )
    except OSError as error:
        if run:
            shutil.rmtree(run.folder, ignore_errors=True)
        message = f"Cannot store the run in {root / STORE}: {error.strerror}. Make room or access there and try again."
        raise BadInput([Problem(*project.top, message)]) from error
    return run


def _lock(root: Path) -> FileLock:
    """Held while runs are made or deleted, so that no piece is dropped just as a new run comes to need it."""
    (root / STORE).mkdir(exist_ok=True)
    (root / STORE / ".gitignore").write_text("*\n", encoding="utf-8")
    return FileLock(root / STORE / "store.lock")


def _new_run(project: Project, kind: Kind) -> Run:
    """An empty run, whose id sorts after every earlier one's."""
    settle(home := home_of(project), project)
    while True:
        now = datetime.now(UTC)
        folder = home / f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}-{kind}"
        with suppress(FileExistsError):
            folder.mkdir()
            return Run(folder)


def list_runs(project: Project, kind: Kind | None = None) -> list[Run]:
    """Newest first."""
    return runs_in(home_of(project), kind)


def find_run(project: Project, id: str) -> Run:
    """Its id also reaches a run whose prompt was changed past recognition, or one that was made at this path."""
    reachable, address = {home_of(project), *orphans(project.root)}, relative(project.path, project.root)
    for run in chain(*map(runs_in, homes(project.root))):
        if run.id == id and (run.folder.parent in reachable or run.inputs.prompt == address):
            return run
    message = f"This prompt has no run {id!r}. `gepa-lsp runs` lists the ones that it has."
    raise NoSuchRun([Problem(*project.top, message)])


def uses_of(rows: Collection[str], runs: Iterable[Run]) -> int:
    """How often these runs looked at the test set whose rows have these keys, or at one that is mostly the same."""
    uses = 0
    for run in sorted(runs, key=lambda run: run.id):
        with suppress(BadInput, KeyError, TypeError, AttributeError):
            lines = list(skim(run.journal, "scored", holding='"split":"test"'))
            seen = {line["example"] for line in lines}
            if seen and not run.inputs.earlier and 2 * len(seen.intersection(rows)) >= min(len(seen), len(rows)):
                tests: list[Mapping[str, Any]] = [test for test in skim(run.journal, "heldout") if test["rows"]]
                # A test also remembers the uses by runs that have been pruned since.
                remembered = ((test.get("tally") or {}).get("used_before", 0) + 1 for test in tests)
                uses = max([uses + max(1, len({test["index"] for test in tests})), *remembered])
    return uses


def delete_runs(root: Path, runs: Iterable[Run]) -> int:
    """Also deletes the frozen files that no remaining run needs. Returns the bytes freed."""
    with _lock(root):
        before = _size(root / STORE)
        for run in runs:
            shutil.rmtree(run.folder)
        # What a run with a damaged list needs is unknown, so then every file stays.
        with suppress(BadInput):
            left = [run.inputs for home in homes(root) for run in runs_in(home)]
            copies = [copy for inputs in left for copy in (inputs, inputs.earlier) if copy]
            needed = {piece for copy in copies for digest in copy.files.values() for piece in copy.pieces_of(digest)}
            for file in (root / STORE / "files").glob("*"):
                if file.name not in needed:
                    file.unlink()
        return max(0, before - _size(root / STORE))


def _size(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        # A run that is going on makes and drops files meanwhile.
        with suppress(OSError):
            size += path.stat().st_size
    return size
