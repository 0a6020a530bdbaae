"""From a candidate and its traces to a proposal. It emits nothing, so several may run side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from gepa_lsp.engine import rules
from gepa_lsp.engine.events import Lesson
from gepa_lsp.engine.guards import Guards
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.replies import Unusable, new_text
from gepa_lsp.engine.requests import combine_request, rewrite_request, shortened
from gepa_lsp.engine.task import Candidate, Outcome, ReflectionReply, ReflectionRequest, Task, Trace
from gepa_lsp.engine.together import together


@dataclass(frozen=True, slots=True)
class Proposal:
    """`texts` is empty if no reply was usable, and `fault` then says why. `cuts` say how traces were shortened."""

    texts: Candidate
    fault: str = ""
    lessons: tuple[Lesson, ...] = ()
    cuts: tuple[str, ...] = ()


class Reflector:
    def __init__(self, task: Task, options: Options, guards: Guards) -> None:
        self._task, self._options, self._guards = task, options, guards

    async def mutate(
        self, key: str, parent: Candidate, components: Sequence[str], shown: Mapping[int, Outcome]
    ) -> Proposal:
        """Rewrite each of `components` from the training rows `shown`."""
        if not components:
            return Proposal({}, "The minibatch left no trace of any component, so there was nothing to reflect on.")
        parts = await together(self._rewrite(f"{key}/{name}", name, parent[name], shown) for name in components)
        changed = {name: text for part in parts for name, text in part.texts.items()}
        return Proposal(
            {**parent, **changed} if changed else {},
            "" if changed else parts[0].fault,
            tuple(dict.fromkeys(lesson for part in parts for lesson in part.lessons)),
            tuple(cut for part in parts for cut in part.cuts),
        )

    async def combine(self, key: str, component: str, first: str, second: str) -> Proposal:
        request = _request(key, combine_request(first, second, self._guards.guidance(component)))
        try:
            return Proposal({component: new_text(await self._task.reflect(request), first)})
        except Unusable as error:
            return Proposal({}, str(error))

    async def _rewrite(self, key: str, name: str, text: str, shown: Mapping[int, Outcome]) -> Proposal:
        uses = [(row, _explained(trace, shown[row])) for row in shown for trace in shown[row].traces.get(name, ())]
        if self._options.reflection_style == "rules":
            uses = [use for use in uses if shown[use[0]].score < self._options.perfect_score] or uses
        whole = traces = [trace for _, trace in uses]
        cuts: tuple[str, ...] = ()
        for attempt in count(1):
            requests = self._requests(f"{key}/{attempt}", name, text, traces)
            replies = await together(map(self._task.reflect, requests))
            if all(reply.finish != "too_long" for reply in replies) or not (shorter := shortened(whole, attempt)):
                break
            traces = shorter
            cuts = (
                f"The traces for {name} did not fit the reflection model's context, so they were cut from "
                f"{_size(whole):,} to {_size(traces):,} characters ({len(traces)} of {len(whole)} shown).",
            )
        lessons = tuple(Lesson(row, trace.feedback) for (row, _), trace in zip(uses, traces, strict=False))
        try:
            return Proposal({name: self._revised(text, replies)}, "", lessons, cuts)
        except Unusable as error:
            return Proposal({}, str(error), lessons, cuts)

    def _requests(self, key: str, name: str, text: str, traces: Sequence[Trace]) -> list[ReflectionRequest]:
        if self._options.reflection_style == "rules":
            # The guards speak of a whole new text, and a small model would only parrot them.
            return rules.requests(key, text, traces, self._guards.aims)
        template = self._options.reflection_prompt_template
        if isinstance(template, Mapping):
            template = template.get(name)
        return [_request(key, rewrite_request(text, traces, self._guards.guidance(name), template))]

    def _revised(self, text: str, replies: Sequence[ReflectionReply]) -> str:
        if self._options.reflection_style == "rewrite":
            return new_text(replies[0], text)
        if revised := rules.revised(text, replies):
            return revised
        raise Unusable("The replies held no new rule.")


def _request(key: str, content: str) -> ReflectionRequest:
    return ReflectionRequest(key, ({"role": "user", "content": content},))


def _explained(trace: Trace, outcome: Outcome) -> Trace:
    """With the row's error, or with its score if the scorer wrote nothing."""
    if outcome.error is not None and outcome.error not in trace.feedback:
        return replace(trace, feedback=f"{trace.feedback}\nError: {outcome.error}".strip())
    return trace if trace.feedback else replace(trace, feedback=f"The score was {outcome.score:g}.")


def _size(traces: Sequence[Trace]) -> int:
    return sum(len(text) for trace in traces for text in trace.texts)
