"""The right side of a candidate's diff: what each file becomes on Accept, whatever is typed on either side."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gepa_lsp.editor.offers import Offer
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.text.merge import Merge


@dataclass(frozen=True, slots=True)
class Proposal:
    """A file that reads `base` is to read `text`."""

    base: str
    text: str


@dataclass(frozen=True, slots=True)
class Diff:
    """`conflicts` are the user's words that the files would lose. If `scored`, it is the candidate as it ran."""

    files: Mapping[Path, Proposal]
    conflicts: Sequence[str]
    scored: bool


def diff_of(offer: Offer, edited: Mapping[Path, Proposal]) -> Diff:
    """`edited` is the review as the user last left it, or empty if they have not changed it. Raises RewriteError."""
    live = offer.view.project.prompt_sources
    if not edited:
        return Diff(_offered(offer), offer.conflicts, not offer.merged)
    merges = {path: Merge(it.base, live[path], it.text) for path, it in edited.items() if path in live}
    files = {path: Proposal(it.mine, it.text(keep_mine=offer.keep_mine)) for path, it in merges.items()}
    conflicts = [] if offer.keep_mine else [words for merge in merges.values() for words in merge.conflicts]
    with suppress(RewriteError):
        # The user has taken their changes back.
        if files == _offered(offer):
            return Diff(files, offer.conflicts, not offer.merged)
    return Diff(files, conflicts, False)


def assumed_bases(offer: Offer) -> Mapping[Path, str]:
    """For a client that does not say which text a review was made from: the files before any typing."""
    prompts = offer.record.frozen.with_texts(offer.record.state.candidates[offer.baseline.candidate.index].texts)
    then = {path: source for prompt in prompts.values() for path, source in prompt.sources.items()}
    return {**offer.view.project.prompt_sources, **then}


def _offered(offer: Offer) -> dict[Path, Proposal]:
    live = offer.view.project.prompt_sources
    return {path: Proposal(live[path], change.source) for path, change in offer.changes.items()}
