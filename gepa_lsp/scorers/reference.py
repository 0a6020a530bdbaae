"""What an output is held against, and how feedback names it."""

import ast
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score
from gepa_lsp.scorers.base import is_blank as is_blank
from gepa_lsp.text.paths import steps_of, unpacked, value_at
from gepa_lsp.text.plain import as_text, excerpt

PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}")
_LONGEST_REFERENCE = 2000
_LONGEST_OUTPUT = 200
_LONGEST_LABEL = 80
# A list of texts as Python prints it, which is how a data frame saves one in a cell.
_PRINTED_LIST = re.compile(r"""\[(?:\s*(?:'[^'\\\n]*+'|"[^"\\\n]*+")\s*(?:,|(?=\])))++\s*\]""")


def reference(case: Case, template: str | None = None) -> Any:
    """The filled `template`, else the row's expected value. A blank one would pass anything, so it is an error."""
    value = case.expected if template is None else fill(template, case)
    if is_blank(value):
        raise RowError("The expected value is blank, so this row cannot be scored. Fill it in, or remove the row.")
    return value


def acceptable(expected: Any) -> list[Any]:
    """The right answers: the items of a list of plain values, or else the reference alone.

    A text is such a list only if it spells a list of texts: `[1, 2, 3]` is more likely to be the answer itself.
    """
    items = unpacked(expected)
    if isinstance(expected, str) and isinstance(items, list) and not all(isinstance(it, str) for it in items):
        return [expected]
    if isinstance(items, str) and _PRINTED_LIST.fullmatch(items.strip()):
        with suppress(SyntaxError, ValueError):
            items = ast.literal_eval(items.strip())
    if isinstance(items, list) and not any(isinstance(item, list | Mapping) for item in items):
        return [item for item in items if not is_blank(item)] or [expected]
    return [expected]


def are_classes(references: Sequence[Any]) -> bool:
    """Whether these are labels: short, plain, and each used twice or more on average."""
    given = [it for it in references if not is_blank(it)]
    if not all(isinstance(it, str | int) for it in given):
        return False
    names = {*map(str, given)}
    return 0 < 2 * len(names) <= len(given) and all(len(name) <= _LONGEST_LABEL for name in names)


def fill(template: str, case: Case) -> str:
    """`template` with each `{{column}}` or `{{column.field}}` replaced, in one pass, so that values stay text."""
    columns = {"expected": case.expected, **case.inputs, **case.row}

    def value(placeholder: re.Match[str]) -> str:
        name = placeholder[1].strip()
        try:
            found = columns[name] if name in columns else value_at(columns, steps_of(name) or [name])
        except LookupError:
            raise RowError(f"The scorer reads {placeholder[0]}, but this row has only {', '.join(case.row)}.") from None
        return "" if found is None else as_text(found)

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
