"""The text in the editor, beside the texts of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from gepa_lsp.editor.view import View
from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate
from gepa_lsp.meaning.record import Record, likeness, same_rows
from gepa_lsp.text.merge import origin


@dataclass(frozen=True)
class Current:
    """What candidates are compared with. Unless it is `current`, it is the scored text that the user has edited.

    `stale` means that the run's models, scorers or validation rows, or the prompt around the components,
    are not those that `candidate` would be scored with now.
    """

    candidate: Accepted
    current: bool
    stale: bool
    now: Candidate
    # The candidates of which a component is in the live text, perhaps in another place.
    present: Sequence[Candidate]
    # For each component that the user has edited, the text of the run that they most likely began with.
    edited_from: Mapping[str, str]
    # The validation rows that the user's own text could not be scored on.
    errors: frozenset[int] | None = None


_known: WeakKeyDictionary[View, dict[Record, Current]] = WeakKeyDictionary()


def baseline_of(view: View, record: Record) -> Current:
    known = _known.setdefault(view, {})
    if record not in known:
        known[record] = _baseline(view, record)
    return known[record]


def _baseline(view: View, record: Record) -> Current:
    project, scores, pool = view.project, view.scores, record.scored_texts()
    now = record.texts_in(project)
    stale = bool(view.changes if record is view.search else record.changes(project))
    live = {text for prompt in project.prompts.values() for text in prompt.texts.values()}
    present = [texts for texts in pool if any(text.strip() in live for text in texts.values())]
    edited_from = {
        name: origin(text, [texts[name] for texts in pool])
        for name, text in now.items()
        if not any(texts[name].strip() in live for texts in present)
    }
    nearest = max(record.state.candidates, key=lambda it: likeness(it.texts, {**now, **edited_from}))
    if record.measured(nearest.texts, project):
        return Current(nearest, True, stale, now, present, edited_from)
    if (
        scores
        and not scores.outdated
        and scores.split == "val"
        and len(scores.outcomes) == scores.size
        and not record.setup_changes(project)
        and same_rows(record.frozen.splits["val"], project.splits["val"])
    ):
        # The user's own text, evaluated on the same rows.
        values = tuple(result.score for result in scores.outcomes)
        errors = frozenset(row for row, result in enumerate(scores.outcomes) if result.outcome.error is not None)
        stale = stale or not record.measured(now, project)
        return Current(replace(nearest, texts=now, scores=values), True, stale, now, present, edited_from, errors)
    return Current(nearest, False, stale, now, present, edited_from)
