"""Everything that the command line prints passes through here, so that users' text stays text."""

import io
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from rich.console import Console
from rich.text import Text

from gepa_lsp.project.snapshot import Example
from gepa_lsp.text.plain import printable
from gepa_lsp.text.problems import BadInput, Problem

# Text, or text and its style.
Styled = str | tuple[str, str]

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "cyan"}


class Stream(Console):
    def __init__(self, file: TextIO) -> None:
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="backslashreplace")
        super().__init__(file=file, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def say(self, *parts: Styled, prose: bool = False) -> None:
        """Only `prose` on a terminal is broken into lines, so that the rest can be copied and searched."""
        line = Text()
        for part in parts:
            text, style = (part, "") if isinstance(part, str) else part
            line.append(printable(text), style)
        try:
            self.print(line, soft_wrap=not (prose and self.is_interactive))
        except OSError:
            self._discard()
            raise

    def problems(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            severity = (problem.severity, _SEVERITY_STYLES[problem.severity])
            self.say((f"{shown(problem.file)}:{problem.line}", "bold"), ": ", severity, f": {problem.message}")

    def on_broken_pipe(self) -> None:
        """A reader that has seen enough must not stop a paid run or change the exit code."""
        self._discard()

    def _discard(self) -> None:
        # Otherwise Python tries the buffered text again as it exits, and complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


out = Stream(sys.stdout)
err = Stream(sys.stderr)


def print_json(value: Any, indent: int | None = None) -> None:
    """In ASCII, so that it parses whatever the terminal's encoding."""
    out.say(json.dumps(value, indent=indent, default=str))


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Not a rich table, which would fold or cut a run's id to fit the terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        out.say((line.rstrip(), "bold" if row is header else ""))


def explain(error: BadInput | OSError) -> None:
    if isinstance(error, BadInput):
        # What is only a warning in an editor is an error once it has stopped a command.
        err.problems(replace(problem, severity="error") for problem in error.problems)
        return
    place = shown(Path(error.filename)) if error.filename else "gepa-lsp"
    cause = f"{error.strerror or error}. Check the path, its permissions and the free space."
    err.say((place, "bold"), ": ", ("error", _SEVERITY_STYLES["error"]), f": {cause}")


def shown(path: Path) -> str:
    """The path as the user would type it here."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def place(example: Example) -> str:
    """Where a row is. A workbook's rows are located on the config, so their own name is the better one."""
    return example.where if example.file.suffix == ".toml" else f"{shown(example.file)}:{example.line}"


def command(name: str, prompt: Path, *flags: str) -> tuple[str, str]:
    """A command to paste into this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["gepa-lsp", name, shown(prompt), *flags]), "bold"
