"""A row's error from the user's own function. Journals keep it as text, so this also reads its line back."""

import re
from pathlib import Path


def title_of(path: Path, name: str) -> str:
    return f"{path.name}:{name}"


def failure(title: str, error: str, line: int | None) -> str:
    return f"{title} {error}" + (f" (line {line})" if line else "")


def failed_line(error: str, title: str) -> int | None:
    """None if the error is not this function's. Among several scorers, it starts with the scorer's name."""
    found = re.fullmatch(rf"(?:[^\n]*?: )?{re.escape(title)} .* \(line ([0-9]{{1,9}})\)", error, re.DOTALL)
    return int(found[1]) if found else None
