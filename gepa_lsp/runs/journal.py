"""The append-only JSONL file that holds a run's events."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, Self, get_args

from filelock import FileLock, Timeout
from pydantic import ConfigDict, TypeAdapter

from gepa_lsp.runs.events import FORMAT, Event, Started
from gepa_lsp.runs.state import Replay, RunState
from gepa_lsp.text.problems import BadInput, Problem

_TYPES: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in get_args(Event)}
_QUEUE_SECONDS = 5


class RunIsLive(BadInput):
    def __init__(self, path: Path) -> None:
        message = "Another process is running this run. Wait for it to end, or cancel it there."
        super().__init__([Problem(path, 1, message)])


@cache
def _adapter(name: str) -> TypeAdapter[list[Event]]:
    # Pydantic takes no config for a bare dataclass, hence the list.
    listed: Any = GenericAlias(list, _TYPES[name])
    return TypeAdapter(listed, config=ConfigDict(allow_inf_nan=False))


def _plain(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def encode(event: Event) -> bytes:
    record = {"event": type(event).__name__.lower(), **_plain(event)}
    return json.dumps(record, default=_plain, allow_nan=False, separators=(",", ":")).encode() + b"\n"


def skim(path: Path, *starts: str, holding: str = "") -> Iterator[dict[str, Any]]:
    """The whole lines of these kinds, unchecked, for a question about many runs that a replay would answer slowly."""
    prefixes, needle = tuple(f'{{"event":"{kind}"'.encode() for kind in starts), holding.encode()
    with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
        yield from (json.loads(line) for line in file if line.startswith(prefixes) and needle in line)


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _queue(path: Path) -> AbstractContextManager[object]:
    """Held while trying the lock, so that a reader who has it for an instant is never taken for a writer."""
    return FileLock(path.with_name("queue.lock")).acquire(timeout=_QUEUE_SECONDS, poll_interval=0.001)


def is_live(path: Path) -> bool:
    """Whether a process is writing this journal. The lock dies with its holder."""
    try:
        if path.exists():
            with _queue(path), _lock(path).acquire(timeout=0):
                pass
    except Timeout:
        return True
    except OSError:
        # A folder that cannot be written has no writer.
        pass
    return False


class JournalReader(Replay):
    """Replays a journal, and picks up where it left off as the file grows."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        # The end of the last whole line, and how many lines that is.
        self.offset = self._lines = 0

    def read(self) -> Iterator[Event]:
        """Apply and yield each new event. A damaged line raises `BadInput`, and `state` keeps what came before."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                event = self._take(line)
                self.offset, self._lines = self.offset + len(line), self._lines + 1
                yield event

    def replay(self) -> RunState:
        """Apply all that the file holds by now."""
        deque(self.read(), maxlen=0)
        return self.state

    def _take(self, line: bytes) -> Event:
        number = self._lines + 1
        try:
            record = json.loads(line)
            if number == 1 and record["format"] > FORMAT:
                message = f"This run is in format {record['format']}, from a newer gepa-lsp. Upgrade to open it."
                raise BadInput([Problem(self.path, 1, message)])
            [event] = _adapter(record["event"]).validate_python([record])
            if isinstance(event, Started) != (number == 1):
                raise ValueError("a journal starts once, on its first line")
            self.apply(event)
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            message = "This journal line is damaged. Delete it and the lines after it to keep the run up to here."
            raise BadInput([Problem(self.path, number, message)]) from error
        return event


class Writer:
    """The one process that may append. `past` is what the journal held when it was opened."""

    def __init__(self, path: Path) -> None:
        self._lock = _lock(path)
        try:
            with _queue(path):
                self._lock.acquire(timeout=0)
        except Timeout:
            raise RunIsLive(path) from None
        try:
            reader = JournalReader(path)
            self.past = list(reader.read())
            self._file = path.open("ab", buffering=0)
        except BaseException:
            self._lock.release()
            raise
        self._end = reader.offset
        self._file.truncate(self._end)

    def append(self, event: Event) -> None:
        """Returns once the OS has the whole line. On a full disk it raises `OSError` and leaves no part of it."""
        line = encode(event)
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError:
            self._file.truncate(self._end)
            raise
        self._end += len(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._lock.release()
