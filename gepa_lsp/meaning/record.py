"""A stored run, and how it relates to the project as it is now."""

import hashlib
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from gepa_lsp.engine.events import Accepted
from gepa_lsp.engine.examples import answered_in
from gepa_lsp.engine.task import Candidate
from gepa_lsp.meaning.format1 import retested
from gepa_lsp.project.row_index import SPLIT_NAMES
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.descriptions import without_descriptions
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.rewrite import RewriteError, Transplant
from gepa_lsp.runs.journal import JournalReader
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.state import RunState
from gepa_lsp.text.plain import overlap
from gepa_lsp.text.problems import BadInput


@dataclass(frozen=True, eq=False)
class Record:
    """`edited_modules` are the modules that the run's scorer or program imported, and that have changed since."""

    run: Run
    state: RunState
    running: bool = False
    edited_modules: tuple[str, ...] = ()
    damaged: bool = False

    @classmethod
    def read(cls, run: Run) -> Self:
        """Raises BadInput if the journal is damaged."""
        # Asked first, or a run that ends while its journal is being read would look cut short.
        running = run.live
        return cls.of(run, JournalReader(run.journal).replay(), running)

    @classmethod
    def of(cls, run: Run, state: RunState, running: bool = False) -> Self:
        state = retested(state, run.journal, lambda: held_out_gists(run))
        return cls(run, state, running and state.finished is None, edited_modules(run, state))

    @property
    def frozen(self) -> Project:
        return self.run.frozen

    @property
    def status(self) -> str:
        return "running" if self.running else self.state.finished.status if self.state.finished else "cut short"

    def scored_texts(self) -> list[Candidate]:
        """The texts that have scores of their own: the pool, or the seed while it is being scored."""
        state = self.state
        return [candidate.texts for candidate in state.candidates] or [state.seed] * bool(state.scores)

    def names_in(self, live: Project) -> Mapping[str, str]:
        """Today's name for each of the run's prompts. New names stand for the vanished ones, in order."""
        then, now = self.frozen.prompts, live.prompts
        gone, new = [name for name in then if name not in now], [name for name in now if name not in then]
        return {name: name for name in then} | (dict(zip(gone, new, strict=True)) if len(gone) == len(new) else {})

    def translated(self, texts: Candidate, live: Project) -> Candidate:
        """A candidate of this run, with its components named as they are today."""
        names = {f"{old}/": f"{new}/" for old, new in self.names_in(live).items()} if self.frozen.prefixed else {}
        parts = ((name.partition("/"), text) for name, text in texts.items())
        return {names.get(owner + slash, owner + slash) + name: text for (owner, slash, name), text in parts}

    def transplant(self, texts: Candidate, live: Project, known: Iterable[Candidate]) -> Mapping[Path, Transplant]:
        """Put a candidate into the prompts as they are now. Replacing `known` texts loses no edit of the user's."""
        old, new, *others = (self.translated(it, live) for it in (self.state.seed, texts, *known))
        return live.transplant(old, new, others)

    def texts_in(self, live: Project) -> Candidate:
        """What the run's components say now. One that has become very short is missing from `live.seed`."""
        names, texts = self.names_in(live), {name: prompt.texts for name, prompt in live.prompts.items()}
        found = ((name, texts.get(names[it.prompt], {}).get(it.component)) for name, it in self.frozen.slots.items())
        return {name: text for name, text in found if text is not None}

    def nearest(self, live: Project) -> Accepted:
        """The candidate that is most like the live text."""
        texts = self.texts_in(live)
        return max(self.state.candidates, key=lambda candidate: likeness(candidate.texts, texts))

    def measured(self, texts: Candidate, live: Project) -> bool:
        """Whether `live` still makes the requests that were scored for `texts`, and scores them the same way."""
        return self._same_requests(texts, live) and not self.setup_changes(live)

    def asks_the_same(self, texts: Candidate, live: Project) -> bool:
        """Whether the replies for `texts` are those of `live`, however they would be scored."""
        return self._same_requests(texts, live) and "the task model" not in self.setup_changes(live)

    def scoring_changes(self, other: Self) -> list[str]:
        """What keeps the scores of two runs from being compared."""
        mine, its = _setup(self.frozen), _setup(other.frozen)
        edited = [
            name for name, digest in self.state.modules.items() if other.state.modules.get(name, digest) != digest
        ]
        return [*(name for name in ("the scorer", "the judge model") if mine[name] != its[name]), *edited]

    @property
    def models(self) -> str:
        """The task model, or those of a program."""
        if command := self.frozen.command:
            return f"{shlex.join(command)} (its own cost is not counted)"
        return ", ".join(dict.fromkeys(self.frozen.model("task", name).model for name in self.frozen.prompts))

    def version(self, texts: Candidate | None = None) -> str:
        """A digest of the prompt files with `texts` in them. The default is as the run found them."""
        prompts = self.frozen.with_texts(texts) if texts and texts != self.state.seed else self.frozen.prompts
        others = (text for it in prompts.values() for path, text in it.sources.items() if path != it.path)
        sources = "\0".join([*(prompt.own_source for prompt in prompts.values()), *others]).replace("\r\n", "\n")
        return hashlib.sha256(sources.encode(errors="replace")).hexdigest()[:8]

    def setup_changes(self, live: Project) -> list[str]:
        """The models, scorers and code that are no longer the run's."""
        then, now = _setup(self.frozen), _setup(live)
        return [*(name for name in then if then[name] != now[name]), *self.edited_modules]

    def changes(self, live: Project, candidate: Accepted | None = None) -> list[str]:
        """What makes the scores of a candidate, by default the best, outdated. Empty if they still hold."""
        found = self.setup_changes(live)
        for split in ("val", "test") if self.state.held_out else ("val",):
            if not same_rows(self.frozen.splits[split], live.splits[split]):
                found.append(f"the {SPLIT_NAMES[split]} set")
        if (candidate := candidate or self.state.best) and not self._fits(candidate.texts, live):
            # The original replaces no text, so an edit anywhere in the prompt stays.
            found.append("the rest of the prompt" if candidate.index else "the prompt")
        return found

    def _fits(self, texts: Candidate, live: Project) -> bool:
        """Whether putting `texts` in gives the requests that were scored. If they cannot go in, that is said apart."""
        try:
            changes = self.transplant(texts, live, self.scored_texts())
        except RewriteError:
            return True
        return self._same_requests(texts, live.edited({path: change.source for path, change in changes.items()}))

    def _same_requests(self, texts: Candidate, live: Project) -> bool:
        try:
            prompts = self.frozen.with_texts(texts)
        except RewriteError:
            return False
        names, row = self.names_in(live), first.inputs if (first := self.run.examples.first) else {}
        components = {slot.component for project in (self.frozen, live) for slot in project.slots.values()}
        then = {names[name]: _request(prompt, components, row) for name, prompt in prompts.items()}
        return then == {name: _request(prompt, components, row) for name, prompt in live.prompts.items()}


