"""The `Input:` and `Output:` examples in a text, whoever wrote them, and the rows that they give away."""

import json
import re
from contextlib import suppress

from gepa_lsp.engine.task import Candidate
from gepa_lsp.text.plain import row_gist

LONGEST_ROW = 2000
# Decoding a value and taking its gist both recurse.
_MOST_NESTED = 100
ENTRY = re.compile(rf"Input: (?P<input>(?s:.){{1,{LONGEST_ROW}}}?)\nOutput: .+")
# A line of a value may look like a name with spaces, so an input is read both ways.
_COLUMNS = [re.compile(rf"(?ms)^({name}): (.*?)(?=\n{name}: |\Z)") for name in (r"[^\s:]+", r"[^\n:]+")]


def answered_in(*candidates: Candidate) -> frozenset[str]:
    """The gists of the rows that stand in these texts as examples, whichever set they are in today."""
    return frozenset(examples_in(*candidates))


def examples_in(*candidates: Candidate) -> dict[str, str]:
    """Each example's input as it is written, by the gist of any row that it may stand for."""
    texts = (text for candidate in candidates for text in candidate.values())
    starts = ((text, start.start()) for text in texts for start in re.finditer("(?m)^Input: ", text))
    entries = filter(None, (ENTRY.match(text, start) for text, start in starts))
    return {found: entry["input"] for entry in entries for found in _gists_of(entry["input"])}


def lines_and_examples(text: str) -> list[str]:
    """Its lines, except that an example's input and output stay together."""
    return [part[0] for part in re.finditer(rf"(?m)^(?:{ENTRY.pattern}|.*)", text)]


def _gists_of(given: str) -> set[str]:
    """An input is written as its one value, or as a line for each column. A value that is no text is JSON."""
    rows = [{"": given}, *filter(None, (dict(pattern.findall(given)) for pattern in _COLUMNS))]
    decoded = [{name: _decoded(text) for name, text in row.items()} for row in rows]
    return set(map(row_gist, [*rows, *decoded, _decoded(given)]))


def _decoded(text: str) -> object:
    with suppress(ValueError):
        if text.startswith(("[", "{")) and text.count("[") + text.count("{") <= _MOST_NESTED:
            return json.loads(text)
    return text
