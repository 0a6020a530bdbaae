"""The config that rows of a plain shape call for. `init` writes it, and `check` offers it."""

import re
from collections.abc import Sequence
from typing import Any

from gepa_lsp.project.formats.table import Table
from gepa_lsp.project.names import fold
from gepa_lsp.scorers.assertions import ASSERT
from gepa_lsp.scorers.base import is_blank
from gepa_lsp.scorers.choice import Choice, lists_options
from gepa_lsp.scorers.number import Number
from gepa_lsp.scorers.patterns import last_match
from gepa_lsp.text.paths import unpacked

_REFERENCES = {
    *("answer", "answers", "answerkey", "expected_output", "expectedoutput", "ground_truth", "label", "output"),
    *("outputs", "reference", "solution", "target"),
}
# Where question-answering sets keep the right answers, in an object with other facts about them.
_ANSWER_FIELDS = ("aliases", "text")
_EXTRACTS = ("#### (.+)", r"\\boxed\{(.+)\}")
_ROWS_TRIED = 200


def reference_column(table: Table, spare: Sequence[str]) -> str | None:
    """The one that holds the answers under another of their usual names."""
    columns = [column for column in spare if fold(column) in _REFERENCES]
    # An export may have the model's own output, or a worked solution, beside the answer.
    columns = [column for column in columns if not fold(column).startswith(("output", "solution"))] or columns
    return reference_path(table, columns[0]) if len(columns) == 1 else None


def reference_path(table: Table, column: str) -> str:
    """The list of right answers inside a column, if it has one."""
    first = unpacked(table.records[0].cells.get(column)) if table.records else None
    lists = [name for name, value in first.items() if isinstance(value, list)] if isinstance(first, dict) else []
    return next((f"{column}.{name}" for name in lists if fold(name) in _ANSWER_FIELDS), column)


def extract_for(references: Sequence[Any]) -> str | None:
    """The pattern for the answer, if these are worked solutions."""
    texts = [it for it in references[:_ROWS_TRIED] if not is_blank(it)]
    # A Markdown heading starts with hashes too, but does not end the text.
    endings = [it.strip().rpartition("\n")[2][-2000:] if isinstance(it, str) else "" for it in texts]
    return next((it for it in _EXTRACTS if 2 * sum(bool(re.search(it, end)) for end in endings) > len(endings)), None)


def scorer_for(table: Table, column: str, extract: str | None) -> str | None:
    """A scorer's type for the references in `column`, where `exact` would plainly be the wrong one."""
    if ASSERT in table.columns:
        return "assertions"
    rows = [record.cells for record in table.records[:_ROWS_TRIED] if not is_blank(record.cells.get(column))]
    if rows and all(lists_options(row) and not Choice().row_fault(row[column], row) for row in rows):
        return "choice"
    answers = [last_match(extract, str(row[column])) or row[column] for row in rows] if extract else []
    if answers and not any(Number().row_fault(answer, {}) for answer in answers):
        return "number"
    return None
