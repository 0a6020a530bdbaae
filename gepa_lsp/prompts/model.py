"""A parsed prompt file, whatever its dialect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gepa_lsp.prompts import output, structure
from gepa_lsp.prompts.body import Part, Section
from gepa_lsp.prompts.descriptions import Description
from gepa_lsp.prompts.document import Document
from gepa_lsp.prompts.output import RenderedMessage as RenderedMessage
from gepa_lsp.prompts.tools import Tool
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.text.spans import Span

Schema = dict[str, Any]
CheckKind = Literal["equals", "contains", "startsWith", "endsWith"]


@dataclass(frozen=True, slots=True)
class Component:
    """`text` is dedented, with `\\n` line ends. `span` is where its file spells it."""

    name: str
    text: str
    span: Span


@dataclass(frozen=True, slots=True)
class Use:
    """A top-level variable's name in the file. For one that a partial reads, `span` is the partial's name."""

    name: str
    span: Span


@dataclass(frozen=True, slots=True)
class Settings:
    """`model` is a LiteLLM name, `params` have OpenAI's names, and the schemas are JSON Schema."""

    model: str | None = None
    model_line: int = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    # What the file says beside its output schema, as OpenAI's `json_schema` has it: `name` and `strict`.
    schema_options: Mapping[str, Any] = field(default_factory=dict)
    json_output: bool = False
    # The output schema is one that only the application defines.
    unresolved_schema: bool = False
    tools: list[Tool] = field(default_factory=list)
    # The tools that it names, and that only the application defines.
    tool_names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class EmbeddedRow:
    line: int
    values: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class EmbeddedCheck:
    """`value` may hold `{{column}}` placeholders."""

    name: str
    line: int
    kind: CheckKind
    value: str


@dataclass(frozen=True, slots=True)
class Reading:
    """What a dialect finds in a file."""

    parts: Sequence[Part] = ()
    settings: Settings = field(default_factory=Settings)
    rows: tuple[EmbeddedRow, ...] = ()
    checks: tuple[EmbeddedCheck, ...] = ()
    # What the layout forbids in a message's text, in words for the reflection model.
    rule: str = ""
    # The role of text that comes before any role marker.
    first_role: str = "user"
    # Where its settings are written.
    head: Span = field(default_factory=lambda: Span(0, 0))
    # For a string in a source file: where it is, and whether the row's `input` follows it even if it has placeholders.
    extent: Span | None = None
    takes_input: bool = False
    # Whether each use of a placeholder is filled on its own, as JavaScript's `replace` does, so that none may be added.
    counted: bool = False


@dataclass(frozen=True, slots=True)
class Anatomy:
    """What rendering and rewriting need. Only this package looks inside."""

    document: Document
    reading: Reading
    sections: Mapping[str, Section]
    descriptions: Mapping[str, Description]
    takes_input: bool
    first_role: str
    reparse: Callable[[Mapping[Path, str]], "Prompt"]


