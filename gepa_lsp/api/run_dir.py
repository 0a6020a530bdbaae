"""`run_dir`: a journal of every paid call, which the next `optimize()` there replays."""

import hashlib
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from gepa_lsp.engine.options import OptionError, Options
from gepa_lsp.engine.search import ENGINE_VERSION
from gepa_lsp.engine.task import Candidate, Outcome, Split
from gepa_lsp.models.base import Reply
from gepa_lsp.runs.events import FORMAT, Called, Event, Resumed, Role, Started
from gepa_lsp.runs.journal import Writer
from gepa_lsp.runs.recorder import Recorder

# A resume may change these: none of them alters the steps already taken.
_CHANGEABLE = (
    "max_metric_calls",
    "concurrency",
    "timeout_seconds",
    "max_cost",
    "max_reflection_cost",
    "stop_file_exists",
    "stop_callbacks",
)


class Journal:
    """Counts costs, and keeps the rest only while it is open on a folder."""

    def __init__(self) -> None:
        self._recorder: Recorder | None = None
        self.costs: defaultdict[Role, float] = defaultdict(float)

    @property
    def replaying(self) -> bool:
        return self._recorder is not None and self._recorder.replaying

    def emit(self, event: Event) -> None:
        if self._recorder:
            self._recorder.emit(event)

    def paid(self, call: Called) -> None:
        self.costs[call.role] += call.reply.cost or 0.0
        self.emit(call)

    def outcome(self, candidate: Candidate, split: Split, row: int) -> Outcome | None:
        return self._recorder.outcome(candidate, split, row) if self._recorder else None

    def reply(self, key: str, request: str) -> Reply | None:
        return self._recorder.reply(key, request) if self._recorder else None

    @contextmanager
    def open(self, folder: Path, seed: Candidate, inputs: Mapping[str, Any], options: Options) -> Iterator[Options]:
        """Yields the options that replay what the folder holds and then go on. `inputs` must be as they were."""
        folder.mkdir(parents=True, exist_ok=True)
        with Writer(folder / "journal.jsonl") as writer:
            state, cap = writer.state, options.max_metric_calls
            fixed = {
                field.name: getattr(options, field.name) for field in fields(options) if field.name not in _CHANGEABLE
            }
            given = {"seed_candidate": seed, **inputs, **fixed}
            digests = {name: _digest(value) for name, value in given.items()}
            if state.started:
                _check_resumable(folder, state.started, state.budgets, cap, digests)
                writer.append(Resumed(time.time(), cap))
            else:
                (folder / "inputs.json").write_text(json.dumps(digests, indent=1), encoding="utf-8")
                writer.append(Started(FORMAT, ENGINE_VERSION, "optimize", time.time(), dict(seed), cap))
            self.costs.update({role: usage.priced for role, usage in state.usage.items()})
            self._recorder = Recorder(writer)
            yield self._recorder.replayed(options)


def _check_resumable(
    folder: Path, started: Started, budgets: Sequence[int], cap: int | None, digests: Mapping[str, str]
) -> None:
    stored = json.loads((folder / "inputs.json").read_text(encoding="utf-8"))
    if started.engine != ENGINE_VERSION:
        cause = "was made by another version of the search"
    elif changed := [name for name, digest in digests.items() if stored.get(name, digest) != digest]:
        cause = f"had another {', '.join(changed)}"
    elif bool(budgets) != bool(cap) or (cap and cap < budgets[-1]):
        cause = f"had max_metric_calls={budgets[-1] if budgets else None}, and a resume can only raise a cap"
    else:
        return
    raise OptionError("run_dir", f"The run in {folder} {cause}. Pass what it had, or use another run_dir.")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=_describe, skipkeys=True).encode()).hexdigest()[:16]


def _describe(value: Any) -> Any:
    """Without what differs between processes: the order of a set, and addresses."""
    if isinstance(value, set | frozenset):
        return sorted(map(_digest, value))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
