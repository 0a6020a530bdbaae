"""A parsed prompt file, whatever its dialect."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gepa_lsp.text.problems import Problem
from gepa_lsp.text.spans import Span

# An OpenAI chat message. Its content is a string, or a list of parts if it holds media.
Message = dict[str, Any]
Schema = dict[str, Any]
CheckKind = Literal["equals", "contains", "startsWith", "endsWith"]


@dataclass(frozen=True, slots=True)
class Component:
    """`text` is dedented, with `\\n` line ends. `span` is where the file spells it."""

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
    json_output: bool = False
    # The output schema is one that only the application defines.
    unresolved_schema: bool = False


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
class Prompt:
    path: Path
    source: str
    dialect: str
    problems: tuple[Problem, ...]
    components: Mapping[str, Component]
    variables: tuple[str, ...]
    required: frozenset[str]
    uses: tuple[Use, ...]
    settings: Settings
    rows: tuple[EmbeddedRow, ...]
    checks: tuple[EmbeddedCheck, ...]

    def render(self, values: Mapping[str, Any]) -> list[Message]:
        """The request's messages. Raises BadInput."""
        raise NotImplementedError

    def constraints(self, component: str) -> str:
        """What a rewrite of `component` must keep, in words for the reflection model."""
        raise NotImplementedError
