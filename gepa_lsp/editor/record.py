"""A run, and how it relates to the project as it is now."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gepa_lsp.editor.rows import Rows
from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.task import Candidate
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import Run
from gepa_lsp.text.problems import BadInput


@dataclass(frozen=True, eq=False)
class Record:
    """`frozen` is the project that the run was given, and `examples` are its rows.

    A live run's state grows, and a new record says that it has.
    """

    run: Run
    state: RunState
    frozen: Project
    examples: Rows
    resumable: bool = False

    @property
    def is_search(self) -> bool:
        return self.state.started is not None and self.state.started.kind == "optimize"

    @property
    def paused(self) -> bool:
        """Whether a timeout or a stop file ended it with budget to spare."""
        return self.state.finished is not None and self.state.finished.status == "done" and not self.state.exhausted

    def scored_texts(self) -> list[Candidate]:
        """The texts that have scores of their own: the pool, or the seed while it is being scored."""
        if self.state.candidates:
            return [candidate.texts for candidate in self.state.candidates]
        seed = self.state.started.seed if self.state.started else {}
        return [seed] if any(self.state.scored(seed, split) for split in self.frozen.splits) else []

    def texts_in(self, live: Project) -> Candidate:
        """What the run's components say now. One that has become very short is missing from `live.seed`."""
        texts = {name: prompt.messages for name, prompt in live.prompts.items()}
        found = ((name, texts.get(slot.prompt, {}).get(slot.component)) for name, slot in self.frozen.slots.items())
        return {name: text for name, text in found if text is not None}

    def nearest(self, live: Project) -> Accepted:
        """The candidate that is most like the live text."""
        texts = self.texts_in(live)
        return max(self.state.candidates, key=lambda candidate: likeness(candidate.texts, texts))

    def measured(self, texts: Candidate, live: Project) -> bool:
        """Whether running `live` would be the same as running `texts` was."""
        try:
            prompts = self.frozen.with_texts(texts)
        except RewriteError:
            return False
        row = self.examples.first.inputs if self.examples.first else {}
        components = {slot.component for project in (self.frozen, live) for slot in project.slots.values()}
        then, now = (
            {name: _request(prompt, components, row) for name, prompt in side.items()}
            for side in (prompts, live.prompts)
        )
        return then == now and self.same_setup(live)

    def same_setup(self, live: Project) -> bool:
        """Whether the models, the scorers and the user's code are still the run's."""
        return _setup(self.frozen) == _setup(live)


def likeness(one: Candidate, other: Candidate) -> float:
    """From 0 to 1, the share of words in common; 2 for the same texts."""
    if one == other:
        return 2.0
    words, others = ({word for text in texts.values() for word in text.split()} for texts in (one, other))
    return len(words & others) / max(len(words | others), 1)


def _request(prompt: Prompt, components: Collection[str], row: Mapping[str, Any]) -> object:
    """Comments and layout around the components do not change a score, so for the rest this compares what is sent."""
    texts = [text for name, text in prompt.messages.items() if name in components]
    try:
        return texts, prompt.settings.defaults, prompt.render({**{name: name for name in prompt.variables}, **row})
    except BadInput:
        return prompt.source


def _setup(project: Project) -> object:
    models = [project.model("task", name) for name in project.prompts]
    if any(scorer.type == "judge" for scorer in project.scorers):
        models.append(project.model("judge"))
    answering = [(model.model, model.api_base, model.params) for model in models]
    return answering, project.scorers, [project.code(function) for function in project.functions]
