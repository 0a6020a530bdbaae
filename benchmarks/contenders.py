"""One optimizer on one simulated world. Both sides get the same examples, models and observer."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gepa
from gepa.adapters.default_adapter.default_adapter import DefaultAdapter
from gepa.strategies.proposal_sampling import IndependentSampling

import gepa_lsp
from tests.support.simulated_model import SEED_PROMPT, World

SLOTS = 10

LIBRARY, LIBRARY_8, LIBRARY_PARALLEL = "library, defaults", "library, minibatch 8", "library, 4 parallel proposals"
CLASSIC, THRIFTY, THRIFTY_THIRD = "classic", "thrifty", "thrifty, ⅓ budget"
# The library's default is 3.
MINIBATCHES = {f"library, minibatch {size}": size for size in (8, 16, 32, 48, 80)}

_LIBRARY_OPTIONS = {
    LIBRARY: {},
    **{name: {"reflection_minibatch_size": size} for name, size in MINIBATCHES.items()},
    LIBRARY_PARALLEL: {"sampling_strategy": IndependentSampling(4)},
}


@dataclass(frozen=True)
class Leader:
    """A prompt that became the best by validation score, and when."""

    prompt: str
    calls: int
    time: float


@dataclass
class Observer:
    """The in-process models, the callback and the library's logger in one. Over HTTP it counts nothing."""

    world: World
    prefers_shorter: bool
    calls: int = 0
    reflections: int = 0
    tokens: int = 0
    leaders: list[Leader] = field(default_factory=list)
    best: float = -1.0

    def task(self, messages: Sequence[Mapping[str, str]]) -> str:
        self.calls += 1
        return self.world.answer("\n".join(message["content"] for message in messages))

    def reflection(self, prompt: str) -> str:
        reply = self.world.reflect(prompt)
        self.reflections += 1
        self.tokens += (len(prompt) + len(reply)) // 4
        return reply

    def on_valset_evaluated(self, event: Mapping[str, Any]) -> None:
        text = event["candidate"]["system"]
        shorter = self.prefers_shorter and len(self.leaders) > 1 and len(text) < len(self.leaders[-1].prompt)
        if event["average_score"] > self.best or (event["average_score"] == self.best and shorter):
            self.best = event["average_score"]
            self.leaders.append(Leader(text, self.calls, time.monotonic()))

    def log(self, message: str) -> None:
        """The library prints every step unless it is given a logger."""


def examples(rows: Sequence[Mapping[str, str]]) -> list[dict[str, Any]]:
    return [{"input": row["ticket"], "answer": row["expected"], "additional_context": {}} for row in rows]


def run(contender: str, world: World, budget: int, url: str | None = None) -> Observer:
    """With a `url`, the models are called there through LiteLLM."""
    seen = Observer(world, prefers_shorter=contender not in _LIBRARY_OPTIONS)
    settings = {"api_base": url, "api_key": "simulated"} if url else None
    task = "openai/task" if url else seen.task
    common = {
        "seed_candidate": {"system": SEED_PROMPT},
        "trainset": examples(world.train),
        "valset": examples(world.val),
        "reflection_lm": "openai/reflection" if url else seen.reflection,
        "reflection_lm_kwargs": settings,
        "max_metric_calls": budget // 3 if contender == THRIFTY_THIRD else budget,
        "seed": world.seed,
        "callbacks": [seen],
    }
    if contender in _LIBRARY_OPTIONS:
        adapter = DefaultAdapter(task, max_litellm_workers=SLOTS, litellm_batch_completion_kwargs=settings)
        result = gepa.optimize(**common, adapter=adapter, logger=seen, **_LIBRARY_OPTIONS[contender])
    else:
        strategy = "classic" if contender == CLASSIC else "thrifty"
        slots = SLOTS if url else None
        result = gepa_lsp.optimize(
            **common, task_lm=task, task_lm_kwargs=settings, strategy=strategy, concurrency=slots
        )
    assert seen.leaders[-1].prompt == result.best_candidate["system"]
    return seen
