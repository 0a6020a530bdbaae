"""Runs one of the user's functions in their own interpreter, where a hang, an exit or a print harms one row."""

import asyncio
import json
import os
import shutil
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Self

from gepa_lsp.scorers.base import BrokenCode, RowError
from gepa_lsp.scorers.failures import failure, title_of
from gepa_lsp.scorers.guardian import apart
from gepa_lsp.text.plain import as_text

CallPrompt = Callable[[str, Mapping[str, Any]], Awaitable[str]]

# A program's waits for the model are outside its timeout, so this is what ends one that loops.
MAX_CALLS_PER_ROW = 100
# Importing a large package may take far longer than scoring a row.
_LOAD_SECONDS = 120.0
_LONGEST_MESSAGE = 2**28
_HERE = Path(__file__).parent


def find_python(configured: str | None, editor: str | None, root: Path) -> str:
    """The configured interpreter, else the editor's, else a `.venv` from `root` up to its repository's, else ours."""
    folders = [root, *root.parents]
    top = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    program = "Scripts/python.exe" if os.name == "nt" else "bin/python"
    venvs = (folder / ".venv" / program for folder in folders[: top + 1])
    return configured or editor or next((str(python) for python in venvs if python.is_file()), sys.executable)


class _Child:
    """A process with the user's file loaded. It does one job at a time, so ending it harms no other row."""

    def __init__(self, guardian: asyncio.subprocess.Process) -> None:
        assert guardian.stdin and guardian.stdout
        self._guardian, self._orders, self._answers = guardian, guardian.stdin, guardian.stdout

    @property
    def alive(self) -> bool:
        return not (self._orders.is_closing() or self._answers.at_eof())

    def send(self, **message: Any) -> None:
        self._orders.write(json.dumps(message, default=str).encode() + b"\n")

    async def receive(self) -> dict[str, Any]:
        try:
            line = await self._answers.readline()
            message: dict[str, Any] = json.loads(line)
        except ValueError:
            return {"error": f"ended its process, with exit code {await self.end()}"}
        return message

    async def end(self) -> int | None:
        # The guardian takes the end of its input as the order to kill.
        if not self._orders.is_closing():
            self._orders.transport.abort()
        await self._answers.read()
        return await self._guardian.wait()


class UserCode:
    """The function `name` of `source`, run as if read from `path`, in up to `processes` children started on demand.

    `imported` hears of each module of the project that a child loads, with the digest of its file.
    """

    def __init__(
        self,
        python: str,
        path: Path,
        name: str,
        source: str,
        timeout: float,
        cwd: Path,
        processes: int,
        imported: Callable[[Path, str], None],
    ) -> None:
        self._imported = imported
        self._python, self._timeout, self._cwd = python, timeout, cwd
        self._function = {"path": str(path), "name": name, "source": source}
        self._title = title_of(path, name)
        self._turns = asyncio.Semaphore(processes)
        self._children: set[_Child] = set()
        self._idle: list[_Child] = []

    async def __aenter__(self) -> Self:
        self._idle.append(await self._start())
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*map(self._end, list(self._children)))

    async def score(self, output: str, example: Mapping[str, Any]) -> Any:
        """What `function(output, example)` returned, as JSON has it. Raises `RowError`."""
        return await self._run([output, dict(example)], None, {})

    async def run_program(self, inputs: Mapping[str, Any], call: CallPrompt, texts: Mapping[str, str]) -> str:
        """What `function(inputs, call)` returned. Raises `RowError`, or whatever `call` raised."""
        result = await self._run([dict(inputs)], call, texts)
        if result is None:
            raise RowError(f"{self._title} returned None. Return the program's answer.")
        return as_text(result)

    async def _run(self, arguments: list[Any], call: CallPrompt | None, texts: Mapping[str, str]) -> Any:
        async with self._turns:
            child = await self._take()
            try:
                child.send(arguments=arguments, program=call is not None, texts=dict(texts))
                answer = self._noted(await self._converse(child, call))
            except BaseException:
                await self._end(child)
                raise
            self._idle.append(child)
        if "error" in answer:
            raise RowError(failure(self._title, answer["error"], answer.get("line")))
        return answer["result"]

    def _noted(self, answer: dict[str, Any]) -> dict[str, Any]:
        for path, digest in answer.get("modules", {}).items():
            self._imported(Path(path), digest)
        return answer

    async def _take(self) -> _Child:
        while self._idle:
            child = self._idle.pop()
            if child.alive:
                return child
            await self._end(child)
        try:
            return await self._start()
        except BrokenCode as error:
            raise RowError(str(error)) from None

    async def _converse(self, child: _Child, call: CallPrompt | None) -> dict[str, Any]:
        """Answer the child's calls, side by side, until it sends the outcome of its job."""

        async def serve(request: dict[str, Any]) -> None:
            assert call
            child.send(id=request["id"], text=await call(request["call"], request["values"]))

        seconds_left, calls = self._timeout, 0
        serving: set[asyncio.Task[None]] = set()
        listening = asyncio.create_task(child.receive())
        try:
            while True:
                began, timeout = time.monotonic(), None if serving else seconds_left
                done, _ = await asyncio.wait({listening, *serving}, timeout=timeout, return_when="FIRST_COMPLETED")
                if not done:
                    raise RowError(f"{self._title} took over {self._timeout:g} s. Raise `timeout` if it needs longer.")
                if not serving:
                    seconds_left -= time.monotonic() - began
                for served in serving & done:
                    served.result()
                serving -= done
                if listening in done:
                    if "call" not in (message := listening.result()):
                        return message
                    if (calls := calls + 1) > MAX_CALLS_PER_ROW:
                        raise RowError(f"{self._title} made over {MAX_CALLS_PER_ROW} calls for one row. Does it loop?")
                    serving.add(asyncio.create_task(serve(message)))
                    listening = asyncio.create_task(child.receive())
        finally:
            for task in (listening, *serving):
                task.cancel()
            await asyncio.gather(listening, *serving, return_exceptions=True)

    async def _start(self) -> _Child:
        python = shutil.which(self._python)
        if python is None:
            raise BrokenCode(f"There is no interpreter at {self._python}. Name one in [scorer] python.")
        guardian = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", _HERE / "guardian.py", Path(python).absolute(), _HERE / "child.py"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=self._cwd,
            limit=_LONGEST_MESSAGE,
            # A signal to our process group must leave the guardian alive to do its job.
            **apart(),
        )
        child = _Child(guardian)
        self._children.add(child)
        try:
            await self._load(child)
        except BaseException:
            await self._end(child)
            raise
        return child

    async def _load(self, child: _Child) -> None:
        child.send(**self._function)
        seconds = max(self._timeout, _LOAD_SECONDS)
        try:
            answer = self._noted(await asyncio.wait_for(child.receive(), seconds))
        except TimeoutError:
            answer = {"error": f"took over {seconds:g} s"}
        if "error" in answer:
            raise BrokenCode(
                f"Cannot load {self._title} under {self._python}: it {answer['error']}. "
                "Fix the file, or name another interpreter in [scorer] python.",
                answer.get("line") or 1,
            )

    async def _end(self, child: _Child) -> None:
        await child.end()
        self._children.discard(child)
