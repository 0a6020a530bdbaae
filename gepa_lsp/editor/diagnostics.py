"""Static problems, per-example scores and each prompt's summary."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from gepa_lsp.editor.items import Diagnostic, Place
from gepa_lsp.editor.offers import name_of
from gepa_lsp.editor.scores import ScoredRow, Scores
from gepa_lsp.editor.view import View
from gepa_lsp.meaning.verdict import assessment, confidence
from gepa_lsp.project.files import shown
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.project.snapshot import Project
from gepa_lsp.scorers.matching import holds_word
from gepa_lsp.text.plain import counted, excerpt, printable
from gepa_lsp.text.problems import Problem, Severity

# VS Code lists about 1,000 diagnostics a file and drops the rest without a word.
MAX_PROBLEMS = 200
MAX_SCORES = 750
_WORST = 5
_QUOTATION = re.compile(r'"[^"]*"')
_ORDER = {"error": 0, "warning": 1, "info": 2}

ByFile = Mapping[Path, Sequence[Diagnostic]]
_listed: WeakKeyDictionary[Scores, tuple[int, ByFile]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class LineStart(Place):
    """Only the line's first character that is not a space."""


def diagnostics(views: Iterable[View], others: Iterable[Problem] = ()) -> ByFile:
    """For every file that has any. Prompts that share a file report each of its problems once."""
    problems: dict[Path, dict[Problem, None]] = defaultdict(dict)
    scored: dict[Path, Scores] = {}
    summaries = []
    for problem in others:
        problems[problem.file][problem] = None
    for view in views:
        static = (it for it in view.project.problems if it.severity == "error") if view.quiet else view.project.problems
        for problem in (*static, *view.runs.problems):
            problems[problem.file][problem] = None
        if view.scores:
            if view.project.lead not in scored:
                summaries += _raised(view.scores, view.project)
            scored[view.project.lead] = view.scores
            summaries.append(_summary(view, view.scores))
    found = defaultdict(list, {file: _problems(file, list(listed)) for file, listed in problems.items()})
    for summary in summaries:
        found[summary.place.file].append(summary)
    sharing = Counter(file for scores in scored.values() for file in scores.examples.files)
    for scores in scored.values():
        limit = MAX_SCORES // max((sharing[file] for file in scores.examples.files), default=1)
        if scores not in _listed or _listed[scores][0] != limit:
            _listed[scores] = limit, _rows(scores, limit)
        for file, listed in _listed[scores][1].items():
            found[file] += listed
    return found


def headline(view: View, scores: Scores) -> str:
    """The current score in a few words."""
    parts = [f"Score {scores.mean:.2f}"]
    if len(scores.outcomes) < scores.size:
        parts[0] += f" on {len(scores.outcomes):,} of {scores.size:,}"
    if scores.outdated:
        parts.append("outdated")
    elif view.applied:
        record, candidate = view.applied
        parts.append(confidence(record.state, candidate))
    return " · ".join(parts)


def located(problems: Sequence[Problem], root: Path) -> str:
    """The first problem with its place, for a message."""
    first, *rest = problems
    return f"{shown(first.file, root)}:{first.line}: {first.message}" + (f" (And {len(rest):,} more.)" if rest else "")


def _problems(file: Path, problems: list[Problem]) -> list[Diagnostic]:
    problems.sort(key=lambda problem: _ORDER[problem.severity])
    listed = [
        Diagnostic(Place(file, problem.line, problem.span), printable(problem.message), problem.severity, problem.code)
        for problem in problems[:MAX_PROBLEMS]
    ]
    if rest := problems[MAX_PROBLEMS:]:
        message = f"{counted(len(rest), 'more problem')} in this file. `gepa-lsp check` lists them."
        listed.append(Diagnostic(Place(file, rest[0].line), message, rest[0].severity))
    return listed


def _summary(view: View, scores: Scores) -> Diagnostic:
    failed = scores.failed
    size = counted(scores.size, f"{SPLIT_NAMES[scores.split]} example")
    part = f"{len(scores.outcomes):,} of " if len(scores.outcomes) < scores.size else ""
    parts = [f"Score {scores.mean:.2f} on {part}{size}; {len(failed):,} failed."]
    if scores.outdated:
        parts = [f"Outdated: {parts[0]} Evaluate the prompt to score it as it is now."]
    elif view.applied:
        record, candidate = view.applied
        parts.append(f"This is {name_of(candidate)}.")
        parts.append(assessment(record.state, candidate, record.changes(view.project, candidate), advice=False))
    return Diagnostic(Place(*view.project.top), " ".join(parts), "info", "score", _links(failed))


def _rows(scores: Scores, limit: int) -> ByFile:
    files: dict[Path, list[ScoredRow]] = defaultdict(list)
    for row in scores.rows:
        files[row.example.file].append(row)
    name = scores.record.frozen.lead.name
    found = {}
    for file, rows in files.items():
        found[file] = [_row(scores, row, name) for row in rows[:limit]]
        if rest := rows[limit:]:
            failed = sum(not row.passed for row in rest)
            message = (
                f"{counted(len(rest), 'more scored row')} not listed: {failed:,} failed and "
                f"{len(rest) - failed:,} passed. Hover over a row for its score."
            )
            severity: Severity = "warning" if failed and not scores.edited else "info"
            found[file].insert(0, Diagnostic(Place(file), message, severity, name))
    return found


def _row(scores: Scores, row: ScoredRow, name: str) -> Diagnostic:
    example, message = row.example, _result(row)
    if example.file in scores.record.frozen.config_files:
        message = f"{example.where}: {message}"
    severity: Severity = "info" if row.passed else "warning" if row.result.outcome.error is None else "error"
    if scores.edited or row.changed:
        # The row may pass by now, so an old failure is no warning.
        message, severity = f"Outdated: {message}", "info"
    return Diagnostic((LineStart if row.passed else Place)(example.file, example.line), message, severity, name)


def _raised(scores: Scores, project: Project) -> list[Diagnostic]:
    """A mark on each line of the user's code that has failed on some row, while the file is as it was."""
    frozen = scores.record.frozen
    return [
        Diagnostic(
            Place(file, line),
            f"{counted(len(rows), 'row')} could not be scored: {excerpt(rows[0].result.outcome.error or '', 300)}",
            "error",
            frozen.lead.name,
            _links(rows),
        )
        for (file, line), rows in scores.raised.items()
        if project.sources.get(file) == frozen.sources.get(file)
    ]


def _links(rows: Sequence[ScoredRow]) -> tuple[tuple[Place, str], ...]:
    return tuple((Place(row.example.file, row.example.line), _result(row)) for row in rows[:_WORST])


def _result(row: ScoredRow) -> str:
    outcome = row.result.outcome
    score = f"Score {outcome.score:.2f}" if outcome.error is None else "Not scored"
    reason = excerpt(outcome.feedback if outcome.error is None else outcome.error, 300)
    output = excerpt(outcome.output, 120)
    return " · ".join(filter(None, [score, "" if _says(reason, output) else f"output “{output}”", reason]))


def _says(reason: str, output: str) -> bool:
    """Whether the feedback has the output in it, other than as a part of some longer quotation."""
    reason, output = reason.casefold(), output.casefold()
    if output.endswith("…"):
        return output[:-1] in reason
    return f'"{output}"' in reason or (bool(output) and holds_word(_QUOTATION.sub("", reason), output))
