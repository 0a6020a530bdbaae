"""Disagreeing with a score: the user's note goes into the row."""

from gepa_lsp.editor.view import View
from gepa_lsp.project.row_edits import set_cell
from gepa_lsp.project.shown import note_on
from gepa_lsp.project.snapshot import Example
from gepa_lsp.scorers.base import NOTE
from gepa_lsp.text.spans import Edit


def note_edits(source: str, example: Example, note: str) -> list[Edit]:
    """An earlier note stays, and an empty one makes a place to type in. Raises BadInput."""
    return set_cell(source, example, NOTE, " ".join(dict.fromkeys(filter(None, [note_on(example), note.strip()]))))


def what_follows(view: View, example: Example, note: str) -> str:
    is_test = (view.examples.place(example) or ("",))[0] == "test"
    done = (
        f"Your note is in `{NOTE}` at {example.where}."
        if note.strip()
        else f"Write why in `{NOTE}` at {example.where}."
    )
    if view.project.judged:
        judge = "The judge will see it when you evaluate again."
    else:
        judge = "This prompt has no judge, so the score stays: if the reference is wrong, correct that."
    reflection = "This is a test row, so reflection will not see it." if is_test else "Reflection will see it."
    return f"{done} {judge} {reflection}"
