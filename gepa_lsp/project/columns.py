"""Which column of a dataset feeds each placeholder, and which holds the reference."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gepa_lsp.project.cells import NESTED, cell_types
from gepa_lsp.project.chats import HISTORY, SOURCES
from gepa_lsp.project.formats.table import Table
from gepa_lsp.project.likely_columns import LikelyColumns
from gepa_lsp.project.placeholders import placeholder_for
from gepa_lsp.project.shapes import Shaped, TurnsAt, Wishes
from gepa_lsp.project.snapshot import Project
from gepa_lsp.scorers.base import NOTE, Scorer
from gepa_lsp.scorers.reference import PLACEHOLDER
from gepa_lsp.scorers.tool_call import ToolCall

# The column that marks a drafted row, and its two values.
STATUS, DRAFTED, REVIEWED = "_status", "model-written", "reviewed"
_MOST_SPARE = 1000


@dataclass(frozen=True, slots=True)
class Binding:
    """All that turning rows into examples depends on. Most keystrokes leave it the same, and so the examples too."""

    # Pairs of a name and its column.
    inputs: tuple[tuple[str, str], ...]
    aliases: tuple[tuple[str, str], ...]
    expected: str | None
    # Columns that the prompt needs, and that a row may lack.
    required: tuple[str, ...]
    # Columns whose blank cells count as absent.
    optional: tuple[str, ...]
    # Columns whose blank cells are reported.
    references: tuple[str, ...]
    types: tuple[tuple[str, tuple[str, ...]], ...]
    # Columns that a scorer names, and that count as blank in a row without them.
    sparse: tuple[str, ...]
    # `expected_extract`, and the scorers that can find fault with a row.
    extract: str | None
    scorers: tuple[Scorer, ...]
    # Whether `history` is sent as turns and, for a chat log, where.
    has_turns: bool
    turns_at: TurnsAt
    # Whether a reference of null means that no tool is to be called.
    null_is_no_call: bool

    def plain(self) -> "Binding":
        """As the runs of journal format 1 read their rows."""
        return replace(self, has_turns=False, types=tuple(it for it in self.types if it[1] != NESTED))


@dataclass(frozen=True, slots=True)
class ScorerUse:
    """A placeholder, as `written`, in the `rubric` or `value` of scorer `index`."""

    index: int
    key: str
    name: str
    written: str


class Needs:
    """What a project asks of its rows."""

    def __init__(self, project: Project) -> None:
        # A program's function decides what its prompts are given.
        self.prompt = prompt = None if project.settings.program else next(iter(project.prompts.values()))
        self._data, self._scorers = project.settings.data, project.scorers
        self.expected = self._data.expected
        self.scorer_uses = [
            ScorerUse(index, key, match[1].strip(), match[0])
            for index, scorer in enumerate(project.scorers)
            for key, template in scorer.templates.items()
            for match in PLACEHOLDER.finditer(template)
        ]
        scored = [use.name for use in self.scorer_uses]
        self.needs_reference = "expected" in scored or any(scorer.needs_reference for scorer in project.scorers)
        self._may_use_reference = self.needs_reference or any(scorer.type == "python" for scorer in project.scorers)
        self._takes_input = bool(prompt and "input" in prompt.optional_columns)
        self.is_prose = bool(prompt and self._takes_input and not prompt.variables)
        self._read = (*prompt.variables, *prompt.optional_columns) if prompt else tuple(self._data.columns)
        self._required = {"input"} if self.is_prose else prompt.required if prompt else set()
        self._types = cell_types(prompt) if prompt else {}
        named = [*self._read, self.expected, *scored, *self._data.columns, *filter(None, [self._data.split_by])]
        self._sources = {name: self._data.columns.get(name, name) for name in named}
        self.names = tuple(dict.fromkeys(self._sources.values()))

    @property
    def wishes(self) -> Wishes:
        prompt = self.prompt
        messages = prompt.messages if prompt else {}
        users = [text for name, text in messages.items() if name.partition(".")[0] == "user"]
        asked = [
            self._sources[name]
            for name in (prompt.variables if prompt else ())
            if name in self._required and name not in self._types and any(_takes_a_turn(it, name) for it in users)
        ]
        implied = {*(prompt.optional_columns if prompt else ())} - self._data.columns.keys()
        sources = tuple(source for name, source in self._sources.items() if name not in implied)
        return Wishes(self._sources[self.expected], sources, not prompt, tuple(asked), self.is_prose or not users)

    def source(self, name: str) -> str:
        """The column or dotted path that the config gives for a name, or else the name."""
        return self._sources.get(name, name)

    def found(self, table: Table) -> dict[str, str]:
        """The column for each name that has exactly one."""
        return {name: its[0] for name, source in self._sources.items() if len(its := table.matching(source)) == 1}

    def spare(self, shaped: Shaped) -> list[str]:
        """The columns that nothing reads by name."""
        taken = {*self.found(shaped.table).values(), *shaped.consumed, STATUS, NOTE}
        return [column for column in shaped.table.columns[:_MOST_SPARE] if column not in taken]

    def placeholders(self, shaped: Shaped) -> dict[str, str]:
        """The columns that a prompt may read, each by a name that it can use. No reference is among them."""
        table, found = shaped.table, self.found(shaped.table)
        hidden = {STATUS, NOTE, *shaped.consumed, *table.matching(self.source(self.expected))}
        hidden |= {found[use.name] for use in self.scorer_uses if use.key == "value" and use.name in found}
        # Until the config names the reference, a column's own name may tell.
        is_unnamed = self._may_use_reference and self.expected not in found
        guessed = LikelyColumns(table, self.spare(shaped)).named_like_reference(self.expected) if is_unnamed else None
        given = {found[name]: name for name in self._data.columns if name in found and name.isidentifier()}
        shown = (it for it in table.columns[:_MOST_SPARE] if it not in hidden and it != guessed)
        named = ((given.get(column) or placeholder_for(column), column) for column in shown)
        return {name: it for name, it in named if name.isidentifier() and table.matching(self.source(name)) == [it]}

    def bind(self, shaped: Shaped) -> Binding:
        table = shaped.table
        found = self.found(table)
        expected = found.get(self.expected)
        scored = [(use.key, found[use.name]) for use in self.scorer_uses if use.name in found]
        compared = [column for key, column in scored if key == "value"]
        read = {name: found[name] for name in self._read if name in found}
        if shaped.turns_at:
            read = {name: column for name, column in read.items() if not (self._takes_input and name == "input")}
            read[HISTORY] = HISTORY
        elif self._takes_input and "input" not in read and len(spare := self.spare(shaped)) == 1:
            read["input"] = spare[0]
        inputs = {name: column for name, column in read.items() if column != expected}
        # Taking all columns where none matches also spares the work while a lone placeholder is half typed.
        if not self.prompt or self.prompt.reads_row or not inputs:
            left_out = {expected, STATUS, NOTE, *shaped.consumed, *inputs.values(), *(compared if self.prompt else ())}
            inputs |= {column: column for column in table.columns if column not in left_out and column not in inputs}
        typed = self._types.items() if table.textual else ()
        types = {its[0]: kinds for name, kinds in typed if len(its := table.matching(self.source(name))) == 1}
        needed = {column for name, column in read.items() if name in self._required}
        references = [expected, *compared] if expected and self._may_use_reference else compared
        return Binding(
            inputs=tuple(sorted(inputs.items())),
            aliases=tuple(sorted((name, column) for name, column in found.items() if name != column)),
            expected=expected,
            required=tuple(sorted(column for column in needed if column in types or not table.in_every_row(column))),
            optional=tuple(sorted({*read.values()} - needed)) if table.textual else (),
            references=tuple(references),
            types=tuple(sorted(types.items())),
            sparse=tuple(column for _, column in scored if not table.in_every_row(column)),
            extract=self._data.expected_extract if expected else None,
            scorers=tuple(it for it in self._scorers if type(it).row_fault is not Scorer.row_fault),
            has_turns=bool(
                self.prompt and HISTORY in read and (shaped.turns_at or HISTORY in self.prompt.optional_columns)
            ),
            turns_at=shaped.turns_at,
            null_is_no_call=any(isinstance(it, ToolCall) for it in self._scorers),
        )


def _takes_a_turn(message: str, name: str) -> bool:
    """Among other words, a variable named like a log's column asks for the whole log as text."""
    if name.casefold() in SOURCES:
        return name == "input" and message.strip("{}$. \t\n") == name
    return re.search(rf"\b{re.escape(name)}\b", message) is not None


def is_draft(row: Mapping[str, object]) -> bool:
    """Whether a model wrote it, and nobody has marked it as reviewed."""
    return row.get(STATUS) == DRAFTED
