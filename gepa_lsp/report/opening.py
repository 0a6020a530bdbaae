"""The top of the page, as JSON values: the decision, its figures, and the rows that speak against it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from gepa_lsp.meaning import summary
from gepa_lsp.meaning.decision import CHECK_NAMES, decision, meanings
from gepa_lsp.meaning.ending import why_it_stopped
from gepa_lsp.meaning.figures import figures
from gepa_lsp.meaning.gates import Gate
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.trouble import trouble
from gepa_lsp.project.snapshot import Project
from gepa_lsp.text.plain import printable


def opening_data(record: Record, today: Project, gates: Sequence[Gate]) -> dict[str, Any]:
    found, stop = decision(record, today, gates), why_it_stopped(record.state)
    checks = [{"name": CHECK_NAMES.get(it.name, it.name), "status": it.status, "message": it.message} for it in gates]
    rows = trouble(record, gates)
    data = {
        **_status(record, gates),
        "decision": asdict(found),
        "checks": checks,
        "figures": [asdict(figure) for figure in figures(record, gates)],
        "trouble": rows and asdict(rows),
        "stop": stop,
        "meanings": meanings(found, gates, stop),
    }
    return {name: _printable(value) for name, value in data.items()}


def _status(record: Record, gates: Sequence[Gate]) -> dict[str, Any]:
    """A `message` is what the rest of the page would not say: a finished run needs none."""
    state = record.state
    if record.running:
        progress = summary.progress(state)
        return {"status": "running", "message": progress.text, "fraction": progress.fraction}
    status: str = state.finished.status if state.finished else "interrupted"
    message = summary.closing(state) if status == "refused" else "" if state.done else summary.interruption(state)
    failed = any(gate.status in ("failed", "error") for gate in gates)
    return {"status": "failed" if failed else status, "message": message, "fraction": None}


def _printable(value: object) -> object:
    """These sentences name users' files, models and git refs."""
    if isinstance(value, dict):
        return {name: _printable(it) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_printable, value)]
    return printable(value) if isinstance(value, str) else value
