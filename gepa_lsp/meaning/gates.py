"""The checks that an evaluation passes or fails, kept beside its journal so that a report agrees with the exit code."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from gepa_lsp.engine.task import Outcome, Split
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.result import Comparison
from gepa_lsp.meaning.summary import evaluation
from gepa_lsp.meaning.verdict import Verdict
from gepa_lsp.runs.run import Run
from gepa_lsp.text.plain import counted

Mark = Literal["passed", "failed", "error", "skipped"]

# A mean of floats can fall short of the figure that it equals by this much.
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Broken:
    """One of today's rows, and what the earlier prompt, which did better on it, had answered."""

    split: Split
    row: int
    before: Outcome


@dataclass(frozen=True, slots=True)
class Gate:
    """The fields after `message` are those of a comparison with the prompt at the git ref `ref`."""

    name: str
    status: Mark
    message: str
    comparison: Comparison | None = None
    verdict: Verdict | None = None
    ref: str = ""
    broken: tuple[Broken, ...] = ()
    # In dollars, of scoring that prompt.
    cost: float | None = None


def score_gate(score: float, least: float) -> Gate:
    if score < least - _ROUNDING:
        return Gate("min_score", "failed", f"{score:.4g} is below {least:g}")
    return Gate("min_score", "passed", f"{score:.4g} reaches {least:g}")


def error_gates(errors: int) -> list[Gate]:
    message = f"{counted(errors, 'row')} could not be scored, so the prompt cannot pass"
    return [Gate("errors", "error", message)] if errors else []


def keep_gates(run: Run, gates: Sequence[Gate]) -> None:
    """They depend on flags and on another run, which the journal does not hold. Raises OSError."""
    _file(run).write_text(json.dumps([asdict(gate) for gate in gates]), encoding="utf-8")


def gates_of(record: Record) -> list[Gate]:
    """Those of a finished evaluation. One that kept none, as from an editor, is held to its config's `min_score`."""
    if record.state.kind != "evaluate" or not record.state.done:
        return []
    try:
        return TypeAdapter(list[Gate]).validate_python(json.loads(_file(record.run).read_bytes()))
    except FileNotFoundError:
        return _from_config(record)
    except (OSError, ValueError, RecursionError):
        return [Gate("run", "error", "the stored results of its checks are damaged. Evaluate it again")]


def is_yardstick(run: Run) -> bool:
    """Whether it is the old side of `eval --against`, and so not the user's prompt."""
    return bool(run.inputs.comparison and run.inputs.earlier)


def _from_config(record: Record) -> list[Gate]:
    inputs, least = record.run.inputs, record.frozen.settings.eval.min_score
    if is_yardstick(record.run) or inputs.is_spot_check:
        return []
    gates = [] if least is None else [score_gate(evaluation(record.state)[0], least)]
    if inputs.comparison:
        gates.append(Gate("against", "error", "the result of this comparison was not stored. Evaluate it again"))
    return gates and gates + error_gates(record.state.errors)


def _file(run: Run) -> Path:
    return run.folder / "gates.json"
