"""Replies that may be reused, kept for every run of a project."""

import contextlib
import json
import sqlite3
from dataclasses import asdict
from pathlib import Path

from gepa_lsp.models.base import Reply


class ReplyCache:
    """A `scope` is a part of the cache that answers only with the replies put there. Every reply is also kept outside.

    The journal is the record and this is a saving, so a cache that cannot be read or written is a miss.
    """

    def __init__(self, path: Path, run: str) -> None:
        self._run = run
        self._db = sqlite3.connect(path, isolation_level=None)
        with contextlib.suppress(sqlite3.Error):
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, run TEXT, reply TEXT)"
            )

    def get(self, request: str, scope: str) -> Reply | None:
        with contextlib.suppress(sqlite3.Error):
            for (reply,) in self._db.execute("SELECT reply FROM replies WHERE request = ?", (scope + request,)):
                # Earlier versions stored refusals too.
                return found if _is_an_answer(found := Reply(**json.loads(reply))) else None
        return None

    def put(self, request: str, scope: str, reply: Reply) -> None:
        rows = [(key, self._run, json.dumps(asdict(reply))) for key in {request, scope + request}]
        with contextlib.suppress(sqlite3.Error):
            self._db.executemany("REPLACE INTO replies VALUES (?, ?, ?)", rows if _is_an_answer(reply) else [])

    def close(self) -> None:
        self._db.close()


def _is_an_answer(reply: Reply) -> bool:
    """A refusal may not be made again."""
    return reply.finish in ("stop", "length")
