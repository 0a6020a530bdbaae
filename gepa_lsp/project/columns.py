"""Which column of a dataset feeds each placeholder, and which holds the reference."""

from dataclasses import dataclass

from gepa_lsp.project.cells import cell_types
from gepa_lsp.project.formats.table import Table
from gepa_lsp.project.snapshot import Project
from gepa_lsp.scorers.reference import PLACEHOLDER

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
        self.expected = project.settings.data.expected
        self.scorer_uses = [
            ScorerUse(index, key, match[1].strip(), match[0])
            for index, scorer in enumerate(project.scorers)
            for key, template in scorer.templates.items()
            for match in PLACEHOLDER.finditer(template)
        ]
        scored = [use.name for use in self.scorer_uses]
        self.needs_reference = "expected" in scored or any(scorer.needs_reference for scorer in project.scorers)
        self._may_use_reference = self.needs_reference or any(scorer.type == "python" for scorer in project.scorers)
        self.is_prose = bool(prompt and "input" in prompt.optional_columns)
        self._read = (*prompt.variables, *prompt.optional_columns) if prompt else ()
        self._required = {"input"} if self.is_prose else prompt.required if prompt else set()
        self._types = cell_types(prompt) if prompt else {}
        self.names = tuple(dict.fromkeys([*self._read, self.expected, *scored]))

    def found(self, table: Table) -> dict[str, str]:
        """The column for each name that has exactly one."""
        return {name: columns[0] for name in self.names if len(columns := table.matching(name)) == 1}

    def spare(self, table: Table) -> list[str]:
        """The columns that nothing reads by name."""
        taken = {*self.found(table).values(), STATUS}
        return [column for column in table.columns[:_MOST_SPARE] if column not in taken]

    def bind(self, table: Table) -> Binding:
        found = self.found(table)
        expected = found.get(self.expected)
        compared = [found[use.name] for use in self.scorer_uses if use.key == "value" and use.name in found]
        read = {name: found[name] for name in self._read if name in found}
        if self.is_prose and "input" not in read and len(spare := self.spare(table)) == 1:
            read["input"] = spare[0]
        inputs = {name: column for name, column in read.items() if column != expected}
        # Taking all columns where none matches also spares the work while a lone placeholder is half typed.
        if not self.prompt or self.prompt.reads_row or not inputs:
            left_out = {expected, STATUS, *inputs.values(), *(compared if self.prompt else ())}
            inputs |= {column: column for column in table.columns if column not in left_out}
        typed = self._types.items() if table.textual else ()
        types = {columns[0]: kinds for name, kinds in typed if len(columns := table.matching(name)) == 1}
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
        )
