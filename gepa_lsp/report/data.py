"""Everything that the page shows about a run, as JSON values."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, get_args

from gepa_lsp.engine.events import Accepted, Lesson, Rejected
from gepa_lsp.engine.task import Candidate, Split
from gepa_lsp.meaning import summary
from gepa_lsp.meaning.breakdown import of_texts
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import review, tokens
from gepa_lsp.meaning.verdict import verdict
from gepa_lsp.models.base import Role
from gepa_lsp.project.snapshot import Project
from gepa_lsp.report.examples import example_data
from gepa_lsp.runs.frozen import relative
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.diff import word_diff
from gepa_lsp.text.plain import printable


def run_data(record: Record, today: Project, by: str | None = None) -> dict[str, Any]:
    run, state, project = record.run, record.state, record.frozen
    scores = [0.0, 1.0, *(score for candidate in state.candidates for score in candidate.scores)]
    best, found = state.best, verdict(state, [printable(name) for name in record.changes(today)])
    return {
        "id": run.id,
        "title": printable(relative(today.lead, today.root)),
        "kind": state.kind,
        "started": state.started and state.started.time,
        **_status(record),
        "verdict": asdict(found) if best else None,
        "heldOut": asdict(state.held_out) if state.held_out and found.tested and found.rows else None,
        "stop": state.stopped and printable(state.stopped.detail),
        "budget": state.max_metric_calls,
        "metricCalls": state.metric_calls,
        "heldOutCalls": state.held_out_calls,
        "usage": [_usage(project, state, role) for role in get_args(Role) if role in state.usage],
        "cost": summary.money(state.cost),
        "threshold": project.threshold,
        "scale": {"low": min(scores), "high": max(scores)},
        "best": best and best.index,
        "ranked": [candidate.index for candidate in state.ranked],
        "candidates": [_candidate(state, candidate) for candidate in state.candidates],
        "rejected": [_rejected(state, proposal) for proposal in state.rejected],
        **example_data(project, state),
        "failures": {split: _failures(record, split, by) for split in get_args(Split)},
    }


def _failures(record: Record, split: Split, by: str | None) -> list[dict[str, Any] | None]:
    """For each candidate. What a search runs of the training set is mostly failures, so it would mislead."""
    state = record.state
    return [
        asdict(of_texts(record, texts, split, by)) if state.scored(texts, split) else None
        for texts in (record.scored_texts() if split != "train" or state.kind == "evaluate" else ())
    ]


def _status(record: Record) -> dict[str, Any]:
    """A `message` is what the rest of the page would not say: a finished search needs none."""
    state = record.state
    if record.running:
        progress = summary.progress(state)
        return {"status": "running", "message": progress.text, "fraction": progress.fraction}
    if state.candidates:
        message = "" if state.done else printable(summary.interruption(state))
    else:
        message = summary.closing(state)
    return {"status": state.finished.status if state.finished else "interrupted", "message": message, "fraction": None}


def _usage(project: Project, state: RunState, role: Role) -> dict[str, Any]:
    usage = state.usage[role]
    return {
        "role": role,
        "models": sorted({printable(project.model(role, name).model) for name in project.prompts}),
        "calls": usage.calls,
        "cached": usage.cached,
        "promptTokens": usage.prompt_tokens,
        "completionTokens": usage.completion_tokens,
        "cost": summary.money(usage.cost),
    }


def _candidate(state: RunState, candidate: Accepted) -> dict[str, Any]:
    """The seed is compared with itself, which shows its text."""
    others = [state.candidates[index] for index in dict.fromkeys([*candidate.parents, 0])]
    return {
        "index": candidate.index,
        "iteration": candidate.iteration,
        "parents": candidate.parents,
        "mean": candidate.mean,
        "scores": candidate.scores,
        "objectives": [(printable(name), value) for name, value in candidate.objectives.items()],
        "calls": candidate.metric_calls,
        "frontier": candidate.index in state.candidates[-1].undominated,
        "length": sum(map(len, candidate.texts.values())),
        "tokens": tokens(candidate.texts),
        "quoted": candidate.quoted,
        "copied": [{"row": c.row, "words": printable(c.words)} for c in review(state, candidate).copied],
        "comparisons": [_comparison(state, candidate, other) for other in others],
        "lessons": _lessons(candidate.lessons),
    }


def _comparison(state: RunState, candidate: Accepted, against: Accepted) -> dict[str, Any]:
    found = review(state, candidate, against)
    return {
        "against": against.index,
        "improved": len(found.fixes),
        "regressed": len(found.breaks),
        "lengthChange": found.length_change,
        "components": _diffs(against.texts, candidate.texts),
    }


def _rejected(state: RunState, proposal: Rejected) -> dict[str, Any]:
    return {
        "iteration": proposal.iteration,
        "parents": proposal.parents,
        "reason": proposal.reason,
        "detail": printable(proposal.detail),
        "components": _diffs(state.candidates[proposal.parents[0]].texts, proposal.texts),
        "lessons": _lessons(proposal.lessons),
    }


def _diffs(old: Candidate, new: Candidate) -> list[Mapping[str, Any]]:
    return [
        {
            "name": printable(name),
            "pieces": [(piece.kind, printable(piece.text)) for piece in word_diff(old[name], text)],
        }
        for name, text in new.items()
    ]


def _lessons(lessons: Iterable[Lesson]) -> list[Mapping[str, Any]]:
    return [{"row": lesson.row, "feedback": printable(lesson.feedback)} for lesson in lessons]
