"""Puts a run's data, the styles and the script into one HTML page."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

from gepa_lsp.meaning.record import Record
from gepa_lsp.project.snapshot import Project
from gepa_lsp.report.data import run_data

# They run as one module, in this order.
_SCRIPTS = (
    "view",
    "widgets",
    "passages",
    "decision",
    "cost",
    "chart",
    "lineage",
    "candidate",
    "failures",
    "board",
    "examples",
    "rejected",
    "main",
)


def render(record: Record, today: Project, by: str | None = None) -> str:
    """The report, as a page for a browser or for a VS Code webview."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    # Users' text enters the page only here. Without a "<" it cannot end its script element.
    data = json.dumps(run_data(record, today, by), separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        style=style, style_hash=_hash(style), script=script, script_hash=_hash(script), data=data
    )


def _asset(name: str) -> str:
    return (files("gepa_lsp.report") / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
