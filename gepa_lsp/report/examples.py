"""A run's examples and what each candidate answered, packed so that a large run still makes a page that opens."""

from typing import Any, get_args

from gepa_lsp.engine.events import Accepted, Rejected
from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.rows import RowResult, results
from gepa_lsp.project.shown import Shown, Values
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.runs.frozen import STORE, relative
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import as_text, printable
from gepa_lsp.text.problems import BadInput, Problem

# The seed's and the best candidate's outputs are whole. The others' share this many characters.
_SHARED_CHARACTERS = 16_000_000


def example_data(project: Project, state: RunState) -> dict[str, Any]:
    """`outcomes[split][candidate][row]` is a score, then the places in `texts` of its output, feedback and error."""
    # Until it has been validated, the seed is not in the pool.
    pool = [candidate.texts for candidate in state.candidates] or [project.seed]
    whole = {0, state.best.index if state.best else 0}
    share = _SHARED_CHARACTERS // max(2 * state.metric_calls, 1)
    texts: dict[str, int] = {}

    def packed(result: RowResult, index: int) -> list[float]:
        outcome = result.outcome
        parts = [outcome.output, outcome.feedback, outcome.error or ""]
        shown = parts if index in whole else [_cut(text, share) for text in parts]
        return [result.score, *(texts.setdefault(text, len(texts)) for text in shown)]

    outcomes = {
        split: [
            {row: packed(result, index) for row, result in results(state, candidate, split).items()}
            for index, candidate in enumerate(pool)
        ]
        for split in get_args(Split)
    }
    return {
        "examples": {split: _examples(project, state, split, outcomes[split]) for split in outcomes},
        "outcomes": outcomes,
        "texts": [printable(text) for text in texts],
    }


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… [{len(text) - limit:,} more characters in the run's journal]"


def _examples(project: Project, state: RunState, split: Split, scored: list[dict[int, Any]]) -> dict[int, Any]:
    """Only the rows that the run touched: a training set can be far larger than what the search drew from it."""
    rows = {row for outcomes in scored for row in outcomes}
    if split == "train":
        proposals: list[Accepted | Rejected] = [*state.candidates, *state.rejected]
        rows |= {lesson.row for proposal in proposals for lesson in proposal.lessons}
        rows |= {copied.row for copied in state.copied}
        rows |= {row for candidate in state.candidates for row in candidate.quoted}
    examples = project.splits[split]
    if max(rows, default=-1) >= len(examples):
        message = f"The run's copy of its {split} examples is missing or damaged. Restore it, or start a new run."
        raise BadInput([Problem(project.root / STORE, 1, message)])
    files = {file: relative(file, project.root) for file in {examples[row].file for row in rows}}
    # The page gets passed around, so it too holds no value that the models were not sent.
    shown = (lambda example: example.inputs) if project.settings.program else Shown(project).of_row
    return {row: _example(examples[row], shown(examples[row]), files[examples[row].file]) for row in rows}


def _example(example: Example, inputs: Values, file: str) -> dict[str, Any]:
    return {
        "file": file,
        "line": example.line,
        "where": printable(example.where),
        "inputs": [(printable(name), printable(as_text(value))) for name, value in inputs.items()],
        "expected": None if example.expected is None else printable(as_text(example.expected)),
    }
