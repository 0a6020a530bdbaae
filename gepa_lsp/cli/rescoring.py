"""What `eval --rescore` scores: an earlier run's replies, on today's rows and with today's scorers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gepa_lsp.cli.terminal import err
from gepa_lsp.engine.task import Split, candidate_id
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.replies import task_replies
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.frozen import relative
from gepa_lsp.runs.store import find_run
from gepa_lsp.text.plain import counted
from gepa_lsp.text.problems import BadInput, Problem


@dataclass(frozen=True)
class Rescoring:
    """`project` has the prompts and the model that gave the replies. `request` is for `create_run`."""

    project: Project
    splits: Sequence[Split]
    request: Mapping[str, Any]


def rescoring(today: Project, run_id: str, splits: Sequence[Split] | None) -> Rescoring:
    """Of the candidate that the prompt now is, or else of the text that the run began with."""
    record = Record.read(run := find_run(today, run_id))
    project = load(today.path, model=run.inputs.model)
    texts = next((texts for texts in record.scored_texts() if record.asks_the_same(texts, project)), None)
    request: dict[str, Any] = {}
    if texts is None:
        err.say(f"The prompt or its model has changed, so these scores are for the one that run {run.id} began with.")
        texts, request["earlier"] = record.state.seed, run.prompt_files
        project = load(today.path, earlier=run.prompt_files, model=run.inputs.model)
    splits, replies = splits or run.inputs.splits, task_replies(run, candidate_id(texts))
    if problems := project.blockers("evaluate", splits=splits):
        raise BadInput(problems)
    rows = {split: [row for row, it in enumerate(project.splits[split]) if it.key in replies] for split in splits}
    if not any(rows.values()):
        message = f"Run {run.id} has no reply for any of these rows. Choose another --split, or evaluate them afresh."
        raise BadInput([Problem(*today.top, message)])
    if lacking := sum(len(project.splits[split]) - len(rows[split]) for split in splits):
        err.say((f"Leaving out {counted(lacking, 'row')} for which run {run.id} has no reply.", "yellow"))
    source = relative(run.folder, run.folder.parents[1]), candidate_id(texts)
    return Rescoring(project, splits, {**request, "replies_of": source, "rows": rows})
