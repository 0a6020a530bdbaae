"""Where a prompt is: its file's path or, for a string in a source file, that path with `:NAME` after it."""

import re
from pathlib import Path

LANGUAGES = {
    ".py": "python",
    **dict.fromkeys([".js", ".mjs", ".cjs", ".jsx"], "javascript"),
    **dict.fromkeys([".ts", ".mts", ".cts"], "typescript"),
    ".tsx": "tsx",
}
_NAMED = re.compile(rf"(.+(?:{'|'.join(map(re.escape, LANGUAGES))})):([\w$.]+)", re.IGNORECASE | re.DOTALL)


def is_source(path: Path) -> bool:
    """Whether strings in this file can be prompts."""
    return path.suffix.lower() in LANGUAGES and not string_name(path)


def string_name(address: Path) -> str:
    """Empty if the address is a whole file's."""
    return found[2] if (found := _NAMED.fullmatch(address.name)) else ""


def file_of(address: Path) -> Path:
    return address.with_name(found[1]) if (found := _NAMED.fullmatch(address.name)) else address


def string_in(file: Path, name: str) -> Path:
    return file.parent / f"./{file.name}:{name}"
