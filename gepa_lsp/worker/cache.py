"""Replies at temperature 0, kept for every run of a project."""

import contextlib
import json
import sqlite3
from dataclasses import asdict
from pathlib import Path

from gepa_lsp.models.base import Reply


class ReplyCache:
    """Without `reuse` it answers only with this run's own replies.

    The journal is the record and this is a saving, so a cache that cannot be read or written is a miss.
    """

    def __init__(self, path: Path, run: str, reuse: bool) -> None:
        self._run, self._reuse = run, reuse
        self._db = sqlite3.connect(path, isolation_level=None)
        with contextlib.suppress(sqlite3.Error):
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, run TEXT, reply TEXT)"
            )

    def get(self, request: str) -> Reply | None:
        with contextlib.suppress(sqlite3.Error):
            query = "SELECT reply FROM replies WHERE request = ? AND (? OR run = ?)"
            for (reply,) in self._db.execute(query, (request, self._reuse, self._run)):
                return Reply(**json.loads(reply))
        return None

    def put(self, request: str, reply: Reply) -> None:
        with contextlib.suppress(sqlite3.Error):
            self._db.execute("REPLACE INTO replies VALUES (?, ?, ?)", (request, self._run, json.dumps(asdict(reply))))

    def close(self) -> None:
        self._db.close()
