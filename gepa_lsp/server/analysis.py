"""From the files at one moment to a view of each prompt. It blocks, so it runs on a thread, one call at a time."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gepa_lsp.editor.view import Runs, View, view_of
from gepa_lsp.project.discovery import named_by, named_in
from gepa_lsp.project.layers import is_config
from gepa_lsp.project.load import Loader, config_problems
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import is_partial, is_prompt_file
from gepa_lsp.server.client import surviving
from gepa_lsp.server.discovery import may_hold_prompts, prompts_near
from gepa_lsp.server.documents import Documents
from gepa_lsp.server.history import History
from gepa_lsp.text.address import file_of
from gepa_lsp.text.problems import Problem


@dataclass(frozen=True)
class Snapshot:
    """`views` are by prompt. `problems` are those of open configs that no prompt uses yet."""

    documents: Documents
    views: Mapping[Path, View]
    problems: Sequence[Problem] = ()

    def reading(self, path: Path) -> list[View]:
        return [view for prompt, view in self.views.items() if not is_partial(prompt) and path in view.project.reads]

    def within(self, file: Path) -> list[View]:
        """The prompt that this file is, or its strings that are prompts."""
        return [view for prompt, view in self.views.items() if file_of(prompt) == file and not is_partial(prompt)]


class Analysis:
    def __init__(self) -> None:
        # By the project's first prompt, so that the prompts of a program share theirs.
        self.histories: defaultdict[Path, History] = defaultdict(History)
        self._loader = Loader()
        self._views: Mapping[Path, View] = {}
        self._seen: set[Path] = set()
        # For each open source file or text, the prompts in it that a config names.
        self._named: dict[Path, list[Path]] = {}

    def run(
        self, documents: Documents, folders: Sequence[Path], used: Collection[Path], changed: Collection[Path] | None
    ) -> Snapshot:
        """`used` are the prompts that commands were given. `changed` is None if any file may have."""
        buffers, last = documents.buffers, self._views
        wanted = {*used, *filter(is_prompt_file, buffers)}
        known = {} if changed is None or any(map(is_config, changed)) else self._named
        self._named = {}
        for path in filter(may_hold_prompts, buffers):
            with surviving():
                self._named[path] = (
                    known[path] if path in known else named_in(path, documents.files, folder_of(path, folders))
                )
        wanted = wanted.union(*self._named.values())
        nearby = []
        for path in buffers.keys() - self._seen - wanted:
            with surviving():
                nearby += prompts_near(path, folder_of(path, folders))
        self._seen = set(buffers)
        projects: dict[Path, Project] = {}
        for path in dict.fromkeys([*last, *sorted(wanted), *nearby]):
            with surviving():
                if path in last and changed is not None and last[path].project.reads.isdisjoint(changed):
                    project = last[path].project
                else:
                    project = self._loader.load(path, documents.files, folder_of(path, folders))
                exists = documents.files.stamp(file_of(path)) is not None
                # A string that no config names any more is not kept in view by its own open file.
                named = is_prompt_file(path) or any(
                    path in named_by(it, documents.files) for it in project.config_files
                )
                if exists and (path in wanted or (named and not project.reads.isdisjoint(buffers))):
                    projects[path] = project
        runs: dict[Path, Runs] = {}
        views = {}
        for path, project in projects.items():
            if project.lead not in runs:
                runs[project.lead] = Runs()
                with surviving():
                    runs[project.lead] = self.histories[project.lead].runs(project, documents, changed is None)
            with surviving():
                views[path] = view_of(project, runs[project.lead], last.get(path))
        for lead in [
            lead for lead, history in list(self.histories.items()) if lead not in runs and not history.running
        ]:
            del self.histories[lead]
        self._views = views
        in_use = {file for project in projects.values() for file in project.config_files}
        unused = [path for path in buffers if is_config(path) and path not in in_use]
        return Snapshot(documents, views, [it for path in unused for it in config_problems(path, documents.files)])


def folder_of(path: Path, folders: Sequence[Path]) -> Path | None:
    """The outermost workspace folder that holds `path`."""
    return next((parent for parent in reversed(path.parents) if parent in folders), None)
