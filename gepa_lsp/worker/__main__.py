"""The worker's link to its parent.

The first line on stdin is the job, any further line cancels it, and the end of stdin means that the parent is gone.
Events go to the journal; stdout carries only a copy of the last one.
"""

import asyncio
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO, NoReturn


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the parent's pipes where no library's `print` and no child process can reach them."""
    orders, answer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, answer


def _listen(orders: BinaryIO, on_job: Callable[[Any], None], on_cancel: Callable[[], object]) -> NoReturn:
    if line := orders.readline():
        on_job(json.loads(line))
    while orders.readline():
        on_cancel()
    os._exit(1)


async def _serve() -> NoReturn:
    orders, answer = _take_pipes()
    job: Future[Any] = Future()
    cancel, loop = asyncio.Event(), asyncio.get_running_loop()
    listener = (orders, job.set_result, lambda: loop.call_soon_threadsafe(cancel.set))
    threading.Thread(target=_listen, args=listener, daemon=True).start()

    from gepa_lsp.models.open import preload
    from gepa_lsp.runs.launch import Renewal
    from gepa_lsp.runs.run import Run
    from gepa_lsp.worker.execute import execute

    if "--preload" in sys.argv:
        preload()
    order = job.result()
    os.environ.update(keys := order.get("keys", {}))
    finished = await execute(Run(Path(order["run"])), order["python"], Renewal(**order["renewal"]), cancel, keys)
    answer.write(json.dumps(asdict(finished)).encode() + b"\n")
    # A normal exit would wait for threads that are still importing or generating.
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    asyncio.run(_serve())
