"""A project, as the system that the executor runs: render, call, score."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from gepa_lsp.engine.feedback import Remark, in_words
from gepa_lsp.engine.task import Candidate, Outcome, ReflectionRequest, Sample, Setting, Split, Trace
from gepa_lsp.execution.task import System
from gepa_lsp.meaning.record import held_out_gists
from gepa_lsp.meaning.replies import task_replies
from gepa_lsp.models.base import Message, Reply, Role
from gepa_lsp.project.media import illustrated, images_in, masked, masked_messages
from gepa_lsp.project.model_checks import refused
from gepa_lsp.project.shown import Shown, Values, described, for_the_judge, note_on
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.rewrite import RewriteError, rewrite
from gepa_lsp.runs.run import Run
from gepa_lsp.scorers.base import Case, RowError
from gepa_lsp.scorers.weighted import weighted
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.problems import BadInput, Problem
from gepa_lsp.worker.code import ProjectCode
from gepa_lsp.worker.environment import Environment
from gepa_lsp.worker.models import Models, RunFailed

# A prompt's name, the values that it used and the model's reply.
_Use = tuple[str, Values, Reply]
_THIS_TEXT = "(the instruction)"


class _Denied(RowError):
    """The provider turned this row's request down."""


class ProjectSystem(System):
    trial_rows = 8

    def __init__(self, run: Run, project: Project, models: Models, code: ProjectCode, env: Environment) -> None:
        self._project, self._models, self._code, self._env = project, models, code, env
        # Twice the slots, so that they stay busy while other rows are being scored.
        self.rows_at_once = 2 * project.options().concurrency
        self._run, self._shown = run, Shown(project)
        source = run.inputs.replies_of
        self._stored = source and task_replies(Run(run.folder.parents[1] / source[0]), source[1])
        self._versions = lru_cache(maxsize=8)(lambda texts: replace(project, prompts=project.with_texts(dict(texts))))

    def size(self, split: Split) -> int:
        return len(self._project.splits[split])

    def row_key(self, split: Split, row: int) -> str:
        return self._project.splits[split][row].key

    def gists(self, *rewrites: Candidate) -> tuple[Sequence[str], Collection[str]]:
        return held_out_gists(self._run, *rewrites)

    def veto(self, candidate: Candidate) -> str | None:
        project = self._project
        try:
            prompts = project.with_texts(candidate)
        except RewriteError as error:
            return str(error)
        for name, prompt in prompts.items() if not project.command else ():
            if project.model("task", name).traits.is_surely_the_providers and (
                refusal := refused(project, name, prompt)
            ):
                return f"The rewrite would fail on every row: {refusal}"
        return None

    def constraints(self, component: str) -> str:
        slot = self._project.slots[component]
        rules = self._project.prompts[slot.prompt].constraints(slot.component)
        if (schema := self._project.output_schema(slot.prompt)) and not slot.component.startswith("schema/"):
            rules += f"\nThe model's reply has to follow this JSON Schema: {json.dumps(schema, ensure_ascii=False)}"
        return rules.strip()

    def setting(self, candidate: Candidate, component: str) -> Setting:
        project, slot = self._project, self._project.slots[component]
        prompt = project.prompts[slot.prompt]
        own = {it.component: candidate[name] for name, it in project.slots.items() if it.prompt == slot.prompt}
        texts = {name: own.get(name, text) for name, text in prompt.messages.items()}
        messages = [(name.partition(".")[0], None if name == slot.component else text) for name, text in texts.items()]
        messages += [("user", "(the row's input)")] * ("input" in prompt.optional_columns)
        if prompt.settings.tools or prompt.subject(slot.component):
            marked = {
                name: _THIS_TEXT if name == slot.component else it for name, it in own.items() if name not in texts
            }
            settings = rewrite(prompt, marked).settings
            tools, schema = [tool["function"] for tool in settings.tools], settings.output_schema
            messages += [("tools", as_text(tools))] * bool(tools)
            messages += [("the reply's JSON Schema", as_text(schema))] * slot.component.startswith("schema/")
        rubrics = (text for scorer in project.scorers if scorer.calls_judge for text in scorer.templates.values())
        holds_values, subject = prompt.holds_values(slot.component), prompt.subject(slot.component)
        return Setting(tuple(messages), tuple(rubrics), holds_values, self._notes, subject)

    def samples(self) -> Sequence[Sample]:
        project = self._project
        if project.settings.program:
            return ()
        in_val = {example.gist for example in project.splits["val"]}
        # Examples go into the first component, and have no place in a description.
        has_room = not any(project.prompt.subject(slot.component) for slot in islice(project.slots.values(), 1))
        quotable = has_room and not self._has_media and all(scorer.can_be_quoted for scorer in project.scorers)
        return [
            Sample.of(masked(described(self._shown.of_row(it))), project.model_answer(it), it.gist in in_val, quotable)
            for it in project.splits["train"]
        ]

    def only_in_validation(self) -> Collection[str]:
        splits = self._project.splits
        return {it.gist for it in splits["val"]} - {it.gist for it in splits["train"]}

    async def reflect(self, key: str, request: ReflectionRequest) -> Reply:
        messages = illustrated(request.messages, self._training_images)
        return await self._models.complete(key, "reflection", messages, defaults=request.params)

    @cached_property
    def _notes(self) -> tuple[str, ...]:
        """Never a test row's, and never with the row itself, which reflection may not see if it is in validation."""
        splits = self._project.splits
        return tuple(dict.fromkeys(filter(None, map(note_on, (*splits["val"], *splits["train"])))))

    @cached_property
    def _has_media(self) -> bool:
        turns = (turn for it in self._project.splits["train"] if it.turns_at for turn in it.inputs["history"])
        if any(isinstance(turn["content"], list) for turn in turns):
            return True
        return any(re.search(r"\{\{~? *media\b", prompt.own_source) for prompt in self._project.prompts.values())

    @cached_property
    def _training_images(self) -> Mapping[str, str]:
        return self._images("reflection", self._project.splits["train"])

    def _images(self, role: Role, examples: Sequence[Example]) -> dict[str, str]:
        """Those that the model in `role` is known to be able to see."""
        listed = self._project.model(role).traits.listed
        images: dict[str, str] = {}
        for example in examples if (self._has_media or role == "judge") and listed and listed.sees else ():
            with suppress(BadInput):
                images |= images_in(self._project.messages(example))
        return images

    def broken(self, finding: str, last: Outcome) -> RunFailed:
        project, choice = self._project, self._project.model("task")
        place = project.raised_at(last.error or "") or project.locate(
            "program" if project.settings.program else "scorer"
        )
        message = f"{finding}: {excerpt(last.error or '', 800)}"
        return RunFailed(Problem(choice.file, choice.line, message) if last.denied else Problem(*place, message))

    async def score(self, candidate: Candidate, split: Split, rows: Mapping[str, int]) -> list[Outcome]:
        version, examples = self._versions(tuple(candidate.items())), self._project.splits[split]
        return [await self._score(key, version, examples[row], split == "train") for key, row in rows.items()]

    async def _score(self, key: str, version: Project, example: Example, traced: bool) -> Outcome:
        """One metric call, for the project with a candidate's texts in it."""
        prompts = version.prompts
        asked: Counter[str] = Counter()
        uses: list[_Use] = []

        async def ask(name: str, values: Values, messages: Sequence[Message]) -> str:
            # Only equal requests are numbered, so a replay finds each reply in whatever order a program calls.
            request = as_text(messages)
            repeat = asked[request]
            asked[request] += 1
            choice = version.model("task", name)
            if self._stored is None:
                reply = await self._models.complete(f"{key}/{repeat}", "task", messages, choice=choice, repeat=repeat)
            else:
                reply = self._recall(f"{key}/{repeat}", name, messages, example)
            if reply.denial:
                raise _Denied(reply.denial)
            uses.append((name, values, reply))
            return reply.text

        async def call(name: str, values: Mapping[str, Any]) -> str:
            if name not in prompts:
                raise RowError(f"The program called {name!r}, but its prompts are {', '.join(prompts)}.")
            if lacking := sorted(prompts[name].required - values.keys()):
                raise RowError(f"The program called {name!r} without a value for {', '.join(lacking)}.")
            return await ask(name, self._shown.of_call(name, values), prompts[name].render(values))

        async def ask_judge(messages: Sequence[Message]) -> Reply:
            reply = await self._models.complete(
                f"{key}/judge",
                "judge",
                illustrated(masked_messages(messages), self._images("judge", [example])),
            )
            if reply.denial:
                raise RowError(f"The judge could not grade this. {reply.denial}")
            return reply

        async def run_code(scorer: str, answer: str) -> Any:
            return await self._code.scorers[scorer].score(answer, example.row)

        output = ""
        try:
            for scorer in self._project.scorers:
                if fault := scorer.fault_in(example.expected, example.row):
                    raise RowError(fault)
            if program := self._code.program:
                output = await program.run_program(example.inputs, call, version.template_texts)
            elif version.command:
                reply = await self._run_command(f"{key}/0", version, example)
                values = {**self._shown.of_row(example), **({"trace": reply.reasoning} if reply.reasoning else {})}
                uses, output = [(name, values, replace(reply, reasoning="")) for name in prompts], reply.text
            else:
                request = self._project.messages(example, prompts)
                output = await ask(next(iter(prompts)), self._shown.of_row(example), request)
            inputs = for_the_judge(values for _, values, _ in sorted(uses, key=_in_order))
            spoke = not version.settings.program and not uses[0][2].called
            case = Case(output, example.expected, inputs, example.row, ask_judge, run_code, spoke)
            score = await weighted(self._project.scorers, case)
            outcome, remarks = Outcome(score.value, output, objectives=dict(score.objectives)), score.remarks
        except (RowError, BadInput) as error:
            cause = self._env.hide(error.problems[0].message if isinstance(error, BadInput) else str(error))
            outcome = Outcome(0.0, output, error=cause, denied=isinstance(error, _Denied))
            remarks = [Remark("prose", cause)]
        remarks = [replace(remark, text=self._env.hide(remark.text)) for remark in remarks]
        if outcome.score < self._project.threshold and any(reply.finish == "length" for *_, reply in uses):
            remarks.append(Remark("evidence", "The reply was cut off at the token limit."))
        noted = [Remark("prose", f"The user's note on this row: {note}")] if (note := note_on(example)) else []
        traces = self._traces(sorted(uses, key=_in_order), output, [*remarks, *noted]) if traced else {}
        return replace(outcome, feedback=in_words(remarks), traces=traces)

    async def _run_command(self, key: str, version: Project, example: Example) -> Reply:
        if self._stored is not None:
            return self._recall(key, version.name, [], example)
        given = {"example": dict(example.inputs), "texts": version.template_texts}
        reply = await self._models.stand_in(key, self._code.command_request(given), lambda: self._run_hidden(given))
        if reply.denial:
            raise RowError(reply.denial)
        return reply

    async def _run_hidden(self, given: Mapping[str, Any]) -> Reply:
        """An application may log its key, which must reach neither the journal nor a model."""
        reply, hide = await self._code.run_command(given), self._env.hide
        return replace(reply, text=hide(reply.text), reasoning=hide(reply.reasoning), reason=hide(reply.reason))

    def _recall(self, key: str, name: str, messages: Sequence[Message], example: Example) -> Reply:
        stored, choice = (self._stored or {}).get(example.key, ()), self._project.model("task", name)
        if reply := self._models.recall(key, choice, messages, stored, lone=not self._code.program):
            return reply
        raise RowError(f"The program now asks {name!r} something else, so there is no stored reply to score.")

    def _traces(self, uses: Sequence[_Use], output: str, remarks: Sequence[Remark]) -> dict[str, tuple[Trace, ...]]:
        def trace(values: Values, reply: Reply) -> Trace:
            whole = [Remark("evidence", f"The whole program then answered: {output}")] if reply.text != output else []
            said = (*whole, *remarks)
            return Trace(masked(described(values)), reply.text, in_words(said), reply.reasoning, said)

        return {
            component: tuple(trace(values, reply) for name, values, reply in uses if name == slot.prompt)
            for component, slot in self._project.slots.items()
        }


def _in_order(use: _Use) -> tuple[str, str]:
    """A program may make its calls side by side, and the order of their replies must not change the run."""
    return as_text(dict(use[1])), use[2].text
