"""`optimize()` itself: check the arguments, put the parts together and run the search."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any, Literal

from gepa_lsp.api.adapter import AdaptedSystem, GEPAAdapter
from gepa_lsp.api.callbacks import Callbacks, ProgressBar
from gepa_lsp.api.chat import ChatSystem, Evaluator
from gepa_lsp.api.language_models import LanguageModel, ModelArgument
from gepa_lsp.api.run_dir import Journal
from gepa_lsp.api.task import PythonTask, System
from gepa_lsp.api.threads import Threads
from gepa_lsp.engine.events import Accepted, HeldOut, SearchEvent, Stopped
from gepa_lsp.engine.options import OptionError, Options
from gepa_lsp.engine.result import Result
from gepa_lsp.engine.search import check_search, search
from gepa_lsp.engine.task import Candidate
from gepa_lsp.models.open import close_models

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
    testset: Iterable[Any] = (),
    task_lm_kwargs: Mapping[str, Any] | None = None,
    reflection_lm_kwargs: Mapping[str, Any] | None = None,
    strategy: Literal["classic", "thrifty"] = "classic",
    candidate_selection_strategy: Literal["pareto", "current_best", "epsilon_greedy", "top_k_pareto"] = "pareto",
    frontier_type: Literal["instance", "objective", "hybrid", "cartesian"] = "instance",
    acceptance_criterion: Literal["strict_improvement", "improvement_or_equal"] = "strict_improvement",
    module_selector: Literal["round_robin", "all"] = "round_robin",
    reflection_minibatch_size: int | None = None,
    skip_perfect_score: bool = True,
    perfect_score: float = 1.0,
    use_merge: bool = False,
    max_merge_invocations: int = 5,
    reflection_style: Literal["rewrite", "rules"] = "rewrite",
    reflection_prompt_template: str | Mapping[str, str] | None = None,
    goal: str = "",
    background: str = "",
    keep: str | Sequence[str] = (),
    max_length: int | None = None,
    max_metric_calls: int | None = None,
    timeout_seconds: float | None = None,
    max_iterations_without_improvement: int | None = None,
    max_reflection_cost: float | None = None,
    max_cost: float | None = None,
    target_score: float | None = None,
    stop_file: str | Path | None = None,
    stop_callbacks: Callable[[Any], bool] | Sequence[Callable[[Any], bool]] | None = None,
    callbacks: Sequence[Any] | None = None,
    display_progress_bar: bool = False,
    run_dir: str | Path | None = None,
    concurrency: int | None = None,
    seed: int = 0,
    **unsupported: Any,
) -> Result:
    """Improve the texts of `seed_candidate` with GEPA, and return every candidate found.

    Give `task_lm`, with examples shaped `{"input", "answer"}` or with an `evaluator(example, output)`; or give an
    `adapter` that runs your own system. A model is a LiteLLM name or a function: `task_lm(messages)` and
    `reflection_lm(prompt)` return text. Give at least one limit, such as `max_metric_calls`, which is a hard cap.

    Reflection learns from `trainset`; `valset` (default: the same) picks the winner; `testset` then checks its gain.
    Functions run one at a time on the calling thread unless `concurrency` is given. With `run_dir`, every paid call
    is stored, and the same call again resumes. An argument that cannot work raises `OptionError` before the search.
    docs/python.md and docs/algorithm.md describe each option.
    """
    arguments = dict(locals())
    _refuse(unsupported)
    if not isinstance(seed_candidate, Mapping) or not all(isinstance(text, str) for text in seed_candidate.values()):
        raise OptionError("seed_candidate", 'seed_candidate must map names to texts, as in {"system": "..."}.')
    for name in ("task_lm", "task_lm_kwargs", "evaluator"):
        if adapter is not None and arguments[name] is not None:
            raise OptionError(name, f"An adapter runs and scores the system itself. Pass adapter or {name}, not both.")
    train = _examples("trainset", trainset)
    val = train if valset is None else _examples("valset", valset)
    data = {"train": train, "val": val, "test": _examples("testset", testset)}
    options = _options(arguments)
    check_search(seed_candidate, options, len(train), len(val))
    if run_dir is not None and not stop_file:
        # After the check: a stop file that nobody asked for is no limit on spending.
        options = replace(options, stop_file_exists=Path(run_dir, "gepa.stop").exists)

    threads, journal = Threads(concurrency), Journal()
    models: dict[str, LanguageModel] = {}
    system: System
    if adapter is None:
        models["task"] = LanguageModel("task", task_lm, task_lm_kwargs, threads, journal)
        system = ChatSystem(models["task"], evaluator, threads, data)
    else:
        system = AdaptedSystem(adapter, threads, perfect_score)
    models["reflection"] = LanguageModel("reflection", reflection_lm, reflection_lm_kwargs, threads, journal)
    slots = options.concurrency if concurrency or isinstance(task_lm, str) else 1
    task = PythonTask(system, models["reflection"], data, journal, slots, adapter is not None and slots == 1)

    with ExitStack() as stack:
        listeners = list(callbacks or ())
        if display_progress_bar:
            listeners.append(progress := ProgressBar(max_metric_calls))
            stack.enter_context(progress.bar)
        hooks = Callbacks(listeners, max_metric_calls)
        if run_dir is not None:
            inputs: dict[str, Any] = {f"{split}set": examples for split, examples in data.items()}
            inputs["task_lm"] = task_lm if isinstance(task_lm, str) else None
            options = stack.enter_context(journal.open(Path(run_dir), seed_candidate, inputs, options))
        return threads.run(_run(dict(seed_candidate), task, options, models, journal, hooks))


async def _run(
    seed: Candidate,
    task: PythonTask,
    options: Options,
    models: Mapping[str, LanguageModel],
    journal: Journal,
    hooks: Callbacks,
) -> Result:
    events: list[SearchEvent] = []

    def emit(event: SearchEvent) -> None:
        journal.emit(event)
        events.append(event)
        hooks.follow(event, task.metric_calls)

    try:
        for model in models.values():
            await model.open()
        _check_prices(options, models)
        sizes = {"trainset_size": task.size("train"), "valset_size": task.size("val")}
        hooks.send("on_optimization_start", seed_candidate=dict(seed), **sizes)
        await search(seed, task, options, emit)
    except Exception:
        await asyncio.gather(*task.in_flight, return_exceptions=True)
        raise
    finally:
        await close_models()
    stopped = [event for event in events if isinstance(event, Stopped)][-1]
    held_out = next((event for event in reversed(events) if isinstance(event, HeldOut)), None)
    pool = [event for event in events if isinstance(event, Accepted)]
    result = Result.of(pool, stopped.metric_calls, stopped.reason, held_out)
    hooks.end(result.best_idx)
    return result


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


def _options(arguments: Mapping[str, Any]) -> Options:
    given = {name: arguments[name] for name in Options.__dataclass_fields__ if arguments.get(name) is not None}
    for name in ("keep", "stop_callbacks"):
        value = given.get(name, ())
        given[name] = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    stop_file = arguments["stop_file"]
    return Options(**given, stop_file_exists=Path(stop_file).exists if stop_file else None)


def _check_prices(options: Options, models: Mapping[str, LanguageModel]) -> None:
    for limit, roles in (("max_cost", ("task", "reflection")), ("max_reflection_cost", ("reflection",))):
        for role in roles:
            if getattr(options, limit) and not (role in models and models[role].priced):
                raise OptionError(
                    limit,
                    f"{limit} would never be reached, because the {role} model's cost is unknown. Name a model "
                    "that has a price, give the function a total_cost attribute, or use max_metric_calls.",
                )
