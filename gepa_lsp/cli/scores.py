"""What `eval` prints about a prompt, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from gepa_lsp.cli.compare import show_sides, verdict_fields
from gepa_lsp.cli.results import Evaluated
from gepa_lsp.cli.terminal import Styled, err, out, place, print_json
from gepa_lsp.meaning.breakdown import Breakdown, breakdown
from gepa_lsp.meaning.contest import Contest, contest, side_of
from gepa_lsp.meaning.gates import Gate
from gepa_lsp.text.plain import counted, excerpt

_STYLES = {"passed": "green", "failed": "bold red", "error": "bold red", "skipped": "yellow"}
_ROWS_SHOWN = 20
_GROUPS_SHOWN = 10


def print_text(result: Evaluated, by: str | None) -> None:
    failing = [row for row in result.rows if row.status != "passed"]
    failing.sort(key=lambda row: (row.status != "error", row.result.score))
    for row in failing[:_ROWS_SHOWN]:
        outcome = row.result.outcome
        mark = ("error", "bold red") if row.status == "error" else (f"{outcome.score:.2f}", "yellow")
        out.say(f"{place(row.example)}: ", mark, f": {excerpt(outcome.error or outcome.feedback, 240)}")
        out.say((f"    output: {excerpt(outcome.output, 160)}", "dim"))
    if (more := len(failing) - _ROWS_SHOWN) > 0:
        out.say(f"... and {counted(more, 'more failing row')}. --json lists every row.")
    for line in _breakdown(result, by).lines(_GROUPS_SHOWN):
        out.say((line, "" if line[:1] in " -0123456789" else "cyan"))
    passing = f"{len(result.rows) - len(failing):,} of {counted(len(result.rows), 'row')} pass"
    out.say((f"{result.name}: {result.score:.2f}", "bold"), f" ({passing})")
    for gate in result.gates:
        out.say(*_gate(gate))


def print_models(results: Sequence[Evaluated]) -> None:
    """Each of the others against the first."""
    finished = [result for result in results if result.record]
    show_sides([side_of(it.record) for it in finished if it.record], [it.score for it in finished])
    for found in filter(None, (_contest(results[0], result) for result in results[1:])):
        out.say((found.verdict.text, "bold"), prose=True)


def print_as_json(result: Evaluated, by: str | None, first: Evaluated) -> None:
    """`first` is the same prompt on the first model."""
    record: dict[str, Any] = {
        "prompt": str(result.project.path),
        "score": result.score,
        **(asdict(side_of(result.record)) if result.record else {}),
        "breakdown": asdict(_breakdown(result, by)),
        "examples": [
            {
                "file": str(row.example.file),
                "line": row.example.line,
                "score": row.result.score,
                "input": dict(row.example.inputs),
                "expected": row.example.expected,
                "output": row.result.outcome.output,
                "feedback": row.result.outcome.feedback or row.result.outcome.error or "",
            }
            | ({"error": row.result.outcome.error} if row.status == "error" else {})
            for row in result.rows
        ],
    }
    if first is not result and (found := _contest(first, result)):
        record |= verdict_fields(found)
    for gate in result.gates:
        if gate.name == "against":
            record["against"] = gate.comparison and asdict(gate.comparison)
            record["verdict"] = gate.verdict and asdict(gate.verdict)
        err.say(*_gate(gate))
    print_json(record)


def _breakdown(result: Evaluated, by: str | None) -> Breakdown:
    return breakdown(result.project, [(row.example, row.result) for row in result.rows], by)


def _contest(first: Evaluated, other: Evaluated) -> Contest | None:
    old, new = first.record, other.record
    return contest(old, new, (old.models, new.models)) if old and new else None


def _gate(gate: Gate) -> tuple[Styled, ...]:
    return "  ", (gate.status.upper(), _STYLES[gate.status]), f" {gate.name}: {gate.message}"
