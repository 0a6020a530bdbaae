"""Scores an output by the row's own `assert` list, as promptfoo writes it."""

import json
import re
from collections.abc import Mapping
from math import fsum
from typing import Any, Literal

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.json_fields import same_json
from gepa_lsp.scorers.matching import search
from gepa_lsp.scorers.reference import PLACEHOLDER, correct, fill, is_blank, quote, right_answer
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.settings import key

ASSERT = "assert"
# What each type demands of a reply. With `i`, letter case does not count, and `not-` before a type reverses it.
DEMANDS = {
    "equals": "be",
    "contains": "contain",
    "icontains": "contain",
    "contains-any": "contain one of",
    "icontains-any": "contain one of",
    "contains-all": "contain each of",
    "icontains-all": "contain each of",
    "starts-with": "start with",
    "regex": "match the regular expression",
    "is-json": "be valid JSON",
}
_HARMLESS_KEYS = {"type", "value", "weight", "metric", "description"}


class Assertions(Scorer):
    type: Literal["assertions"] = key(
        "assertions", "The share of the row's promptfoo assertions that the output meets."
    )

    @property
    def needs_reference(self) -> bool:
        return False

    def row_fault(self, expected: Any, row: Mapping[str, Any]) -> str | None:
        listed = row.get(ASSERT)
        if not isinstance(listed, list) or not listed:
            return "This row has no `assert` list, so nothing can score it. Add one, or remove the row."
        return next(filter(None, (_fault(it, row) for it in listed)), None)

    async def __call__(self, case: Case) -> Score:
        if fault := self.row_fault(case.expected, case.row):
            raise RowError(fault)
        shares, remarks = [], []
        for assertion in case.row[ASSERT]:
            kind = assertion["type"].removeprefix("not-")
            reverse, value = kind != assertion["type"], _filled(assertion.get("value"), case)
            met = await _holds(kind, value, case.output) != reverse
            shares.append((assertion.get("weight", 1), met))
            if not met:
                demand = f"{'not ' * reverse}{DEMANDS[kind]}{'' if value is None else f' {quote(value)}'}"
                said = Remark("format" if value is None else "advice", f"The reply must {demand}.")
                remarks.append(right_answer(value) if assertion["type"] == "equals" else said)
        total = fsum(weight for weight, _ in shares)
        share = fsum(weight for weight, met in shares if met) / total if total else 1.0
        return Score(share, remarks) if remarks else correct("the reply meets every assertion")


def _fault(assertion: Any, row: Mapping[str, Any]) -> str | None:
    if not isinstance(assertion, Mapping) or not isinstance(assertion.get("type"), str):
        return "Each assertion needs a `type`, as in {type: contains, value: refund}."
    kind, value = assertion["type"].removeprefix("not-"), assertion.get("value")
    name, weight = f"The assertion `{excerpt(assertion['type'], 40)}`", assertion.get("weight", 1)
    if kind not in DEMANDS:
        return f"{name} is not one of {', '.join(DEMANDS)}. Remove it, and use a `judge` or `python` scorer instead."
    if other := assertion.keys() - _HARMLESS_KEYS:
        return f"{name} has `{excerpt(str(min(other, key=str)), 40)}`, which cannot be honoured. Remove it."
    if type(weight) not in (int, float) or not 0 <= weight < 1e9:
        return f"{name} needs a number of 0 or more as its `weight`."
    if kind == "is-json":
        return None if value is None else f"{name} has a schema. Remove it, and set `output_schema` in [prompt]."
    if (is_blank(value) and kind != "equals") or value is None or as_text(value).startswith("file://"):
        return f"{name} needs its `value`, written out."
    texts = [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str)]
    for found in (found for text in texts for found in PLACEHOLDER.finditer(text)):
        if found[1].strip().partition(".")[0] not in row:
            return f"{name} reads {excerpt(found[0], 40)}, which is not among this row's `vars`."
    try:
        re.compile(as_text(value) if kind == "regex" else "")
    except (re.error, OverflowError, RecursionError) as error:
        return f"{name} is not a regular expression that Python reads: {error}."
    return None


def _filled(value: Any, case: Case) -> Any:
    if isinstance(value, list):
        return [_filled(item, case) for item in value]
    return fill(value, case) if isinstance(value, str) else value


async def _holds(kind: str, value: Any, output: str) -> bool:
    if kind == "is-json":
        try:
            json.loads(output)
        except (ValueError, RecursionError):
            return False
        return True
    if kind == "equals":
        return output.strip() == value.strip() if isinstance(value, str) else same_json(value, output)
    if kind == "regex":
        return await search(as_text(value), output)
    if kind == "starts-with":
        return output.lstrip().startswith(as_text(value))
    if not isinstance(value, list):
        value = [part.strip() for part in as_text(value).split(",")] if "-" in kind else [value]
    case = str.casefold if kind.startswith("i") else str
    found = (case(as_text(part)) in case(output) for part in value)
    return any(found) if kind.endswith("-any") else all(found)