def likeness(one: Candidate, other: Candidate) -> float:
    """From 0 to 1, the share of words in common; 2 for the same texts."""
    return 2.0 if one == other else _overlap(tuple(one.values()), tuple(other.values()))


# An editor asks about every candidate several times for each keystroke.
@lru_cache(256)
def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> float:
    return overlap(_words(one), _words(other))


@lru_cache(256)
def _words(texts: tuple[str, ...]) -> set[str]:
    return {word for text in texts for word in text.split()}


def same_rows(then: Sequence[Example], now: Sequence[Example]) -> bool:
    same = (a.row == b.row and a.expected == b.expected for a, b in zip(then, now, strict=True))
    return then is now or (len(then) == len(now) and all(same))


def held_out_gists(run: Run, *rewrites: Candidate, always: bool = False) -> tuple[list[str], set[str]]:
    """The gist of each test row, and the gists that the run could learn from or that `rewrites` answer.

    Without test rows the second is not worked out, unless it is `always` wanted.
    """
    splits = run.frozen.splits
    gists = [example.gist for example in splits["test"]]
    learned = {example.gist for example in (*splits["train"], *splits["val"])} if gists or always else set()
    leaked = {gists[row] for row in run.inputs.leaked if row < len(gists)}
    return gists, learned | leaked | answered_in(run.frozen.seed, *rewrites)


def edited_modules(run: Run, state: RunState) -> tuple[str, ...]:
    def digest(name: str) -> str | None:
        try:
            return hashlib.sha256(run.locate(name).read_bytes()).hexdigest() if run.locate(name).is_file() else None
        except OSError:
            return None

    return tuple(name for name, then in state.modules.items() if digest(name) != then)


def _request(prompt: Prompt, components: Collection[str], row: Mapping[str, Any]) -> object:
    """Comments and layout around the components do not change a score, so for the rest this compares what is sent."""
    texts, settings = [text for name, text in prompt.messages.items() if name in components], prompt.settings
    try:
        messages = prompt.render({**{name: name for name in prompt.variables}, **row})
    except BadInput:
        return prompt.own_source
    return texts, settings.defaults, settings.tools, settings.output_schema, messages


def _setup(project: Project) -> dict[str, object]:
    program = project.settings.program
    # Descriptions are part of the prompt, and a candidate may change them.
    tasks = [without_descriptions(it.answering) for (role, _), it in project.models().items() if role == "task"]
    return {
        "the task model": tasks,
        "the judge model": project.judged and project.model("judge").answering,
        "the scorer": (
            [dict(scorer) | {"timeout": None} for scorer in project.scorers],
            [project.code(it) for it in project.functions if not program or it != program.function],
        ),
        "the program": program
        and (program.function and project.code(program.function), project.command, project.command_code),
    }
