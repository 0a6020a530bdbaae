"""One prompt's evaluation, and the gates that it passes or fails."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from gepa_lsp.cli.exits import Exit
from gepa_lsp.engine.held_out import Comparison, compare
from gepa_lsp.engine.task import Outcome
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.runs.summary import counted, mean
from gepa_lsp.text.plain import as_text

Status = Literal["passed", "failed", "error", "skipped"]

# A mean of floats can fall short of the figure that it equals by this much.
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Row:
    example: Example
    outcome: Outcome
    status: Status


@dataclass(frozen=True, slots=True)
class Gate:
    name: str
    status: Status
    message: str
    comparison: Comparison | None = None


@dataclass(frozen=True)
class Result:
    """A run that did not finish has a `stopped` code and no rows."""

    project: Project
    rows: Sequence[Row]
    gates: Sequence[Gate]
    stopped: Exit = Exit.DONE

    @property
    def score(self) -> float:
        return mean(row.outcome for row in self.rows)

    @property
    def code(self) -> Exit:
        statuses = {gate.status for gate in self.gates}
        if self.stopped:
            return self.stopped
        if "failed" in statuses:
            return Exit.CHECK_FAILED
        return Exit.RUN_FAILED if "error" in statuses else Exit.DONE


def identity(example: Example) -> Hashable:
    """The same for a row whichever prompt reads it, which its key and its split are not."""
    # Rows inside a prompt file move when the text above them changes.
    return as_text(dict(example.row)) if is_prompt_file(example.file) else (example.where, example.offset)


def score_gate(rows: Sequence[Row], least: float) -> Gate:
    score = mean(row.outcome for row in rows)
    if score < least - _ROUNDING:
        return Gate("min_score", "failed", f"{score:.4g} is below {least:g}")
    return Gate("min_score", "passed", f"{score:.4g} reaches {least:g}")


def regression_gate(before: Sequence[Row], after: Sequence[Row], ref: str) -> Gate:
    """An error at the ref would look like a gain today, and could hide a loss, so its row is left out."""
    scored = {identity(row.example): row for row in before if row.status != "error"}
    pairs = [(old, new) for new in after if (old := scored.get(identity(new.example)))]
    if not pairs:
        return Gate("against", "error", f"no row could be scored at {ref}")
    found = compare([old.outcome.score for old, _ in pairs], [new.outcome.score for _, new in pairs])
    words = {"better": "better than", "worse": "worse than", "inconclusive": "no clear change from"}[found.verdict]
    message = (
        f"{words} {ref}: {found.before:.2f} to {found.after:.2f} on {counted(len(pairs), 'row')}, "
        f"95% interval on the gain {found.low:+.2f} to {found.high:+.2f}"
    )
    if left_out := len(after) - len(pairs):
        message += f", without {counted(left_out, 'row')} that could not be scored at {ref}"
    return Gate("against", "failed" if found.verdict == "worse" else "passed", message, found)


def error_gates(rows: Sequence[Row]) -> list[Gate]:
    errors = sum(row.status == "error" for row in rows)
    message = f"{counted(errors, 'row')} could not be scored, so the prompt cannot pass"
    return [Gate("errors", "error", message)] if errors else []
