"""Everything that the page shows about a run, as JSON values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any, get_args

from gepa_lsp.engine.events import Accepted, Lesson, Rejected
from gepa_lsp.engine.task import Candidate, Split
from gepa_lsp.meaning import summary
from gepa_lsp.meaning.attempts import Attempts, Dropped, Rewrite, attempts
from gepa_lsp.meaning.breakdown import of_texts
from gepa_lsp.meaning.gates import gates_of
from gepa_lsp.meaning.moves import moves
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.replies import reflection_replies
from gepa_lsp.meaning.rows import review, tokens
from gepa_lsp.models.base import Role
from gepa_lsp.project.snapshot import Project
from gepa_lsp.report.examples import example_data, shortened
from gepa_lsp.report.opening import opening_data
from gepa_lsp.runs.frozen import relative
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.diff import word_diff
from gepa_lsp.text.plain import printable

_LONGEST_REPLY = 8000


def run_data(record: Record, today: Project, by: str | None = None) -> dict[str, Any]:
    run, state, project = record.run, record.state, record.frozen
    scores = [0.0, 1.0, *(score for candidate in state.candidates for score in candidate.scores)]
    best, gates, tried = state.best, gates_of(record), attempts(record)
    stuck = state.stopped if state.stopped and state.stopped.reason == "unusable_reflections" else None
    replies = reflection_replies(run) if stuck or any(it.reason == "unusable" for it in state.rejected) else {}
    return {
        "id": run.id,
        "title": printable(relative(today.lead, today.root)),
        "kind": state.kind,
        "shortening": state.shortening,
        "started": state.started and state.started.time,
        **opening_data(record, today, gates),
        "lastReplies": _replies(replies.get(stuck.iteration, ())) if stuck else [],
        "budget": state.max_metric_calls,
        "metricCalls": state.metric_calls,
        "usage": [_usage(project, state, role) for role in get_args(Role) if role in state.usage],
        "cost": summary.money(state.cost),
        "scale": {"low": min(scores), "high": max(scores)},
        "best": best and best.index,
        "ranked": [candidate.index for candidate in state.ranked],
        "candidates": [_candidate(record, it, tried.interim.get(it.index, ())) for it in state.candidates],
        "prompt": _diffs(state.seed, state.seed) if state.kind == "evaluate" else [],
        "rejected": [_dropped(it, tried, replies) for it in tried.dropped],
        **example_data(project, state, gates),
        "failures": {split: _failures(record, split, by) for split in get_args(Split)},
    }


def _failures(record: Record, split: Split, by: str | None) -> list[dict[str, Any] | None]:
    """For each candidate. What a search runs of the training set is mostly failures, so it would mislead."""
    state = record.state
    return [
        asdict(of_texts(record, texts, split, by)) if state.scored(texts, split) else None
        for texts in (record.scored_texts() if split != "train" or state.kind == "evaluate" else ())
    ]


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


def _candidate(record: Record, candidate: Accepted, interim: Sequence[Rejected]) -> dict[str, Any]:
    """The seed is compared with itself, which shows its text."""
    state = record.state
    others = [state.candidates[index] for index in dict.fromkeys([0, *candidate.parents])]
    line: list[Rewrite] = [*(state.candidates[index] for index in candidate.parents[:1]), *interim, candidate]
    return {
        "index": candidate.index,
        "parents": candidate.parents,
        "mean": candidate.mean,
        "scores": candidate.scores,
        "objectives": [(printable(name), value) for name, value in candidate.objectives.items()],
        "calls": candidate.metric_calls,
        # A shortening picks by length, so the frontier plays no part in it.
        "frontier": not state.shortening and candidate.index in state.candidates[-1].undominated,
        "length": sum(map(len, candidate.texts.values())),
        "tokens": tokens(candidate.texts),
        "quoted": candidate.quoted,
        "copied": [{"row": c.row, "words": printable(c.words)} for c in review(state, candidate).copied],
        "comparisons": [_comparison(record, candidate, other) for other in others],
        "steps": [_step(before, after) for before, after in pairwise(line)] if interim else [],
        "lessons": [] if interim else _lessons(candidate.lessons),
    }


def _comparison(record: Record, candidate: Accepted, against: Accepted) -> dict[str, Any]:
    found = review(record.state, candidate, against)
    return {
        "against": against.index,
        "improved": len(found.fixes),
        "regressed": len(found.breaks),
        "moves": {split: asdict(moves(record, candidate, against, split)) for split in get_args(Split)},
        "lengthChange": found.length_change,
        "components": _diffs(against.texts, candidate.texts),
    }


def _step(before: Rewrite, after: Rewrite) -> dict[str, Any]:
    """`source` is the candidate that was rewritten, if it was one. Lessons add up along a line of rewrites."""
    inherited = len(before.lessons) if before.parents == after.parents else 0
    return {
        "source": before.index if isinstance(before, Accepted) else None,
        "components": _diffs(before.texts, after.texts),
        "lessons": _lessons(after.lessons[inherited:]),
    }


def _dropped(dropped: Dropped, tried: Attempts, replies: Mapping[int, Sequence[str]]) -> dict[str, Any]:
    proposal = dropped.proposal
    return {
        **_step(dropped.base, proposal),
        "iteration": proposal.iteration,
        "origin": tried.origin(dropped),
        "label": dropped.label,
        "detail": printable(dropped.why),
        "replies": _replies(replies.get(proposal.iteration, ())) if proposal.reason == "unusable" else [],
    }


def _replies(texts: Sequence[str]) -> list[str]:
    return [shortened(printable(text), _LONGEST_REPLY) for text in texts]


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
