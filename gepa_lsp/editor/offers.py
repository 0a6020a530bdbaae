"""A run's candidates, as changes to the text in the editor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import cached_property
from pathlib import Path

from gepa_lsp.editor.view import View
from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate
from gepa_lsp.meaning.record import Record, same_rows
from gepa_lsp.meaning.rows import Review, review, tokens
from gepa_lsp.meaning.verdict import assessment, confidence, effect
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.rewrite import RewriteError, Transplant
from gepa_lsp.text.plain import counted, excerpt


@dataclass(frozen=True)
class Current:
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
    # The validation rows that the user's own text could not be scored on.
    errors: frozenset[int] | None = None


@dataclass(frozen=True)
class Offer:
    """`changes` holds only the files that would change."""

    view: View
    record: Record
    candidate: Accepted
    baseline: Current
    changes: Mapping[Path, Transplant]

    @property
    def better(self) -> bool:
        if self.record.state.shortening:
            return self.review.length_change < 0 and round(self.review.gain, 10) >= 0
        return self.candidate.mean > self.baseline.candidate.mean and self.review.gain > 0

    @cached_property
    def review(self) -> Review:
        return review(self.record.state, self.candidate, self.baseline.candidate, self.baseline.errors)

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
        size = tokens(candidate.texts)
        parts.append(f"~{size:,} tokens ({size - tokens(self.baseline.candidate.texts):+,})")
        if candidate.quoted:
            parts.append(f"quotes {counted(len(candidate.quoted), 'training row')}")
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
        if quoted := self.candidate.quoted:
            found = (self.view.examples.find("train", row, self.record.run.examples) for row in quoted)
            places = excerpt(", ".join(example.where for example in found if example), 300)
            warnings.append(
                f"Quotes {counted(len(quoted), 'training row')} as examples, which then ship with it: {places}"
            )
        for copied in self.review.copied:
            example = self.view.examples.find("train", copied.row, self.record.run.examples)
            warnings.append(
                f"Copies “{excerpt(copied.words, 120)}” from {example.where if example else 'a training row'}."
            )
        if self.outdated:
            warnings.append("The rest of the prompt, a model, a scorer or the rows have changed since the run.")
        return warnings

    @property
    def effect(self) -> str:
        return f"{effect(self.record.state, self.candidate, self.review).capitalize()}."

    @property
    def assessment(self) -> str:
        return assessment(self.record.state, self.candidate, self.record.changes(self.view.project, self.candidate))

    @property
    def diff(self) -> str:
        sources = self.view.project.prompt_sources
        return "\n".join(
            line for path, it in self.changes.items() for line in _diff(path.name, sources[path], it.source)
        )

    def examples(self, rows: Sequence[int]) -> list[Example]:
        """These validation rows of the run, where they are now."""
        found = (self.view.examples.find("val", row, self.record.run.examples) for row in rows)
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


def offers(view: View) -> Iterator[Offer | Misfit]:
    """Best first, without the current text."""
    if (record := view.search) is None:
        return
    baseline = baseline_of(view, record)
    for candidate in record.state.ranked:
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


def offer_of(view: View, record: Record, candidate: Accepted, baseline: Current) -> Offer:
    """Raises RewriteError."""
    return Offer(view, record, candidate, baseline, _changes(view, record, baseline, candidate.texts))


def edited_changes(offer: Offer, files: Mapping[Path, str]) -> Mapping[Path, Transplant]:
    """For a candidate that the user has changed in review, given as whole files. Raises RewriteError.

    Those files may lack the latest typing, so only the components that the candidate changes are taken from them.
    """
    project, texts = offer.view.project, dict(offer.candidate.texts)
    for name, slot in offer.record.frozen.slots.items():
        live = project.prompts.get(offer.record.names_in(project)[slot.prompt])
        path = live.file_of(slot.component) if live else None
        if live is None or path is None or path not in files or path not in offer.changes:
            continue
        offered, edited = (
            live.edited({path: source}).texts.get(slot.component)
            for source in (offer.changes[path].source, files[path])
        )
        if offered == live.texts.get(slot.component):
            continue
        if edited is None:
            raise RewriteError(f"The reviewed text has lost its `{slot.component}` {live.kind_of(slot.component)}.")
        texts[name] = edited
    return _changes(offer.view, offer.record, offer.baseline, texts)


def _changes(view: View, record: Record, baseline: Current, texts: Candidate) -> Mapping[Path, Transplant]:
    changes = record.transplant(texts, view.project, baseline.present)
    return {path: change for path, change in changes.items() if change.edits}


def baseline_of(view: View, record: Record) -> Current:
    project, scores = view.project, view.scores
    nearest, now = record.nearest(project), record.texts_in(project)
    stale = bool(view.changes if record is view.search else record.changes(project))
    same_rows_and_setup = not record.setup_changes(project) and same_rows(
        record.frozen.splits["val"], project.splits["val"]
    )
    live = [text.split() for text in (*now.values(), *project.seed.values())]
    present = [texts for texts in record.scored_texts() if any(text.split() in live for text in texts.values())]
    if record.measured(nearest.texts, project):
        return Current(nearest, True, stale, present)
    if (
        scores
        and same_rows_and_setup
        and not scores.outdated
        and scores.split == "val"
        and len(scores.outcomes) == scores.size
    ):
        # The user's own text, evaluated on the same rows.
        values = tuple(result.score for result in scores.outcomes)
        errors = frozenset(row for row, result in enumerate(scores.outcomes) if result.outcome.error is not None)
        known = {(name, *text.split()) for texts in present for name, text in texts.items()}
        own = frozenset(name for name, text in now.items() if (name, *text.split()) not in known)
        stale = stale or not record.measured(now, project)
        return Current(replace(nearest, texts=now, scores=values), True, stale, present, own, errors)
    return Current(nearest, False, stale, present)


def _diff(name: str, old: str, new: str) -> Iterator[str]:
    before, after = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (old, new))
    return unified_diff(before, after, name, name, lineterm="")
