"""What a run will cost: a range from assumptions at first, and from its own replies once it has some."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from gepa_lsp.models.base import Role
from gepa_lsp.models.providers import tokens_in
from gepa_lsp.project.roles import ModelChoice
from gepa_lsp.project.snapshot import Project
from gepa_lsp.runs.events import REACH, Called, Event, owner_of


class Range(NamedTuple):
    low: float
    likely: float
    high: float

    @classmethod
    def of(cls, value: float, low: float = 1, high: float = 1) -> "Range":
        """From `low` times the value to `high` times it."""
        return cls(low * value, value, high * value)

    def plus(self, *others: "Range") -> "Range":
        return Range(*map(sum, zip(self, *others, strict=True)))

    def times(self, other: "Range") -> "Range":
        return Range(*(mine * its for mine, its in zip(self, other, strict=True)))


NONE = Range.of(0)
_SAMPLE_ROWS = 50
# The rest are assumptions, in tokens. A reply with no reference to go by:
_REPLY = Range(1, 200, 1000)
# What rewrites add to a prompt, and our own words in a request to a judge or for a rewrite:
_GROWTH = Range(0, 300, 1500)
_OUR_WORDS = Range(100, 200, 400)
# The reasoning before one answer, by effort. A rewrite takes more.
_REASONING = {"none": NONE, "minimal": Range(0, 20, 300), "low": Range(0, 150, 1000), "medium": Range(0, 500, 3000)}
_HIGH_REASONING = Range(0, 2000, 12000)
_FOR_A_REWRITE = Range(0, 5, 3)


@dataclass(frozen=True)
class Work:
    """Metric calls and reflections, and the training rows that a reflection reads."""

    metric_calls: Range
    reflections: Range = NONE
    shown: int = 0


class Estimate:
    def __init__(self, project: Project, choices: Mapping[tuple[Role, str | None], ModelChoice]) -> None:
        self._project, self._choices = project, choices
        sample = [example for rows in project.splits.values() for example in rows[:_SAMPLE_ROWS]]
        self._row = Range.of(_mean(example.inputs for example in sample), 0.5, 1.5)
        reference = _mean(example.expected for example in sample if example.expected is not None)
        # A prompt that has yet to ask for a short answer gets a long one.
        self._reply = Range(reference / 4, reference, max(3 * reference, 300)) if reference else _REPLY
        self.spent = 0.0
        # For each role, what its calls would cost afresh, by the metric call or reflection that they belong to.
        self._prices: defaultdict[Role, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))

    def note(self, event: Event) -> None:
        if isinstance(event, Called) and event.reply.cost is not None:
            self.spent += 0.0 if event.cached else event.reply.cost
            if event.key != REACH and not event.reply.denial:
                self._prices[event.role][owner_of(event.key)] += event.reply.cost

    def replies(self, role: Role) -> int:
        return len(self._prices[role])

    def cost(self, work: Work) -> Range | None:
        """Of the run so far and of `work`. None if a model has no known price."""
        total, growth = Range.of(self.spent), _GROWTH if work.reflections.high else NONE
        for role in dict.fromkeys(role for role, _ in self._choices):
            if (price := self._measured(role, growth) or self._assumed(role, growth, work.shown)) is None:
                return None
            total = total.plus(price.times(work.reflections if role == "reflection" else work.metric_calls))
        return total

    def _measured(self, role: Role, growth: Range) -> Range | None:
        if not self._prices[role]:
            return None
        price = Range.of(fmean(self._prices[role].values()), 0.25, 2 if role == "reflection" or growth.high else 1.5)
        for (other, _), choice in self._choices.items():
            if other == role != "judge":
                price = price.plus(_price(choice, growth, growth if role == "reflection" else NONE) or NONE)
        return price

    def _assumed(self, role: Role, growth: Range, shown: int) -> Range | None:
        prompts, row, reply, total = self._project.prompts, self._row, self._reply, NONE
        for (other, name), choice in self._choices.items():
            if other != role:
                continue
            texts = [[*prompt.messages.values()] for key, prompt in prompts.items() if name in (key, None)]
            prompt = Range.of(tokens_in(texts), 0.5, 1.5).plus(growth)
            reasoning = _REASONING.get(choice.traits.effort, _HIGH_REASONING)
            if role == "task":
                schema = Range.of(tokens_in([choice.params.get(it, "") for it in ("response_format", "tools")]), 0, 4)
                sent, received = prompt.plus(row, schema), reply.plus(reasoning)
            elif role == "judge":
                rubrics = Range.of(tokens_in([it.templates for it in self._project.scorers if it.calls_judge]), 0.5, 2)
                sent, received = _OUR_WORDS.plus(rubrics, row, reply, reply), _REPLY.plus(reasoning)
            else:
                examples = row.plus(reply, reply, Range.of(50)).times(Range.of(shown))
                sent, received = _OUR_WORDS.plus(prompt, examples), prompt.plus(reasoning.times(_FOR_A_REWRITE))
            if isinstance(limit := choice.params.get("max_tokens"), int):
                received = Range(*(min(size, limit) for size in received))
            if (price := _price(choice, sent, received)) is None:
                return None
            judges = sum(it.calls_judge for it in self._project.scorers)
            total = total.plus(price.times(Range.of(judges if role == "judge" else 1)))
        return total


def _price(choice: ModelChoice, sent: Range, received: Range) -> Range | None:
    listed = choice.traits.listed
    if listed is None or listed.reading is None:
        return None
    # At best the provider's prompt cache holds what is sent.
    reading = Range(listed.cached_reading or listed.reading, listed.reading, listed.reading)
    return sent.times(reading).plus(received.times(Range.of(listed.writing)))


def _mean(values: Iterable[object]) -> float:
    return fmean([*map(tokens_in, values)] or [0])
