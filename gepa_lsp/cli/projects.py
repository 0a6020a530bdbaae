"""From the paths on a command line to projects."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gepa_lsp.project.discovery import find_prompts, named_in
from gepa_lsp.project.formats.open import READABLE_SUFFIXES
from gepa_lsp.project.layers import is_config
from gepa_lsp.project.load import Loader
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.text.address import is_source
from gepa_lsp.text.problems import BadInput, Problem

# These are datasets where a config names them as such, and prompts elsewhere.
_EITHER = {".yaml", ".yml", ".txt"}
# Any other file is a prompt, as plain text if need be.
_NEVER_PROMPTS = {".toml", *READABLE_SUFFIXES} - _EITHER


def load_projects(paths: Sequence[Path]) -> Iterator[Project]:
    """One for each prompt, except that the prompts of a program share theirs."""
    loader = Loader()
    seen: set[Path] = set()
    for path in paths:
        suffix = path.suffix.lower() if path.is_file() and not is_prompt_file(path) else ""
        advice = "No prompt in this file's folder, or under the nearest config, uses it. Name the prompt that does."
        if suffix in _NEVER_PROMPTS:
            found = [
                prompt for prompt in find_prompts([_home(path) or path.parent]) if path in loader.load(prompt).reads
            ]
        elif is_source(path) and (named := named_in(path)):
            found = named
        elif suffix in _EITHER and (users := _naming_as_dataset(path, loader)):
            found = [prompt for prompt in users if prompt != path]
        else:
            found = find_prompts([path])
            advice = "There is no prompt here. Name a prompt file, a folder with some, or a string as FILE:NAME."
        if not found:
            raise BadInput([Problem(path, 1, advice)])
        for prompt in found:
            if prompt not in seen:
                project = loader.load(prompt)
                seen |= {member.address for member in project.prompts.values()}
                yield project


def _home(path: Path) -> Path | None:
    """The nearest folder with a config, since a dataset may lie in a folder of its own."""
    return next((folder for folder in path.parents if any(map(is_config, folder.glob("*gepa.toml")))), None)


def _naming_as_dataset(path: Path, loader: Loader) -> list[Path]:
    """The prompts whose config names `path` as a dataset. It is among them itself if its own folder's config does."""

    def names_it(prompt: Path) -> bool:
        data = loader.load(prompt).settings.data
        return path in (data.path, data.train, data.val, data.test)

    home = _home(path)
    return list(filter(names_it, [*find_prompts([home]), path])) if home else []


def distinct(problems: Iterable[Problem]) -> list[Problem]:
    """In file order and once each, since prompts that share a config or a dataset share its problems."""
    unique = {(problem.file, problem.line, problem.message): problem for problem in problems}
    return [unique[key] for key in sorted(unique)]


def refuse_errors(problems: Iterable[Problem]) -> None:
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise BadInput(errors)
