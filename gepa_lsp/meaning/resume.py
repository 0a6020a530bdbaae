"""Whether a run can go on, and what it then takes from today's config."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal, get_args

from gepa_lsp.engine.options import LIMITS, SEARCH_LIMITS
from gepa_lsp.engine.past import LimitValues
from gepa_lsp.engine.search import ENGINE_VERSION
from gepa_lsp.meaning.record import Record, same_rows
from gepa_lsp.models.base import Role
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.launch import Renewal
from gepa_lsp.runs.state import RunState

# After these stops a run goes on as it is. After the others of `LIMITS`, that limit has to be raised.
_PAUSES = ("timeout_seconds", "stop_file", "stop_callbacks")
_NO_BUDGET_HELPS = ("max_cost", "max_reflection_cost", "target_score", "perfect_training_score", "shortest")


@dataclass(frozen=True)
class Resumption:
    """A run that is `finished` has a result and nothing to add. If it cannot go on, `message` says what to do."""

    outlook: Literal["cut_short", "paused", "rescore", "raised", "finished", "new_run", "refused"]
    message: str = ""
    renewal: Renewal = field(default_factory=Renewal)

    @property
    def possible(self) -> bool:
        return self.outlook not in ("finished", "new_run", "refused")


def resumption(record: Record, today: Project, budget: int | None = None) -> Resumption:
    """`budget` is a new `max_metric_calls` that the user has given outside the config."""
    state, frozen = record.state, record.frozen
    if record.running:
        return Resumption("refused", "Another process is running this run. Wait for it to end, or cancel it there.")
    if record.damaged or state.started is None or state.kind != "optimize":
        return Resumption("refused", "Only an optimization whose journal is whole can be resumed. Start a new run.")
    if budget is not None and budget < (state.max_metric_calls or 0):
        message = f"This run's budget is {state.max_metric_calls} metric calls, and a resume can only raise it."
        return Resumption("refused", message)
    then, now = dict(frozen.settings.optimize), today.settings.optimize
    # A key with a mistake reads as absent, which must not lift a limit.
    wanted = dict(now) if today.config_is_whole else then | dict(state.limits)
    # The budget may have come from the command line, so the config's counts only once the user raises it.
    if "max_metric_calls" not in now.model_fields_set or now.max_metric_calls <= then["max_metric_calls"]:
        wanted["max_metric_calls"] = state.max_metric_calls
    limits = changed_limits(then | dict(state.limits), wanted | ({"max_metric_calls": budget} if budget else {}))
    renewal = Renewal(limits, _settings(record, today) if today.config_is_whole else {})
    return _outlook(state, then, renewal, bool(record.edited_modules))


def changed_limits(then: Mapping[str, Any], now: Mapping[str, Any]) -> LimitValues:
    """The limits to take up. One that the search's decisions depend on is taken up only if it is looser."""
    changed = (name for name in LIMITS if now[name] != then[name])
    return {name: now[name] for name in changed if name not in SEARCH_LIMITS or _looser(now[name], then[name])}


def limits_met(state: RunState) -> set[str]:
    """What ended the search, and what cut the held-out test short."""
    tally = state.held_out.tally if state.held_out else None
    return {*([state.stopped.reason] if state.stopped else []), *([tally.limit] if tally and tally.unrun else [])}


def _outlook(state: RunState, first: Mapping[str, Any], renewal: Renewal, rescore: bool = False) -> Resumption:
    """`first` are the options that the run began with."""
    stop = state.stopped.reason if state.stopped else ""
    reasons, limits = limits_met(state), {**first, **state.limits}
    raised = {name for name, value in renewal.limits.items() if _looser(value, limits[name])}
    if not state.done:
        found = Resumption("cut_short", renewal=renewal)
    elif rescore:
        found = Resumption("rescore", renewal=renewal)
    elif reasons & raised or ("max_metric_calls" in raised and stop not in _NO_BUDGET_HELPS):
        found = Resumption("raised", renewal=renewal)
    elif reasons.intersection(_PAUSES):
        found = Resumption("paused", renewal=renewal)
    elif stop == "shortest":
        return Resumption("finished", "It found nothing more to cut.")
    elif stop == "perfect_training_score":
        return Resumption("finished", "To search further, add harder rows and start a new run from its candidates.")
    else:
        name = stop if stop in LIMITS else "max_metric_calls"
        above = f" above {limits[name]:.10g}" if limits[name] else ""
        return Resumption("finished", f"To search further, raise `{name}`{above} and resume it.")
    if state.started and state.started.engine != ENGINE_VERSION:
        cause = "Another version of the search made this run, so it opens but cannot resume."
        return Resumption("new_run", f"{cause} Start a new run from its candidates.")
    if state.finished and state.finished.remedy != "resume":
        return Resumption("new_run", state.finished.message)
    return found


def not_taken_up(record: Record, today: Project) -> list[str]:
    """What has changed since the run began, and needs a new run to take effect."""
    frozen = record.frozen
    found = [name for name in record.changes(today) if name not in record.edited_modules]
    if not same_rows(frozen.splits["train"], today.splits["train"]):
        found.append("the training set")
    if frozen.model("reflection").answering != today.model("reflection").answering:
        found.append("the reflection model")
    if "the prompt" not in found and record.texts_in(today) not in (record.state.seed, *record.scored_texts()):
        found.append("the prompt")
    then, now = (dict(project.options()) for project in (frozen, today))
    taken = {*LIMITS, "concurrency"} - {name for name in SEARCH_LIMITS[1:] if _looser(then[name], now[name])}
    return [*found, *(f"`{name}`" for name in then if then[name] != now[name] and name not in taken)]


def _looser(limit: float | None, other: float | None) -> bool:
    return (inf if limit is None else limit) > (inf if other is None else other)


def _settings(record: Record, today: Project) -> dict[str, Mapping[str, Any]]:
    """Those that decide neither a request nor a score."""
    frozen, config = record.frozen, today.settings
    settings: dict[str, Mapping[str, Any]] = {
        "optimize": {"concurrency": config.optimize.concurrency, "stop_file": config.optimize.stop_file}
    }
    for role in get_args(Role):
        table, then, now = getattr(config, role), frozen.model(role), today.model(role)
        settings[role] = {"timeout": table.timeout, "requests_per_minute": table.requests_per_minute}
        # A key that is meant for another server must not go to this run's.
        if (then.model.partition("/")[0], then.api_base) == (now.model.partition("/")[0], now.api_base):
            settings[role] = {name: getattr(now, name) for name in ("timeout", "requests_per_minute", "api_key_env")}
    return settings
