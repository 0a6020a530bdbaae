"""A run's candidates, as changes to the text in the editor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from pathlib import Path

from gepa_lsp.editor.record import Record
from gepa_lsp.editor.scores import same_rows
from gepa_lsp.editor.view import View
from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.rewrite import RewriteError, Transplant
from gepa_lsp.runs.review import Review, ranked, review
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.summary import counted
from gepa_lsp.text.plain import excerpt


@dataclass(frozen=True)
class Baseline:
    """What candidates are compared with. Unless it is `current`, it is the scored text most like the live one.

    `stale` means that the run's models, scorers or validation rows, or the prompt around the components,
    are not those that `candidate` would be scored with now.
    `present` are the candidates of which a component is in the live text, so that replacing it loses no edit.
    """

    candidate: Accepted
    current: bool
    stale: bool
    present: Sequence[Candidate]
    # The components in which `candidate` has a text of the user's.
    own: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Offer:
    """`changes` holds only the files that would change."""

    view: View
    record: Record
    candidate: Accepted
    baseline: Baseline
    changes: Mapping[Path, Transplant]

    @property
    def better(self) -> bool:
        return self.candidate.mean > self.baseline.candidate.mean

    @property
    def review(self) -> Review:
        return review(self.record.state, self.candidate, self.baseline.candidate)

    @property
    def ids(self) -> dict[str, object]:
        return {"run": self.record.run.id, "candidate": self.candidate.index}

    @property
    def overwrites(self) -> list[str]:
        return [name for change in self.changes.values() for name in change.overwrites]

    @property
    def outdated(self) -> bool:
        """Whether applying it gives something other than what was scored, as when a text of the user's stays."""
        seed, baseline = self.record.state.candidates[0].texts, self.baseline
        kept = (name for name, text in self.candidate.texts.items() if text == seed[name])
        return baseline.stale or not baseline.own.isdisjoint(kept)

    @property
    def title(self) -> str:
        candidate, changes = self.candidate, self.review
        when = "before your edit" if not self.baseline.current else "now"
        parts = [f"{name_of(candidate)}: {candidate.mean:.2f} vs {self.baseline.candidate.mean:.2f} {when}"]
        parts.append(confidence(self.record.state, candidate) if self.better else "no better")
        parts.append(f"{changes.length_change:+,} characters")
        if self.outdated:
            parts.append("outdated")
        if changes.copied:
            parts.append("copies training text")
        if self.overwrites:
            parts.append("overwrites your edit")
        return " · ".join(filter(None, parts))

    @property
    def warnings(self) -> list[str]:
        warnings = [f"Overwrites your edit to {name}." for name in self.overwrites]
        for copied in self.review.copied:
            example = self.view.examples.find("train", copied.row, self.record.examples)
            warnings.append(
                f"Copies “{excerpt(copied.words, 120)}” from {example.where if example else 'a training row'}."
            )
        if self.outdated:
            warnings.append(
                "The rest of the prompt, a model, a scorer or the validation set has changed since the run."
            )
        return warnings

    @property
    def effect(self) -> str:
        changes = self.review
        return f"Fixes {counted(len(changes.fixes), 'validation example')} and breaks {len(changes.breaks)}."

    @property
    def diff(self) -> str:
        return "\n".join(
            line
            for prompt in self.view.project.prompts.values()
            if (change := self.changes.get(prompt.path))
            for line in _diff(prompt.path.name, prompt.source, change.source)
        )

    def examples(self, rows: Sequence[int]) -> list[Example]:
        """These validation rows of the run, where they are now."""
        found = (self.view.examples.find("val", row, self.record.examples) for row in rows)
        return [example for example in found if example]


@dataclass(frozen=True)
class Misfit:
    """A candidate that cannot go into the file as it is now."""

    ids: Mapping[str, object]
    message: str


