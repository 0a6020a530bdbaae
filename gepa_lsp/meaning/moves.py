"""Which rows of each set one candidate fixes and breaks, counted as the verdict counts them."""

from dataclasses import dataclass

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Outcome, Split
from gepa_lsp.meaning.paired import fair_rows
from gepa_lsp.meaning.record import Record, held_out_gists
from gepa_lsp.meaning.rows import review


@dataclass(frozen=True, slots=True)
class Moves:
    fixes: tuple[int, ...] = ()
    breaks: tuple[int, ...] = ()


def moves(record: Record, candidate: Accepted, against: Accepted, split: Split) -> Moves:
    """On the rows that both have run."""
    state = record.state
    if split == "val":
        found = review(state, candidate, against)
        return Moves(found.fixes, found.breaks)
    before, after = (state.scored(it.texts, split) for it in (against, candidate))
    rows = before.keys() & after.keys()
    if split == "test" and rows:
        rows &= {*fair_rows(*held_out_gists(record.run, candidate.texts, against.texts))[0]}
    turns = {row: turn(before[row].outcome, after[row].outcome) for row in sorted(rows)}
    return Moves(tuple(row for row in turns if turns[row] > 0), tuple(row for row in turns if turns[row] < 0))


def turn(before: Outcome, after: Outcome) -> float:
    """Above 0 if the row is fixed, below if it is broken. An old error counts for nothing, and a new one breaks it."""
    if before.error is not None:
        return 0
    return -1 if after.error is not None else after.score - before.score
