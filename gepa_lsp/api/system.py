"""What the two kinds of system share: lists of examples, and a reflection model."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from gepa_lsp.api.digests import described
from gepa_lsp.api.language_models import LanguageModel
from gepa_lsp.engine.examples import answered_in
from gepa_lsp.engine.task import Candidate, ReflectionRequest, Split
from gepa_lsp.execution.calls import Calls
from gepa_lsp.execution.task import System
from gepa_lsp.models.base import Reply
from gepa_lsp.text.plain import row_gist

Data = Mapping[Split, Sequence[Any]]


class ListSystem(System):
    # Set once the run has begun.
    calls: Calls

    def __init__(self, data: Data, reflection: LanguageModel, slots: int) -> None:
        self.data, self.rows_at_once, self._reflection = data, slots, reflection

    def size(self, split: Split) -> int:
        return len(self.data[split])

    def gists(self, *rewrites: Candidate) -> tuple[Sequence[str], Collection[str]]:
        (test, learned), answered = self._gists, answered_in(self.calls.recorder.state.seed, *rewrites)
        inputs = map(self._gist_of_input, self.data["test"])
        given_away = (its for its, given in zip(test, inputs, strict=True) if given in answered)
        return test, {*learned, *given_away} if answered else learned

    def gist(self, example: Any) -> str:
        """Any part of an example may be an input."""
        return row_gist(described(example))

    def only_in_validation(self) -> Collection[str]:
        return set(map(self._gist_of_input, self.data["val"])) - set(map(self._gist_of_input, self.data["train"]))

    @staticmethod
    def _gist_of_input(example: Any) -> str:
        return row_gist(described(example.get("input") if isinstance(example, Mapping) else example))

    async def reflect(self, key: str, request: ReflectionRequest) -> Reply:
        return await self._reflection.ask(key, request.messages, request.params)

    @cached_property
    def _gists(self) -> tuple[Sequence[str], Collection[str]]:
        test = list(map(self.gist, self.data["test"]))
        return test, set(map(self.gist, [*self.data["train"], *self.data["val"]])) if test else set()