@dataclass(frozen=True, slots=True)
class Prompt:
    """`path` and `source` are its file's. `sources` also has the files of its tools and its schema."""

    address: Path
    path: Path
    source: str
    sources: Mapping[Path, str]
    dialect: str
    problems: tuple[Problem, ...]
    components: Mapping[str, Component]
    variables: tuple[str, ...]
    required: frozenset[str]
    uses: tuple[Use, ...]
    settings: Settings
    rows: tuple[EmbeddedRow, ...]
    checks: tuple[EmbeddedCheck, ...]
    anatomy: Anatomy = field(repr=False, compare=False)

    @property
    def messages(self) -> Mapping[str, str]:
        """The source of each message, by name. Any of them can be chosen as a component."""
        return {name: section.slot.text for name, section in self.anatomy.sections.items()}

    @property
    def texts(self) -> Mapping[str, str]:
        """All that can be chosen as a component: the messages, and the descriptions of tools and fields."""
        return {**self.messages, **{name: it.slot.text for name, it in self.anatomy.descriptions.items()}}

    @property
    def extent(self) -> Span:
        """The part of `source` that is the prompt."""
        own = self.anatomy.reading.extent
        return (
            self.anatomy.document.source_span(own) if own else Span(0, len(self.source) * (self.address == self.path))
        )

    @property
    def own_source(self) -> str:
        """Never the code around a string."""
        return self.source[self.extent.start : self.extent.end]

    @property
    def line(self) -> int:
        """Where it starts."""
        own = self.anatomy.reading.extent
        return self.anatomy.document.line(own) if own else 1

    @property
    def optional_columns(self) -> tuple[str, ...]:
        """What it reads beside its variables, if a row has it."""
        history = any(part.template.reads_history for part in self.anatomy.reading.parts)
        return ("history",) * history + ("input",) * self.anatomy.takes_input

    @property
    def reads_row(self) -> bool:
        """Whether it shows all the values that it is given, as `{{json this}}` does."""
        return any(part.template.reads_row for part in self.anatomy.reading.parts)

    def render(self, values: Mapping[str, Any]) -> list[RenderedMessage]:
        """The request's messages. Raises BadInput."""
        if errors := [problem for problem in self.problems if problem.severity == "error"]:
            raise BadInput(errors)
        if missing := [name for name in self.variables if name in self.required and name not in values]:
            raise BadInput(map(self._missing, missing))
        # An empty JSON value is no reason to lose a default.
        given = {name: v for name, v in values.items() if v is not None or name not in self.settings.defaults}
        values = {**self.settings.defaults, **given}
        meter = output.RenderMeter()
        messages: list[RenderedMessage] = []
        for part in self.anatomy.reading.parts:
            try:
                messages += output.messages(part.template.render(values, meter), part.role or self.anatomy.first_role)
            except output.RenderError as error:
                span, document = part.passage.locate(error.span or Span(0, 0)), self.anatomy.document
                problem = Problem(self.path, document.line(span), str(error), span=document.source_span(span))
                raise BadInput([problem]) from None
        if self.anatomy.takes_input and values.get("input") is not None:
            messages.append({"role": "user", "content": as_text(values["input"])})
        if self.anatomy.sections and not messages:
            raise BadInput([Problem(self.path, self.line, "With these values the prompt is empty. Fill in the row.")])
        return messages

    def edited(self, sources: Mapping[Path, str]) -> "Prompt":
        """The same files, parsed with these texts in place of their own."""
        return self.anatomy.reparse({**self.sources, **sources})

    def file_of(self, component: str) -> Path:
        description = self.anatomy.descriptions.get(component)
        return description.document.path if description else self.path

    @staticmethod
    def kind_of(component: str) -> str:
        return "description" if "/" in component else "message"

    def subject(self, component: str) -> str:
        """What a description describes, in words. Empty for a message."""
        return description.subject if (description := self.anatomy.descriptions.get(component)) else ""

    def template_text(self, component: str) -> str:
        """A component as the application's own code would have it, with its escapes and its indentation."""
        if (section := self.anatomy.sections.get(component)) is None:
            return self.texts[component]
        return section.part.passage.text[section.inner.start : section.inner.end]

    def holds_values(self, component: str) -> bool:
        section = self.anatomy.sections.get(component)
        return bool(section and any(tag.kind == "value" for tag in section.inner_tags))

    def constraints(self, component: str) -> str:
        """What a rewrite of `component` must keep, in words for the reflection model."""
        if (section := self.anatomy.sections.get(component)) is None:
            return "Names and types cannot change."
        sentences = [*structure.describe(section), section.part.template.rule, self.anatomy.reading.rule]
        return " ".join(filter(None, sentences))

    def _missing(self, name: str) -> Problem:
        span = next(use.span for use in self.uses if use.name == name)
        message = f"There is no value for `{name}`. Give it one in the input, or a default in the prompt."
        return Problem(self.path, Lines(self.source).number(span.start), message, span=span)
