"""The system used without an adapter: the candidate is the system message, and an example's `input` the user's."""

import os
from collections.abc import Callable, Mapping, Sequence
from math import isfinite
from typing import Any

from gepa_lsp.api.language_models import LanguageModel
from gepa_lsp.api.threads import Threads
from gepa_lsp.engine.options import OptionError
from gepa_lsp.engine.task import Candidate, Outcome, Trace
from gepa_lsp.models.base import ModelError
from gepa_lsp.models.keys import hide_secrets, secrets_in
from gepa_lsp.text.plain import as_text, excerpt

Evaluator = Callable[[Any, str], Any]

# So many errors before any score mean that the evaluator is broken, not the rows.
_FIRST_ERRORS = 5


class ChatSystem:
    def __init__(
        self, model: LanguageModel, evaluator: Evaluator | None, threads: Threads, data: Mapping[str, Sequence[Any]]
    ) -> None:
        for split, examples in data.items():
            for position, example in enumerate(examples):
                for key in ("input",) if evaluator else ("input", "answer"):
                    if (
                        not isinstance(example, Mapping)
                        or example.get(key) is None
                        or (key == "answer" and not as_text(example[key]).strip())
                    ):
                        raise OptionError(
                            f"{split}set",
                            f"{split}set[{position}] has no {key!r}. An example is a dict with an 'input' and, "
                            "unless there is an evaluator, an 'answer'. For other shapes, pass an adapter.",
                        )
        self._model, self._evaluator, self._threads = model, evaluator, threads
        self._errors_left = min(_FIRST_ERRORS, len(data["val"]))
        self._worked_on: tuple[Any, str] | None = None

    async def run(self, candidate: Candidate, examples: Mapping[str, Any], traced: bool) -> list[Outcome]:
        return [await self._run_one(candidate, key, example, traced) for key, example in examples.items()]

    async def _run_one(self, candidate: Candidate, key: str, example: Any, traced: bool) -> Outcome:
        given = as_text(example["input"])
        system = "\n\n".join(candidate.values())
        reply = await self._model.ask(key, [{"role": "system", "content": system}, {"role": "user", "content": given}])
        if reply.finish == "too_long":
            raise ModelError(
                f"The example {excerpt(given, 60)!r} does not fit task_lm's context. Shorten it, or use another model."
            )
        error = None
        try:
            score, feedback, objectives = await self._score(example, reply.text)
            self._worked_on = example, reply.text
        except Exception as fault:
            if self._worked_on:
                # The fault is this row's own only if the evaluator still works where it did.
                await self._score(*self._worked_on)
            else:
                self._errors_left -= 1
                if self._errors_left <= 0:
                    raise
            score, feedback, objectives = 0.0, "", {}
            error = hide_secrets(f"The evaluator raised {fault!r}.", secrets_in(os.environ))
        traces = dict.fromkeys(candidate, (Trace(given, reply.text, feedback, reply.reasoning),)) if traced else {}
        return Outcome(score, reply.text, feedback, objectives, error, traces)

    async def _score(self, example: Any, output: str) -> tuple[float, str, dict[str, float]]:
        if self._evaluator:
            return _read(await self._threads.call(self._evaluator, example, output))
        return *_contains(example, output), {}


def _contains(example: Mapping[str, Any], output: str) -> tuple[float, str]:
    answer = as_text(example["answer"])
    if answer in output:
        return 1.0, f'Right: the output contains "{answer}".'
    context = [f"{name}: {as_text(value)}" for name, value in (example.get("additional_context") or {}).items()]
    return 0.0, "\n".join([f'The right answer is "{answer}".', *context])


def _read(verdict: Any) -> tuple[float, str, dict[str, float]]:
    """A number, a tuple of score, feedback and objectives, or a dict or an object with those names."""
    if isinstance(verdict, tuple | list):
        verdict = dict(zip(("score", "feedback", "objectives"), verdict, strict=False))
    elif hasattr(verdict, "score"):
        verdict = {name: getattr(verdict, name, None) for name in ("score", "feedback", "objective_scores")}
    elif not isinstance(verdict, Mapping):
        verdict = {"score": verdict}
    objectives = verdict.get("objectives") or verdict.get("objective_scores") or {}
    named = {name: float(value) for name, value in objectives.items()}
    if not isfinite(score := float(verdict["score"])):
        raise ValueError(f"The evaluator's score is {score}, which is not a finite number.")
    return score, as_text(verdict.get("feedback") or ""), named
