"""A project, as the system that the executor runs: render, call, score."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from gepa_lsp.engine.feedback import Remark, in_words
from gepa_lsp.engine.task import Candidate, Outcome, ReflectionRequest, Sample, Setting, Split, Trace
from gepa_lsp.execution.task import System
from gepa_lsp.meaning.record import held_out_gists
from gepa_lsp.models.base import Message, Reply, Role
from gepa_lsp.project.model_checks import refused
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.runs.run import Run
from gepa_lsp.scorers.base import Case, RowError
from gepa_lsp.scorers.weighted import weighted
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.worker.code import ProjectCode
from gepa_lsp.worker.environment import Environment
from gepa_lsp.worker.media import illustrated, images_in, masked
from gepa_lsp.worker.models import Models, RunFailed

# A prompt's name, the values that it was given and the model's reply.
_Use = tuple[str, Mapping[str, Any], Reply]


class _Denied(RowError):
    """The provider turned this row's request down."""


class ProjectSystem(System):
    trial_rows = 8

    def __init__(self, run: Run, project: Project, models: Models, code: ProjectCode, env: Environment) -> None:
        self._project, self._models, self._code, self._env = project, models, code, env
        # Twice the slots, so that they stay busy while other rows are being scored.
        self.rows_at_once = 2 * project.options().concurrency
        self._gists = held_out_gists(run)
        self._prompts = lru_cache(maxsize=8)(lambda texts: project.with_texts(dict(texts)))

    def size(self, split: Split) -> int:
        return len(self._project.splits[split])

    def row_key(self, split: Split, row: int) -> str:
        return self._project.splits[split][row].key

    def gists(self) -> tuple[Sequence[str], Collection[str]]:
        return self._gists

    def veto(self, candidate: Candidate) -> str | None:
        project = self._project
        try:
            prompts = project.with_texts(candidate)
        except RewriteError as error:
            return str(error)
        for name, prompt in prompts.items():
            if project.model("task", name).traits.is_surely_the_providers and (
                refusal := refused(project, name, prompt)
            ):
                return f"The rewrite would fail on every row: {refusal}"
        return None

    def constraints(self, component: str) -> str:
        slot = self._project.slots[component]
        rules = self._project.prompts[slot.prompt].constraints(slot.component)
        if schema := self._project.output_schema(slot.prompt):
            rules += f"\nThe model's reply has to follow this JSON Schema: {json.dumps(schema, ensure_ascii=False)}"
        return rules.strip()

    def setting(self, candidate: Candidate, component: str) -> Setting:
        project, slot = self._project, self._project.slots[component]
        prompt = project.prompts[slot.prompt]
        texts = dict(prompt.messages) | {
            it.component: candidate[name] for name, it in project.slots.items() if it.prompt == slot.prompt
        }
        messages = [(name.partition(".")[0], None if name == slot.component else text) for name, text in texts.items()]
        messages += [("user", "(the row's input)")] * ("input" in prompt.optional_columns)
        rubrics = (text for scorer in project.scorers if scorer.calls_judge for text in scorer.templates.values())
        return Setting(tuple(messages), tuple(rubrics), prompt.holds_values(slot.component))

    def samples(self) -> Sequence[Sample]:
        project = self._project
        if project.settings.program:
            return ()
        prompt, in_val = next(iter(project.prompts.values())), {example.gist for example in project.splits["val"]}
        shown = ((example, _shown(prompt, example.inputs)) for example in project.splits["train"])
        return [Sample.of(text, it.expected, it.gist in in_val, not self._has_media) for it, text in shown]

    async def reflect(self, key: str, request: ReflectionRequest) -> Reply:
        messages = illustrated(request.messages, self._training_images)
        return await self._models.complete(key, "reflection", messages, defaults=request.params)

    @cached_property
    def _has_media(self) -> bool:
        return any(re.search(r"\{\{~? *media\b", prompt.source) for prompt in self._project.prompts.values())

    @cached_property
    def _training_images(self) -> Mapping[str, str]:
        return self._images("reflection", self._project.splits["train"])

    def _images(self, role: Role, examples: Sequence[Example]) -> dict[str, str]:
        """Those that the model in `role` is known to be able to see."""
        listed = self._project.model(role).traits.listed
        images: dict[str, str] = {}
        for example in examples if self._has_media and listed and listed.sees else ():
            with suppress(BadInput):
                images |= images_in(self._project.messages(example))
        return images

    def broken(self, finding: str, last: Outcome) -> RunFailed:
        place, choice = self._project.locate("program" if self._code.program else "scorer"), self._project.model("task")
        message = f"{finding}: {excerpt(last.error or '', 800)}"
        return RunFailed(Problem(choice.file, choice.line, message) if last.denied else Problem(*place, message))

    async def score(self, candidate: Candidate, split: Split, rows: Mapping[str, int]) -> list[Outcome]:
        prompts, examples = self._prompts(tuple(candidate.items())), self._project.splits[split]
        return [await self._score(key, prompts, examples[row], split == "train") for key, row in rows.items()]

    async def _score(self, key: str, prompts: Mapping[str, Prompt], example: Example, traced: bool) -> Outcome:
        """One metric call."""
        asked: Counter[str] = Counter()
        uses: list[_Use] = []

        async def ask(name: str, values: Mapping[str, Any], messages: Sequence[Message]) -> str:
            # Only equal requests are numbered, so a replay finds each reply in whatever order a program calls.
            request = as_text(messages)
            repeat = asked[request]
            asked[request] += 1
            reply = await self._models.complete(f"{key}/{repeat}", "task", messages, prompt=name, repeat=repeat)
            if reply.denial:
                raise _Denied(reply.denial)
            uses.append((name, values, reply))
            return reply.text

        async def call(name: str, values: Mapping[str, Any]) -> str:
            if name not in prompts:
                raise RowError(f"The program called {name!r}, but its prompts are {', '.join(prompts)}.")
            if lacking := sorted(prompts[name].required - values.keys()):
                raise RowError(f"The program called {name!r} without a value for {', '.join(lacking)}.")
            return await ask(name, values, prompts[name].render(values))

        async def ask_judge(messages: Sequence[Message]) -> Reply:
            reply = await self._models.complete(
                f"{key}/judge",
                "judge",
                illustrated(
                    [{**it, "content": masked(it["content"])} for it in messages], self._images("judge", [example])
                ),
            )
            if reply.denial:
                raise RowError(f"The judge could not grade this. {reply.denial}")
            return reply

        async def run_code(scorer: str) -> Any:
            return await self._code.scorers[scorer].score(output, example.row)

        output = ""
        try:
            if program := self._code.program:
                output = await program.run_program(example.inputs, call)
            else:
                output = await ask(next(iter(prompts)), example.inputs, self._project.messages(example, prompts))
            case = Case(output, example.expected, example.inputs, example.row, ask_judge, run_code)
            score = await weighted(self._project.scorers, case)
            outcome, remarks = Outcome(score.value, output, objectives=dict(score.objectives)), score.remarks
        except (RowError, BadInput) as error:
            cause = self._env.hide(error.problems[0].message if isinstance(error, BadInput) else str(error))
            outcome = Outcome(0.0, output, error=cause, denied=isinstance(error, _Denied))
            remarks = [Remark("prose", cause)]
        remarks = [replace(remark, text=self._env.hide(remark.text)) for remark in remarks]
        if outcome.score < self._project.threshold and any(reply.finish == "length" for *_, reply in uses):
            remarks.append(Remark("evidence", "The reply was cut off at the token limit."))
        traces = self._traces(uses, output, remarks) if traced else {}
        return replace(outcome, feedback=in_words(remarks), traces=traces)

    def _traces(self, uses: Sequence[_Use], output: str, remarks: Sequence[Remark]) -> dict[str, tuple[Trace, ...]]:
        def trace(prompt: Prompt, values: Mapping[str, Any], reply: Reply) -> Trace:
            whole = [Remark("evidence", f"The whole program then answered: {output}")] if reply.text != output else []
            said = (*whole, *remarks)
            return Trace(_shown(prompt, values), reply.text, in_words(said), reply.reasoning, said)

        # A program may make its calls side by side, and the order of their replies must not change the run.
        ordered = sorted(uses, key=lambda use: (as_text(dict(use[1])), use[2].text))
        prompts = self._project.prompts
        return {
            component: tuple(
                trace(prompts[name], values, reply) for name, values, reply in ordered if name == slot.prompt
            )
            for component, slot in self._project.slots.items()
        }


def _shown(prompt: Prompt, values: Mapping[str, Any]) -> str:
    """The values that the task model saw, for the reflection model to read."""
    used = {name: values[name] for name in prompt.variables or ["input"] if name in values} or values
    if len(used) == 1:
        return masked(as_text(*used.values()))
    return masked("\n".join(f"{name}: {as_text(value)}" for name, value in used.items()))
