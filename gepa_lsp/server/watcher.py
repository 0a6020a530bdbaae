"""Notices changes on the disk to configs, datasets, the user's code and the run store."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from watchfiles import Change, awatch

_QUIET_MILLISECONDS = 250
_RETRY_SECONDS = 2


class Watcher:
    """`paths` need not exist. One that is a folder stands for its entries too."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._paths: frozenset[Path] = frozenset()
        self._wanted = asyncio.Event()

    def watch(self, paths: frozenset[Path]) -> None:
        self._paths = paths
        if paths:
            self._wanted.set()
        else:
            self._wanted.clear()

    async def run(self) -> None:
        while await self._wanted.wait():
            try:
                await self._until_change(self._paths)
            except (OSError, RuntimeError) as error:
                # A folder went away as the watch began, or the system has no watches left.
                logging.getLogger(__name__).warning("Cannot watch for file changes: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)
                self._on_change()

    async def _until_change(self, paths: frozenset[Path]) -> None:
        """A watch is made anew after each change, since it does not follow a folder that has been replaced."""
        targets = {spelling for path in paths for spelling in (path, Path(os.path.realpath(path)))}
        on_the_way = {place for path in targets for place in (path, *path.parents)}
        # A watch on a file itself would end with its first atomic save.
        folders = {next(filter(os.path.isdir, (path, *path.parents)), path) for path in targets}

        def matters(change: Change, name: str) -> bool:
            # Windows reports a folder as modified whenever anything in it is, our own locks included.
            path = Path(name)
            return path in targets if change == Change.modified else path in on_the_way or path.parent in targets

        changes = awatch(
            *folders,
            watch_filter=matters,
            recursive=False,
            debounce=2 * _QUIET_MILLISECONDS,
            rust_timeout=_QUIET_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        async with aclosing(changes):
            # The first report also stands for whatever changed before the watch had begun.
            first = True
            async for changed in changes:
                if changed or first:
                    self._on_change()
                if changed or paths != self._paths:
                    return
                first = False
