"""Changes to a dataset's text that leave every other row as it was."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gepa_lsp.project.columns import DRAFTED, STATUS, Needs
from gepa_lsp.project.files import Files
from gepa_lsp.project.formats.open import TEXT_SUFFIXES, text_rows
from gepa_lsp.project.formats.table import Refused
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.text.spans import Edit, apply_edits


def set_cell(source: str, example: Example, column: str, value: Any) -> list[Edit]:
    """Edits to `source`, the text that `example` was read from, that put `value` in its `column`. Raises BadInput."""
    if example.file.suffix.lower() not in TEXT_SUFFIXES:
        message = f"{example.where} cannot be edited from here. Change it in the file's own application."
        raise BadInput([Problem(example.file, example.line, message)])
    try:
        return text_rows(example.file, source, example.row).set(example.offset, column, value)
    except Refused as refusal:
        raise BadInput([Problem(example.file, example.line, str(refusal))]) from None


def append_drafts(project: Project, rows: Sequence[Mapping[str, Any]], files: Files) -> Mapping[Path, str]:
    """The new text of each dataset that gets rows. Raises BadInput.

    Rows go to the training and validation sets in turn. A `test` file gets none, as it is there to be trusted.
    """
    paths = list(dict.fromkeys(dataset.path for dataset in project.datasets if dataset.split != "test"))
    if not paths or any(path.suffix.lower() not in TEXT_SUFFIXES for path in paths):
        raise BadInput(project.blockers("draft"))
    if misread := [problem for problem in project.misread if problem.file in paths]:
        raise BadInput(misread)
    texts, source = {}, Needs(project).source
    rows = [{source(name): value for name, value in row.items()} for row in rows]
    for turn, path in enumerate(paths):
        if share := [{**row, STATUS: DRAFTED} for row in rows[turn :: len(paths)]]:
            try:
                text = decode(files.read(path) or b"").text
                texts[path] = apply_edits(text, text_rows(path, text, Needs(project).names).append(share))
            except Refused as refusal:
                raise BadInput([Problem(path, refusal.line, str(refusal))]) from None
            except OSError as error:
                raise BadInput([Problem(path, 1, f"This dataset cannot be read: {error.strerror}.")]) from None
    return texts
