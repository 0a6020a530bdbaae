"""The system used without an adapter: the candidate is the system message, and an example's `input` the user's."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gepa_lsp.api.language_models import LanguageModel
from gepa_lsp.api.system import Data, ListSystem
from gepa_lsp.api.threads import Threads
from gepa_lsp.engine.feedback import Remark
from gepa_lsp.engine.options import OptionError
from gepa_lsp.engine.task import Candidate, Outcome, Sample, Setting, Split, Trace
from gepa_lsp.models.base import ModelError
from gepa_lsp.models.keys import hide_secrets, secrets_in
from gepa_lsp.scorers.base import Score
from gepa_lsp.scorers.python import read_score
from gepa_lsp.text.plain import as_text

Evaluator = Callable[[Any, str], Any]


class ChatSystem(ListSystem):
    trial_rows = 5

    def __init__(
        self,
        data: Data,
        models: Mapping[str, LanguageModel],
        evaluator: Evaluator | None,
        threads: Threads,
        slots: int,
    ) -> None:
        super().__init__(data, models["reflection"], slots)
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
        self._model, self._evaluator, self._threads = models["task"], evaluator, threads
        self._fault = Exception()

    def gist(self, example: Any) -> str:
        return super().gist(example["input"])

    def setting(self, candidate: Candidate, component: str) -> Setting:
        own = (("system", None if name == component else text) for name, text in candidate.items())
        return Setting((*own, ("user", "(the example's input)")))

    def samples(self) -> Sequence[Sample]:
        in_val = set(map(self.gist, self.data["val"]))
        return [Sample.of(as_text(it["input"]), it.get("answer"), self.gist(it) in in_val) for it in self.data["train"]]

    def broken(self, finding: str, last: Outcome) -> Exception:
        """The evaluator's own exception, since its traceback is what the caller needs."""
        return ModelError(f"{finding}: {last.error}") if last.denied else self._fault

    async def score(self, candidate: Candidate, split: Split, rows: Mapping[str, int]) -> list[Outcome]:
        return [await self._score(candidate, key, self.data[split][row], split == "train") for key, row in rows.items()]

    async def _score(self, candidate: Candidate, key: str, example: Any, traced: bool) -> Outcome:
        given, system = as_text(example["input"]), "\n\n".join(candidate.values())
        reply = await self._model.ask(key, [{"role": "system", "content": system}, {"role": "user", "content": given}])
        score, error = Score(0.0, []), None
        if reply.denial:
            error = reply.denial
        elif self._evaluator is None:
            score = _contains(example, reply.text)
        else:
            try:
                score = read_score(_plain(await self._threads.call(self._evaluator, example, reply.text)))
            except Exception as fault:
                self._fault, error = fault, hide_secrets(f"The evaluator raised {fault!r}.", secrets_in(os.environ))
        trace = Trace(given, reply.text, score.feedback, reply.reasoning, tuple(score.remarks))
        traces = dict.fromkeys(candidate, (trace,)) if traced else {}
        return Outcome(score.value, reply.text, score.feedback, score.objectives, error, traces, bool(reply.denial))


def _contains(example: Mapping[str, Any], output: str) -> Score:
    answer = as_text(example["answer"])
    if answer in output:
        return Score(1.0, [Remark("evidence", f'Right: the output contains "{answer}".')])
    context = (f"{name}: {as_text(value)}" for name, value in (example.get("additional_context") or {}).items())
    return Score(0.0, [Remark("answer", answer), *(Remark("prose", line) for line in context)])


def _plain(returned: Any) -> dict[str, Any]:
    """An evaluator may also give three values in a tuple, the library's names, an object, or NumPy's numbers."""
    if isinstance(returned, tuple | list):
        returned = dict(zip(("score", "feedback", "objectives"), returned, strict=False))
    elif hasattr(returned, "score"):
        returned = {name: getattr(returned, name, None) for name in ("score", "feedback", "objective_scores")}
    elif not isinstance(returned, Mapping):
        returned = {"score": returned}
    objectives = returned.get("objectives") or returned.get("objective_scores") or {}
    named = {name: float(value) for name, value in objectives.items()}
    return {"score": float(returned["score"]), "feedback": returned.get("feedback") or None, "objectives": named}
