"""A file's rows with the columns that their shape implies: promptfoo's `vars`, a chat log's turns, dotted paths."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from gepa_lsp.project import chats, promptfoo
from gepa_lsp.project.formats.table import Table
from gepa_lsp.text.paths import steps_of, value_at

# Where a chat log's turns go in the request: before its last user message, or at its end.
TurnsAt = Literal["before", "after"] | None


@dataclass(frozen=True, slots=True)
class Wishes:
    """What of the prompt and the config decides the shape. Most keystrokes leave it the same."""

    expected: str
    # The columns and dotted paths that are read by name.
    sources: tuple[str, ...]
    program: bool
    # The sources of the variables that a user message needs, and whether turns can simply follow the prompt.
    asked: tuple[str, ...]
    open_ended: bool


@dataclass(frozen=True, eq=False)
class Shaped:
    """`derived` columns are not in the file as such. `consumed` ones are those that they came from."""

    table: Table
    derived: frozenset[str] = frozenset()
    consumed: frozenset[str] = frozenset()
    turns_at: TurnsAt = None


def shaped(table: Table, wishes: Wishes) -> Shaped:
    stored, consumed = set(table.columns), set[str]()
    turns_at: TurnsAt = None
    unread_vars = not wishes.program and promptfoo.VARS not in wishes.sources and promptfoo.has_vars(table)
    if unread_vars or promptfoo.has_assertions(table):
        consumed |= promptfoo.own_columns(table)
        table = promptfoo.as_rows(table)
    table, roots = _with_paths(table, wishes.sources)
    consumed |= {root for path, root in roots.items() if path == wishes.expected}
    if not wishes.program and (source := chats.log_column(table)):
        unfed = [column for column in wishes.asked if table.matching(column) in ([], [source])]
        is_read = any(table.matching(column) == [source] for column in wishes.sources if column not in unfed)
        own_input = table.matching("input") not in ([], [source])
        if not is_read and (len(unfed) == 1 or (wishes.open_ended and not own_input)):
            expected = next(iter(table.matching(wishes.expected)), wishes.expected)
            table = chats.as_rows(table, source, next(iter(unfed), None), expected)
            turns_at = "before" if unfed else "after"
            consumed.add(source)
            stored.discard(expected)
    return Shaped(table, frozenset({*table.columns} - stored), frozenset(consumed), turns_at)


def _with_paths(table: Table, sources: tuple[str, ...]) -> tuple[Table, dict[str, str]]:
    """With a column for each path that some row has. Also gives the column that each path starts in."""
    paths = {source: steps for source in sources if not table.matching(source) and len(steps := steps_of(source)) > 1}
    roots = {source: found[0] for source, steps in paths.items() if len(found := table.matching(steps[0])) == 1}
    if not roots:
        return table, {}
    records = []
    for record in table.records:
        cells = dict(record.cells)
        for source, root in roots.items():
            with suppress(LookupError):
                cells[source] = value_at(cells[root], paths[source][1:])
        records.append(record._replace(cells=cells))
    return table.with_records(records), roots
