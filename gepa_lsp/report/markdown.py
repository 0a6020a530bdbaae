"""A run as Markdown, for a pull request. Whatever a user or a model wrote stands in code, where nothing is markup."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate, Split
from gepa_lsp.meaning.breakdown import Breakdown, of_texts
from gepa_lsp.meaning.decision import CHECK_NAMES, decision
from gepa_lsp.meaning.gates import gates_of
from gepa_lsp.meaning.moves import moves
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import mean, results, tokens
from gepa_lsp.meaning.summary import interruption, money
from gepa_lsp.meaning.verdict import verdict
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.frozen import relative
from gepa_lsp.text.plain import as_text, counted, excerpt, fenced, printable

_MOST_ROWS = 10


def markdown(record: Record, today: Project, by: str | None = None) -> str:
    state = record.state
    winner = state.best if state.best and state.best.index else None
    sides = {"Before": state.seed, "After": winner.texts} if winner else {"This prompt": state.seed}
    gates = gates_of(record)
    decided = decision(record, today, gates)
    parts = [f"## {_code(relative(today.lead, today.root))}", f"### {decided.headline}"]
    if not state.done:
        parts += ["**This run has not finished.**", *([] if record.running else [_code(interruption(state), 400)])]
    if state.best:
        changed = [_code(name) if name in record.edited_modules else name for name in record.changes(today)]
        found = verdict(state, changed)
        parts += [f"**{found.summary}**", "\n".join(f"- {it}" for it in found.caveats), found.next_step]
    elif state.kind == "evaluate":
        # The reason may name the user's modules, and a check's message a git ref.
        checks = (f"- **{it.status.upper()}** {CHECK_NAMES.get(it.name)}: {_code(it.message, 600)}" for it in gates)
        caveats = (f"- {it}" for it in decided.caveats)
        parts += [_code(decided.why, 400), "\n".join([*checks, *caveats]), decided.next_step]
    scores = {split: [results(state, texts, split) for texts in sides.values()] for split in SPLIT_NAMES}
    # A search runs mostly the training rows that fail, so their mean would mislead.
    whole = [split for split in get_args(Split) if all(scores[split]) and (split != "train" or not state.candidates)]
    rows = [
        [
            f"Score on {counted(len(scores[it][0]), f'{SPLIT_NAMES[it]} row')}",
            *(f"{mean(s.values()):.2f}" for s in scores[it]),
        ]
        for it in whole
        if it != "test" or not state.candidates
    ]
    if (test := state.held_out) and test.rows and winner:
        rows.append([f"Score on {counted(test.rows, 'test row')}", f"{test.before:.2f}", f"{test.after:.2f}"])
    rows.append(["Tokens of instructions", *(f"~{tokens(texts):,}" for texts in sides.values())])
    rows.append(["Prompt version", *(_code(record.version(texts)) for texts in sides.values())])
    parts.append(_table(["", *sides], rows))
    if winner:
        parts += ["### The change", fenced(printable(_diff(state.seed, winner.texts)), "diff")]
        if winner.quoted:
            parts.append(f"It quotes {counted(len(winner.quoted), 'training row')}, which will ship with the prompt.")
    for split in whole[-1:]:
        parts += _rows(record, winner, split)
        parts += _failures(SPLIT_NAMES[split], {name: of_texts(record, it, split, by) for name, it in sides.items()})
    calls = counted(sum(usage.calls for usage in state.usage.values()), "model call")
    parts.append(f"Run {_code(record.run.id)} on {_code(record.models)}: {calls}, cost {money(state.cost)}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _diff(old: Candidate, new: Candidate) -> str:
    diffs = (difflib.unified_diff(old[it].split("\n"), new[it].split("\n"), it, it, lineterm="") for it in old)
    return "\n".join(line for lines in diffs for line in lines)


def _rows(record: Record, winner: Accepted | None, split: Split) -> Iterator[str]:
    """Those that the winner breaks or, without one, those that fail."""
    state, examples = record.state, record.frozen.splits[split]
    before = results(state, state.seed, split)
    after = results(state, winner.texts, split) if winner else before
    if winner:
        rows = [*moves(record, winner, state.candidates[0], split).breaks]
    else:
        rows = [row for row, it in before.items() if it.status(record.frozen.threshold) != "passed"]
    if rows := [row for row in rows if row < len(examples)]:
        title = f"{counted(len(rows), f'{SPLIT_NAMES[split]} row')} that {'it breaks' if winner else 'fail'}"
        yield f"### {title}{f', the first {_MOST_ROWS}' * (len(rows) > _MOST_ROWS)}"
        outputs = [before, after] if winner else [before]
        cells = (
            [examples[row].where, _reference(examples[row].expected), *(it[row].outcome.output for it in outputs), why]
            for row in rows[:_MOST_ROWS]
            for why in [after[row].outcome.error or after[row].outcome.feedback]
        )
        header = ["Row", "Expected", *(["Before", "After"] if winner else ["Output"]), "Why"]
        yield _table(header, ([*map(_code, row)] for row in cells))


def _reference(expected: object) -> str:
    return "" if expected is None else as_text(expected)


def _failures(set_name: str, sides: dict[str, Breakdown]) -> Iterator[str]:
    last, tables = [*sides.values()][-1], []
    for title, name in (("Recall by label", "labels"), ("Score by field", "fields"), (_code(last.by or ""), "groups")):
        scores = [{it.name: f"{it.score:.2f}" for it in getattr(side, name)} for side in sides.values()]
        groups = getattr(last, name)[: None if name == "groups" else _MOST_ROWS]
        rows = [[_code(it.name), f"{it.rows:,}", *(its.get(it.name, "") for its in scores)] for it in groups]
        tables += [_table([title, "Rows", *sides], rows)] if rows else []
    counts = [{(it.expected, it.given): it.rows for it in side.confusions} for side in sides.values()]
    pairs = sorted(
        {pair for its in counts for pair in its}, key=lambda pair: (-max(it.get(pair, 0) for it in counts), pair)
    )
    rows = [[*map(_code, pair), *(str(its.get(pair, 0)) for its in counts)] for pair in pairs[:_MOST_ROWS]]
    tables += [_table(["Expected", "Reply", *sides], rows)] if rows else []
    if tables:
        yield f"### Where it fails, on the {set_name} set"
        yield from tables


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in (header, ["---"] * len(header), *rows))
    return "\n".join(f"| {line} |" for line in lines)


def _code(text: str, limit: int = 80) -> str:
    text = excerpt(text, limit)
    fence = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence} {text} {fence}" if "`" in text else text and f"`{text}`"
