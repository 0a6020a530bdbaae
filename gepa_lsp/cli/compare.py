"""`compare`, and the end of `eval` with several models: two runs side by side."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gepa_lsp.cli.terminal import out, place, print_json, table
from gepa_lsp.meaning.contest import Change, Contest, Side, contest, side_of
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.summary import money
from gepa_lsp.project.load import load
from gepa_lsp.runs.store import find_run
from gepa_lsp.text.plain import counted, excerpt

_ROWS_SHOWN = 10


def compare(prompt: Path, first: str, second: str, as_json: bool) -> None:
    project = load(prompt)
    old, new = (Record.read(find_run(project, run)) for run in (first, second))
    found, sides = contest(old, new, ("the first", "the second")), [side_of(old), side_of(new)]
    if as_json:
        changes = {"fixed": [*map(_json, found.fixed)], "broken": [*map(_json, found.broken)]}
        print_json({"runs": [*map(asdict, sides)], **verdict_fields(found), **changes})
        return
    show_sides(sides, [found.comparison.before, found.comparison.after] if found.comparison else [None, None])
    for verb, rows in (("Fixed", found.fixed), ("Broken", found.broken)):
        for it in rows[:_ROWS_SHOWN]:
            before, after = (excerpt(side.error or side.output, 60) for side in (it.before, it.after))
            out.say((f"{verb} ", "green" if rows is found.fixed else "red"), f"{place(it.example)}: {before} → {after}")
        if (more := len(rows) - _ROWS_SHOWN) > 0:
            out.say(f"... and {counted(more, 'more row')}. --json lists them all.")
    out.say((found.verdict.text[0].upper() + found.verdict.text[1:], "bold"), prose=True)


def verdict_fields(found: Contest) -> dict[str, Any]:
    return {"comparison": found.comparison and asdict(found.comparison), "verdict": asdict(found.verdict)}


def show_sides(sides: Sequence[Side], scores: Sequence[float | None]) -> None:
    rows = [
        (
            it.run,
            it.model,
            it.prompt_version,
            "" if score is None else f"{score:.2f}",
            money(it.cost_per_1000_rows),
            "unknown" if it.latency is None else f"{it.latency:.2f} s",
        )
        for it, score in zip(sides, scores, strict=True)
    ]
    table(("RUN", "MODEL", "PROMPT", "SCORE", "1,000 ROWS", "MEDIAN LATENCY"), rows)


def _json(change: Change) -> dict[str, Any]:
    example, sides = change.example, {"before": change.before, "after": change.after}
    row = {"file": str(example.file), "line": example.line, "input": dict(example.inputs), "expected": example.expected}
    return row | {name: {"score": it.score, "output": it.output, "error": it.error} for name, it in sides.items()}
