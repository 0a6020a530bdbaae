"""What an output is held against, and how feedback names it."""

import re
import unicodedata
from typing import Any

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score
from gepa_lsp.text.plain import as_text, excerpt

PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}")
_LONGEST_REFERENCE = 2000
_LONGEST_OUTPUT = 200


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def reference(case: Case, template: str | None = None) -> Any:
    """The filled `template`, else the row's expected value. A blank one would pass anything, so it is an error."""
    value = case.expected if template is None else fill(template, case)
    if is_blank(value):
        raise RowError("The expected value is blank, so this row cannot be scored. Fill it in, or remove the row.")
    return value


def fill(template: str, case: Case) -> str:
    """`template` with each `{{column}}` replaced, in one pass, so that values stay text."""
    columns = {"expected": case.expected, **case.row, **case.inputs}

    def value(placeholder: re.Match[str]) -> str:
        name = placeholder[1].strip()
        if name not in columns:
            raise RowError(f"The scorer reads {placeholder[0]}, but this row has only {', '.join(case.row)}.")
        return "" if columns[name] is None else as_text(columns[name])

    return PLACEHOLDER.sub(value, template)


def comparable(text: str, case_sensitive: bool = False) -> str:
    """`text` without the differences that come from where it was typed or saved."""
    text = text.strip().replace("\r\n", "\n")
    return unicodedata.normalize("NFC", text if case_sensitive else text.casefold())


def quote(value: Any) -> str:
    return f'"{excerpt(as_text(value), _LONGEST_REFERENCE)}"'


def quote_output(output: str) -> str:
    return f'"{excerpt(output, _LONGEST_OUTPUT)}"'


def right_answer(expected: Any) -> Remark:
    return Remark("answer", excerpt(as_text(expected), _LONGEST_REFERENCE))


def correct(what: str) -> Score:
    return Score(1.0, [Remark("evidence", f"Correct: {what}.")])
