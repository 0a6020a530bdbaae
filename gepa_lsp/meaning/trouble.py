"""The rows to read before shipping: those that a change breaks or, with no change to judge, those that fail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.gates import Gate
from gepa_lsp.meaning.moves import moves
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import results, review
from gepa_lsp.meaning.verdict import effect
from gepa_lsp.text.plain import counted

_NOTHING = "Nothing: no validation or test row that it ran scores lower than with the original."


@dataclass(frozen=True, slots=True)
class Trouble:
    """`rows` have the most telling first."""

    title: str
    sentence: str
    rows: tuple[tuple[Split, int], ...]


def trouble(record: Record, gates: Sequence[Gate]) -> Trouble | None:
    state = record.state
    if (best := state.best) and best.index:
        splits: tuple[Split, ...] = ("test", "val")
        rows = tuple((it, row) for it in splits for row in moves(record, best, state.candidates[0], it).breaks)
        said = f"Compared with the original, candidate {best.index} {effect(state, best, review(state, best))}."
        return Trouble("What it breaks", said if rows else _NOTHING, rows)
    if gate := next((gate for gate in gates if gate.broken), None):
        said = f"It does worse than the prompt at {gate.ref} on {counted(len(gate.broken), 'row')}."
        return Trouble("What it breaks", said, tuple((it.split, it.row) for it in gate.broken))
    # A search runs mostly the training rows that fail, so they would mislead.
    sets = get_args(Split) if state.kind == "evaluate" else ("val",) if best else ()
    scored = {(split, row): it for split in sets for row, it in results(state, state.seed, split).items()}
    failing = [place for place, it in scored.items() if it.status(record.frozen.threshold) != "passed"]
    failing.sort(key=lambda place: (scored[place].outcome.error is None, scored[place].score))
    said = f"{'The original' if best else 'It'} fails {len(failing):,} of {counted(len(scored), 'row')}."
    return Trouble("What fails", said, tuple(failing)) if failing else None
