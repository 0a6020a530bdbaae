"""Scores a JSON output field by field."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, NoReturn

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.reference import correct, quote_output, reference
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.settings import key

_FENCED = re.compile(r"```\w*[ \t\r]*\n(.*)```", re.DOTALL)
_MOST_LINES = 20
_LONGEST_VALUE = 300
_ABSENT = object()


class JsonFields(Scorer):
    type: Literal["json"] = key(
        "json", "The share of fields on which the output's JSON agrees with the expected value."
    )

    def row_fault(self, expected: Any, row: Mapping[str, Any]) -> str | None:
        try:
            _wanted(expected)
        except (ValueError, RecursionError) as error:
            return f"The expected value {quote_output(expected)} is not JSON: {error}."
        return None

    def by_field(self, answer: str, expected: Any) -> dict[str, float]:
        """The score of each field that either side has. If the answer is no JSON object, all are wrong."""
        if self.row_fault(expected, {}) or not isinstance(wanted := _wanted(expected), dict):
            return {}
        try:
            given = _parse(answer)
        except (ValueError, RecursionError):
            given = None
        return _by_field(wanted, given if isinstance(given, dict) else None, "")

    async def __call__(self, case: Case) -> Score:
        if fault := self.row_fault(reference(case), case.row):
            raise RowError(fault)
        wanted = _wanted(case.expected)
        try:
            given = _parse(case.output)
        except (ValueError, RecursionError) as error:
            invalid = Remark("format", f"The reply must be valid JSON and nothing else: {error}.")
            return Score(0.0, [invalid, Remark("advice", f"Expected {_show(wanted)}.")])
        value, faults = agreement(wanted, given)
        return Score(value, [Remark("advice", fault) for fault in faults]) if faults else correct(_show(wanted))


def agreement(wanted: Any, given: Any) -> tuple[float, list[str]]:
    """The share that is right, and a sentence on each field that is not."""
    faults: list[str] = []
    value = _agreement(wanted, given, "", faults)
    if len(faults) > _MOST_LINES:
        faults[_MOST_LINES:] = [f"{len(faults) - _MOST_LINES} more fields differ."]
    return value, faults


def same_json(expected: Any, output: str) -> bool:
    """Whether `output` spells `expected`, in any key order and spacing."""
    try:
        given = _parse(output)
    except (ValueError, RecursionError):
        return False
    return _agreement(expected, given, "", []) == 1


def _wanted(expected: Any) -> Any:
    """A spreadsheet's cell holds JSON as text."""
    return _parse(expected) if isinstance(expected, str) else expected


def _by_field(wanted: dict[str, Any], given: dict[str, Any] | None, path: str) -> dict[str, float]:
    scores: dict[str, float] = {}
    for name in wanted | {name: value for name, value in (given or {}).items() if value is not None}:
        ours, theirs = wanted.get(name, _ABSENT), (given or {}).get(name, _ABSENT)
        if isinstance(ours, dict) and ours:
            scores |= _by_field(ours, theirs if isinstance(theirs, dict) else None, f"{path}{name}.")
        else:
            scores[f"{path}{name}"] = 0.0 if given is None else _agreement(ours, theirs, "", [])
    return scores


def _parse(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a JSON value")

    fenced = _FENCED.fullmatch(text.strip())
    return json.loads(fenced[1] if fenced else text, parse_constant=refuse)


def _agreement(wanted: Any, given: Any, path: str, faults: list[str]) -> float:
    """The share that is right. The members of an object or a list split its share evenly."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        # Providers that enforce a schema fill absent optional fields with null.
        names = [name for name in wanted | given if name in wanted or given[name] is not None]
        members = [
            (wanted.get(name, _ABSENT), given.get(name, _ABSENT), f"{path}.{name}" if path else name) for name in names
        ]
    elif isinstance(wanted, list) and isinstance(given, list):
        members = [(_item(wanted, n), _item(given, n), f"{path}[{n}]") for n in range(max(len(wanted), len(given)))]
    else:
        fault = _fault(wanted, given, f"The field `{excerpt(path, _LONGEST_VALUE)}`" if path else "The reply")
        faults += [fault] if fault else []
        return float(not fault)
    return sum(_agreement(*member, faults) for member in members) / len(members) if members else 1.0


def _item(items: list[Any], position: int) -> Any:
    return items[position] if position < len(items) else _ABSENT


def _fault(wanted: Any, given: Any, subject: str) -> str | None:
    if wanted is _ABSENT:
        return f"{subject} should not be there."
    if given is _ABSENT:
        return None if wanted is None else f"{subject} is missing: it should be {_show(wanted)}."
    if wanted == given and isinstance(wanted, bool) == isinstance(given, bool):
        return None
    return f"{subject} should be {_show(wanted)}, not {_show(given)}."


def _show(value: Any) -> str:
    return excerpt(json.dumps(value, ensure_ascii=False, default=str), _LONGEST_VALUE)
