"""One prompt's project at one moment: its prompts, config, examples and problems."""

import hashlib
import ipaddress
import json
import os
import re
import shlex
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gepa_lsp.engine.options import Options
from gepa_lsp.engine.task import Split
from gepa_lsp.models.base import GREEDY, LOCAL_PREFIX, Role
from gepa_lsp.project.chats import HISTORY
from gepa_lsp.project.config import Config, ModelConfig
from gepa_lsp.project.files import shown
from gepa_lsp.project.layers import Layers, replacement
from gepa_lsp.project.misread import MISREAD, unopened
from gepa_lsp.project.readiness import Kind, blockers
from gepa_lsp.project.roles import ModelChoice
from gepa_lsp.project.shapes import TurnsAt
from gepa_lsp.project.toml_spans import Key
from gepa_lsp.prompts import descriptions
from gepa_lsp.prompts.model import Prompt, RenderedMessage, Schema
from gepa_lsp.prompts.output import RenderError, history_mark, messages
from gepa_lsp.prompts.rewrite import RewriteError, Transplant, rewrite, transplant
from gepa_lsp.scorers.base import Scorer
from gepa_lsp.scorers.failures import failed_line, title_of
from gepa_lsp.scorers.judge import Judge
from gepa_lsp.scorers.python import PythonScorer
from gepa_lsp.text.address import file_of
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.plain import row_gist
from gepa_lsp.text.problems import BadInput, Problem, Severity
from gepa_lsp.text.settings import Function
from gepa_lsp.text.spans import Span, apply_edits

_VERSIONS_KEPT = 8
_SCRIPT = re.compile(
    r"[^\0-\x1f-][^\0-\x1f]{0,200}\.(?i:py|[cm]?[jt]sx?|sh|bash|ps1|bat|cmd|rb|go|php|pl|lua|r|java|kts?|cs)"
)


@dataclass(frozen=True, slots=True)
class Example:
    """`inputs` are the columns that the prompt reads (in a program, all), never the reference.

    `key` is a stable hash of the inputs. `offset` is where the row starts in the text, since JSON can put several
    on one line. `where` is "val.csv:7"; for a workbook it names the sheet's row, and `file` is the config.
    `turns_at` is set for a chat log, whose conversation is the input `history`.
    """

    file: Path
    line: int
    row: Mapping[str, Any]
    inputs: Mapping[str, Any]
    expected: Any
    key: str
    where: str
    offset: int = 0
    turns_at: TurnsAt = None

    @property
    def gist(self) -> str:
        return row_gist(self.inputs)

    @property
    def identity(self) -> Hashable:
        """The same for each reading of an unchanged file, and in each set that the file serves as."""
        return self.file, self.where, self.offset, self.key

    def values_for(self, prompt: Prompt) -> dict[str, Any]:
        """The reference is among these only if the template names it."""
        return {**{name: self.row[name] for name in prompt.variables if name in self.row}, **self.inputs}


@dataclass(frozen=True, slots=True)
class Dataset:
    """A file of rows. `split` is None if its rows are shared out among the splits.

    `derived` are the columns that the file does not have as such, like a dotted path. They cannot be written.
    `placeholders` are the columns that a prompt may read, each by a name that it can use.
    """

    path: Path
    split: Split | None
    columns: tuple[str, ...]
    derived: frozenset[str] = frozenset()
    placeholders: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, slots=True)
class ComponentRef:
    prompt: str
    component: str


@dataclass(frozen=True, slots=True)
class Code:
    path: Path
    name: str
    source: str


