"""The few numbers that a decision rests on, each with words that say what it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.gates import Gate
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import mean, results, review, tokens
from gepa_lsp.meaning.summary import evaluation, money
from gepa_lsp.meaning.verdict import decimal_places, verdict
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import counted, joined


@dataclass(frozen=True, slots=True)
class Figure:
    """`before` is the original prompt's value. `interval` is a gain between the two ends of its 95% interval."""

    id: str
    label: str
    value: str
    note: str = ""
    before: str = ""
    interval: tuple[float, float, float] | None = None


def figures(record: Record, gates: Sequence[Gate]) -> list[Figure]:
    state = record.state
    found = [*(_of_evaluation(record, gates) if state.kind == "evaluate" else _of_search(state)), _cost(record, gates)]
    # What a shortening is for comes first.
    return sorted(found, key=lambda figure: not (state.shortening and figure.id == "length"))


def _of_search(state: RunState) -> Iterator[Figure]:
    if not (best := state.best):
        return
    seed, found = state.candidates[0], verdict(state)
    if not best.index:
        yield Figure("val-score", "Score", f"{seed.mean:.2f}", f"on {counted(len(seed.scores), 'validation row')}")
        tried = len(state.candidates) - 1
        if state.rejected or tried:
            note = f"{tried or 'none'} got as far as a validation score"
            yield Figure("tried", "Rewrites tried", f"{tried + len(state.rejected):,}", note)
        return
    if (test := state.held_out) and found.tested and found.rows:
        places, gain, rows = decimal_places(test), test.after - test.before, counted(test.rows, "test row")
        before, after = (f"{score:.{places}f}" for score in (test.before, test.after))
        unseen = f"{counted(test.rows, 'row')} that the search never saw"
        yield Figure("test-score", "Score on test rows", after, unseen, before)
        interval = f"95% interval {test.low:+.{places}f} to {test.high:+.{places}f}"
        yield Figure("gain", "Gain", f"{gain:+.{places}f}", interval, interval=(test.low, gain, test.high))
        fixes, breaks = found.fixes, found.breaks
    else:
        seen, rows = review(state, best), counted(len(seed.scores), "validation row")
        fixes, breaks = len(seen.fixes), len(seen.breaks)
    chosen = f"optimistic: it was picked on these {counted(len(seed.scores), 'row')}"
    yield Figure("broken", "Rows it breaks", f"{breaks:,}", f"of {rows}; it fixes {fixes:,}")
    yield Figure("val-score", "Score on validation rows", f"{best.mean:.2f}", chosen, f"{seed.mean:.2f}")
    old, new = (f"~{tokens(it.texts):,}" for it in (seed, best))
    yield Figure("length", "Prompt length", new, "tokens, paid on every call", old)


def _of_evaluation(record: Record, gates: Sequence[Gate]) -> Iterator[Figure]:
    state = record.state
    sets = {split: rows for split in get_args(Split) if (rows := results(state, state.seed, split))}
    if not sets:
        return
    score, total = evaluation(state)
    on = f"on {counted(total, joined([SPLIT_NAMES[split] for split in sets]) + ' row')}"
    if len(sets) > 1:
        on += ": " + ", ".join(f"{SPLIT_NAMES[split]} {mean(rows.values()):.2f}" for split, rows in sets.items())
    yield Figure("score", "Score" if state.done else "Score so far", f"{score:.2f}", on)
    threshold = record.frozen.threshold
    passing = sum(it.status(threshold) == "passed" for rows in sets.values() for it in rows.values())
    yield Figure("passing", "Rows that pass", f"{passing:,} of {total:,}", f"with a score of {threshold:.3g} or more")
    for gate in gates:
        if (it := gate.comparison) and (found := gate.verdict):
            note = f"of {counted(found.rows, 'row')}; it fixes {found.fixes:,}"
            yield Figure(
                "broken", "Rows it breaks", f"{found.breaks:,}", f"{note}. At {gate.ref} it scored {it.before:.2f}"
            )


def _cost(record: Record, gates: Sequence[Gate]) -> Figure:
    usage = record.state.usage.values()
    parts = [counted(sum(it.calls for it in usage), "model call")]
    if cached := sum(it.cached for it in usage):
        parts.append(f"{cached:,} more came free from the cache")
    if unpriced := sum(it.unpriced_calls for it in usage):
        priced = sum(it.priced for it in usage)
        parts.append(
            f"{unpriced:,} have no known price, and the rest cost {money(priced)}" if priced else "no known price"
        )
    if record.frozen.command:
        parts.append("your command's own cost is not counted")
    parts += [f"extra cost of scoring {it.ref}: {money(it.cost)}" for it in gates if it.ref]
    return Figure("spent", "This run cost", money(record.state.cost), "; ".join(parts))
