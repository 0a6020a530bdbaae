"""`eval`: score prompts, and gate them in CI."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click

from gepa_lsp.cli.baseline import Baseline, cache_scope, find_baseline
from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.follow import Foreground, announce, exit_code
from gepa_lsp.cli.head_start import HeadStart
from gepa_lsp.cli.junit import junit_xml
from gepa_lsp.cli.projects import distinct, load_projects
from gepa_lsp.cli.rescoring import rescoring
from gepa_lsp.cli.results import Evaluated, Row, identity, regression_gate
from gepa_lsp.cli.saving import write_output
from gepa_lsp.cli.scores import print_as_json, print_models, print_text
from gepa_lsp.cli.terminal import err
from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.breakdown import check_column
from gepa_lsp.meaning.gates import Gate, error_gates, keep_gates, score_gate
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import results
from gepa_lsp.meaning.summary import closing
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.store import create_run, list_runs, uses_of
from gepa_lsp.text.problems import BadInput

_Choice = Split | Literal["all"] | None


def evaluate(
    start: HeadStart,
    paths: Sequence[Path],
    split: _Choice,
    min_score: float | None,
    against: str | None,
    models: Sequence[str],
    rescore: str | None,
    by: str | None,
    junit: Path | None,
    no_cache: bool,
    as_json: bool,
) -> Exit:
    if sum([against is not None, bool(models), rescore is not None]) > 1:
        raise click.UsageError("--against, --model and --rescore each choose what is scored. Pass one of them.")
    if not all(map(str.strip, models)):
        raise click.UsageError("--model needs a model's name, as a config has it.")
    prompts = list(load_projects(paths))
    projects = [load(it.path, model=model) for it in prompts for model in dict.fromkeys(models)] or prompts
    if rescore is not None and len(projects) > 1:
        raise click.UsageError("--rescore takes the one prompt that the run belongs to.")
    if blockers := distinct(
        p for project in projects for p in project.blockers("evaluate", splits=_splits(project, split))
    ):
        raise BadInput(blockers)
    for project in prompts:
        check_column(project, by)
    baselines = {it.path: None if against is None else find_baseline(it, against) for it in prompts}
    if junit:
        # A path that cannot be written is found before anything is paid for.
        write_output(junit, "", projects)
    err.problems(distinct(p for project in projects for p in project.problems if p.severity == "warning"))

    evaluated: list[Evaluated] = []
    runs = len(projects) + sum(isinstance(baseline, Baseline) for baseline in baselines.values())
    try:
        foreground = Foreground(start, spare=runs > 1 and any(project.reach().hosts for project in projects))
        evaluation = _Evaluation(foreground, not no_cache, min_score, against or "")
        for project in projects:
            if rescore is None:
                result = evaluation.test(project, _splits(project, split), baselines[project.path])
            else:
                again = rescoring(project, rescore, split and _splits(project, split))
                result = evaluation.test(again.project, again.splits, None, **again.request)
            evaluated.append(result)
            rivals = [it for it in evaluated if it.project.path == project.path]
            if result.rows:
                (partial(print_as_json, first=rivals[0]) if as_json else print_text)(result, by)
            if result.code == Exit.INTERRUPTED:
                break
            if models and not as_json and len(rivals) == len({*models}) and any(it.rows for it in rivals):
                print_models(rivals)
    finally:
        if junit:
            write_output(junit, junit_xml(evaluated))
    if len(prompts) > 1 and len(evaluated) > 1:
        passed = sum(result.code == Exit.DONE for result in evaluated)
        err.say(f"{passed} of {len(projects)} {'evaluations' if models[1:] else 'prompts'} passed.")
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

    def test(
        self, project: Project, splits: Sequence[Split], baseline: Baseline | str | None, **request: Any
    ) -> Evaluated:
        before, used_before = None, 0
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
        gates += error_gates(sum(row.status == "error" for row in today.rows)) if gates else []
        try:
            if today.record:
                keep_gates(today.record.run, gates)
        except OSError as error:
            err.say((f"Its checks could not be stored ({error.strerror}), so a report will not show them.", "yellow"))
        return replace(today, gates=gates)

    def _score(self, project: Project, splits: Sequence[Split], when: str, **request: Any) -> Evaluated:
        err.say((f"Scoring {Evaluated(project, []).name}{when}", "bold"))
        announce(project)
        run = create_run(project, DISK, "evaluate", splits=splits, cache=self.cache, **request)
        state = self.foreground.run(run)
        if (code := exit_code(state)) != Exit.DONE:
            return Evaluated(project, [], [Gate("run", "error", closing(state))], code)
        err.say(closing(state))
        rows = [
            Row(project.splits[split][row], split, result, result.status(project.threshold), row)
            for split in splits
            for row, result in results(state, project.seed, split).items()
        ]
        return Evaluated(project, rows, record=Record.of(run, state))
