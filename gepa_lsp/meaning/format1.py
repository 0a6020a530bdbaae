"""The verdict of a run in journal format 1, worked out again from its rows by today's rules."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from gepa_lsp.engine.task import candidate_id
from gepa_lsp.meaning.paired import Pair, compare, fair_rows
from gepa_lsp.runs.events import call_key, owner_of
from gepa_lsp.runs.journal import skim
from gepa_lsp.runs.state import RunState


def retested(state: RunState, journal: Path, gists: Callable[[], tuple[Sequence[str], Collection[str]]]) -> RunState:
    """`gists` gives those of the test rows, and those of the rows that the search could learn from."""
    test = state.held_out
    if test is None or test.tally or test.index not in range(len(state.candidates)):
        return state
    sides = (state.seed, state.candidates[test.index].texts)
    before, after = (state.scored(texts, "test") for texts in sides)
    rows, learned = gists()
    if not rows or not before.keys() == after.keys() == set(range(len(rows))):
        return state
    cached: defaultdict[str, bool] = defaultdict(bool)
    for line in skim(journal, "called", holding="/test/"):
        cached[owner_of(line["key"])] |= line["role"] == "task" and line.get("cached", False)
    names = [candidate_id(texts) for texts in sides]
    fair, tally = fair_rows(rows, learned)
    alike = [row for row in fair if len({cached[call_key(name, "test", row)] for name in names}) == 1]
    pairs = (Pair(rows[row], before[row].outcome, after[row].outcome) for row in alike)
    tally = replace(tally, mixed=len(fair) - len(alike), used_before=state.earlier_tests)
    return replace(state, held_out=compare(pairs, tally, test.index))
