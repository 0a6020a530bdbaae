"""Answers to our own requests, which fill an editor's diff, side bar, tests and report."""

from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from gepa_lsp.editor.current import baseline_of
from gepa_lsp.editor.examples import ids_of, results_by_id
from gepa_lsp.editor.markup import inert
from gepa_lsp.editor.offers import Misfit, Offer, offers
from gepa_lsp.meaning.choice import latest
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.resume import resumption
from gepa_lsp.meaning.rows import tokens
from gepa_lsp.meaning.summary import closing, in_brief, money
from gepa_lsp.meaning.verdict import verdict
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.store import NoSuchRun, list_runs
from gepa_lsp.server.applying import question, reviewed
from gepa_lsp.server.call import Call
from gepa_lsp.server.shelf import SHELF
from gepa_lsp.text.plain import as_text, excerpt, printable
from gepa_lsp.text.problems import BadInput

_ROWS_LISTED = 1000
_CHARACTERS_SHOWN = 4000


class Panels:
    """Its methods block, so they run on a thread. They raise BadInput."""

    REQUESTS = ("candidates", "diff", "runs", "examples", "report")

    def __init__(self, call: Call) -> None:
        self._call, self._view, self._details, self._uri = call, call.view, call.details, call.documents.uri

    def candidates(self) -> dict[str, Any] | None:
        view = self._view
        if (record := self._named() if self._details.run else view.search) is None or not record.state.candidates:
            return None
        found, listed = list(offers(view, record)), []
        for offer in (it for it in found if isinstance(it, Offer)):
            with suppress(RewriteError):
                listed.append(self._offer(offer))
        changed = view.changes if record is view.search else record.changes(view.project)
        held = baseline_of(view, record).candidate.index
        return {
            "run": record.run.id,
            "applied": held if held and record.state.best and held == record.state.best.index else None,
            "verdict": printable(verdict(record.state, changed).text),
            "candidates": listed,
            "withheld": next((inert(misfit.message) for misfit in found if isinstance(misfit, Misfit)), None),
        }

    def diff(self) -> dict[str, Any]:
        try:
            diff = reviewed(self._call, offer := self._call.offer())
        except (RewriteError, BadInput) as error:
            cause = error.problems[0].message if isinstance(error, BadInput) else str(error)
            return {"files": [], "question": None, "conflicts": [], "scored": False, "withheld": inert(cause)}
        return {
            "files": [{"uri": self._uri(path), "base": it.base, "text": it.text} for path, it in diff.files.items()],
            "question": inert(question(offer, diff.conflicts)) if diff.conflicts else None,
            "conflicts": list(diff.conflicts),
            "scored": diff.scored,
            "withheld": None,
        }

    def runs(self) -> dict[str, Any]:
        listed = (run for run in list_runs(self._view.project) if not run.is_spot_check)
        found = list(islice(listed, self._details.limit + 1))
        return {"runs": [*map(self._run, found[: self._details.limit])], "more": len(found) > self._details.limit}

    def examples(self) -> dict[str, Any] | None:
        project, record = self._view.project, self._named()
        if self._details.run and record is None:
            return None
        results, sets = results_by_id(self._view, record), []
        for split, name in SPLIT_NAMES.items():
            rows = []
            for key, example in islice(zip(ids_of(project, split), project.splits[split], strict=True), _ROWS_LISTED):
                rows.append(row := {"id": key, **self._row(example)})
                if key in results:
                    result, status = results[key]
                    row["result"] = {
                        "status": status,
                        "score": result.score,
                        "input": _shown("\n".join(f"{it}: {as_text(value)}" for it, value in example.inputs.items())),
                        "output": _shown(result.outcome.output),
                        "expected": None if example.expected is None else _shown(as_text(example.expected)),
                        "feedback": _shown(result.outcome.error or result.outcome.feedback),
                    }
            if rows:
                sets.append({"id": split, "name": name, "size": len(project.splits[split]), "rows": rows})
        return {"sets": sets}

    def report(self) -> dict[str, str] | None:
        from gepa_lsp.report.page import render

        view = self._view
        record = self._named() if self._details.run else latest(view.project, partial(SHELF.read, view))
        if record is None:
            return None
        return {"run": record.run.id, "root": self._uri(record.run.root), "html": render(record, view.project)}

    def _named(self) -> Record | None:
        """None if it has been deleted. An open panel asks again and again, so that is no error."""
        try:
            return SHELF.find(self._view, self._details.run) if self._details.run else None
        except NoSuchRun:
            return None

    def _run(self, run: Run) -> dict[str, Any]:
        project = self._view.project
        try:
            state = (record := SHELF.read(self._view, run)).state
            changed = record.changes(project) if state.candidates else ()
            is_search = state.kind == "optimize"
            return {
                "run": run.id,
                "kind": state.action,
                "started": state.started.time if state.started else None,
                "status": record.status,
                "finding": verdict(state, changed).finding if is_search else None,
                "result": inert(in_brief(record, changed)),
                "summary": inert("It is still running." if record.running else closing(state, changed)),
                "model": inert(record.frozen.model("reflection").model if state.kind == "draft" else record.models),
                "cost": money(state.cost),
                "candidates": max(len(state.candidates) - 1, 0),
                "resumable": is_search and resumption(record, project).possible,
            }
        except BadInput as damage:
            return {"run": run.id, "status": "unreadable", "summary": inert(damage.problems[0].message)}

    def _row(self, example: Example) -> dict[str, Any]:
        text = inert(excerpt(" · ".join(map(as_text, example.inputs.values())), 120))
        return {"uri": self._uri(example.file), "line": example.line, "input": text}

    def _offer(self, offer: Offer) -> dict[str, Any]:
        review, changes = offer.review, offer.changes if self._details.texts else {}
        return {
            "candidate": offer.candidate.index,
            "title": inert(offer.title),
            "score": offer.candidate.mean,
            "currentScore": offer.baseline.candidate.mean if offer.baseline.current else None,
            "better": offer.better,
            "parents": offer.candidate.parents,
            "lengthChange": review.length_change,
            "tokens": tokens(offer.candidate.texts),
            "warnings": [inert(warning) for warning in offer.warnings],
            "fixes": [*map(self._row, offer.examples(review.fixes))],
            "breaks": [*map(self._row, offer.examples(review.breaks))],
            "files": [{"uri": self._uri(path), "text": change.source} for path, change in changes.items()],
        }


def _shown(text: str) -> str:
    more = len(text) - _CHARACTERS_SHOWN
    return printable(text[:_CHARACTERS_SHOWN]) + f"\n… {more:,} more characters" * (more > 0)
