"""Finding out that the reflection model cannot be called before the seed's validation is paid for."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import date

from gepa_lsp.execution.calls import Calls
from gepa_lsp.models.base import LOCAL_PREFIX, ModelSpec, Reply
from gepa_lsp.models.catalog import listing, provider_of
from gepa_lsp.runs.events import REACH

# A wrong key is refused at once. A model that is only slow or busy must not hold up the seed.
_PATIENCE = 5.0


def in_doubt(reflection: ModelSpec, others: Iterable[ModelSpec]) -> bool:
    """Whether the first calls to the `others` leave open that `reflection` has a wrong key, address or name."""

    def account(spec: ModelSpec) -> object:
        return provider_of(spec.model), spec.api_base, spec.api_key_env

    alike = [spec.model for spec in others if account(spec) == account(reflection)]
    listed = listing(reflection)
    known = reflection.api_base or reflection.model in alike or (listed and not listed.retired(date.today()))
    return not reflection.model.startswith(LOCAL_PREFIX) and not (alike and known)


async def reach(calls: Calls, probe: Callable[[], Awaitable[Reply]]) -> None:
    """`probe` makes one tiny call. What it raises later than this waits for still stops the run."""
    if calls.recorder.state.reflected:
        return
    asking = asyncio.ensure_future(calls.to_its_end(calls.complete(REACH, "reflection", "", probe), lambda: None))
    asking.add_done_callback(lambda done: done.cancelled() or done.exception())
    await asyncio.wait([asking], timeout=_PATIENCE)
    if asking.done():
        asking.result()
