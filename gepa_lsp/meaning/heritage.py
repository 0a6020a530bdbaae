"""What a new run takes over from an earlier one."""

from contextlib import suppress
from typing import Any

from gepa_lsp.engine.past import Inherited
from gepa_lsp.meaning.record import Record
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.runs.run import Run
from gepa_lsp.text.problems import BadInput, Problem

_MOST_CANDIDATES = 3


def heritage(record: Record, today: Project, budget: int | None = None) -> dict[str, Any]:
    """The arguments for `create_run`. Raises BadInput if the run has rewrites and none of them fits today's prompt."""
    state = record.state
    if state.kind != "optimize":
        message = f"Run {record.run.id} is no optimization, so it has no candidates. Choose one from `gepa-lsp runs`."
        raise BadInput([Problem(*today.top, message)])
    seed, found, misfits = record.translated(state.seed, today), [], []
    rewrites = [candidate for candidate in state.ranked if candidate.index]
    for candidate in (it for it in rewrites if it is rewrites[0] or it.index in state.candidates[-1].undominated):
        texts = record.translated(candidate.texts, today)
        # What the candidate left alone is taken from today's prompt.
        changed = {name: text for name, text in texts.items() if text != seed[name]}
        try:
            if strangers := changed.keys() - today.seed.keys():
                raise RewriteError(f"`{min(strangers)}` is no longer a component.")
            today.with_texts(changed)
            found.append({**today.seed, **changed})
        except RewriteError as error:
            misfits.append(str(error))
    if misfits and not found:
        message = f"No candidate of run {record.run.id} fits the prompt as it is now. {misfits[0]}"
        raise BadInput([Problem(*today.top, message)])
    # Validating them and the seed takes at most half of the budget, but the best one is always tried.
    room = (budget or today.settings.optimize.max_metric_calls) // max(1, 2 * len(today.splits["val"])) - 1
    new = [texts for texts in found if texts != today.seed][: min(_MOST_CANDIDATES, max(1, room))]
    learned = _learned(record.run)
    leaked = tuple(row for row, example in enumerate(today.splits["test"]) if example.gist in learned)
    return {"inherited": [Inherited(texts) for texts in new], "parent": record.run.id, "leaked": leaked}


def _learned(run: Run) -> set[str]:
    """The gists of the rows that this run, or one that it started from, could learn from."""
    splits = run.frozen.splits
    leaked = (splits["test"][row] for row in run.inputs.leaked if row < len(splits["test"]))
    gists = {example.gist for example in (*splits["train"], *splits["val"], *leaked)}
    with suppress(BadInput):
        if "" < run.inputs.parent < run.id:
            gists |= _learned(Run(run.folder.parent / run.inputs.parent))
    return gists
