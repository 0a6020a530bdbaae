"""A prompt's rows as tests: names that last while the file is edited, and what each row scored."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gepa_lsp.editor.view import View
from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import RowResult, results
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.project.snapshot import Project
from gepa_lsp.text.problems import BadInput, Problem


def ids_of(project: Project, split: Split) -> Iterator[str]:
    """In the order of the rows. Rows with the same inputs are told apart by their turn."""
    seen = Counter[str]()
    for example in project.splits[split]:
        seen[example.key] += 1
        yield f"{split}/{example.key}/{seen[example.key]}"


def selection(project: Project, ids: Collection[str]) -> dict[str, Any]:
    """The arguments for `create_run` that score these rows. The name of a set stands for all of it. Raises BadInput."""
    wanted = set(ids)
    rows = {
        split: tuple(row for row, name in enumerate(ids_of(project, split)) if split in wanted or name in wanted)
        for split in SPLIT_NAMES
    }
    rows = {split: chosen for split, chosen in rows.items() if chosen}
    if not rows:
        problem = Problem(*project.top, "Those rows are no longer in the dataset. Choose them again.")
        raise BadInput(project.blockers("evaluate") or [problem])
    is_whole = "val" in rows and all(len(chosen) == len(project.splits[split]) for split, chosen in rows.items())
    return {"splits": tuple(rows), "rows": None if is_whole else rows}


def results_by_id(view: View, record: Record | None) -> Mapping[str, tuple[RowResult, str]]:
    """Each with its status. They are the evaluation `record`'s or, without one, those that hold for the live text."""
    found: dict[str, RowResult] = {}
    for split in SPLIT_NAMES:
        if record and (scored := results(record.state, record.state.seed, split)):
            names = enumerate(ids_of(record.frozen, split))
            found |= {name: scored[row] for row, name in names if row in scored}
        elif not record and (scores := view.scores) and not scores.edited:
            rows = zip(ids_of(view.project, split), map(scores.of, view.project.splits[split]), strict=True)
            found |= {name: row.result for name, row in rows if row and not row.changed}
    threshold = (record.frozen if record else view.project).threshold
    return {name: (result, result.status(threshold)) for name, result in found.items()}
