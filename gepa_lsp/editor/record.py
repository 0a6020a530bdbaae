"""A run, and how it relates to the project as it is now."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gepa_lsp.editor.rows import Rows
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

    def measured(self, texts: Candidate, live: Project) -> bool:
        """Whether running `live` would be the same as running `texts` was."""
        try:
            prompts = self.frozen.with_texts(texts)
        except RewriteError:
            return False
        return _requests(prompts, self.frozen) == _requests(live.prompts, self.frozen) and self.same_setup(live)

    def same_setup(self, live: Project) -> bool:
        """Whether the models, the scorers and the user's code are still the run's."""
        return _setup(self.frozen) == _setup(live)


def likeness(one: Candidate, other: Candidate) -> float:
    """From 0 to 1, the share of words in common; 2 for the same texts."""
    if one == other:
        return 2.0
    words, others = ({word for text in texts.values() for word in text.split()} for texts in (one, other))
    return len(words & others) / max(len(words | others), 1)


def _requests(prompts: Mapping[str, Prompt], project: Project) -> dict[str, Any]:
    """Comments and layout in a file do not change a score, so this compares what is sent."""
    row = next((example.inputs for examples in project.splits.values() for example in examples), {})
    return {name: _request(prompt, row) for name, prompt in prompts.items()}


def _request(prompt: Prompt, row: Mapping[str, Any]) -> object:
    texts = [component.text for component in prompt.components.values()]
    try:
        return texts, prompt.settings.defaults, prompt.render({**{name: name for name in prompt.variables}, **row})
    except BadInput:
        return prompt.source


def _setup(project: Project) -> object:
    models = [project.model("task", name) for name in project.prompts]
    if any(scorer.type == "judge" for scorer in project.scorers):
        models.append(project.model("judge"))
    return [replace(model, file=project.lead, line=1) for model in models], project.scorers, project.reach().fingerprint
