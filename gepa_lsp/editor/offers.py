"""A run's candidates, as changes to the text in the editor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from functools import cached_property
from pathlib import Path

from gepa_lsp.editor.current import Current, baseline_of
from gepa_lsp.editor.view import View
from gepa_lsp.engine.events import Accepted
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import Review, review, tokens
from gepa_lsp.meaning.verdict import assessment, confidence, effect, verdict
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.rewrite import RewriteError, Transplant
from gepa_lsp.text.merge import Merge
from gepa_lsp.text.plain import counted, excerpt
from gepa_lsp.text.problems import BadInput, Problem


@dataclass(frozen=True)
class Offer:
    """With `keep_mine`, a sentence that both the user and the candidate have changed stays the user's."""

    view: View
    record: Record
    candidate: Accepted
    baseline: Current
    keep_mine: bool = False

    @cached_property
    def changes(self) -> Mapping[Path, Transplant]:
        """The files that would change. This parses them, so nothing in a title needs it. Raises RewriteError."""
        texts = {
            **self.candidate.texts,
            **{name: it.text(keep_mine=self.keep_mine) for name, it in self._merges.items()},
        }
        changes = self.record.transplant(texts, self.view.project, [self.baseline.now, *self.baseline.present])
        return {path: change for path, change in changes.items() if change.edits}

    @cached_property
    def _merges(self) -> Mapping[str, Merge]:
        now, texts = self.baseline.now, self.candidate.texts
        return {name: Merge(base, now[name], texts[name]) for name, base in self.baseline.edited_from.items()}

    @property
    def conflicts(self) -> list[str]:
        """The user's words that it would replace."""
        return [] if self.keep_mine else [words for merge in self._merges.values() for words in merge.conflicts]

    @cached_property
    def merged(self) -> bool:
        """Whether an edit of the user's stays in a text that the candidate has too, so that the result has no score."""
        return any(it.keeps_mine(keep_mine=self.keep_mine) for it in self._merges.values())

    @property
    def touched(self) -> list[str]:
        """The components that it changes."""
        now, bases = self.baseline.now, self.baseline.edited_from
        found = [name for name, text in self.candidate.texts.items() if text not in (now.get(name), bases.get(name))]
        merges = self._merges if self.keep_mine else {}
        return [name for name in found if name not in merges or merges[name].text(keep_mine=True) != now[name]]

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
    def outdated(self) -> bool:
        return self.baseline.stale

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
        if len(files := {self.record.frozen.slots[name].prompt for name in self.touched}) > 1:
            parts.append(f"changes {len(files)} prompts")
        if self.conflicts or self.merged:
            parts.append(f"{'overwrites' if self.conflicts else 'keeps'} your edit{', unscored' * self.merged}")
        return " · ".join(filter(None, parts))

    @property
    def warnings(self) -> list[str]:
        warnings = [f"Overwrites {your_edit(words)}." for words in self.conflicts]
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


def your_edit(words: str) -> str:
    """One conflict, as the object of a sentence."""
    return f"your edit “{excerpt(words, 160)}”" if words else "your deletion of a sentence"


def name_of(candidate: Accepted) -> str:
    if len(candidate.parents) > 1:
        return f"candidate {candidate.index} (merge of {' and '.join(map(str, candidate.parents))})"
    return f"candidate {candidate.index}" if candidate.index else "the original"


def offers(view: View, record: Record | None = None) -> Iterator[Offer | Misfit]:
    """Best first, without the current text. The default `record` is the search that is on show.

    What keeps one candidate out of a file nearly always keeps all out, so they are tried only until one goes in.
    """
    if (record := record or view.search) is None or not record.state.candidates:
        return
    baseline, fits = baseline_of(view, record), False
    is_broken = any(it.severity == "error" for prompt in view.project.prompts.values() for it in prompt.problems)
    for candidate in record.state.ranked:
        offer = Offer(view, record, candidate, baseline)
        # Going back to the seed is on offer only once another candidate has taken its place.
        if (candidate.index or baseline.candidate.index) and offer.touched:
            try:
                if fits or offer.changes:
                    fits = not is_broken
                    yield offer
            except RewriteError as error:
                yield Misfit(offer.ids, f"Cannot apply {name_of(candidate)} ({candidate.mean:.2f}) for now. {error}")
                if is_broken:
                    return


def offer_in(view: View, record: Record, index: int | None, keep_mine: bool = False) -> Offer:
    """The candidate with this number, or else the best. Raises BadInput."""
    candidates, best = record.state.candidates, record.state.best
    if index is None and (best is None or best.index == 0):
        raise BadInput([Problem(*view.project.top, verdict(record.state).text)])
    index = best.index if best and index is None else index
    if index is None or not 0 <= index < len(candidates):
        message = f"Run {record.run.id} has no candidate {index}. `gepa-lsp runs` lists what it has."
        raise BadInput([Problem(*view.project.top, message)])
    return Offer(view, record, candidates[index], baseline_of(view, record), keep_mine)


def _diff(name: str, old: str, new: str) -> Iterator[str]:
    before, after = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (old, new))
    return unified_diff(before, after, name, name, lineterm="")
