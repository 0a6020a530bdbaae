"""A run as Markdown, for a pull request. Whatever a user or a model wrote stands in code, where nothing is markup."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from gepa_lsp.engine.task import Candidate, Outcome, Split
from gepa_lsp.meaning.breakdown import Breakdown, of_texts
from gepa_lsp.meaning.decision import CHECK_NAMES, decision, meanings
from gepa_lsp.meaning.ending import why_it_stopped
from gepa_lsp.meaning.figures import figures
from gepa_lsp.meaning.gates import Gate, gates_of
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.summary import interruption
from gepa_lsp.meaning.trouble import trouble
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.frozen import relative
from gepa_lsp.text.plain import as_text, counted, excerpt, fenced, printable

_MOST_ROWS = 10
_LONGEST_MESSAGE = 1000


def markdown(record: Record, today: Project, by: str | None = None) -> str:
    # Our sentences name the user's modules and git refs, so these are put in code first.
    record = replace(record, edited_modules=tuple(map(_code, record.edited_modules)))
    gates = [replace(gate, ref=_code(gate.ref)) for gate in gates_of(record)]
    state = record.state
    winner = state.best if state.best and state.best.index else None
    sides = {"Before": state.seed, "After": winner.texts} if winner else {"This prompt": state.seed}
    parts = [f"## {_code(relative(today.lead, today.root))}", *_opening(record, today, gates)]
    parts += _trouble(record, gates, [*sides.values()])
    if winner:
        parts += ["### The change", fenced(printable(_diff(state.seed, winner.texts)), "diff")]
        if winner.quoted:
            parts.append(f"It quotes {counted(len(winner.quoted), 'training row')}, which will ship with the prompt.")
    # A search runs mostly the training rows that fail, so they would mislead.
    splits = [it for it in get_args(Split) if it != "train" or state.kind == "evaluate"]
    for split in [it for it in splits if all(state.scored(texts, it) for texts in sides.values())][-1:]:
        parts += _failures(SPLIT_NAMES[split], {name: of_texts(record, it, split, by) for name, it in sides.items()})
    versions = " → ".join(_code(record.version(texts)) for texts in sides.values())
    parts.append(f"Run {_code(record.run.id)} on {_code(record.models)}, prompt version {versions}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _opening(record: Record, today: Project, gates: Sequence[Gate]) -> Iterator[str]:
    found, stop = decision(record, today, gates), why_it_stopped(record.state)
    yield f"### {found.headline}"
    if not record.state.done:
        yield "**This run has not finished.**"
        yield "" if record.running else _code(interruption(record.state), _LONGEST_MESSAGE)
    yield found.why and f"**{found.why}**"
    checks = (
        f"**{it.status.upper()}** {CHECK_NAMES.get(it.name) or _code(it.name)}: {_code(it.message, _LONGEST_MESSAGE)}"
        for it in gates
    )
    yield "\n".join(f"- {it}" for it in (*checks, *found.caveats))
    rows = ([it.label, f"{it.before and f'{it.before} → '}**{it.value}**", it.note] for it in figures(record, gates))
    yield _table(["", "Result", ""], rows)
    yield found.next_step and f"**Next step:** {found.next_step}"
    yield found.command and fenced(printable(found.command), "sh")
    # It may quote a model's reply.
    yield stop and f"**Why it stopped:** {_code(stop, _LONGEST_MESSAGE)}"
    yield " ".join(f"*{term.capitalize()}*: {meaning}." for term, meaning in meanings(found, gates, stop))


def _trouble(record: Record, gates: Sequence[Gate], sides: Sequence[Candidate]) -> Iterator[str]:
    if not (found := trouble(record, gates)):
        return
    yield f"### {found.title}"
    yield found.sentence + f" The first {_MOST_ROWS}:" * (len(found.rows) > _MOST_ROWS)
    earlier = {(it.split, it.row): it.before for gate in gates for it in gate.broken}
    lines = []
    for split, row in found.rows[:_MOST_ROWS]:
        # The run's copy of its rows may have been deleted.
        if row < len(examples := record.frozen.splits[split]):
            outcomes: list[Outcome] = [earlier[split, row]] if earlier else []
            outcomes += [record.state.scored(texts, split)[row].outcome for texts in sides]
            why = outcomes[-1].error or outcomes[-1].feedback
            lines.append(
                [examples[row].where, _reference(examples[row].expected), *(it.output for it in outcomes), why]
            )
    if lines:
        outputs = ["Before", "After"] if earlier or sides[1:] else ["Output"]
        yield _table(["Row", "Expected", *outputs, "Why"], ([*map(_code, line)] for line in lines))


def _diff(old: Candidate, new: Candidate) -> str:
    diffs = (difflib.unified_diff(old[it].split("\n"), new[it].split("\n"), it, it, lineterm="") for it in old)
    return "\n".join(line for lines in diffs for line in lines)


def _reference(expected: object) -> str:
    return "" if expected is None else as_text(expected)


def _failures(set_name: str, sides: dict[str, Breakdown]) -> Iterator[str]:
    last, tables = [*sides.values()][-1], []
    titles = {"labels": "Share answered right, by label", "fields": "Score by field", "groups": _code(last.by or "")}
    for name, title in titles.items():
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
