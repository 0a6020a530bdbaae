"""A candidate as a reviewer needs to see it: the words that change, and what to be wary of."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gepa_lsp.cli.terminal import Styled, out, place, shown
from gepa_lsp.engine.events import Accepted
from gepa_lsp.meaning.breakdown import of_texts
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import review
from gepa_lsp.meaning.verdict import effect
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.diff import Piece, word_diff
from gepa_lsp.text.plain import counted, excerpt

# The marks of `git diff --word-diff`, so that the diff also reads without colour.
_MARKS = {"removed": ("[-", "-]", "red"), "added": ("{+", "+}", "green")}
_CONTEXT_LINES = 3
_GROUPS_SHOWN = 3


def show_diff(project: Project, old: Mapping[str, str], new: Mapping[str, str]) -> None:
    for name, slot in project.slots.items():
        if name in old and name in new and old[name] != new[name]:
            out.say(
                (
                    f"--- {shown(_place(project.prompts[slot.prompt], slot.component))}: {slot.component} ---",
                    "bold cyan",
                )
            )
            out.say(*_marked(word_diff(old[name], new[name])))
            out.say()


def show_review(frozen: Project, state: RunState, candidate: Accepted) -> None:
    """`frozen` is the run's own project, whose rows the journal counts."""
    found = review(state, candidate)
    out.say(
        f"Candidate {candidate.index} against the original: {effect(state, candidate, found)}; "
        f"length {found.length_change:+,} characters.",
        prose=True,
    )
    if quoted := [frozen.splits["train"][row] for row in candidate.quoted if row < len(frozen.splits["train"])]:
        out.say(
            (f"It quotes {counted(len(quoted), 'training row')} as examples: ", "yellow"), ", ".join(map(place, quoted))
        )
    # The run's copy of its rows may have been deleted.
    for copied in (it for it in found.copied if it.row < len(frozen.splits["train"])):
        example = frozen.splits["train"][copied.row]
        flag = f"It copies the training row at {place(example)}: "
        out.say((flag, "yellow"), f'"{excerpt(copied.words, 120)}"')


def show_failures(record: Record, candidate: Accepted) -> None:
    if lines := [*of_texts(record, candidate.texts, "val").lines(_GROUPS_SHOWN)]:
        out.say((f"Where {'it still' if candidate.index else 'the original'} fails, on the validation set", "bold"))
        out.say(("\n".join(lines), "dim"))


def _marked(pieces: Sequence[Piece]) -> Iterator[Styled]:
    for piece in pieces:
        if piece.kind != "same":
            opening, closing, style = _MARKS[piece.kind]
            yield opening + piece.text + closing, style
            continue
        lines = piece.text.split("\n")
        # The first and last lines of a piece are shared with the changes around it.
        kept = _CONTEXT_LINES + 1
        if (hidden := len(lines) - 2 * kept) > 1:
            yield "\n".join(lines[:kept])
            yield f"\n... {hidden:,} unchanged lines ...\n", "dim"
            yield "\n".join(lines[-kept:])
        else:
            yield piece.text


def _place(prompt: Prompt, component: str) -> Path:
    return prompt.file_of(component) if prompt.subject(component) else prompt.address
