"""A worker that loads while the command itself does. That is most of the time of a run that the cache answers."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gepa_lsp.runs.workers import Workers


@dataclass(frozen=True)
class HeadStart:
    runner: asyncio.Runner
    workers: Workers


@contextmanager
def head_start() -> Iterator[HeadStart]:
    with asyncio.Runner() as runner:
        workers = Workers()
        try:
            runner.run(workers.keep_spare())
            yield HeadStart(runner, workers)
        finally:
            runner.run(workers.close())
