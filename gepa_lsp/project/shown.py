"""What the judge, the reflection model and the drafting of rows are shown of a row."""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from gepa_lsp.models.base import Message
from gepa_lsp.project.chats import HISTORY
from gepa_lsp.project.media import masked_messages
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.exposure import exposed
from gepa_lsp.scorers.base import NOTE, Case, RowError, is_blank
from gepa_lsp.scorers.judge import Judge
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.problems import BadInput, Problem

Values = Mapping[str, Any]


class Shown:
    """Only values that a template names."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def of_call(self, prompt: str, values: Values) -> Values:
        return exposed(self._project.prompts[prompt], values)

    def of_row(self, example: Example) -> Values:
        """For a program, what its prompts would use if they were given the row's own values."""
        if self._project.command:
            # The application is its own template, so it is the config that can narrow this down.
            chosen = self._project.settings.data.columns
            return {name: value for name, value in example.inputs.items() if name in chosen or not chosen}
        found: dict[str, Any] = {}
        for prompt in self._project.prompts.values():
            values = dict.fromkeys(prompt.required, "") | example.values_for(prompt)
            found |= exposed(prompt, values, [HISTORY] if example.turns_at else [])
        return {name: value for name, value in found.items() if name in example.inputs and (name != HISTORY or value)}


def for_the_judge(calls: Iterable[Values]) -> Values:
    """The values of a row's calls, each by its name. Where two calls differ on one, it is listed for each."""
    found: dict[str, list[Any]] = {}
    for name, value in (pair for values in calls for pair in values.items()):
        if value not in found.setdefault(name, []):
            found[name].append(value)
    return {name: values if values[1:] else values[0] for name, values in sorted(found.items())}


def judge_requests(
    project: Project, example: Example, output: str = "(the model's output)"
) -> dict[str, list[Message]]:
    """By the scorer's name. In a run, a program's judge sees the values of its calls instead. Raises BadInput."""

    def never(*_: object) -> NoReturn:
        raise AssertionError

    inputs = for_the_judge([Shown(project).of_row(example)])
    try:
        return {
            scorer.name or scorer.type: masked_messages(
                scorer.request(
                    Case(scorer.answer_in(output) or output, example.expected, inputs, example.row, never, never)
                )
            )
            for scorer in project.scorers
            if isinstance(scorer, Judge)
        }
    except RowError as error:
        raise BadInput([Problem(example.file, example.line, str(error))]) from None


def described(values: Values) -> str:
    """For the reflection model to read, and for a candidate to quote."""
    texts = {name: _turns(value) if name == HISTORY else as_text(value) for name, value in values.items()}
    return "".join(texts.values()) if len(texts) == 1 else "\n".join(f"{name}: {text}" for name, text in texts.items())


def note_on(example: Example) -> str:
    return "" if is_blank(note := example.row.get(NOTE)) else as_text(note).strip()


def _turns(history: Any) -> str:
    match history:
        case [{"role": "user", "content": str(text)}]:
            return text
    return as_text(history)
