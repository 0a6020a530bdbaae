"""`run_dir`: a journal of every paid call, which the next `optimize()` there replays."""

import json
import logging
import time
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any

from gepa_lsp.api.digests import digest, format_1_digest
from gepa_lsp.engine.options import LIMITS, SEARCH_LIMITS, OptionError, Options
from gepa_lsp.engine.search import ENGINE_VERSION
from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.meaning.resume import changed_limits
from gepa_lsp.runs.events import FORMAT, Resumed, Started
from gepa_lsp.runs.state import RunState


def begin(recorder: Recorder, folder: Path | None, options: Options, given: Mapping[str, Any]) -> bool:
    """Start or resume the run. False if it cannot go on and has a result, which is then all that there is to return.

    `given` are the arguments as the caller wrote them. All but the limits and `concurrency` must be as they were.
    """
    state = recorder.state
    # JSON has no infinity.
    limits = {name: None if (limit := getattr(options, name)) == inf else limit for name in LIMITS}
    if state.started is None:
        if folder:
            digests = {name: digest(value) for name, value in given.items() if name not in (*LIMITS, "concurrency")}
            (folder / "inputs.json").write_text(json.dumps(digests, indent=1), encoding="utf-8")
        seed, cap = dict(given["seed_candidate"]), options.max_metric_calls
        recorder.emit(Started(FORMAT, ENGINE_VERSION, "optimize", time.time(), seed, cap, limits))
        return True
    assert folder
    then = limits | dict(state.limits)
    changed = changed_limits(then, limits)
    if others := _others(folder, state, given):
        cause = f"had another {', '.join(others)}"
    elif tighter := [name for name in SEARCH_LIMITS if limits[name] != then[name] and name not in changed]:
        cause = f"had {tighter[0]}={then[tighter[0]]}, and a resume can only raise that limit"
    elif state.started.engine == ENGINE_VERSION:
        recorder.emit(Resumed(time.time(), limits=changed))
        return True
    elif state.candidates:
        message = "The run in %s was made by another version of the search. It cannot go on, so this is its result."
        logging.getLogger("gepa_lsp").warning(message, folder)
        return False
    else:
        cause = "was made by another version of the search"
    raise OptionError("run_dir", f"The run in {folder} {cause}. Pass what it had, or use another run_dir.")


def _others(folder: Path, state: RunState, given: Mapping[str, Any]) -> list[str]:
    """The arguments that are not those of the stored run."""
    try:
        stored = dict(json.loads((folder / "inputs.json").read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        message = f"{folder / 'inputs.json'} is missing or damaged. Restore it, or use another run_dir."
        raise OptionError("run_dir", message) from error
    of = format_1_digest if state.started and state.started.format == 1 else digest
    return [name for name, value in given.items() if name in stored and stored[name] != of(value)]
