"""Each contender's winner on one task. All of them can be interrupted, and go on from what is in their folder."""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.real.tasks import SLOTS, TIMEOUT, Endpoints, Task
from gepa_lsp.meaning.record import Record
from gepa_lsp.project.load import load
from gepa_lsp.runs.store import list_runs
from gepa_lsp.text.plain import as_text

BUDGET = 300


@dataclass(frozen=True)
class Trial:
    task: Task
    seed: int
    folder: Path
    endpoints: Endpoints


@dataclass(frozen=True)
class Winner:
    """`first_gain` is the number of metric calls spent when a candidate first beat the seed on validation."""

    system: str
    metric_calls: int = 0
    reflection_tokens: int = 0
    first_gain: int | None = None


def pasted(trial: Trial, first: bool = False) -> Winner:
    rows = "\n".join(f"{row['message']} -> {as_text(row['expected'])}" for row in trial.task.rows("train"))
    parts = [trial.task.seed, f"Examples:\n{rows}"]
    return Winner("\n\n".join(reversed(parts) if first else parts))


def library(trial: Trial) -> Winner:
    """With its defaults. The same replies give the same run, so the stored ones take it back to where it was."""
    import gepa
    import litellm
    from gepa.adapters.default_adapter.default_adapter import DefaultAdapter, EvaluationResult

    task, endpoints, tokens = trial.task, trial.endpoints, []

    def reflect(request: str) -> str:
        path = trial.folder / f"{len(tokens)}-{hashlib.sha256(request.encode()).hexdigest()[:12]}.json"
        if not path.exists():
            key = os.environ[endpoints.reflection_key_env] if endpoints.reflection_key_env else None
            reply = litellm.completion(
                endpoints.reflection_model,
                [{"role": "user", "content": request}],
                api_base=endpoints.reflection_base,
                api_key=key or (endpoints.reflection_base and "none"),
                timeout=TIMEOUT,
            )
            used = reply.usage.prompt_tokens + reply.usage.completion_tokens
            path.write_text(json.dumps([reply.choices[0].message.content, used]))
        text, used = json.loads(path.read_text())
        tokens.append(used)
        return text

    def evaluate(example: dict[str, Any], output: str) -> EvaluationResult:
        score = task.score(example, output)
        return EvaluationResult(score.value, score.feedback, None)

    settings = {"api_base": endpoints.task, "api_key": "none", "max_tokens": task.max_tokens, "timeout": TIMEOUT}
    train, val = ([row | {"input": row["message"]} for row in task.rows(split)] for split in ("train", "val"))
    result = gepa.optimize(
        {"system": task.seed},
        train,
        val,
        adapter=DefaultAdapter("openai/task", evaluate, SLOTS, settings),
        reflection_lm=reflect,
        max_metric_calls=BUDGET,
        seed=trial.seed,
        logger=type("Quiet", (), {"log": lambda *_: None})(),
    )
    means = result.val_aggregate_scores
    # It notes the calls before a candidate's validation.
    gains = (
        calls + len(val) for calls, mean in zip(result.discovery_eval_counts, means, strict=True) if mean > means[0]
    )
    return Winner(result.best_candidate["system"], result.total_metric_calls, sum(tokens), next(gains, None))


def ours(settings: str, trial: Trial, command: str = "optimize", start: str | None = None) -> Winner:
    """Through the command line. `settings` are lines of `[optimize]`, and `start` replaces the seed."""
    task, endpoints, prompt = trial.task, trial.endpoints, trial.folder / "task.prompt"
    prompt.write_text(task.source.replace(task.seed, (start or task.seed).replace("{{", "\\{{")), encoding="utf-8")
    keys = {"api_base": endpoints.reflection_base, "api_key_env": endpoints.reflection_key_env}
    tables = {
        "task": {"model": "openai/task", "api_base": endpoints.task, "max_tokens": task.max_tokens, "timeout": TIMEOUT},
        "reflection": {"model": endpoints.reflection_model, **keys, "timeout": TIMEOUT},
        "data": {split: str(task.folder / f"{split}.jsonl") for split in ("train", "val")},
        "scorer": {"type": task.scorer.type},
        "optimize": {"seed": trial.seed, "concurrency": SLOTS},
    }
    lines = [line for name, table in tables.items() for line in (f"[{name}]", *_lines(table))]
    (trial.folder / "gepa.toml").write_text("\n".join([*lines, settings, ""]), encoding="utf-8")
    again = ["--resume"] if list_runs(load(prompt)) else []
    subprocess.run([sys.executable, "-m", "gepa_lsp", command, prompt, *again], stdout=sys.stderr, check=True)

    record = Record.read(list_runs(load(prompt))[0])
    state, usage = record.state, record.state.usage.get("reflection")
    [system, _] = record.frozen.with_texts(state.best.texts)["task"].render({"message": "."})
    gains = (candidate.metric_calls for candidate in state.candidates if candidate.mean > state.candidates[0].mean)
    tokens = usage.prompt_tokens + usage.completion_tokens if usage else 0
    return Winner(system["content"], state.metric_calls, tokens, next(gains, None))


def shortened(trial: Trial) -> Winner:
    source = trial.folder.with_name(f"library-{trial.seed}") / "winner.txt"
    start = source.read_text(encoding="utf-8")
    return ours(f"max_metric_calls = {BUDGET}", trial, "shorten", start)


def _lines(table: dict[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in table.items() if value is not None]


_THRIFTY = 'strategy = "thrifty"\nexamples = 20\nmax_metric_calls = '
CONTENDERS: dict[str, Callable[[Trial], Winner]] = {
    "seed": lambda trial: Winner(trial.task.seed),
    "pasted": pasted,
    "pasted-first": partial(pasted, first=True),
    "library": library,
    "classic": partial(ours, f"max_metric_calls = {BUDGET}"),
    "thrifty": partial(ours, f"{_THRIFTY}{BUDGET}"),
    "thrifty100": partial(ours, f"{_THRIFTY}100"),
    "shorten": shortened,
}
# These make no search, so they have one seed.
UNSEEDED = ("seed", "pasted", "pasted-first")
