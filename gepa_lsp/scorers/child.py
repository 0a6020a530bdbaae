"""The script that calls the user's function. It runs in their interpreter: Python 3.8, standard library only.

Messages are JSON lines. The first names the function; then come jobs, and the replies to a program's calls.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import itertools
import json
import linecache
import os
import sys
import sysconfig
import threading
import traceback
import types
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from typing import Any

_STANDARD_LIBRARY = {Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")} | {
    Path(sys.base_prefix, "DLLs")
}


class _Link:
    """The pipes to the parent, moved where no `print` or `input` of the user's can reach them."""

    def __init__(self) -> None:
        self._orders, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self.jobs: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self._waiting: dict[int, Future[str]] = {}
        self._ids, self._pid = itertools.count(), os.getpid()
        self._modules = set(sys.modules)
        self._writing = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            for message in map(json.loads, self._orders):
                if "id" in message:
                    self._waiting.pop(message["id"]).set_result(message["text"])
                else:
                    self.jobs.put(message)
        finally:
            os._exit(1)

    def answer(self, **message: Any) -> None:
        """End a job, and name the modules of the project that it was the first to import."""
        modules = {}
        for name in set(sys.modules) - self._modules:
            self._modules.add(name)
            if file := _own_file(sys.modules.get(name)):
                with contextlib.suppress(OSError):
                    modules[str(file)] = hashlib.sha256(file.read_bytes()).hexdigest()
        self.send(modules=modules, **message)

    def send(self, **message: Any) -> None:
        # If the user's code forks and both copies return, a second answer would be taken for the next row's.
        if os.getpid() != self._pid:
            os._exit(0)
        line = json.dumps(message, default=_plain).encode() + b"\n"
        with self._writing:
            self._answers.write(line)
            self._answers.flush()

    def ask(self, name: str, values: dict[str, Any]) -> Future[str]:
        number = next(self._ids)
        reply = self._waiting[number] = Future()
        # From here on it cannot be cancelled, so the reply can always be delivered.
        reply.set_running_or_notify_cancel()
        self.send(id=number, call=str(name), values=values)
        return reply


def _own_file(module: Any) -> Path | None:
    """The source of a module that is neither installed, nor Python's own, nor the frozen file that `_load` ran."""
    # Not `getattr`, which makes a lazy module load itself.
    values = object.__getattribute__(module, "__dict__") if isinstance(module, types.ModuleType) else {}
    if not values.get("__spec__") or not isinstance(name := values.get("__file__"), str):
        return None
    file = Path(name).absolute()
    installed = {"site-packages", "dist-packages"} & set(file.parts) or _STANDARD_LIBRARY & set(file.parents)
    return None if installed else file


def _plain(value: Any) -> Any:
    """JSON for what scorers and programs commonly return: NumPy and pydantic values, dataclasses and decimals."""
    for method in ("tolist", "model_dump", "__float__"):
        if hasattr(value, method):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return str(value)


def _load(path: str, name: str, source: str) -> Callable[..., Any]:
    file = Path(path)
    sys.path[0], sys.argv = str(file.parent), [path]
    module = types.ModuleType(f"_{file.stem}" if file.stem in sys.modules else file.stem)
    module.__file__ = path
    sys.modules[module.__name__] = module
    source = source.lstrip("\ufeff")
    # With no time stamp, so that tracebacks and `inspect` never read the file, which may have changed.
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    function: Callable[..., Any] = getattr(module, name)
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        place = (path, getattr(getattr(function, "__code__", None), "co_firstlineno", 1), 1, "")
        raise SyntaxError(f"{name} must be a function that takes two arguments", place) from None
    return function


def _failure(error: BaseException, path: str) -> dict[str, Any]:
    if isinstance(error, SyntaxError) and error.filename == path:
        return {"error": f"is malformed: {error.msg}", "line": error.lineno}
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    return {"error": f"raised {type(error).__name__}: {error}".rstrip(": "), "line": lines[-1] if lines else None}


@functools.lru_cache(maxsize=None)  # noqa: UP033 - `functools.cache` needs Python 3.9
def _event_loop() -> Any:
    """One for all rows, since the user's module may keep a client that is bound to it."""
    import asyncio

    return asyncio.new_event_loop()


def _perform(function: Callable[..., Any], job: dict[str, Any], link: _Link) -> Any:
    finished = False

    def call(name: str, /, **values: Any) -> Any:
        if finished:
            raise RuntimeError("call() was used after its row had finished")
        reply = link.ask(name, values)
        if not inspect.iscoroutinefunction(function):
            return reply.result()
        import asyncio

        return asyncio.wrap_future(reply)

    vars(call)["texts"] = job["texts"]
    try:
        result = function(*job["arguments"], *([call] if job["program"] else []))
        return _event_loop().run_until_complete(result) if inspect.isawaitable(result) else result
    finally:
        finished = True


def main() -> None:
    link = _Link()
    order = link.jobs.get()
    try:
        function = _load(**order)
    except BaseException as error:
        link.send(**_failure(error, order["path"]))
        os._exit(1)
    link.answer()
    while True:
        job = link.jobs.get()
        try:
            link.answer(result=_perform(function, job, link))
        except BaseException as error:
            link.answer(**_failure(error, order["path"]))


if __name__ == "__main__":
    main()
