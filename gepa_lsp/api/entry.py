"""`optimize()` itself: check the arguments, put the parts together and run the search."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from difflib import get_close_matches
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

from gepa_lsp.api.adapter import AdaptedSystem, GEPAAdapter
from gepa_lsp.api.callbacks import Callbacks, ProgressBar
from gepa_lsp.api.chat import ChatSystem, Evaluator
from gepa_lsp.api.language_models import LanguageModel, ModelArgument
from gepa_lsp.api.run_dir import begin
from gepa_lsp.api.system import Data, ListSystem
from gepa_lsp.api.threads import Threads
from gepa_lsp.engine.events import SearchEvent
from gepa_lsp.engine.options import LIMITS, OptionError, Options
from gepa_lsp.engine.search import check_search
from gepa_lsp.execution import optimize as execution
from gepa_lsp.execution.calls import Calls
from gepa_lsp.execution.recorder import Recorder
from gepa_lsp.execution.task import RunTask
from gepa_lsp.meaning.format1 import retested
from gepa_lsp.meaning.result import Result
from gepa_lsp.runs.events import Event, Finished, Planned, Scored
from gepa_lsp.runs.journal import Writer

_DEFAULTS = {name: field.default for name, field in Options.model_fields.items()}
# Arguments of the `gepa` library, with the values that ask for what happens here anyway.
_ALREADY_SO: dict[str, tuple[object, ...]] = {
    "batch_sampler": ("epoch_shuffled",),
    "cache_evaluation": (True,),
    "merge_val_overlap_floor": (5,),
    "mlflow_attach_existing": (False,),
    "raise_on_exception": (True,),
    "track_best_outputs": (False,),
    "tracking_key_prefix": ("",),
    "use_cloudpickle": (False,),
    "use_mlflow": (False,),
    "use_wandb": (False,),
    "val_evaluation_policy": ("full_eval", None),
    "wandb_attach_existing": (False,),
} | dict.fromkeys(
    (
        "custom_candidate_proposer", "logger", "mlflow_experiment_name", "mlflow_tracking_uri", "reflection_strategy",
        "sampling_strategy", "selection_strategy", "wandb_api_key", "wandb_init_kwargs",
    ),
    (None,),
)  # fmt: skip


def optimize(
    seed_candidate: Mapping[str, str],
    trainset: Iterable[Any],
    valset: Iterable[Any] | None = None,
    adapter: GEPAAdapter[Any, Any, Any] | None = None,
    task_lm: ModelArgument | None = None,
    evaluator: Evaluator | None = None,
    reflection_lm: ModelArgument | None = None,
    *,
    testset: Iterable[Any] | None = (),
    task_lm_kwargs: Mapping[str, Any] | None = None,
    reflection_lm_kwargs: Mapping[str, Any] | None = None,
    stop_file: str | Path | None = None,
    stop_callbacks: Callable[[Any], bool] | Sequence[Callable[[Any], bool]] | None = None,
    callbacks: Sequence[Any] | None = None,
    display_progress_bar: bool = False,
    run_dir: str | Path | None = None,
    concurrency: int | None = None,
    **options: Any,
) -> Result:
    """Improve the texts of `seed_candidate` with GEPA, and return every candidate found.

    Give `task_lm`, with examples shaped `{"input", "answer"}` or with an `evaluator(example, output)`; or give an
    `adapter` that runs your own system. A model is a LiteLLM name or a function: `task_lm(messages)` and
    `reflection_lm(prompt)` return text. Give at least one limit, such as `max_metric_calls`, which is a hard cap.

    Reflection learns from `trainset`; `valset` (default: the same) picks the winner; `testset` then checks its gain.
    Functions run one at a time on the calling thread unless `concurrency` is given. With `run_dir`, every paid call
    is stored, and the same call again resumes. An argument that cannot work raises `OptionError` before the search.
    `options` are those of the search, such as `strategy` and `seed`. docs/algorithm.md describes each.
    """
    _refuse({name: value for name, value in options.items() if name not in _DEFAULTS})
    if not isinstance(seed_candidate, Mapping) or not all(isinstance(text, str) for text in seed_candidate.values()):
        raise OptionError("seed_candidate", 'seed_candidate must map names to texts, as in {"system": "..."}.')
    for name, value in (("task_lm", task_lm), ("task_lm_kwargs", task_lm_kwargs), ("evaluator", evaluator)):
        if adapter is not None and value is not None:
            raise OptionError(name, f"An adapter runs and scores the system itself. Pass adapter or {name}, not both.")
    train = _examples("trainset", trainset)
    val = train if valset is None else _examples("valset", valset)
    data: Data = {"train": train, "val": val, "test": _examples("testset", () if testset is None else testset)}
    given = {name: value for name, value in (options | {"concurrency": concurrency}).items() if value is not None}
    given = {name: given.get(name, default) for name, default in _DEFAULTS.items()}
    given["keep"] = _listed(given["keep"])
    checked, stoppers = Options.of(given), _listed(stop_callbacks or ())
    check_search(seed_candidate, checked, len(train), len(val))
    if checked.examples and (adapter is not None or valset is None):
        message = "examples needs task_lm, and a valset of its own: a row cannot be both quoted and validated on."
        raise OptionError("examples", message)
    if not all(map(callable, stoppers)):
        raise OptionError("stop_callbacks", f"stop_callbacks must be functions, not {stop_callbacks!r}.")
    if not (stoppers or stop_file or any(given[name] is not None for name in LIMITS)):
        names = ", ".join([*LIMITS, "stop_callbacks"])
        raise OptionError("max_metric_calls", f"Nothing would stop the search. Set one of {names}.")

    threads, slots = Threads(concurrency), checked.concurrency if concurrency or isinstance(task_lm, str) else 1
    checked = checked.model_copy(update={"concurrency": slots})
    models = {"task": LanguageModel("task", task_lm, task_lm_kwargs, threads)} if adapter is None else {}
    models["reflection"] = LanguageModel("reflection", reflection_lm, reflection_lm_kwargs, threads)
    system: ListSystem
    if adapter is None:
        system = ChatSystem(data, models, evaluator, threads, slots)
    else:
        system = AdaptedSystem(adapter, data, models["reflection"], threads, slots, checked.perfect_score)
    folder = None if run_dir is None else Path(run_dir)
    given |= {f"{split}set": examples for split, examples in data.items()}
    given |= {"seed_candidate": seed_candidate, "task_lm": task_lm if isinstance(task_lm, str) else None}

    async def run(recorder: Recorder, hooks: Callbacks) -> None:
        def emit(event: SearchEvent) -> None:
            recorder.emit(event)
            hooks.follow(event, task.metric_calls)

        async with Calls(recorder, slots, patience=None) as system.calls:
            for model in models.values():
                await model.open(system.calls)
            _check_prices(checked, models)
            if begin(recorder, folder, checked, given):
                await models["reflection"].check(models.get("task"))
                sizes = {"trainset_size": len(train), "valset_size": len(val)}
                hooks.send("on_optimization_start", seed_candidate=dict(seed_candidate), **sizes)
                task, stop = (
                    RunTask(system, system.calls),
                    Path(stop_file) if stop_file else folder and folder / "gepa.stop",
                )
                await execution.optimize(task, checked, emit, stop_file=stop, stop_callbacks=stoppers)
                recorder.emit(Finished("done"))
                hooks.end(best.index if (best := recorder.state.best) else 0)

    with ExitStack() as stack:
        listeners = list(callbacks or ())
        if display_progress_bar:
            listeners.append(progress := ProgressBar(checked.max_metric_calls))
            stack.enter_context(progress.bar)
        hooks = Callbacks(listeners, checked.max_metric_calls)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        recorder = Recorder(stack.enter_context(Writer(folder / "journal.jsonl")) if folder else None)
        recorder.listeners.append(_log)
        threads.run(run(recorder, hooks))
    state = retested(recorder.state, folder / "journal.jsonl", system.gists) if folder else recorder.state
    # Format 1 wrote no `finished` here.
    return Result.of(replace(state, finished=Finished("done")) if state.stopped else state)


# The options are declared once, in `Options`, and are shown here for `help()` and `inspect`.
_own = [it for it in signature(optimize).parameters.values() if it.kind != Parameter.VAR_KEYWORD]
_shared = [name for name in _DEFAULTS if name != "concurrency"]
optimize.__signature__ = signature(optimize).replace(  # type: ignore[attr-defined]
    parameters=[
        *_own,
        *(Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS[name]) for name in _shared),
        Parameter("unsupported", Parameter.VAR_KEYWORD),
    ]
)


def _log(event: Event) -> None:
    log = logging.getLogger("gepa_lsp")
    if isinstance(event, Scored) and event.outcome.error is not None:
        log.warning("%sset[%d] ranks as the lowest score. %s", event.split, event.row, event.outcome.error)
    elif isinstance(event, Planned):
        log.warning("%s", event.message)


def _refuse(unsupported: Mapping[str, Any]) -> None:
    known = list(signature(optimize).parameters)[:-1]
    for name, value in unsupported.items():
        if value not in _ALREADY_SO.get(name, ()):
            close = get_close_matches(name, known, n=1, cutoff=0.8)
            advice = f"Did you mean {close[0]}?" if close else f"Its arguments are: {', '.join(known)}."
            raise OptionError(name, f"optimize() does not support {name}. {advice}")


def _examples(name: str, given: Iterable[Any]) -> list[Any]:
    if not isinstance(given, Iterable) or isinstance(given, str | Mapping):
        raise OptionError(name, f"{name} must be a list of examples, not a {type(given).__name__}.")
    return list(given)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _check_prices(options: Options, models: Mapping[str, LanguageModel]) -> None:
    for limit, roles in (("max_cost", ("task", "reflection")), ("max_reflection_cost", ("reflection",))):
        for role in roles:
            if getattr(options, limit) and not (role in models and models[role].priced):
                raise OptionError(
                    limit,
                    f"{limit} would never be reached, because the {role} model's cost is unknown. Name a model "
                    "that has a price, give the function a total_cost attribute, or use max_metric_calls.",
                )
