"""What the two kinds of system share: lists of examples, and a reflection model."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from gepa_lsp.api.digests import described
from gepa_lsp.api.language_models import LanguageModel
from gepa_lsp.engine.task import ReflectionRequest, Split
from gepa_lsp.execution.calls import Calls
from gepa_lsp.execution.task import System
from gepa_lsp.models.base import Reply
from gepa_lsp.text.plain import gist

Data = Mapping[Split, Sequence[Any]]


class ListSystem(System):
    # Set once the run has begun.
    calls: Calls

    def __init__(self, data: Data, reflection: LanguageModel, slots: int) -> None:
        self.data, self.rows_at_once, self._reflection = data, slots, reflection

    def size(self, split: Split) -> int:
        return len(self.data[split])

    def gists(self) -> tuple[Sequence[str], Collection[str]]:
        return self._gists

    async def reflect(self, key: str, request: ReflectionRequest) -> Reply:
        return await self._reflection.ask(key, request.messages, request.params)

    @cached_property
    def _gists(self) -> tuple[Sequence[str], Collection[str]]:
        test = list(map(_gist, self.data["test"]))
        return test, set(map(_gist, [*self.data["train"], *self.data["val"]])) if test else set()


def _gist(example: Any) -> str:
    """Where an example has no `input`, any part of it may be one."""
    return gist(described(example["input"] if isinstance(example, Mapping) and "input" in example else example))
