"""Names that the prompt, a scorer or the config expects of a dataset, and that its columns do not answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from gepa_lsp.project.columns import Needs
from gepa_lsp.project.formats.table import MOST_OF_A_KIND, Table, line_end
from gepa_lsp.project.layers import replacement, toml_string
from gepa_lsp.project.names import fold, listed, nearest, quoted
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import Fix, Problem, Severity
from gepa_lsp.text.spans import Edit, Span

_MOST_NAMES = 100
# Placeholders as other tools write them: `${name}`, `{some name}`, `$name` and `%(name)s`.
_LOOKALIKE = re.compile(r"(?<![{\\])\$?\{([^\W\d][\w -]{0,60}+)\}(?!\})|\$([^\W\d]\w*+)|%\((\w++)\)s")
_SPELLINGS = {"format": "{%s}", "go": "{{.%s}}", "copilot": "${input:%s}"}
# A problem, with the name that it is about.
_About = tuple[str, Problem]


def column_problems(project: Project, needs: Needs, tables: Mapping[str, Table]) -> list[Problem]:
    """`tables` are by file name. Each place is reported once, for the first file that lacks its column."""
    problems: dict[object, Problem] = {}
    for file, table in tables.items():
        for name, problem in _Check(project, needs, quoted(file), table).all() if table.columns else ():
            problems.setdefault((name, problem.file, problem.line, problem.span), problem)
    return list(problems.values())


class _Check:
    def __init__(self, project: Project, needs: Needs, file: str, table: Table) -> None:
        self._project, self._needs, self._file, self._table = project, needs, file, table
        self._found, self._spare = needs.found(table), needs.spare(table)

    def all(self) -> Iterator[_About]:
        if self._needs.prompt:
            yield from self._placeholders(self._needs.prompt)
            yield from self._lookalikes(self._needs.prompt)
            yield from self._user_message(self._needs.prompt)
        yield from self._scorers()
        yield from self._reference()

    def _lack(self, name: str, candidates: Sequence[str]) -> tuple[str, str | None]:
        """Why `name` has no column, and the one that it may have meant."""
        if rivals := self._table.matching(name):
            return f"{quoted(name)} matches more than one column of {self._file}: {listed(rivals)}. Rename one.", None
        meant = nearest(name, candidates)
        advice = f"Did you mean {quoted(meant)}?" if meant else f"Its columns are {listed(self._table.columns)}."
        return f"{self._file} has no column {quoted(name)}. {advice}", meant

    def _placeholders(self, prompt: Prompt) -> Iterator[_About]:
        for name in [name for name in prompt.variables if name not in self._found][:_MOST_NAMES]:
            message, meant = self._lack(name, self._spare)
            fatal = name in prompt.required or self._table.matching(name)
            if fatal or meant:
                yield from _on_uses(prompt, name, message, "error" if fatal else "warning", meant)
        for name in prompt.variables:
            if name in self._found and self._found[name] == self._found.get(self._needs.expected):
                message = f"{quoted(name)} is the reference, so the model is shown the answer. Remove it from here."
                yield from _on_uses(prompt, name, message, "warning")

    def _lookalikes(self, prompt: Prompt) -> Iterator[_About]:
        """Text that is no placeholder in this dialect, yet names a column that no placeholder reads."""
        if self._project.settings.prompt.dialect:
            return
        unread = {*map(fold, self._spare), *(["input"] if self._needs.is_prose and "input" in self._found else [])}
        reported = {problem.span for problem in prompt.problems}
        for match in islice(_LOOKALIKE.finditer(prompt.source), _MOST_NAMES):
            name, span = fold(match[1] or match[2] or match[3]), Span(*match.span())
            if name in unread and span not in reported:
                better = _SPELLINGS.get(prompt.dialect, "{{%s}}") % name
                message = f"{quoted(match[0])} is sent as it is. To fill it from its column, write {quoted(better)}."
                line = Lines(prompt.source).number(span.start)
                yield name, Problem(prompt.path, line, message, "warning", span, (replacement(span, better),))

    def _user_message(self, prompt: Prompt) -> Iterator[_About]:
        # A prompt that does not parse has no placeholders either.
        is_prose = self._needs.is_prose and not any(problem.stops_a_run for problem in prompt.problems)
        if is_prose and "input" not in self._found and len(self._spare) != 1:
            message = (
                "This prompt has no placeholders, so it needs an `input` column, or one column beside the reference. "
                f"{self._file} has {listed(self._table.columns)}. Rename one, or read it with a placeholder."
            )
            yield "input", Problem(prompt.path, 1, message, code="no-column")

    def _scorers(self) -> Iterator[_About]:
        project = self._project
        for use in self._needs.scorer_uses[:_MOST_NAMES]:
            if use.name in self._found or use.name == "expected":
                continue
            message, meant = self._lack(use.name, self._table.columns)
            if use.name == "output":
                message, meant = "The scorer is given the output already. Remove `{{output}}`.", None
            if project.settings.scorer:
                key = ("scorer", use.index, use.key)
                instead = [use.written.replace(use.name, fold(meant))] if meant else []
                yield use.name, project.layers.problem(key, message, within=use.written, instead=instead)
            else:
                lead = next(iter(project.prompts.values()))
                yield use.name, Problem(lead.path, lead.checks[use.index].line, message)

    def _reference(self) -> Iterator[_About]:
        name, layers = self._needs.expected, self._project.layers
        chosen = "expected" in self._project.settings.data.model_fields_set
        if name in self._found or not (self._needs.needs_reference or chosen or self._table.matching(name)):
            return
        lack, meant = self._lack(name, self._spare)
        message = f"The reference is missing: {lack} Name its column with `expected` in [data]."
        # People put the answer last.
        candidates = [meant] if meant else self._spare[:-4:-1]
        if chosen:
            yield name, layers.problem(("data", "expected"), message, instead=map(toml_string, candidates))
            return
        problem, (layer, entry) = layers.problem(("data",), message), layers.find(("data",))
        line = layer.lines.span(problem.line)
        under_header = entry and re.match(r"[\s\ufeff]*\[", layer.text[line.start : line.end])
        end, newline = Span(line.end, line.end), line_end(layer.text)
        fixes = (
            Fix(f"Use {quoted(column)} as the reference", (Edit(end, f"{newline}expected = {toml_string(column)}"),))
            for column in candidates
        )
        yield name, replace(problem, fixes=tuple(fixes)) if under_header else problem


def _on_uses(prompt: Prompt, name: str, message: str, severity: Severity, meant: str | None = None) -> Iterator[_About]:
    spans = sorted({use.span for use in prompt.uses if use.name == name})
    better = meant if meant and meant.isidentifier() else fold(meant or "")
    # A use inside a partial points at the partial's name, which is not to be replaced.
    edits = tuple(Edit(span, better) for span in spans if prompt.source[span.start : span.end] == name)
    fixes = (Fix(f"Change to {better}", edits),) if edits and better.isidentifier() else ()
    lines = Lines(prompt.source)
    for span in spans[:MOST_OF_A_KIND]:
        yield name, Problem(prompt.path, lines.number(span.start), message, severity, span, fixes, "no-column")
