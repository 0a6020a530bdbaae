"""From the paths on a command line to projects."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gepa_lsp.project.formats.open import SUFFIXES
from gepa_lsp.project.load import Loader, find_prompts
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.problems import BadInput, Problem

# Any other file is a prompt, as plain text if need be. YAML may be a prompt or a dataset.
_NEVER_PROMPTS = {".toml", *SUFFIXES} - {".yaml", ".yml"}


def load_projects(paths: Sequence[Path]) -> Iterator[Project]:
    """One for each prompt, except that the prompts of a program share theirs."""
    loader = Loader()
    seen: set[Path] = set()
    for path in paths:
        if path.suffix.lower() in _NEVER_PROMPTS and path.is_file():
            found = [prompt for prompt in find_prompts([path.parent]) if path in loader.load(prompt).reads]
            advice = "No prompt in this file's folder uses it. Name the prompt that does."
        else:
            found = find_prompts([path])
            advice = "There is no prompt here. Name a .prompt, .prompt.yml or .prompty file, or a folder with some."
        if not found:
            raise BadInput([Problem(path, 1, advice)])
        for prompt in found:
            if prompt not in seen:
                project = loader.load(prompt)
                seen |= {member.path for member in project.prompts.values()}
                yield project


def distinct(problems: Iterable[Problem]) -> list[Problem]:
    """In file order and once each, since prompts that share a config or a dataset share its problems."""
    unique = {(problem.file, problem.line, problem.message): problem for problem in problems}
    return [unique[key] for key in sorted(unique)]


def named_prompt(project: Project, path: Path) -> tuple[str, Prompt]:
    """The prompt at `path`, and its name in the project."""
    return next((name, prompt) for name, prompt in project.prompts.items() if prompt.path == path)


def refuse_errors(problems: Iterable[Problem]) -> None:
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise BadInput(errors)
