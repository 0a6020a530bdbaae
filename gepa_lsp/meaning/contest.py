"""Two runs on the rows that they share: which scores higher, and what each costs and takes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import get_args

from gepa_lsp.engine.examples import answered_in
from gepa_lsp.engine.task import Candidate, Outcome, Split, candidate_id
from gepa_lsp.meaning.paired import Pair, compare
from gepa_lsp.meaning.record import Record, held_out_gists
from gepa_lsp.meaning.replies import task_replies
from gepa_lsp.meaning.result import Comparison
from gepa_lsp.meaning.verdict import Verdict, paired_verdict
from gepa_lsp.project.columns import STATUS
from gepa_lsp.project.snapshot import Example
from gepa_lsp.runs.events import Tally
from gepa_lsp.scorers.base import NOTE, is_blank
from gepa_lsp.text.address import file_of
from gepa_lsp.text.plain import as_text, joined
from gepa_lsp.text.problems import BadInput, Problem


@dataclass(frozen=True, slots=True)
class Side:
    """The cost and the median seconds for a row are the task model's, as when its replies were fresh."""

    run: str
    model: str
    prompt_version: str
    cost_per_1000_rows: float | None
    latency: float | None


@dataclass(frozen=True, slots=True)
class Change:
    example: Example
    before: Outcome
    after: Outcome


@dataclass(frozen=True, slots=True)
class Contest:
    """`comparison` is None if no row could be used."""

    comparison: Comparison | None
    verdict: Verdict
    fixed: Sequence[Change]
    broken: Sequence[Change]


def side_of(record: Record) -> Side:
    rows = [[call.reply for call in calls] for calls in task_replies(record.run, candidate_id(_texts(record))).values()]
    costs = [sum(it.cost or 0.0 for it in row) for row in rows if all(it.cost is not None for it in row)]
    times = [sum(it.seconds or 0.0 for it in row) for row in rows if all(it.seconds is not None for it in row)]
    cost = 1000 * fmean(costs) if costs and len(costs) == len(rows) else None
    return Side(record.run.id, record.models, record.version(_texts(record)), cost, median(times) if times else None)


def contest(old: Record, new: Record, names: tuple[str, str]) -> Contest:
    """An optimization stands for its winner, so the rows that chose that winner are left out. Raises BadInput."""
    if changed := old.scoring_changes(new):
        message = (
            f"These runs differ in {joined(changed)}, so their scores cannot be compared. "
            "Score each again with `eval --rescore RUN`, which calls no task model, and compare the new runs."
        )
        raise BadInput([Problem(file_of(new.run.locate()), 1, message)])
    before, after = _outcomes(old), _outcomes(new)
    shared = [
        (before[row][0], Change(it, before[row][1], outcome)) for row, (it, outcome) in after.items() if row in before
    ]
    learned = [
        held_out_gists(it.run, _texts(it), always=True)[1]
        if _texts(it) != it.state.seed
        else answered_in(it.state.seed)
        for it in (old, new)
    ]
    fair = [(then, it) for then, it in shared if then.gist not in learned[0] and it.example.gist not in learned[1]]
    pairs = (Pair(f"{then.gist}\0{it.example.gist}", it.before, it.after) for then, it in fair)
    used = [record.state.held_out.tally for record in (old, new) if record.state.held_out]
    uses = max((tally.used_before for tally in used if tally), default=0)
    test = compare(pairs, Tally(leaked=len(shared) - len(fair), used_before=uses))
    words = {"better": "is better than", "worse": "is worse than", "inconclusive": "is not clearly different from"}
    heading = f"{names[1]} {words[test.verdict] if test.rows else 'cannot be compared with'} {names[0]}"
    found = paired_verdict(test, heading, *names)
    caveats = [*found.caveats]
    if apart := len(before) + len(after) - 2 * len(shared):
        caveats.append(f"Rows that only one of them scored, or that changed between them, are left out: {apart:,}.")
    if old.models == new.models and old.run != new.run:
        caveats.append("The two were asked at different times, so this holds only if the model stayed the same.")
    step = "" if test.rows else "Evaluate both on rows that no search has used, with `eval --split test`."
    scored = [it for _, it in fair if it.before.error is None]
    return Contest(
        Comparison.of(test) if test.rows else None,
        replace(found, caveats=tuple(caveats), next_step=step),
        [it for it in scored if it.after.error is None and it.after.score > it.before.score],
        [it for it in scored if it.after.error is not None or it.after.score < it.before.score],
    )


def _texts(record: Record) -> Candidate:
    return record.state.best.texts if record.state.best else record.state.seed


def _outcomes(record: Record) -> dict[Hashable, tuple[Example, Outcome]]:
    """By what the row says, which is the same whichever of its columns a prompt reads."""
    project, found = record.frozen, dict[Hashable, tuple[Example, Outcome]]()
    for split in get_args(Split):
        for row, scored in sorted(record.state.scored(_texts(record), split).items()):
            for example in project.splits[split][row : row + 1]:
                cells = (cell for name, cell in example.row.items() if name not in (STATUS, NOTE))
                values = frozenset(as_text(cell) for cell in cells if not is_blank(cell))
                note = as_text(example.row.get(NOTE) or "") if project.judged else ""
                found.setdefault((values, as_text(example.expected), note), (example, scored.outcome))
    return found
