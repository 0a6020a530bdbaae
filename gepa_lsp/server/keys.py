"""The providers' keys that the editor gives the server, and when one of them is used."""

import os
from collections.abc import Mapping
from pathlib import Path

from gepa_lsp.editor.steps import key_variables
from gepa_lsp.project.dotenv import saved_variables
from gepa_lsp.project.snapshot import Project


class Keys:
    """A stored key comes after the environment and `.env`. One just entered for a project comes before them there."""

    def __init__(self, stored: Mapping[str, str]) -> None:
        self.stored = dict(stored)
        self._entered: dict[Path, dict[str, str]] = {}

    def enter(self, project: Project, variable: str, key: str) -> None:
        self.stored[variable] = self._entered.setdefault(project.root, {})[variable] = key

    def variables(self, project: Project) -> set[str]:
        """Those that have a value from any source. Raises BadInput."""
        return _set_elsewhere(project) | {name for name, key in self.stored.items() if key.strip()}

    def for_run(self, project: Project) -> dict[str, str]:
        """Those that a run is to use. Raises BadInput."""
        elsewhere, entered = _set_elsewhere(project), self._entered.get(project.root, {})
        found: dict[str, str] = {}
        for names in map(key_variables, project.models().values()):
            keys = self.stored | entered if elsewhere.isdisjoint(names) else entered
            found |= {name: keys[name] for name in names if name in keys}
        return found


def _set_elsewhere(project: Project) -> set[str]:
    return {name for name, value in {**saved_variables(project.root), **os.environ}.items() if value.strip()}