def name_of(candidate: Accepted) -> str:
    if len(candidate.parents) > 1:
        return f"candidate {candidate.index} (merge of {' and '.join(map(str, candidate.parents))})"
    return f"candidate {candidate.index}" if candidate.index else "the original"


def confidence(state: RunState, candidate: Accepted) -> str:
    """A few words on how far a candidate's score can be believed. The seed was not chosen, so it needs none."""
    if state.held_out and state.held_out.index == candidate.index:
        test = state.held_out
        return f"held-out test: {test.verdict} ({test.low:+.2f} to {test.high:+.2f})"
    return "likely optimistic" if candidate.index else ""


def offers(view: View) -> Iterator[Offer | Misfit]:
    """Best first, without the current text."""
    if (record := view.search) is None:
        return
    baseline = baseline_of(view, record)
    for candidate in ranked(record.state):
        # Going back to the seed is on offer only once another candidate has taken its place.
        if candidate.index or baseline.candidate.index:
            try:
                offer = offer_of(view, record, candidate, baseline)
            except RewriteError as error:
                message = f"Cannot apply {name_of(candidate)} ({candidate.mean:.2f}) for now. {error}"
                yield Misfit({"run": record.run.id, "candidate": candidate.index}, message)
            else:
                if offer.changes:
                    yield offer


def offer_of(view: View, record: Record, candidate: Accepted, baseline: Baseline) -> Offer:
    """Raises RewriteError."""
    return Offer(view, record, candidate, baseline, _changes(view, record, baseline, candidate.texts))


def edited_changes(offer: Offer, files: Mapping[Path, str]) -> Mapping[Path, Transplant]:
    """For a candidate that the user has changed in review, given as whole files. Raises RewriteError.

    Those files may lack the latest typing, so only the components that the candidate changes are taken from them.
    """
    project, texts = offer.view.project, dict(offer.candidate.texts)
    for name, slot in offer.record.frozen.slots.items():
        live = project.prompts.get(slot.prompt)
        if live is None or live.path not in files or live.path not in offer.changes:
            continue
        offered, edited = (
            live.edited(source).messages.get(slot.component)
            for source in (offer.changes[live.path].source, files[live.path])
        )
        if offered == live.messages.get(slot.component):
            continue
        if edited is None:
            raise RewriteError(f"The reviewed text has lost its `{slot.component}` message.")
        texts[name] = edited
    return _changes(offer.view, offer.record, offer.baseline, texts)


def _changes(view: View, record: Record, baseline: Baseline, texts: Candidate) -> Mapping[Path, Transplant]:
    changes = view.project.transplant(record.state.candidates[0].texts, texts, baseline.present)
    return {path: change for path, change in changes.items() if change.edits}


def baseline_of(view: View, record: Record) -> Baseline:
    project, scores = view.project, view.scores
    nearest, now = record.nearest(project), record.texts_in(project)
    stale = not (record.same_setup(project) and same_rows(record.frozen.splits["val"], project.splits["val"]))
    live = [text.split() for text in (*now.values(), *project.seed.values())]
    present = [texts for texts in record.scored_texts() if any(text.split() in live for text in texts.values())]
    if record.measured(nearest.texts, project):
        return Baseline(nearest, True, stale, present)
    if scores and not (stale or scores.outdated) and scores.split == "val" and len(scores.outcomes) == scores.size:
        # The user's own text, evaluated on the same rows.
        values = tuple(outcome.score for outcome in scores.outcomes)
        known = {(name, *text.split()) for texts in present for name, text in texts.items()}
        own = frozenset(name for name, text in now.items() if (name, *text.split()) not in known)
        stale = not record.measured(now, project)
        return Baseline(replace(nearest, texts=now, scores=values), True, stale, present, own)
    return Baseline(nearest, False, stale, present)


def _diff(name: str, old: str, new: str) -> Iterator[str]:
    before, after = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (old, new))
    return unified_diff(before, after, name, name, lineterm="")
