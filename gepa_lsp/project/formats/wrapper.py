"""A JSON or YAML file that is one object around its list of rows."""

from collections.abc import Mapping
from typing import Any

from gepa_lsp.project.formats.table import Refused, holds_rows

_NO_TESTS = (
    "This promptfoo config has no list of rows under `tests`. Write them there, or name the file that holds them."
)


def rows_key(whole: Mapping[str, Any]) -> str | None:
    """The key of the list of rows, or None if the object is itself a row. Raises Refused."""
    tests = whole.get("tests")
    is_promptfoo = "defaultTest" in whole or ("prompts" in whole and ("providers" in whole or "tests" in whole))
    if holds_rows("tests", tests) or (is_promptfoo and isinstance(tests, list)):
        return "tests"
    if is_promptfoo and ("tests" in whole or "providers" in whole):
        raise Refused(_NO_TESTS)
    lists = [key for key, value in whole.items() if holds_rows(key, value)]
    return lists[0] if len(lists) == 1 else None


def around(whole: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in whole.items() if name != key}
