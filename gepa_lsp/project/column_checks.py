"""Names that the prompt, a scorer or the config expects of a dataset, and that its columns do not answer."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import islice

from gepa_lsp.project.columns import STATUS, Needs
from gepa_lsp.project.guesses import reference_path
from gepa_lsp.project.layers import replacement, toml_string
from gepa_lsp.project.likely_columns import LikelyColumns
from gepa_lsp.project.names import fold, identifier, listed, nearest, quoted
from gepa_lsp.project.placeholders import on_uses
from gepa_lsp.project.shapes import Shaped
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.scorers.assertions import ASSERT
from gepa_lsp.scorers.base import NOTE
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.paths import paths_in
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.spans import Span

_MOST_NAMES = 100
# Placeholders as other tools write them: `${name}`, `{some name}`, `$name` and `%(name)s`.
_LOOKALIKE = re.compile(r"(?<![{\\])\$?\{([^\W\d][\w -]{0,60}+)\}(?!\})|\$([^\W\d]\w*+)|%\((\w++)\)s")
_SPELLINGS = {"format": "{%s}", "go": "{{.%s}}", "copilot": "${input:%s}"}
# A problem, with the name that it is about.
_About = tuple[str, Problem]


def column_problems(project: Project, needs: Needs, tables: Mapping[str, Shaped]) -> list[Problem]:
    """`tables` are by file name. Each place is reported once, for the first file that lacks its column."""
    problems: dict[object, Problem] = {}
    for file, shaped in tables.items():
        # If none of its rows could be read, their own faults say why.
        readable = shaped.table.columns and (shaped.table.records or not (shaped.consumed or shaped.turns_at))
        for name, problem in _Check(project, needs, quoted(file), shaped).all() if readable else ():
            problems.setdefault((name, problem.file, problem.line, problem.span), problem)
    return list(problems.values())


class _Check:
    def __init__(self, project: Project, needs: Needs, file: str, shaped: Shaped) -> None:
        self._project, self._needs, self._file, self._table = project, needs, file, shaped.table
        self._found, self._spare, self._is_chat = needs.found(shaped.table), needs.spare(shaped), bool(shaped.turns_at)
        self._mapped, self._shaped = project.settings.data.columns, shaped

    def all(self) -> Iterator[_About]:
        if self._needs.prompt:
            yield from self._placeholders(self._needs.prompt)
            yield from self._lookalikes(self._needs.prompt)
            yield from self._user_message(self._needs.prompt)
        yield from self._named_in_data()
        yield from self._scorers()
        yield from self._reference()

    def _lack(self, name: str, candidates: Sequence[str]) -> tuple[str, str | None]:
        """Why `name` has no column, and the one that it may have meant."""
        if rivals := self._table.matching(name):
            return f"{quoted(name)} matches more than one column of {self._file}: {listed(rivals)}. Rename one.", None
        known = self._table.columns
        if "." in name and self._table.records:
            candidates = known = (*paths_in(self._table.records[0].cells),)
        meant = nearest(name, candidates)
        advice = f"Did you mean {quoted(meant)}?" if meant else f"Its columns are {listed(known)}."
        return f"{self._file} has no column {quoted(name)}. {advice}", meant

    def _placeholders(self, prompt: Prompt) -> Iterator[_About]:
        for name in [name for name in prompt.variables if name not in self._found | self._mapped][:_MOST_NAMES]:
            columns = [it for likely in self._offered for it in likely.for_placeholder(name)]
            unread = [column for column in columns if column in self._spare]
            # An ID may be nearer in its name than the text that is meant.
            message, meant = self._lack(name, unread[:1])
            fatal = name in prompt.required or self._table.matching(name)
            if fatal or meant or nearest(name, unread):
                if prompt.address != prompt.path and "no column" in message:
                    mapping = f"columns = {{ {name} = {toml_string(meant or 'COLUMN')} }}"
                    message += f" To feed it from one, add `{mapping}` to [data]."
                instead = [self._names[column] for column in columns]
                yield from (
                    (name, it) for it in on_uses(prompt, name, message, "error" if fatal else "warning", instead)
                )
        for name in prompt.variables:
            if name in self._found and self._found[name] == self._found.get(self._needs.expected):
                message = f"{quoted(name)} is the reference, so the model is shown the answer. Remove it from here."
                yield from ((name, it) for it in on_uses(prompt, name, message, "warning"))

    @cached_property
    def _names(self) -> dict[str, str]:
        """For each column that a placeholder may read, its name there."""
        return {column: name for name, column in self._needs.placeholders(self._shaped).items()}

    @cached_property
    def _offered(self) -> list[LikelyColumns]:
        return self._unread_first(self._names)

    def _unread_first(self, columns: Collection[str]) -> list[LikelyColumns]:
        spare = set(self._spare)
        return [
            LikelyColumns(self._table, (it for it in columns if (it in spare) == unread)) for unread in (True, False)
        ]

    def _lookalikes(self, prompt: Prompt) -> Iterator[_About]:
        """Text that is no placeholder in this dialect, yet names a column that no placeholder reads."""
        # In a source file, only the code could say how a placeholder is to be written.
        if self._project.settings.prompt.dialect or prompt.address != prompt.path:
            return
        unread = {
            *(fold(it) for it in self._spare if it in self._names),
            *(["input"] if self._needs.is_prose and "input" in self._found else []),
        }
        reported = {problem.span for problem in prompt.problems}
        for match, name in _lookalikes(prompt.source, unread):
            if (span := Span(*match.span())) not in reported:
                message = _sent_as_it_is(match[0], better := _SPELLINGS.get(prompt.dialect, "{{%s}}") % name)
                line = Lines(prompt.source).number(span.start)
                yield name, Problem(prompt.path, line, message, "warning", span, (replacement(span, better),))

    def _user_message(self, prompt: Prompt) -> Iterator[_About]:
        # A prompt that does not parse has no placeholders either.
        is_prose = self._needs.is_prose and not any(problem.stops_a_run for problem in prompt.problems)
        is_fed = self._is_chat or any(name in self._found | self._mapped for name in prompt.optional_columns)
        if is_prose and not is_fed and len(self._spare) != 1:
            message = (
                "This prompt has no placeholders, so it needs an `input` column, or one column beside the reference. "
                f"{self._file} has {listed(self._table.columns)}. Rename one, or read it with a placeholder."
            )
            yield "input", Problem(prompt.path, prompt.line, message, code="no-column")

    def _named_in_data(self) -> Iterator[_About]:
        keys: dict[tuple[str, ...], str] = {
            ("data", "columns", name): name for name in islice(self._mapped, _MOST_NAMES)
        }
        if split_by := self._project.settings.data.split_by:
            keys["data", "split_by"] = split_by
        for key, name in keys.items():
            if name not in self._found:
                message, meant = self._lack(self._needs.source(name), self._table.columns)
                yield name, self._project.layers.problem(key, message, instead=[toml_string(meant)] if meant else [])

    def _scorers(self) -> Iterator[_About]:
        project = self._project
        for index, scorer in enumerate(project.scorers):
            for key, template in scorer.templates.items() if scorer.calls_judge else ():
                for match, name in _lookalikes(template, {*map(fold, self._table.columns)}):
                    message = _sent_as_it_is(match[0], better := f"{{{{{name}}}}}")
                    place = ("scorer", index, key)
                    yield name, project.problem_in_scorer(place, message, "warning", match[0], [better])
        for use in self._needs.scorer_uses[:_MOST_NAMES]:
            if use.name in self._found or use.name == "expected":
                continue
            message, meant = self._lack(use.name, self._table.columns)
            if use.name == "output":
                message, meant = "The scorer is given the output already. Remove `{{output}}`.", None
            if project.settings.scorer:
                place = ("scorer", use.index, use.key)
                instead = [use.written.replace(use.name, meant if "." in meant else identifier(meant))] if meant else []
                yield use.name, project.problem_in_scorer(place, message, "error", use.written, instead)
            else:
                lead = next(iter(project.prompts.values()))
                yield use.name, Problem(lead.path, lead.checks[use.index].line, message)

    def _reference(self) -> Iterator[_About]:
        name, layers = self._needs.expected, self._project.layers
        chosen = "expected" in self._project.settings.data.model_fields_set
        if name in self._found or not (self._needs.needs_reference or chosen or self._table.matching(name)):
            return
        if ASSERT in self._table.columns and not chosen:
            message = 'These are promptfoo tests. To score by their assertions, set `type = "assertions"` in [scorer].'
            yield name, layers.problem(("scorer", 0, "type"), message, instead=['"assertions"'])
            return
        lack, meant = self._lack(name, self._spare)
        message = f"The reference is missing: {lack} Name its column with `expected` in [data]."
        columns = [it for it in self._table.columns if it not in (STATUS, NOTE)]
        ranked = (it for likely in self._unread_first(columns) for it in likely.for_reference(name))
        candidates = dict.fromkeys([*filter(None, [meant]), *(reference_path(self._table, it) for it in ranked)])
        if chosen:
            yield name, layers.problem(("data", "expected"), message, instead=map(toml_string, candidates))
            return
        lines = {f"Use {quoted(it)} as the reference": f"expected = {toml_string(it)}" for it in candidates}
        yield name, layers.lacking("data", message, lines)


def _lookalikes(text: str, names: Set[str]) -> Iterator[tuple[re.Match[str], str]]:
    for match in islice(_LOOKALIKE.finditer(text), _MOST_NAMES):
        if (name := fold(match[1] or match[2] or match[3])) in names:
            yield match, name


def _sent_as_it_is(written: str, better: str) -> str:
    return f"{quoted(written)} is sent as it is. To fill it from its column, write {quoted(better)}."
