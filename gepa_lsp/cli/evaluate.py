"""`eval`: score prompts, and gate them in CI."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from gepa_lsp.cli.baseline import Baseline, cache_scope, find_baseline
from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.follow import Foreground, announce, exit_code
from gepa_lsp.cli.head_start import HeadStart
from gepa_lsp.cli.junit import junit_xml
from gepa_lsp.cli.projects import distinct, load_projects
from gepa_lsp.cli.results import Evaluated, Gate, Row, error_gates, identity, regression_gate, score_gate
from gepa_lsp.cli.saving import write_output
from gepa_lsp.cli.terminal import Styled, err, out, place, print_json, shown
from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.rows import results
from gepa_lsp.meaning.summary import closing
from gepa_lsp.project.files import DISK
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.store import create_run, list_runs, uses_of
from gepa_lsp.text.plain import counted, excerpt
from gepa_lsp.text.problems import BadInput

_STYLES = {"passed": "green", "failed": "bold red", "error": "bold red", "skipped": "yellow"}
_ROWS_SHOWN = 20

_Choice = Split | Literal["all"] | None


def evaluate(
    start: HeadStart,
    paths: Sequence[Path],
    split: _Choice,
    min_score: float | None,
    against: str | None,
    junit: Path | None,
    no_cache: bool,
    as_json: bool,
) -> Exit:
    projects = list(load_projects(paths))
    if blockers := distinct(
        p for project in projects for p in project.blockers("evaluate", splits=_splits(project, split))
    ):
        raise BadInput(blockers)
    baselines = [None if against is None else find_baseline(project, against) for project in projects]
    if junit:
        # A path that cannot be written is found before anything is paid for.
        write_output(junit, "", projects)
    err.problems(distinct(p for project in projects for p in project.problems if p.severity == "warning"))

    evaluated = []
    runs = len(projects) + sum(isinstance(baseline, Baseline) for baseline in baselines)
    try:
        foreground = Foreground(start, spare=runs > 1 and any(project.reach().hosts for project in projects))
        evaluation = _Evaluation(foreground, not no_cache, min_score, against or "")
        for project, baseline in zip(projects, baselines, strict=True):
            evaluated.append(result := evaluation.test(project, _splits(project, split), baseline))
            if result.rows:
                (_print_json if as_json else _print)(result)
            if result.code == Exit.INTERRUPTED:
                break
    finally:
        if junit:
            write_output(junit, junit_xml(evaluated))
    if len(evaluated) > 1:
        err.say(f"{sum(result.code == Exit.DONE for result in evaluated)} of {len(projects)} prompts passed.")
    return max(result.code for result in evaluated)


def _splits(project: Project, choice: _Choice) -> Sequence[Split]:
    if choice == "all":
        return [split for split, rows in project.splits.items() if rows] or project.eval_splits
    return (choice,) if choice else project.eval_splits


@dataclass(frozen=True)
class _Evaluation:
    foreground: Foreground
    cache: bool
    min_score: float | None
    ref: str

    def test(self, project: Project, splits: Sequence[Split], baseline: Baseline | str | None) -> Evaluated:
        before, used_before, request = None, 0, {}
        # The ref goes first, so that the newest stored scores, which an editor shows, are today's.
        if isinstance(baseline, Baseline):
            if "test" in splits:
                used_before = uses_of({example.key for example in project.splits["test"]}, list_runs(project))
            wanted = {identity(example) for split in splits for example in project.splits[split]}
            holding = [split for split, rows in baseline.project.splits.items() if wanted & {*map(identity, rows)}]
            request = {"comparison": baseline.digest, "cache_scope": cache_scope(project, baseline, self.cache)}
            before = self._score(
                baseline.project, holding, f" as it is at {self.ref}", earlier=baseline.files, **request
            )
            if before.stopped == Exit.INTERRUPTED:
                return before
        today = self._score(project, splits, "", **({} if before and before.stopped else request))
        if today.stopped:
            return today

        gates = []
        least = project.settings.eval.min_score if self.min_score is None else self.min_score
        if least is not None:
            gates.append(score_gate(today.score, least))
        if isinstance(baseline, str):
            gates.append(Gate("against", "skipped", baseline))
        elif before:
            gates.append(regression_gate(before, today, self.ref, used_before))
        return replace(today, gates=gates and gates + error_gates(today.rows))

    def _score(self, project: Project, splits: Sequence[Split], when: str, **request: Any) -> Evaluated:
        err.say((f"Scoring {shown(project.path)}{when}", "bold"))
        announce(project)
        state = self.foreground.run(create_run(project, DISK, "evaluate", splits=splits, cache=self.cache, **request))
        if (code := exit_code(state)) != Exit.DONE:
            return Evaluated(project, [], [Gate("run", "error", closing(state))], code)
        err.say(closing(state))
        rows = [
            Row(project.splits[split][row], split, result, result.status(project.threshold))
            for split in splits
            for row, result in results(state, project.seed, split).items()
        ]
        return Evaluated(project, rows, modules=state.modules)


def _print(result: Evaluated) -> None:
    failing = [row for row in result.rows if row.status != "passed"]
    failing.sort(key=lambda row: (row.status != "error", row.result.score))
    for row in failing[:_ROWS_SHOWN]:
        outcome = row.result.outcome
        mark = ("error", "bold red") if row.status == "error" else (f"{outcome.score:.2f}", "yellow")
        out.say(f"{place(row.example)}: ", mark, f": {excerpt(outcome.error or outcome.feedback, 240)}")
        out.say((f"    output: {excerpt(outcome.output, 160)}", "dim"))
    if (more := len(failing) - _ROWS_SHOWN) > 0:
        out.say(f"... and {counted(more, 'more failing row')}. --json lists every row.")
    passing = f"{len(result.rows) - len(failing):,} of {counted(len(result.rows), 'row')} pass"
    out.say((f"{shown(result.project.path)}: {result.score:.2f}", "bold"), f" ({passing})")
    for gate in result.gates:
        out.say(*_gate(gate))


def _gate(gate: Gate) -> tuple[Styled, ...]:
    return "  ", (gate.status.upper(), _STYLES[gate.status]), f" {gate.name}: {gate.message}"


def _print_json(result: Evaluated) -> None:
    record: dict[str, Any] = {
        "prompt": str(result.project.path),
        "score": result.score,
        "examples": [
            {
                "file": str(row.example.file),
                "line": row.example.line,
                "score": row.result.score,
                "output": row.result.outcome.output,
                "feedback": row.result.outcome.feedback or row.result.outcome.error or "",
            }
            | ({"error": row.result.outcome.error} if row.status == "error" else {})
            for row in result.rows
        ],
    }
    for gate in result.gates:
        if gate.name == "against":
            record["against"] = gate.comparison and asdict(gate.comparison)
            record["verdict"] = gate.verdict and asdict(gate.verdict)
        err.say(*_gate(gate))
    print_json(record)
