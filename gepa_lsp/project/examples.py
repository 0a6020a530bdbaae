"""A table's rows as examples: typed, keyed, and checked one by one."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gepa_lsp.project.cells import typed_cell
from gepa_lsp.project.chats import HISTORY
from gepa_lsp.project.columns import Binding, is_draft
from gepa_lsp.project.formats.table import MOST_OF_A_KIND, Findings, Table
from gepa_lsp.project.names import quoted
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.output import RenderError, history_mark
from gepa_lsp.scorers.patterns import TOO_SLOW, last_match
from gepa_lsp.scorers.reference import is_blank
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.problems import Fix, Problem

_ENCODER = json.JSONEncoder(sort_keys=True)


@dataclass(frozen=True, slots=True)
class RowPlace:
    """Where a file's rows are shown. A workbook has no lines, so its rows are all shown on `config_line`."""

    file: Path
    name: str
    sheet: str | None = None
    config_line: int | None = None

    def where(self, line: int) -> str:
        if self.config_line is None:
            return f"{self.name}:{line}"
        sheet = f", sheet {excerpt(self.sheet, 40)}" if self.sheet else ""
        return self.name if self.sheet is None else f"{self.name}{sheet}, row {line}"

    def problems(self, findings: Findings) -> list[Problem]:
        return [
            Problem(
                self.file,
                self.config_line or it.line,
                f"{self.where(it.line)}: {it.message}" if self.config_line else it.message,
                it.severity,
                fixes=it.fixes,
                code=it.code,
            )
            for it in findings.all()
        ]


@dataclass(frozen=True, eq=False)
class Rows:
    """`lines` has each example's line in its own file, which for a workbook is not the example's `line`.

    `unscorable` has the reason of each row whose reference a scorer cannot use.
    """

    place: RowPlace
    examples: Sequence[Example]
    lines: Sequence[int]
    problems: Sequence[Problem]
    unscorable: Sequence[str] = ()


def read_examples(table: Table, binding: Binding, place: RowPlace, review: Callable[[int], Sequence[Fix]]) -> Rows:
    """`review` gives the fixes that mark the drafted row at an offset as reviewed."""
    findings, examples, lines, drafts, unscorable = Findings(), [], [], 0, []
    for line, offset, cells in table.records:
        if absent := [column for column in binding.required if column not in cells]:
            message = f"This row has no {quoted(absent[0])}, which the prompt needs. Add it, or remove the row."
            findings.add(line, "absent-value", message)
            continue
        try:
            row = _row(cells, binding)
        except ValueError as error:
            findings.add(line, "wrong-type", str(error))
            continue
        except TimeoutError:
            findings.add(line, "refused", f"`expected_extract` cannot be used. {TOO_SLOW}")
            break
        inputs = {name: row[column] for name, column in binding.inputs if column in row}
        if binding.has_turns and (fault := _turns_fault(inputs.get(HISTORY))):
            findings.add(line, "chat", f"This row is left out. {fault}", "warning")
            continue
        if blank := [column for column in binding.references if is_blank(row.get(column))]:
            message = (
                f"{quoted(blank[0])} is blank, so there is nothing to compare with. Fill it in, or remove the row."
            )
            findings.add(line, "blank-reference", message, "warning")
        elif empty := [column for column in binding.required if row[column] is None]:
            message = f"{quoted(empty[0])} has no value, so the prompt gets a gap. Fill it in, or remove the row."
            findings.add(line, "blank-input", message, "warning")
        elif inputs and all(map(is_blank, inputs.values())):
            findings.add(line, "blank-input", "This row's inputs are blank. Fill them in, or remove it.", "warning")
        if is_draft(row):
            drafts += 1
            message = "This row is model-written and not yet reviewed. Check it, then mark it as reviewed."
            findings.add(line, "draft", message, "warning", *(review(offset) if drafts <= MOST_OF_A_KIND + 1 else ()))
        expected = row.get(binding.expected) if binding.expected is not None else None
        for scorer in binding.scorers:
            if fault := scorer.fault_in(expected, row):
                unscorable += [fault] * scorer.needs_reference
                findings.add(line, "unscorable", fault, "warning" if scorer.needs_reference else "error")
                break
        shown_at, where = place.config_line or line, place.where(line)
        examples.append(
            Example(place.file, shown_at, row, inputs, expected, _key(inputs), where, offset, binding.turns_at)
        )
        lines.append(line)
    return Rows(place, tuple(examples), lines, [*place.problems(table.findings), *place.problems(findings)], unscorable)


def _turns_fault(history: Any) -> str | None:
    try:
        history_mark(history if isinstance(history, list) else [])
    except RenderError as error:
        return str(error)
    return None


def _key(inputs: dict[str, Any]) -> str:
    """The same for 3 and "3", so that a row is recognized in a file of another format."""
    texts = [
        it for name, value in inputs.items() for it in (name, value if type(value) is str else _ENCODER.encode(value))
    ]
    return hashlib.blake2b("\0".join(texts).encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def _row(cells: dict[str, Any], binding: Binding) -> dict[str, Any]:
    """Raises ValueError for a cell that is not of its declared type, and TimeoutError."""
    if binding.null_is_no_call and binding.expected and cells.get(binding.expected, "") is None:
        cells = {**cells, binding.expected: []}
    if not (binding.optional or binding.types or binding.aliases or binding.sparse or binding.extract):
        return cells
    row = {column: cell for column, cell in cells.items() if column not in binding.optional or not is_blank(cell)}
    row |= {column: typed_cell(column, row[column], types) for column, types in binding.types if column in row}
    row |= {column: None for column in binding.sparse if column not in row}
    if binding.extract and binding.expected is not None and isinstance(reference := row.get(binding.expected), str):
        # One with no match may be a bare answer already. If it is not, its scorer says so.
        row[binding.expected] = last_match(binding.extract, reference) or reference
    return row | {name: row[column] for name, column in binding.aliases if column in row}
