"""Telling a cell of several lines from rows that two stray double quotes have joined."""

import re
from collections.abc import Sequence

_QUOTED = r'"(?:[^"]++|"")*+"'


def looks_fused(row: str, delimiter: str, columns: Sequence[str]) -> bool:
    """Whether each line of `row`, as the file spells it, would pass for a row if quotes were plain text."""
    lines = [line for line in re.split(r"[\r\n]+", row) if line.strip()]
    if len(lines) < 2 or len(columns) < 2:
        return False
    # Only a writer that knows the rules quotes every cell, or doubles a quote inside a cell of several lines.
    gap = re.escape(delimiter)
    cells = re.findall(rf"(?:\A|(?<={gap})){_QUOTED}", row)
    all_quoted = re.fullmatch(rf"{_QUOTED}(?:{gap}{_QUOTED})++\s*", row)
    if all_quoted or all('""' in cell[1:-1] for cell in cells if re.search(r"[\r\n]", cell)):
        return False
    if delimiter != "\t":
        return all(line.count(delimiter) == len(columns) - 1 and f"{delimiter} " not in line for line in lines)
    # Code that is indented with tabs starts its lines with them.
    indented = columns[0] and any(line.startswith("\t") for line in lines[1:])
    return not indented and all("\t" in line and line.rstrip("\t").count("\t") < len(columns) for line in lines)
