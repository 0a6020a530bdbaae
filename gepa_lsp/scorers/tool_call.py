"""Scores the tools that a model calls, by name and by argument."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.json_fields import agreement
from gepa_lsp.scorers.reference import correct, quote_output, reference
from gepa_lsp.text.paths import unpacked
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.settings import key

_NO_CALL = "no call"
# The right tool earns this much of a call's score, and its arguments the rest.
_FOR_THE_NAME = 0.5


@dataclass(frozen=True, slots=True)
class _Call:
    """A reference without `arguments` takes any."""

    name: str
    arguments: Any

    def __str__(self) -> str:
        return f"`{self.name}`" + ("" if self.arguments is None else f" with {excerpt(as_text(self.arguments), 500)}")


class ToolCall(Scorer):
    names_classes: ClassVar[bool] = True

    type: Literal["tool_call"] = key("tool_call", "The model calls the expected tools with the expected arguments.")

    def row_fault(self, expected: Any, row: Mapping[str, Any]) -> str | None:
        if _calls(expected) is None and not (isinstance(expected, str) and expected.lstrip()[:1] not in "{["):
            form = 'Write {"name": ..., "arguments": {...}}, a list of those, or null for no call.'
            return f"The expected value {quote_output(as_text(expected))} is no tool call. {form}"
        return None

    @property
    def can_be_quoted(self) -> bool:
        return False

    def names(self, expected: Any) -> list[str]:
        return [call.name for call in _calls(expected) or ()]

    def model_answer(self, expected: Any, row: Mapping[str, Any]) -> Any:
        calls = _calls(expected)
        return f"a call of {', and of '.join(map(str, calls))}" if calls else "an answer in words, with no tool call"

    def class_of(self, expected: Any, row: Mapping[str, Any]) -> str:
        return " + ".join(sorted(self.names(expected))) or _NO_CALL

    def label(self, answer: str, row: Mapping[str, Any]) -> str | None:
        return self.class_of(answer, row)

    def is_of_its_class(self, answer: str, expected: Any, score: float) -> bool:
        return self.class_of(answer, {}) == self.class_of(expected, {}) and score > 0

    async def __call__(self, case: Case) -> Score:
        if fault := self.row_fault(reference(case), case.row):
            raise RowError(fault)
        wanted, made = _calls(case.expected) or [], [] if case.in_words else _calls(case.output) or []
        most, total, faults, missed = max(len(wanted), len(made)), 0.0, [], []
        for call in wanted:
            tried = [(*_fit(call, it), at) for at, it in enumerate(made) if it.name == call.name]
            if not tried:
                missed.append(call)
                continue
            share, wrong, at = max(tried, key=lambda it: it[0])
            total += _FOR_THE_NAME + (1 - _FOR_THE_NAME) * share
            faults += [f"The tool `{call.name}` is right. {' '.join(wrong)}"] * bool(wrong)
            del made[at]
        for call in missed:
            other = f"called `{made.pop(0).name}`" if made else "did not call it"
            faults.append(f"The model should call {call}, and {other}.")
        faults += [f"The model should not call `{it.name}`{'' if wanted else ' or any other tool'}." for it in made]
        if not faults:
            return correct(self.model_answer(case.expected, case.row))
        return Score(total / most, [Remark("advice", fault) for fault in faults])


def _fit(wanted: _Call, made: _Call) -> tuple[float, list[str]]:
    if wanted.arguments is None:
        return 1.0, []
    if not isinstance(made.arguments, dict):
        return 0.0, [f"Its arguments should be the JSON object {as_text(wanted.arguments)}."]
    share, faults = agreement(wanted.arguments, made.arguments)
    return share, [fault.replace("The field ", "The argument ", 1) for fault in faults]


def _calls(value: Any) -> list[_Call] | None:
    """None if it is neither a call nor a list of calls."""
    calls = []
    for item in listed if isinstance(listed := unpacked(value), list) else [listed]:
        match item:
            case {"function": {"name": str(name)} as call} | ({"name": str(name)} as call):
                given = next((call[key] for key in ("arguments", "input", "args", "parameters") if key in call), None)
                calls.append(_Call(name, unpacked(given)))
            case _:
                return None
    return calls
