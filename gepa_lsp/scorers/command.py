"""Runs the user's own application on one row, in a process that ends with the row or with us."""

import asyncio
import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from gepa_lsp.scorers import guardian
from gepa_lsp.scorers.base import BrokenCode, RowError
from gepa_lsp.text.paths import unpacked
from gepa_lsp.text.plain import as_text, excerpt

_LONGEST_OUTPUT = 16_000_000
_ERRORS_KEPT = 1500


class Command:
    """Raises `BrokenCode` if there is no such program."""

    def __init__(self, words: Sequence[str], folder: Path, timeout: float) -> None:
        self._title, self._folder, self._timeout = f"`{excerpt(shlex.join(words), 80)}`", folder, timeout
        program = shutil.which(folder / words[0] if "/" in words[0] or "\\" in words[0] else words[0])
        if program is None or any("\0" in word for word in words):
            advice = "Write each word as an item of its own." if " " in words[0] else "Install it, or give its path."
            raise BrokenCode(f"There is no program {words[0]!r} to run. {advice}")
        self._words = [str(program), *words[1:]]

    async def run(self, given: Mapping[str, Any]) -> tuple[str, str]:
        """Its output and its trace. Raises `RowError`."""
        # Files, since a helper that it leaves behind would hold a pipe open.
        with TemporaryFile() as output, TemporaryFile() as log:
            code = await self._to_its_end(json.dumps(given, default=str).encode() + b"\n", output, log)
            printed, errors = _end_of(output, _LONGEST_OUTPUT + 1), _end_of(log, _ERRORS_KEPT)
        said = " ".join(errors.decode(errors="replace").split())
        if code or not printed.strip():
            ending = f"ended with exit code {code}" if code else "printed no output"
            raise RowError(f"{self._title} {ending}{f': {said}' if said else '.'}")
        if len(printed) > _LONGEST_OUTPUT:
            raise RowError(f"{self._title} printed over {_LONGEST_OUTPUT:,} bytes. Print its log on stderr.")
        return _result(printed.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip())

    async def _to_its_end(self, line: bytes, output: IO[bytes], log: IO[bytes]) -> int:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", guardian.__file__, guardian.ONE_LINE, *self._words),
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=log,
            cwd=self._folder,
            **guardian.apart(),
        )
        assert process.stdin
        process.stdin.write(line)
        try:
            return await asyncio.wait_for(process.wait(), self._timeout)
        except TimeoutError:
            message = f"{self._title} took over {self._timeout:g} s. Raise `timeout` if it needs longer."
            raise RowError(message) from None
        finally:
            # The guardian takes the end of its input as the order to kill.
            if not process.stdin.is_closing():
                process.stdin.transport.abort()
            await process.wait()


def _result(printed: str) -> tuple[str, str]:
    """Lines before a last line with `output` are taken for a log."""
    for text in (printed, printed.rpartition("\n")[2]):
        if isinstance(value := unpacked(text), dict) and "output" in value and value.keys() <= {"output", "trace"}:
            return as_text(value["output"]), "" if value.get("trace") is None else as_text(value["trace"])
    return printed, ""


def _end_of(file: IO[bytes], size: int) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
    return file.read(size)
