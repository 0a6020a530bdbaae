"""Which column of a dataset feeds each placeholder, and which holds the reference."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from gepa_lsp.project.cells import cell_types
from gepa_lsp.project.formats.table import Table, line_end
from gepa_lsp.project.layers import replacement, toml_string
from gepa_lsp.project.names import fold, listed, nearest, quoted
from gepa_lsp.project.snapshot import Project
from gepa_lsp.project.toml_spans import Key
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.scorers.reference import PLACEHOLDER
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import Fix, Problem, Severity
from gepa_lsp.text.spans import Edit, Span

# The column that marks a drafted row, and its two values.
STATUS, DRAFTED, REVIEWED = "_status", "model-written", "reviewed"
_MOST_NAMES = 100
_MOST_USES = 20


@dataclass(frozen=True, slots=True)
class Binding:
    """All that turning rows into examples depends on. It is the same after most keystrokes, so the examples are too.

    Pairs are (name, column). `required` columns are those that some row lacks and the prompt needs. A blank cell
    of an `optional` column counts as absent. A blank in one of the `references` is reported.
    """

    inputs: tuple[tuple[str, str], ...]
    aliases: tuple[tuple[str, str], ...]
    expected: str | None
    required: tuple[str, ...]
    optional: tuple[str, ...]
    references: tuple[str, ...]
    types: tuple[tuple[str, tuple[str, ...]], ...]


class Needs:
    """What a project asks of its rows."""

    def __init__(self, project: Project) -> None:
        self._project = project
        # A program's function decides what its prompts are given.
        self._prompt = None if project.settings.program else next(iter(project.prompts.values()))
        self._expected = project.settings.data.expected
        self._variables = self._prompt.variables if self._prompt else ()
        self._optional_columns = self._prompt.optional_columns if self._prompt else ()
        # Each placeholder of a scorer: its key in the config, and its name.
        self._scored: list[tuple[Key, str]] = [
            (("scorer", index, field), name)
            for index, scorer in enumerate(project.scorers)
            for field in ("rubric", "value")
            for name in dict.fromkeys(map(str.strip, PLACEHOLDER.findall(getattr(scorer, field, None) or "")))
        ]
        self._compares = any(
            scorer.type in ("number", "json", "similarity") or getattr(scorer, "value", "") is None
            for scorer in project.scorers
        ) or any(name == "expected" for _, name in self._scored)
        scored = (name for _, name in self._scored)
        self.names = tuple(dict.fromkeys([*self._variables, *self._optional_columns, self._expected, *scored]))

    def bind(self, table: Table) -> Binding:
        found = self._found(table)
        expected = found.get(self._expected)
        read = [name for name in (*self._variables, *self._optional_columns) if found.get(name, expected) != expected]
        inputs = {name: found[name] for name in read}
        compared = [found[name] for key, name in self._scored if key[-1] == "value" and name in found]
        if "input" in self._optional_columns and "input" not in inputs and len(spare := self._spare(table)) == 1:
            inputs["input"] = spare[0]
        elif not self._prompt or self._prompt.reads_row or not inputs:
            left_out = {expected, STATUS, *inputs.values(), *(compared if self._prompt else ())}
            inputs |= {column: column for column in table.columns if column not in left_out}
        needed = {*self._prompt.required, *self._optional_columns} - {"history"} if self._prompt else set()
        needed -= {*self._prompt.settings.defaults} if self._prompt else set()
        used = {**{name: found[name] for name in self._variables if name in found}, **inputs}
        uses_reference = self._compares or any(scorer.type == "python" for scorer in self._project.scorers)
        types = cell_types(self._prompt) if self._prompt and table.textual else {}
        typed = {columns[0]: it for name, it in types.items() if len(columns := table.matching(name)) == 1}.items()
        return Binding(
            inputs=tuple(sorted(inputs.items())),
            aliases=tuple(sorted((name, column) for name, column in found.items() if name != column)),
            expected=expected,
            required=tuple(sorted(it for name, it in used.items() if name in needed and not table.in_every_row(it))),
            optional=tuple(sorted(found[name] for name in read if table.textual and name not in needed)),
            references=tuple(dict.fromkeys([*([expected] if expected and uses_reference else []), *compared])),
            types=tuple(sorted(typed)),
        )

    def problems(self, tables: Mapping[str, Table]) -> list[Problem]:
        """`tables` are by file name. Each placeholder is reported once, for the first file that lacks its column."""
        problems: dict[tuple[Path, int, Span | None, str], Problem] = {}
        for file, table in tables.items():
            for subject, problem in self._unmet(quoted(file), table) if table.columns else ():
                problems.setdefault((problem.file, problem.line, problem.span, subject), problem)
        return list(problems.values())

    def _found(self, table: Table) -> dict[str, str]:
        return {name: columns[0] for name in self.names if len(columns := table.matching(name)) == 1}

    def _spare(self, table: Table) -> list[str]:
        """The columns that nothing reads by name."""
        taken = {*self._found(table).values(), STATUS}
        return [column for column in table.columns[:1000] if column not in taken]

    def _unmet(self, file: str, table: Table) -> Iterator[tuple[str, Problem]]:
        found, spare, layers = self._found(table), self._spare(table), self._project.layers

        def lack(name: str, others: list[str]) -> tuple[str, str | None]:
            if len(rivals := table.matching(name)) > 1:
                return f"{quoted(name)} matches more than one column of {file}: {listed(rivals)}. Rename one.", None
            meant = nearest(name, others)
            advice = f"Did you mean {quoted(meant)}?" if meant else f"Its columns are {listed(table.columns)}."
            return f"{file} has no column {quoted(name)}. {advice}", meant

        if self._prompt:
            for name in self._variables[:_MOST_NAMES]:
                if name not in found:
                    message, meant = lack(name, spare)
                    fatal = name in self._prompt.required or bool(table.matching(name))
                    if fatal or meant:
                        yield from self._on_uses(self._prompt, name, message, "error" if fatal else "warning", meant)
                elif found[name] == found.get(self._expected):
                    message = f"{quoted(name)} is the reference, so the model is shown the answer. Remove it from here."
                    yield from self._on_uses(self._prompt, name, message, "warning")
            if "input" in self._optional_columns and "input" not in found and len(spare) != 1 and self._is_whole():
                message = (
                    f"This prompt has no placeholders, so it needs an `input` column, or one column beside the "
                    f"reference. {file} has {listed(table.columns)}. Rename one, or read it with a placeholder."
                )
                yield "input", Problem(self._prompt.path, 1, message, code="no-column")
        for key, name in self._scored[:_MOST_NAMES]:
            if name not in found and name != "expected":
                message, meant = lack(name, list(table.columns))
                if name == "output":
                    message, meant = "The scorer is given the output already. Remove `{{output}}`.", None
                if self._project.settings.scorer:
                    yield name, layers.problem(key, message, within=name, instead=[meant] if meant else [])
                elif self._prompt:
                    yield name, Problem(self._prompt.path, self._prompt.checks[int(key[1])].line, message)
        chosen = "expected" in self._project.settings.data.model_fields_set
        if self._expected not in found and (self._compares or chosen or table.matching(self._expected)):
            message, meant = lack(self._expected, spare)
            message = f"The reference is missing: {message} Name its column with `expected` in [data]."
            yield "", self._on_expected(message, [meant] if meant else spare[-3:], chosen)

    def _is_whole(self) -> bool:
        """A prompt that does not parse has no placeholders either."""
        return not (self._prompt and any(problem.stops_a_run for problem in self._prompt.problems))

    def _on_uses(
        self, prompt: Prompt, name: str, message: str, severity: Severity, meant: str | None = None
    ) -> Iterator[tuple[str, Problem]]:
        lines = Lines(prompt.source)
        spans = sorted({use.span for use in prompt.uses if use.name == name})
        # A use inside a partial points at the partial's name, which is not to be replaced.
        spelled = [span for span in spans if prompt.source[span.start : span.end] == name]
        better = meant if meant and meant.isidentifier() else fold(meant or "")
        edits = tuple(Edit(span, better) for span in spelled if better.isidentifier())
        fixes = (replace(replacement(spans[0], better), edits=edits),) if edits else ()
        for span in spans[:_MOST_USES]:
            yield name, Problem(prompt.path, lines.number(span.start), message, severity, span, fixes, "no-column")

    def _on_expected(self, message: str, candidates: list[str], chosen: bool) -> Problem:
        layers = self._project.layers
        if chosen:
            return layers.problem(("data", "expected"), message, instead=map(toml_string, candidates))
        problem = layers.problem(("data",), message)
        layer, entry = layers.find(("data",))
        line = layer.lines.span(problem.line)
        if not entry or not re.match(r"\s*\[", layer.text[line.start : line.end]):
            return problem
        end, newline = Span(line.end, line.end), line_end(layer.text)
        fixes = (
            Fix(f"Use {quoted(column)} as the reference", (Edit(end, f"{newline}expected = {toml_string(column)}"),))
            for column in reversed(candidates)
        )
        return replace(problem, fixes=tuple(fixes))
