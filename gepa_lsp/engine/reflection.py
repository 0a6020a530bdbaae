"""From a candidate and its traces to a proposal. It emits nothing, so several may run side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from gepa_lsp.engine import requests, rules
from gepa_lsp.engine.briefing import Briefing
from gepa_lsp.engine.events import Lesson
from gepa_lsp.engine.guards import Guards
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.quoting import Quoter, in_turn
from gepa_lsp.engine.replies import Malformed, Unusable, new_text
from gepa_lsp.engine.requests import Subject
from gepa_lsp.engine.task import Candidate, Outcome, ReflectionReply, ReflectionRequest, Sample, Task, Trace
from gepa_lsp.engine.together import together

# In characters: all the rows of a digest, which makes about 15,000 tokens, and one input or answer.
_DIGEST_SIZE = 60_000
_DIGEST_FIELD = 2000
# More traces than this, about 30,000 tokens, are cut even if they fit, since one such call could cost dollars.
_TRACES_SIZE = 120_000


@dataclass(frozen=True, slots=True)
class Proposal:
    """`fault` says why no reply was usable. `texts` is then empty, or new only in its examples.

    `cuts` say how traces were shortened.
    """

    texts: Candidate
    fault: str = ""
    lessons: tuple[Lesson, ...] = ()
    cuts: tuple[str, ...] = ()
    # How many replies had to be asked for again.
    repairs: int = 0


class Reflector:
    def __init__(self, task: Task, options: Options, guards: Guards, quoter: Quoter) -> None:
        self._task, self._options, self._guards, self._quoter = task, options, guards, quoter

    async def mutate(
        self, key: str, parent: Candidate, components: Sequence[str], shown: Mapping[int, Outcome], briefing: Briefing
    ) -> Proposal:
        """Rewrite each of `components` from the training rows `shown`, and quote the rows of the briefing."""
        if not components:
            return Proposal({}, "The minibatch left no trace of any component, so there was nothing to reflect on.")
        parts = await together(self._rewrite(f"{key}/{name}", parent, name, shown, briefing) for name in components)
        changed = {name: text for part in parts for name, text in part.texts.items()}
        # New examples are worth a try even if the rewrite came to nothing.
        child = self._quoter.join({**parent, **changed}, briefing.quoting)
        return Proposal(
            child if changed or child != parent else {},
            "" if changed else parts[0].fault,
            tuple(dict.fromkeys(lesson for part in parts for lesson in part.lessons)),
            tuple(cut for part in parts for cut in part.cuts),
            max(part.repairs for part in parts),
        )

    @property
    def can_digest(self) -> bool:
        """The user's own request, or a model too small to rewrite, has no place for one."""
        plain = self._options.reflection_style == "rewrite" and self._options.reflection_prompt_template is None
        return plain and any(sample.readable for sample in self._task.samples())

    async def digest(self, key: str, seed: Candidate, quoting: Sequence[int]) -> Proposal:
        """Rewrite the first component from as many labelled rows as fit, none of which has been run."""
        name, size = self._quoter.component, _DIGEST_SIZE
        subject = self._subject(seed, name, quoting)
        while True:
            samples = _fitting(self._task.samples(), size)
            request = requests.digest_request(subject, samples, min(size, _DIGEST_FIELD))
            reply = await self._task.reflect(_request(f"{key}/{size}", request))
            if reply.finish != "too_long" or size < _DIGEST_FIELD:
                break
            size = min(size, len(request)) // 2
        proposal = await self._read(key, seed, name, subject, request, reply)
        child = self._quoter.join({**seed, **proposal.texts}, quoting)
        return replace(proposal, texts=child if child != seed else {})

    async def shorten(self, key: str, parent: Candidate, name: str, limit: int, briefing: Briefing) -> Proposal:
        """Rewrite one component in at most `limit` characters."""
        subject = replace(self._subject(parent, name, ()), text=parent[name])
        request = requests.shorten_request(subject, limit, briefing)

        def too_long(text: str) -> str | None:
            # Models cannot count characters, so coming near the limit is enough.
            near = min(1.15 * limit, 0.95 * len(parent[name]))
            return f"It has {len(text):,} characters, and the limit is {limit:,}." if len(text) > near else None

        reply = await self._task.reflect(_request(key, request))
        proposal = await self._read(key, parent, name, subject, request, reply, too_long)
        return replace(proposal, texts={**parent, **proposal.texts} if proposal.texts else {})

    async def combine(self, key: str, component: str, first: str, second: str) -> Proposal:
        (one, quoted), (other, _) = (self._quoter.split(component, text) for text in (first, second))
        subject = self._subject({component: first}, component, quoted)
        request = requests.combine_request(one, other, subject.guidance)
        reply = await self._task.reflect(_request(key, request))
        proposal = await self._read(key, {component: first}, component, subject, request, reply)
        return replace(proposal, texts=self._quoter.join(proposal.texts, quoted)) if proposal.texts else proposal

    async def _rewrite(
        self, key: str, parent: Candidate, name: str, shown: Mapping[int, Outcome], briefing: Briefing
    ) -> Proposal:
        uses = [(row, _explained(trace, shown[row])) for row in shown for trace in shown[row].traces.get(name, ())]
        uses.sort(key=lambda use: use[0] in briefing.stale)
        if in_rules := self._options.reflection_style == "rules":
            uses = [use for use in uses if shown[use[0]].score < self._options.perfect_score] or uses
        subject, fresh = (
            self._subject(parent, name, briefing.quoting),
            sum(row not in briefing.stale for row, _ in uses),
        )
        whole = traces = [trace for _, trace in uses]
        cuts: tuple[str, ...] = ()
        for attempt in count(1):
            asked = self._requests(f"{key}/{attempt}", name, subject, traces, fresh, briefing)
            shorter = requests.shortened(whole, attempt)
            if _size(traces) <= _TRACES_SIZE or in_rules or not shorter:
                replies = await together(map(self._task.reflect, asked))
                if all(reply.finish != "too_long" for reply in replies) or not shorter:
                    break
            traces, briefing = shorter, replace(briefing, attempts=())
            cuts = (
                f"The traces for {name} were too long for a reflection, so they were cut from "
                f"{_size(whole):,} to {_size(traces):,} characters ({len(traces)} of {len(whole)} shown).",
            )
        if not in_rules:
            proposal = await self._read(key, parent, name, subject, asked[0].messages[0]["content"], replies[0])
        elif revised := rules.revised(subject.text, replies):
            proposal = Proposal({name: revised})
        else:
            proposal = Proposal({}, "The replies held no new rule.")
        lessons = tuple(Lesson(row, trace.feedback) for (row, _), trace in zip(uses, traces, strict=False))
        return replace(proposal, lessons=lessons, cuts=cuts)

    def _requests(
        self, key: str, name: str, subject: Subject, traces: Sequence[Trace], fresh: int, briefing: Briefing
    ) -> list[ReflectionRequest]:
        if self._options.reflection_style == "rules":
            # The guards speak of a whole new text, and a small model would only parrot them.
            return rules.requests(key, subject.text, traces, self._guards.aims)
        template = self._options.reflection_prompt_template
        if isinstance(template, Mapping):
            template = template.get(name)
        return [_request(key, requests.rewrite_request(subject, traces, fresh, briefing, template))]

    async def _read(
        self,
        key: str,
        parent: Candidate,
        name: str,
        subject: Subject,
        request: str,
        reply: ReflectionReply,
        check: Callable[[str], str | None] = lambda text: None,
    ) -> Proposal:
        """The new text of one component. A reply that is malformed or breaks a guard gets one turn to mend itself."""
        first = Proposal({})
        try:
            first = Proposal({name: (text := new_text(reply, subject.text))})
            if not (fault := self._guards.breach({**parent, name: text}) or check(text)):
                return first
        except Malformed as error:
            fault = str(error)
        except Unusable as error:
            return Proposal({}, str(error))
        again = await self._task.reflect(_request(f"{key}/repair", requests.repair_request(request, reply.text, fault)))
        try:
            text = new_text(again, subject.text)
        except Unusable:
            return Proposal(first.texts, "" if first.texts else fault, repairs=1)
        # A first reply that only fails `check` is still worth more than one that breaks a guard.
        spoilt = first.texts and self._guards.breach({**parent, name: text})
        usable = spoilt and not self._guards.breach({**parent, **first.texts})
        return Proposal(first.texts if usable else {name: text}, repairs=1)

    def _subject(self, parent: Candidate, name: str, quoting: Sequence[int]) -> Subject:
        examples = self._quoter.block(quoting) if name == self._quoter.component else ""
        text = self._quoter.split(name, parent[name])[0]
        return Subject(text, self._task.setting(parent, name), examples, self._guards.guidance(name))


def _fitting(samples: Sequence[Sample], size: int) -> list[Sample]:
    """Taken from each kind of answer in turn, and then grouped by it."""
    taken: list[Sample] = []
    for sample in (samples[row] for row in in_turn({row: it for row, it in enumerate(samples) if it.readable})):
        size -= sum(min(len(text), _DIGEST_FIELD) + 15 for text in (sample.input, sample.answer))
        if size < 0 and taken:
            break
        taken.append(sample)
    return sorted(taken, key=lambda sample: sample.labels)


def _request(key: str, content: str) -> ReflectionRequest:
    return ReflectionRequest(key, ({"role": "user", "content": content},))


def _explained(trace: Trace, outcome: Outcome) -> Trace:
    """With the row's error, or with its score if the scorer wrote nothing."""
    if outcome.error is not None and outcome.error not in trace.feedback:
        return replace(trace, feedback=f"{trace.feedback}\nError: {outcome.error}".strip())
    return trace if trace.feedback else replace(trace, feedback=f"The score was {outcome.score:g}.")


def _size(traces: Sequence[Trace]) -> int:
    return sum(len(text) for trace in traces for text in trace.texts)
