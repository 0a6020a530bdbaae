"""Runs that are older than those that a prompt's view holds. They are read when someone asks for them."""

from functools import lru_cache
from threading import Lock

from gepa_lsp.editor.view import View
from gepa_lsp.meaning.record import Record
from gepa_lsp.project.load import Loader
from gepa_lsp.runs.run import Run
from gepa_lsp.runs.state import RunState
from gepa_lsp.runs.store import find_run
from gepa_lsp.server.history import Stored

# A list of runs and a review ask again and again, and each run holds its rows and its scores.
_RUNS_KEPT = 48
_PROMPTS_KEPT = 4


class Shelf:
    def __init__(self) -> None:
        self._reading = Lock()
        loader = lru_cache(_PROMPTS_KEPT)(lambda home: Loader())
        self._stored = lru_cache(_RUNS_KEPT)(
            lambda run: Stored(Record(Run(run.folder, loader(run.folder.parent)), RunState()))
        )

    def find(self, view: View, run_id: str) -> Record:
        """Blocks. Raises BadInput."""
        recent = next((record for record in view.runs.records if record.run.id == run_id), None)
        # The view learns of a deletion only later.
        return recent if recent and recent.run.journal.exists() else self.read(view, find_run(view.project, run_id))

    def read(self, view: View, run: Run) -> Record:
        """Blocks. Raises BadInput."""
        if recent := next((record for record in view.runs.records if record.run == run), None):
            return recent
        with self._reading:
            stored: Stored = self._stored(run)
            return stored.read()


SHELF = Shelf()
