"""A task whose scores and replies a test dictates."""

import asyncio
import re
from dataclasses import replace
from random import Random

from gepa_lsp.engine.events import Accepted, Rejected, Stopped
from gepa_lsp.engine.options import Options
from gepa_lsp.engine.past import Past
from gepa_lsp.engine.search import search
from gepa_lsp.engine.task import Outcome, ReflectionReply, Setting, Trace

SEED = {"system": "seed"}
NOTHING = Past()


def fenced(text):
    return f"```\n{text}\n```"


def current_text(request):
    return re.search(r"(`{3,})\n(.*?)\n\1", request, re.DOTALL)[2]


def longer(request):
    """A reflection model that adds one mark to the text."""
    return fenced(current_text(request) + "+")


def by_marks(texts, split, row):
    """Each mark is a step towards a perfect score, which is never reached."""
    return 1 - 1 / (1 + "".join(texts.values()).count("+"))


def in_turn(*texts):
    """A reflection model that proposes these texts, and then nothing."""
    replies = iter(texts)
    return lambda request: fenced(next(replies, ""))


def by_table(**table):
    """Validation scores by text. In training, each text beats the ones listed before it."""

    def score(texts, split, row):
        text = texts["system"]
        return list(table).index(text) / len(table) if split == "train" else table[text][row]

    return score


class Toy:
    """`score` may return an `Outcome`, and `reply` a `ReflectionReply`. `jitter` seeds the order of replies."""

    def __init__(self, score=by_marks, reply=longer, *, train=6, val=5, jitter=None, limit=lambda *_: None):
        self.score, self.reply, self.limit = score, reply, limit
        self.sizes = {"train": train, "val": val}
        self.calls, self.requests, self.events = [], [], []
        self._jitter = None if jitter is None else Random(jitter)

    def size(self, split):
        return self.sizes[split]

    async def evaluate(self, candidate, split, rows):
        self.calls += [(tuple(candidate.values()), split, row) for row in rows]
        await self._dawdle()
        return [self._outcome(candidate, split, row) for row in rows]

    async def reflect(self, request):
        self.requests.append(request.messages[-1]["content"])
        reply = self.reply(self.requests[-1])
        await self._dawdle()
        return reply if isinstance(reply, ReflectionReply) else ReflectionReply(reply)

    def veto(self, candidate):
        return None

    def constraints(self, component):
        return ""

    def setting(self, candidate, component):
        return Setting()

    def samples(self):
        return ()

    def halt(self, calls):
        return self.limit(self, calls)

    def run(self, texts=SEED, **options):
        asyncio.run(self.search(texts, **options))
        return self

    async def search(self, texts=SEED, past=NOTHING, stop_callbacks=(), **options):
        options = Options.of({"max_metric_calls": 100, **options, "keep": list(options.get("keep", ()))})
        await search(texts, self, options, self.events.append, past, stop_callbacks)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def pool(self):
        return self.seen(Accepted)

    @property
    def rejected(self):
        return self.seen(Rejected)

    @property
    def stopped(self):
        return self.seen(Stopped)[-1]

    def _outcome(self, candidate, split, row):
        outcome = self.score(candidate, split, row)
        if not isinstance(outcome, Outcome):
            outcome = Outcome(float(outcome))
        trace = Trace(f"{split} input {row}", f"output {row}", f"feedback {row}")
        return replace(outcome, traces=outcome.traces or dict.fromkeys(candidate, (trace,)))

    async def _dawdle(self):
        for _ in range(self._jitter.randrange(12) if self._jitter else 0):
            await asyncio.sleep(0)
