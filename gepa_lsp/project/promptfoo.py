"""promptfoo's tests as rows: each of `vars` becomes a column, and the assertions one list under `assert`."""

import re
from collections.abc import Mapping
from typing import Any

from gepa_lsp.project.formats.table import Table
from gepa_lsp.project.names import quoted
from gepa_lsp.scorers.assertions import ASSERT
from gepa_lsp.scorers.reference import is_blank
from gepa_lsp.text.plain import as_text

VARS = "vars"
_CHANGING = ("transform", "prefix", "suffix")
_CSV_ASSERTION = re.compile(r"__expected\d*")
# The types that its CSV form knows before a colon. Any other cell is the text that the reply must equal.
_CSV_TYPE = re.compile(
    r"((?:not-)?(?:equals|i?contains(?:-[a-z]+)?|starts-with|regex|is-[a-z-]+|javascript|python|fn|eval|grade|similar"
    r"|llm-rubric|model-graded-[a-z]+|factuality|levenshtein|rouge-n|bleu|cost|latency|perplexity|webhook|classifier"
    r"|moderation|answer-relevance|context-[a-z]+))(?:\([\d.]+\))?(?::(.*)|$)",
    re.DOTALL,
)


def has_assertions(table: Table) -> bool:
    return any(map(_CSV_ASSERTION.fullmatch, table.columns)) or (
        ASSERT in table.columns and any(isinstance(record.cells.get(ASSERT), list) for record in table.records)
    )


def has_vars(table: Table) -> bool:
    return VARS in table.columns and any(isinstance(record.cells.get(VARS), dict) for record in table.records)


def own_columns(table: Table) -> set[str]:
    """Those that describe a test, and are no input of the prompt's."""
    described = [VARS, "description", "metadata", "options", "threshold"] if has_vars(table) else []
    return {ASSERT, *described, *(column for column in table.columns if column.startswith("__"))}


def as_rows(table: Table) -> Table:
    shared = _mapping(table.around.get("defaultTest"))
    listed = [column for column in table.columns if _CSV_ASSERTION.fullmatch(column)]
    records, faults = [], []
    if isinstance(table.around.get("defaultTest"), str):
        faults.append((1, "`defaultTest` names a file, which is not read. Put its settings here."))
    for record in table.records:
        cells, options = record.cells, _mapping(shared.get("options")) | _mapping(record.cells.get("options"))
        options |= {name: True for name in ("__prefix", "__suffix") if not is_blank(cells.get(name))}
        values = _mapping(shared.get(VARS)) | _mapping(cells.get(VARS))
        assertions = [it for part in (shared, cells) if isinstance(part.get(ASSERT), list) for it in part[ASSERT]]
        assertions += [_from_cell(as_text(cells[it])) for it in listed if not is_blank(cells.get(it))]
        files = [name for name, value in values.items() if isinstance(value, str) and value.startswith("file://")]
        if files:
            faults.append((record.line, f"{quoted(files[0])} names a file, which is not read. Put its text here."))
        elif changing := [name for name in options if name.lstrip("_").startswith(_CHANGING)]:
            faults.append((record.line, f"promptfoo's option {quoted(changing[0])} cannot be honoured. Remove it."))
        else:
            records.append(record._replace(cells={**cells, **values, **({ASSERT: assertions} if assertions else {})}))
    rows = table.with_records(records)
    for line, message in faults:
        rows.findings.add(line, "promptfoo", message)
    return rows


def _mapping(value: Any) -> dict[str, Any]:
    return {str(name): item for name, item in value.items()} if isinstance(value, Mapping) else {}


def _from_cell(text: str) -> dict[str, Any]:
    if found := _CSV_TYPE.fullmatch(text.strip()):
        return {"type": found[1], "value": found[2] and found[2].strip()}
    return {"type": "equals", "value": text}