@dataclass(frozen=True, slots=True)
class Reach:
    """What a run calls and executes. The user is asked about `remote` and `code` whenever `fingerprint` changes."""

    hosts: tuple[str, ...]
    remote: tuple[str, ...]
    code: tuple[str, ...]
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Project:
    # The address of the prompt that was asked for.
    path: Path
    root: Path
    # None if there is no config, or if it is not TOML. Keys with errors are left out of it.
    config: Config | None
    layers: Layers
    prompts: Mapping[str, Prompt]
    slots: Mapping[str, ComponentRef]
    scorers: tuple[Scorer, ...]
    splits: Mapping[Split, Sequence[Example]] = field(default_factory=lambda: {"train": (), "val": (), "test": ()})
    datasets: tuple[Dataset, ...] = ()
    problems: tuple[Problem, ...] = ()
    reads: frozenset[Path] = frozenset()
    # What was read from an earlier version of the project, if the prompts come from one.
    earlier_reads: frozenset[Path] = frozenset()
    # Whether the config has no key that had to be left out.
    config_is_whole: bool = False
    # The text of each file of code and each rubric that the config names.
    sources: Mapping[Path, str] = field(default_factory=dict)
    # Stands in for the task model, and for no role that borrows from it.
    other_model: str | None = None
    # Whether it is an editor that makes the edits to its files.
    in_editor: bool = False

    @property
    def settings(self) -> Config:
        """The config, or the defaults if there is none."""
        return self.config or Config()

    @property
    def config_files(self) -> tuple[Path, ...]:
        return tuple(layer.path for layer in self.layers.files)

    @property
    def lead(self) -> Path:
        return next(iter(self.prompts.values())).address

    @property
    def name(self) -> str:
        """What `prompts` calls the one that was asked for."""
        return next(name for name, prompt in self.prompts.items() if prompt.address == self.path)

    @property
    def prompt(self) -> Prompt:
        return self.prompts[self.name]

    @property
    def top(self) -> tuple[Path, int]:
        """The file and the line where the prompt starts."""
        return self.prompt.path, self.prompt.line

    @property
    def prompt_sources(self) -> dict[Path, str]:
        """The text of each file that a candidate may change."""
        return {path: source for prompt in self.prompts.values() for path, source in prompt.sources.items()}

    @property
    def prefixed(self) -> bool:
        """Whether a component's name starts with its prompt's."""
        return bool(self.settings.program and self.settings.program.prompts)

    @property
    def command(self) -> Sequence[str]:
        """The user's own application, if that runs the rows."""
        return (self.settings.program and self.settings.program.command) or ()

    @property
    def command_paths(self) -> list[Path]:
        """The words of the command that may be the project's code. Its logs, data and keys are not tracked."""
        words = (word for word in self.command if _SCRIPT.fullmatch(word))
        paths = (Path(os.path.normpath(self.root / word)) for word in words)
        return [path for path in paths if path.is_relative_to(self.root)]

    @property
    def seed(self) -> Mapping[str, str]:
        return {name: self.prompts[slot.prompt].components[slot.component].text for name, slot in self.slots.items()}

    @property
    def template_texts(self) -> dict[str, str]:
        """Each component as the user's own code would find it in its file."""
        return {name: self.prompts[slot.prompt].template_text(slot.component) for name, slot in self.slots.items()}

    @property
    def threshold(self) -> float:
        """A row passes at or above this score."""
        total = sum(scorer.weight for scorer in self.scorers)
        return sum(scorer.threshold * scorer.weight for scorer in self.scorers) / total if total else 1.0

    @property
    def judged(self) -> bool:
        return any(scorer.calls_judge for scorer in self.scorers)

    @property
    def python(self) -> str | None:
        """The configured interpreter for the user's code."""
        return next((scorer.python for scorer in self.scorers if scorer.python), None)

    @property
    def functions(self) -> tuple[Function, ...]:
        """The user's code that a run executes."""
        program = self.settings.program
        scorers = (scorer.function for scorer in self.scorers if isinstance(scorer, PythonScorer))
        return (*scorers, *([program.function] if program and program.function else []))

    @property
    def rubric_files(self) -> Mapping[int, Path]:
        """By the number of their scorer."""
        scorers = enumerate(self.settings.scorer if self.scorers else ())
        return {index: it.file for index, it in scorers if isinstance(it, Judge) and it.file}

    @property
    def paths(self) -> Mapping[Key, Path]:
        """The file that each config key names."""
        data, program = self.settings.data, self.settings.program
        named: dict[Key, Path | None] = {("data", name): getattr(data, name) for name in ("path", *self.splits)}
        named |= {
            ("prompt", name): getattr(self.settings.prompt, name) for name in ("output_schema", "tools", "source")
        }
        for index, scorer in enumerate(self.scorers):
            named["scorer", index, "function"] = scorer.function.path if isinstance(scorer, PythonScorer) else None
        named |= {("scorer", index, "rubric"): path for index, path in self.rubric_files.items()}
        if program:
            named["program", "function"] = program.function.path if program.function else None
            named |= {("program", "prompts", index): path for index, path in enumerate(program.prompts or ())}
        return {key: file_of(path) for key, path in named.items() if path}

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for dataset in self.datasets for column in dataset.columns))

    @property
    def misread(self) -> list[Problem]:
        """For each file that the editor has open in a wrong encoding."""
        return [problem for problem in self.problems if problem.code == MISREAD]

    @property
    def eval_splits(self) -> tuple[Split, ...]:
        """What to evaluate unless told otherwise. A prompt's own `testData` is a test suite, so all of it runs."""
        embedded = any(dataset.path == self.lead for dataset in self.datasets)
        return tuple(split for split, rows in self.splits.items() if rows) if embedded else ("val",)

    def with_texts(self, texts: Mapping[str, str]) -> Mapping[str, Prompt]:
        """The prompts with a candidate's texts in them. Raises RewriteError."""
        return self._versions(tuple(texts.items()))

    @cached_property
    def _versions(self) -> Callable[[tuple[tuple[str, str], ...]], Mapping[str, Prompt]]:
        """An editor asks about the same few candidates on each keystroke."""

        @lru_cache(_VERSIONS_KEPT)
        def version(texts: tuple[tuple[str, str], ...]) -> Mapping[str, Prompt]:
            return {
                name: rewrite(prompt, own) if (own := self._own(name, dict(texts))) else prompt
                for name, prompt in self.prompts.items()
            }

        return version

    def transplant(
        self, old: Mapping[str, str], new: Mapping[str, str], known: Iterable[Mapping[str, str]] = ()
    ) -> Mapping[Path, Transplant]:
        """Put a candidate that was made from the texts `old` into the prompts as they are now. Raises RewriteError."""
        if misread := [it for it in self.misread if it.file in self.prompt_sources]:
            raise RewriteError(f"{misread[0].file.name}: {misread[0].message}")
        known, found = list(known), dict[Path, Transplant]()
        for name, prompt in self.prompts.items():
            before, own, *others = (self._own(name, texts) for texts in (old, new, *known))
            for path, change in transplant(prompt, before, own, others).items() if own else ():
                found[path] = _combined(prompt.sources[path], found[path], change) if path in found else change
        return found

    def edited(self, sources: Mapping[Path, str]) -> "Project":
        """With these texts in place of the prompts' files."""
        prompts = {
            name: prompt.edited(sources)
            if any(sources.get(path, text) != text for path, text in prompt.sources.items())
            else prompt
            for name, prompt in self.prompts.items()
        }
        return replace(self, prompts=prompts)

    def _own(self, prompt: str, texts: Mapping[str, str]) -> dict[str, str]:
        """One prompt's share of a candidate, by that prompt's names for its components."""
        owned = {self._slot_of(name): text for name, text in texts.items()}
        if strangers := {slot.prompt for slot in owned} - self.prompts.keys():
            raise RewriteError(f"The prompt `{min(strangers)}` is no longer part of this program.")
        return {slot.component: text for slot, text in owned.items() if slot.prompt == prompt}

    def _slot_of(self, name: str) -> ComponentRef:
        """Also for a name from a run that had a program, where this project has none, or the other way round."""
        owner, _, component = name.partition("/")
        if component and (owner not in descriptions.KINDS or (self.prefixed and owner in self.prompts)):
            return ComponentRef(owner, component)
        return ComponentRef(next(iter(self.prompts)), name)

    def messages(self, example: Example, prompts: Mapping[str, Prompt] | None = None) -> list[RenderedMessage]:
        """The request for one example, from the prompt that was asked for. Raises BadInput."""
        prompt = (prompts or self.prompts)[self.name]
        return self.conversation(prompt, example.values_for(prompt), example.turns_at)

    @staticmethod
    def conversation(prompt: Prompt, values: Mapping[str, Any], turns_at: TurnsAt) -> list[RenderedMessage]:
        """A prompt that does not place `history` itself gets those turns at `turns_at`. Raises BadInput."""
        request = prompt.render(values)
        if turns_at and HISTORY not in (*prompt.optional_columns, *prompt.variables):
            users = [place for place, message in enumerate(request) if message["role"] == "user"]
            place = users[-1] if users and turns_at == "before" else len(request)
            try:
                request[place:place] = messages(history_mark(values.get(HISTORY, [])), "user")
            except RenderError as error:
                raise BadInput([Problem(prompt.path, prompt.line, str(error))]) from None
        return request

    def model_answer(self, example: Example) -> Any:
        """One right answer, where the reference is a list of them or stands for an option."""
        scorer = next((scorer for scorer in self.scorers if scorer.needs_reference), None)
        return (
            scorer.model_answer(example.expected, example.row)
            if scorer and example.expected is not None
            else example.expected
        )

    def output_schema(self, prompt: str) -> Schema | None:
        return self.prompts[prompt].settings.output_schema

    def model(self, role: Role, prompt: str | None = None) -> ModelChoice:
        """The model in `role`. Each prompt of a program may have its own task model; the default is the lead's."""
        choice = self._configured(role, prompt)
        return choice.swapped(self.other_model) if self.other_model and role == "task" else choice

    def _configured(self, role: Role, prompt: str | None = None) -> ModelChoice:
        table: ModelConfig = getattr(self.settings, role)
        if role == "task":
            name = prompt or next(iter(self.prompts))
            settings = self.prompts[name].settings
            params = {
                **settings.params,
                **self._response_format(name),
                **({"tools": settings.tools} if settings.tools else {}),
            }
            choice = ModelChoice(settings.model or "", self.prompts[name].path, settings.model_line, params, GREEDY)
        else:
            choice = (
                self._configured("task").lent({}) if role == "reflection" else self.model("reflection").lent(GREEDY)
            )
        if table.model:
            # A role with a model of its own inherits no server and no key.
            own = choice.params if role == "task" else {}
            choice = ModelChoice(table.model, *self.locate(role, "model"), own, choice.defaults)
        return choice.configured(table)

    def models(self) -> dict[tuple[Role, str | None], ModelChoice]:
        """Every model that a run may call, by its role and, for a task model, its prompt."""
        roles: list[tuple[Role, str | None]] = [("task", name) for name in self.prompts if not self.command]
        roles.append(("reflection", None))
        if self.judged:
            roles.append(("judge", None))
        return {role: self.model(*role) for role in roles}

    def _response_format(self, prompt: str) -> dict[str, Any]:
        settings = self.prompts[prompt].settings
        if schema := self.output_schema(prompt):
            wrapper = {"name": "output", "schema": schema, **settings.schema_options}
            return {"response_format": {"type": "json_schema", "json_schema": wrapper}}
        return {"response_format": {"type": "json_object"}} if settings.json_output else {}

    def options(self) -> Options:
        reflection = self.settings.reflection
        values: dict[str, Any] = (
            dict(self.settings.optimize) | dict(reflection) | {"reflection_style": reflection.style}
        )
        return Options.model_construct(None, **{name: values[name] for name in Options.model_fields})

    def amended(self, settings: Mapping[str, Mapping[str, Any]]) -> "Project":
        """With these values, by table and key, in place of the config's."""
        config = self.settings
        tables = {name: getattr(config, name).model_copy(update=values) for name, values in settings.items()}
        return replace(self, config=config.model_copy(update=tables)) if tables else self

    def locate(self, *key: str | int) -> tuple[Path, int]:
        """The line of a config key such as `"scorer", 0, "rubric"`, else of its table, else the top of a file."""
        problem = self.layers.problem(key, "")
        return problem.file, problem.line

    def problem_in_scorer(
        self, key: tuple[str, int, str], message: str, severity: Severity, within: str, instead: Iterable[str]
    ) -> Problem:
        """On the text `within` a scorer's template, be that in the config or in a file of its own."""
        if (path := self.rubric_files.get(key[1])) is None or path not in self.sources:
            return self.layers.problem(key, message, severity, within=within, instead=instead)
        start = max(self.sources[path].find(within), 0)
        span, line = Span(start, start + len(within)), Lines(self.sources[path]).number(start)
        return Problem(path, line, message, severity, span, tuple(replacement(span, text) for text in instead))

    def code(self, function: Function) -> Code:
        return Code(function.path, function.name, self.sources.get(function.path, ""))

    def raised_at(self, error: str) -> tuple[Path, int] | None:
        """The line of the user's own code that a row's error came from."""
        lines = ((it.path, failed_line(error, title_of(it.path, it.name))) for it in self.functions)
        return next(((path, line) for path, line in lines if line), None)

    @property
    def command_code(self) -> list[str]:
        return [self.sources[path] for path in self.command_paths if path in self.sources]

    def blockers(
        self, kind: Kind, *, splits: Sequence[Split] | None = None, max_metric_calls: int | None = None
    ) -> list[Problem]:
        """What stops that run: an evaluation of `splits`, or a search with `max_metric_calls` as its cap."""
        found = blockers(self, kind, splits or self.eval_splits, max_metric_calls)
        if found or kind != "draft" or not self.in_editor:
            return found
        # Only a closed file has a doubtful encoding, and the editor's refusal of its rows would come after the call.
        targets = {dataset.path for dataset in self.datasets if dataset.split != "test"}
        return [unopened(it.file) for it in self.problems if it.code == "encoding" and it.file in targets]

    def reach(self) -> Reach:
        called = [
            choice for choice in self.models().values() if choice.model and not choice.model.startswith(LOCAL_PREFIX)
        ]
        hosts = [urlsplit(it.api_base).netloc if it.api_base else it.model.partition("/")[0] for it in called]
        remote = [
            f"{it.api_base} (receives {f'the key in {it.api_key_env}' if it.api_key_env else 'no key'})"
            for it in called
            if it.api_base and not _is_loopback(it.api_base)
        ]
        code = [f"{self._shown(function.path)}:{function.name}" for function in self.functions]
        if code and self.python:
            code.append(f"the interpreter {self._shown(Path(self.python))}")
        code += [shlex.join(self.command)] * bool(self.command)
        content = json.dumps([remote, code, [*(self.code(it).source for it in self.functions), *self.command_code]])
        fingerprint = hashlib.sha256(content.encode()).hexdigest()
        return Reach(tuple(dict.fromkeys(hosts)), tuple(dict.fromkeys(remote)), tuple(dict.fromkeys(code)), fingerprint)

    def _shown(self, path: Path) -> str:
        return shown(path, self.root)


def _combined(source: str, one: Transplant, other: Transplant) -> Transplant:
    """For two prompts in one file, or with one file of tools. Raises RewriteError."""
    edits = sorted({*one.edits, *other.edits}, key=lambda edit: edit.span)
    if any(before.span.end > after.span.start or before.span == after.span for before, after in pairwise(edits)):
        raise RewriteError("Two prompts rewrite the same description. Name it in `components` for only one of them.")
    return Transplant(tuple(edits), apply_edits(source, edits), one.overwrites + other.overwrites)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
