"""Generates the replies to a batch of requests.

A batch is packed into one sequence: the tokens that its requests share, once, and then each request's own. A mask
lets a token see only the shared ones and its own request's. So nothing is padded and the shared cache is not copied.
"""

import inspect
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from gepa_lsp.models.base import Reply
from gepa_lsp.models.packing import pack
from gepa_lsp.text.plain import split_reasoning

_SHARED = -1
# Parents, their children and the reflection request take turns.
_PREFIXES_KEPT = 8
_MOST_JOBS = 32
# Attention over a packed batch grows with the square of this.
_MOST_OWN_TOKENS = 2048


@dataclass(eq=False, slots=True)
class Job:
    """Jobs of one `family` start alike. `reply` stays pending while the job runs, so that it can be cancelled."""

    tokens: list[int]
    family: str
    max_tokens: int
    stop: Sequence[str]
    temperature: float
    top_k: int | None
    top_p: float
    random: torch.Generator
    began: float = 0.0
    written: list[int] = field(default_factory=list)
    reply: Future[Reply] = field(default_factory=Future)


class Decoder:
    """Not for use by two threads at once."""

    def __init__(self, tokenizer: Any, network: Any) -> None:
        self._tokenizer, self._network = tokenizer, network
        ends = network.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._prefixes: deque[tuple[list[int], DynamicCache]] = deque(maxlen=_PREFIXES_KEPT)
        # Sliding windows and recurrent layers depend on where a token really is, so those models run jobs singly.
        self._packs = {"position_ids", "logits_to_keep"} <= inspect.signature(
            network.forward
        ).parameters.keys() and all(type(layer) is DynamicLayer for layer in DynamicCache(config=network.config).layers)
        if self._packs:
            pack(network)

    def batch(self, waiting: Sequence[Job]) -> list[Job]:
        """The first job, and as many of its family as run well with it."""
        jobs = [job for job in waiting if job.family == waiting[0].family][: _MOST_JOBS if self._packs else 1]
        shared = _shared_length([job.tokens for job in jobs])
        while len(jobs) > 1 and sum(len(job.tokens) - shared for job in jobs) > _MOST_OWN_TOKENS:
            jobs.pop()
        return jobs

    @torch.inference_mode()
    def run(self, jobs: Sequence[Job]) -> None:
        """Resolves each job's reply as soon as it is complete."""
        shared = _shared_length([job.tokens[:-1] for job in jobs]) if self._packs else 0
        cache = self._cache_for(jobs[0].tokens[:shared])
        owners = [_SHARED] * shared
        unread = {owner: job.tokens[shared:] for owner, job in enumerate(jobs)}
        while unread := {owner: tokens for owner, tokens in unread.items() if not jobs[owner].reply.done()}:
            positions: list[int] = []
            lasts = []
            for owner, tokens in unread.items():
                end = len(jobs[owner].tokens) + len(jobs[owner].written)
                positions += range(end - len(tokens), end)
                lasts.append(len(positions) - 1)
                owners += [owner] * len(tokens)
            packing = self._packing(owners, positions, lasts) if len(jobs) > 1 else {"logits_to_keep": 1}
            logits = self._read([token for tokens in unread.values() for token in tokens], cache, **packing)
            for owner, row in zip(list(unread), logits[-len(unread) :], strict=True):
                unread[owner] = [self._write(jobs[owner], row)]

    def _read(self, tokens: list[int], cache: DynamicCache, **options: Any) -> torch.Tensor:
        ids = torch.tensor([tokens], device=self._network.device)
        logits: torch.Tensor = self._network(ids, cache=cache, use_cache=True, **options).logits[0]
        return logits.float().cpu()

    def _packing(self, owners: list[int], positions: list[int], lasts: list[int]) -> dict[str, torch.Tensor]:
        new, everyone = len(positions), torch.tensor(owners)
        visible = ((everyone == _SHARED) | (everyone == everyone[-new:, None])).tril(len(owners) - new)
        dtype, device = self._network.dtype, self._network.device
        mask = torch.zeros(visible.shape, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
        return {
            "attention_mask": mask[None, None].to(device),
            "position_ids": torch.tensor([positions], device=device),
            "logits_to_keep": torch.tensor(lasts, device=device),
        }

    def _cache_for(self, prefix: list[int]) -> DynamicCache:
        """A cache that has read `prefix`, reusing as much as earlier batches read of it."""
        if not prefix:
            return DynamicCache(config=self._network.config)
        overlaps = ((_shared_length([prefix, tokens]), cache) for tokens, cache in self._prefixes)
        known, nearest = max(overlaps, key=lambda overlap: overlap[0], default=(0, DynamicCache()))
        cache = _start_of(nearest, known)
        if known < len(prefix):
            self._read(prefix[known:], cache, logits_to_keep=1)
            self._prefixes.append((prefix, _start_of(cache, len(prefix))))
        return cache

    def _write(self, job: Job, logits: torch.Tensor) -> int:
        token = _choose(job, logits)
        job.written.append(token)
        ended = token in self._ends
        text: str = self._tokenizer.decode(job.written[:-1] if ended else job.written, skip_special_tokens=True)
        stops = [text.index(stop) for stop in job.stop if stop in text]
        if ended or stops or len(job.written) >= job.max_tokens:
            finish: Literal["stop", "length"] = "stop" if ended or stops else "length"
            reasoning, answer = split_reasoning(text[: min(stops, default=None)])
            with suppress(InvalidStateError):
                job.reply.set_result(Reply(answer, finish, reasoning, len(job.tokens), len(job.written), cost=0.0))
        return token


def _choose(job: Job, logits: torch.Tensor) -> int:
    if job.temperature == 0:
        return int(logits.argmax())
    chances = ((logits - logits.max()) / job.temperature).softmax(0)
    if job.top_k or job.top_p < 1:
        ranked, order = chances.sort(descending=True)
        kept = int((ranked.cumsum(0) < job.top_p).sum()) + 1
        chances[order[min(kept, job.top_k or kept) :]] = 0
    return int(torch.multinomial(chances, 1, generator=job.random))


def _shared_length(sequences: Sequence[list[int]]) -> int:
    first, last = min(sequences), max(sequences)
    return next((place for place, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))


def _start_of(cache: Any, length: int) -> DynamicCache:
    start = DynamicCache()
    for index, layer in enumerate(cache.layers):
        start.update(layer.keys[..., :length, :], layer.values[..., :length, :], index)
    return start
