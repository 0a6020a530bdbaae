"""A run's examples and what each candidate answered, packed so that a large run still makes a page that opens."""

from collections.abc import Sequence
from typing import Any, get_args

from gepa_lsp.engine.events import Accepted, Rejected
from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.gates import Gate
from gepa_lsp.meaning.rows import RowResult, results
from gepa_lsp.project.shown import Shown, Values
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.runs.frozen import STORE, relative
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import as_text, printable
from gepa_lsp.text.problems import BadInput, Problem

# The seed's and the best candidate's outputs are whole. The others' share this many characters.
_SHARED_CHARACTERS = 16_000_000


def example_data(project: Project, state: RunState, gates: Sequence[Gate]) -> dict[str, Any]:
    """`outcomes[split][candidate][row]` is a score, whether it passes, how many characters were cut from the start of
    its output, and then the places in `texts` of its output, feedback and error.

    `earlier` has the same for the rows on which the prompt at a git ref did better.
    """
    # Until it has been validated, the seed is not in the pool.
    pool = [candidate.texts for candidate in state.candidates] or [project.seed]
    whole = {0, state.best.index if state.best else 0}
    share, threshold = _SHARED_CHARACTERS // max(2 * state.metric_calls, 1), project.threshold
    texts: dict[str, int] = {}

    def packed(result: RowResult, index: int = 0, original: RowResult | None = None) -> list[float]:
        outcome, skipped = result.outcome, 0
        parts = [printable(text) for text in (outcome.output, outcome.feedback, outcome.error or "")]
        if index not in whole:
            if original and len(parts[0]) > share:
                skipped = _start(printable(original.outcome.output), parts[0], share)
            parts = [shortened(text, share) for text in (parts[0][skipped:], *parts[1:])]
        passed = int(result.status(threshold) == "passed")
        return [result.score, passed, skipped, *(texts.setdefault(text, len(texts)) for text in parts)]

    outcomes = {}
    for split in get_args(Split):
        scored = [results(state, candidate, split) for candidate in pool]
        outcomes[split] = [
            {row: packed(result, index, scored[0].get(row)) for row, result in rows.items()}
            for index, rows in enumerate(scored)
        ]
    earlier = None
    if gate := next((gate for gate in gates if gate.broken), None):
        rows = {f"{it.split}-{it.row}": packed(RowResult(it.before.score, it.before)) for it in gate.broken}
        earlier = {"ref": printable(gate.ref), "outcomes": rows}
    return {
        "examples": {split: _examples(project, state, split, outcomes[split]) for split in outcomes},
        "outcomes": outcomes,
        "earlier": earlier,
        "texts": [*texts],
    }


def shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… [{len(text) - limit:,} more characters in the run's journal]"


def _start(original: str, output: str, limit: int) -> int:
    """Where to begin an output that has to be cut, so that what is kept shows how it differs from the original's."""
    if original == output:
        return 0
    pairs = enumerate(zip(original, output, strict=False))
    shared = next((at for at, (one, other) in pairs if one != other), min(len(original), len(output)))
    return 0 if 2 * shared < limit else min(shared - limit // 4, len(output) - limit)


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
