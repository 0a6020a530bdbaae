"""The questions of the set-up, with their answers to choose from."""

from collections.abc import Collection, Iterator, Mapping
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from gepa_lsp.editor.items import Choice
from gepa_lsp.models.recommended import EMBEDDED, RECOMMENDED, SMALL, Recommended
from gepa_lsp.project.columns import Needs
from gepa_lsp.project.files import shown
from gepa_lsp.project.guesses import reference_path
from gepa_lsp.project.likely_columns import LikelyColumns
from gepa_lsp.project.shapes import Shaped
from gepa_lsp.project.snapshot import Project
from gepa_lsp.text.plain import as_text, counted, excerpt

NO_FILE = "no file"
_MOST_COLUMNS = 100


def dataset_choices(project: Project, tables: Mapping[Path, Shaped], *, is_new: bool) -> Iterator[Choice]:
    for path, rows in tables.items():
        size, columns = counted(len(rows.table.records), "row"), excerpt(", ".join(rows.table.columns), 120)
        yield Choice(path.as_uri(), shown(path, project.path.parent), size, columns)
    yield Choice("", "Another file…", detail="CSV, Excel, JSON, JSONL, YAML or Parquet", asks="file")
    if is_new:
        yield Choice(NO_FILE, "I have no examples yet", detail="Start an empty file, to fill in or have rows drafted")


def column_question(project: Project, name: str, file: str) -> str:
    needs = Needs(project)
    if name == needs.expected:
        return f"Which column of {file} holds the right answer?"
    return f"Which column of {file} " + ("is the user's message?" if needs.is_prose else f"fills “{name}”?")


def column_choices(project: Project, rows: Shaped, name: str, taken: Collection[str]) -> list[Choice]:
    """The likeliest first, each with its first values."""
    needs, table = Needs(project), rows.table
    columns = [it for it in needs.spare(rows) if it not in taken] or table.columns
    likely, is_reference = LikelyColumns(table, columns[:_MOST_COLUMNS]), name == needs.expected
    return [
        Choice(
            reference_path(table, column) if is_reference else column,
            column,
            excerpt(" · ".join(as_text(it.cells.get(column, "")) for it in islice(table.records, 3)), 100),
        )
        for column in (likely.for_reference(name) if is_reference else likely.for_placeholder(name))
    ]


def model_choices(variables: Collection[str]) -> list[Choice]:
    """First those whose key is in one of the `variables`."""
    found = []
    for it in sorted(RECOMMENDED.values(), key=lambda it: not set(it.variables).intersection(variables)):
        key = next((f"{name} is set" for name in it.variables if name in variables), f"needs {it.variables[0]}")
        found.append(Choice(it.task, it.task, key, f"{it.reflection} writes the rewrites"))
    if find_spec("transformers"):
        detail = "Runs on this computer. It is downloaded once, and is too small for most real tasks"
        found.append(Choice(EMBEDDED.task, EMBEDDED.task, "needs no key", detail))
    return [*found, Choice("", "Another model…", detail="Any LiteLLM name, such as ollama_chat/llama3.2", asks="text")]


def models_for(task: str) -> Recommended:
    """A model that we know nothing about also writes the rewrites."""
    return next((it for it in (*RECOMMENDED.values(), *SMALL) if it.task == task), Recommended(task, task, ()))
