"""A project, as the task that the engine optimizes."""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gepa_lsp.engine.task import Candidate, Outcome, ReflectionReply, ReflectionRequest, Split, Trace, candidate_id
from gepa_lsp.models.base import Message, Reply
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.runs.events import Scored
from gepa_lsp.runs.recorder import Recorder
from gepa_lsp.scorers.base import Case, RowError, Scorer
from gepa_lsp.scorers.usercode import UserCode
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.worker.calls import Calls, RunFailed
from gepa_lsp.worker.environment import Environment

# Until some row has a score, only this many are tried: if all of them fail, so would the rest.
_TRIAL_ROWS = 8


class ProjectTask:
    def __init__(
        self,
        project: Project,
        calls: Calls,
        recorder: Recorder,
        env: Environment,
        scorer: Scorer,
        program: UserCode | None,
    ) -> None:
        self._project, self._calls, self._recorder, self._env = project, calls, recorder, env
        self._scorer, self._program = scorer, program
        self._proven = asyncio.Event()
        if recorder.state.metric_calls:
            self._proven.set()

    def size(self, split: Split) -> int:
        return len(self._project.splits[split])

    def veto(self, candidate: Candidate) -> str | None:
        try:
            self._project.with_texts(candidate)
        except RewriteError as error:
            return str(error)
        return None

    def constraints(self, component: str) -> str:
        slot = self._project.slots[component]
        rules = self._project.prompts[slot.prompt].constraints(slot.component)
        if schema := self._project.output_schema(slot.prompt):
            rules += f"\nThe model's reply has to follow this JSON Schema: {json.dumps(schema, ensure_ascii=False)}"
        return rules.strip()

    def cost(self, reflection_only: bool = False) -> float:
        if self._recorder.replaying:
            return 0.0
        usage = self._recorder.state.usage
        return sum(used.priced for role, used in usage.items() if role == "reflection" or not reflection_only)

    async def reflect(self, request: ReflectionRequest) -> ReflectionReply:
        key = f"reflect/{request.key}"
        reply = await self._calls.complete(key, "reflection", request.messages, defaults=request.params)
        return ReflectionReply(reply.text, reply.finish)

    async def evaluate(self, candidate: Candidate, split: Split, rows: Sequence[int]) -> Sequence[Outcome]:
        held = self._recorder.state.scored(candidate, split)
        missing = [row for row in dict.fromkeys(rows) if row not in held]
        if missing:
            await self._score_rows(candidate, split, missing)
        scored = self._recorder.state.scored(candidate, split)
        return [scored[row].outcome for row in rows]

    async def _score_rows(self, candidate: Candidate, split: Split, rows: Sequence[int]) -> None:
        name, prompts = candidate_id(candidate), self._project.with_texts(candidate)
        queue = iter(enumerate(rows))
        trial, failed = min(len(rows), _TRIAL_ROWS), 0

        async def work() -> None:
            nonlocal failed
            for position, row in queue:
                if position >= trial:
                    await self._proven.wait()
                example = self._project.splits[split][row]
                outcome = await self._score(f"{name}/{split}/{row}", prompts, example, traced=split == "train")
                if outcome.error is None:
                    self._proven.set()
                elif self._proven.is_set():
                    await self._check_scoring()
                else:
                    failed += 1
                    if failed == trial:
                        raise self._broken(f"None of the first {trial} rows could be scored", outcome.error)
                    # Kept out of the journal until then, so that a resume scores these rows afresh.
                    await self._proven.wait()
                self._recorder.emit(Scored(name, split, row, example.key, outcome))

        # Twice the slots, so that they stay busy while other rows are being scored.
        width = max(2 * self._project.options().concurrency, trial)
        async with asyncio.TaskGroup() as group:
            for _ in range(min(width, len(rows))):
                group.create_task(work())

    async def _check_scoring(self) -> None:
        """An error is its row's own only if a row that had a score still gets one, from its stored replies."""
        project, state = self._project, self._recorder.state
        earlier = (scored for split in project.splits for scored in state.scored(project.seed, split).values())
        if known := next((scored for scored in earlier if scored.outcome.error is None), None):
            key, example = f"{known.candidate}/{known.split}/{known.row}", project.splits[known.split][known.row]
            outcome = await self._score(key, project.with_texts(project.seed), example, traced=False)
            if outcome.error is not None:
                raise self._broken("Scoring now fails even on a row that it worked on before", outcome.error)

    def _broken(self, finding: str, error: str) -> RunFailed:
        place = self._project.locate("program" if self._program else "scorer")
        return RunFailed(Problem(*place, f"{finding}: {excerpt(error, 500)}"))

    async def _score(self, key: str, prompts: Mapping[str, Prompt], example: Example, traced: bool) -> Outcome:
        """One metric call."""
        asked: Counter[str] = Counter()
        uses: list[tuple[str, Mapping[str, Any], Reply]] = []

        async def ask(name: str, values: Mapping[str, Any], messages: Sequence[Message]) -> str:
            # Only equal requests are numbered, so a replay finds each reply in whatever order a program calls.
            request = as_text(messages)
            asked[request] += 1
            reply = await self._calls.complete(f"{key}/{asked[request] - 1}", "task", messages, prompt=name)
            if reply.finish == "too_long" and prompts[name].source != self._project.prompts[name].source:
                raise RowError("The rewrite makes this row's request too long for the model's context.")
            uses.append((name, values, _fitted(reply, example)))
            return reply.text

        async def call(name: str, values: Mapping[str, Any]) -> str:
            if name not in prompts:
                raise RowError(f"The program called {name!r}, but its prompts are {', '.join(prompts)}.")
            if lacking := sorted(prompts[name].required - values.keys()):
                raise RowError(f"The program called {name!r} without a value for {', '.join(lacking)}.")
            return await ask(name, values, prompts[name].render(values))

        async def ask_judge(messages: Sequence[Message]) -> Reply:
            return _fitted(await self._calls.complete(f"{key}/judge", "judge", messages), example)

        output = ""
        try:
            if self._program:
                output = await self._program.run_program(example.inputs, call)
            else:
                output = await ask(next(iter(prompts)), example.inputs, self._project.messages(example, prompts))
            score = await self._scorer(Case(output, example.expected, example.inputs, example.row, ask_judge))
            outcome = Outcome(score.value, output, self._env.hide(score.feedback), dict(score.objectives))
        except (RowError, BadInput) as error:
            cause = self._env.hide(error.problems[0].message if isinstance(error, BadInput) else str(error))
            outcome = Outcome(0.0, output, cause, error=cause)
        if outcome.score < self._project.threshold and any(reply.finish == "length" for *_, reply in uses):
            outcome = replace(outcome, feedback=f"{outcome.feedback}\nThe reply was cut off at the token limit.")
        return replace(outcome, traces=self._traces(uses, outcome)) if traced else outcome

    def _traces(
        self, uses: Sequence[tuple[str, Mapping[str, Any], Reply]], outcome: Outcome
    ) -> dict[str, tuple[Trace, ...]]:
        def trace(prompt: Prompt, values: Mapping[str, Any], reply: Reply) -> Trace:
            feedback = outcome.feedback
            if reply.text != outcome.output:
                feedback = f"The whole program then answered: {outcome.output}\n{feedback}"
            return Trace(_shown(prompt, values), reply.text, feedback, reply.reasoning)

        # A program may make its calls side by side, and the order of their replies must not change the run.
        ordered = sorted(uses, key=lambda use: (as_text(dict(use[1])), use[2].text))
        prompts = self._project.prompts
        return {
            component: tuple(
                trace(prompts[name], values, reply) for name, values, reply in ordered if name == slot.prompt
            )
            for component, slot in self._project.slots.items()
        }


def _fitted(reply: Reply, example: Example) -> Reply:
    if reply.finish == "too_long":
        message = "The request for this row does not fit the model's context. Shorten it, or choose a larger model."
        raise RunFailed(Problem(example.file, example.line, message))
    return reply


def _shown(prompt: Prompt, values: Mapping[str, Any]) -> str:
    """The values that the task model saw, for the reflection model to read."""
    used = {name: values[name] for name in prompt.variables or ["input"] if name in values} or values
    if len(used) == 1:
        return as_text(*used.values())
    return "\n".join(f"{name}: {as_text(value)}" for name, value in used.items())
