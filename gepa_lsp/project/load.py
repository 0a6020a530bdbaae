"""From a prompt's path to its `Project`. Nothing here raises: whatever is wrong becomes a problem in it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gepa_lsp.project.checks import cross_checks
from gepa_lsp.project.config import Config
from gepa_lsp.project.datasets import with_datasets
from gepa_lsp.project.discovery import misplaced_source
from gepa_lsp.project.files import DISK, Disk, Files
from gepa_lsp.project.layers import Layers, find_layers, read_layer
from gepa_lsp.project.model_checks import model_problems
from gepa_lsp.project.named_files import attached_files, named_text, with_named_files
from gepa_lsp.project.names import quoted
from gepa_lsp.project.program_calls import call_problems
from gepa_lsp.project.reader import Memory, Reader
from gepa_lsp.project.snapshot import ComponentRef, Project
from gepa_lsp.project.validation import Validated, validate
from gepa_lsp.prompts.attached import Attached
from gepa_lsp.prompts.dialects import markdown
from gepa_lsp.prompts.model import EmbeddedCheck, Prompt
from gepa_lsp.prompts.parse import is_partial, is_prompt_file, parse, prompt_name
from gepa_lsp.scorers.base import Scorer
from gepa_lsp.scorers.matching import Contains, Exact
from gepa_lsp.text.address import file_of, string_name
from gepa_lsp.text.limits import MAX_PROMPT_CHARACTERS
from gepa_lsp.text.problems import Problem

# A character takes up to four bytes, and the parser names the limit in characters.
_MAX_PROMPT_BYTES = 4 * MAX_PROMPT_CHARACTERS + 4


class Loader:
    """Keeps what it has read between loads, so that a keystroke in one file does not read the others again."""

    def __init__(self) -> None:
        self._memory: Memory = {}

    def load(
        self,
        prompt: Path,
        files: Files = DISK,
        workspace: Path | None = None,
        earlier: Files | None = None,
        model: str | None = None,
        plain_rows: bool = False,
    ) -> Project:
        """A config is looked for no higher than `workspace`.

        With `earlier`, the prompts, `[task]` and `[prompt]` come from there, and the rows and scorers from `files`.
        `model` stands in for the task model. `plain_rows` reads datasets as the runs of journal format 1 did.
        """
        path, reader = Path(os.path.abspath(prompt)), Reader(files, self._memory)  # noqa: PTH100 (keeps symlinks)
        layers = find_layers(path, reader, workspace)
        texts = tuple((layer.path, layer.text, layer.error) for layer in layers.files)
        validated = reader.remember(("config", path), texts, lambda: validate(layers))
        project = _with_prompts(path, layers, validated, reader)
        lead, old = next(iter(project.prompts.values())), Reader(earlier, {}) if earlier else None
        if old:
            project = _with_earlier_prompts(project, validated, old)
        project = replace(project, other_model=model)
        if is_partial(path):
            message = "This is a partial. Evaluate or optimize a prompt that includes it."
            problems = [Problem(path, 1, message, "info", code="partial", blocks_run=True)]
        elif layers.files and validated.config is None:
            problems = []
        else:
            project = with_named_files(project, reader)
            if not validated.broken & {"program", "data"}:
                project = with_datasets(project, reader, lead, plain_rows)
            problems = [*cross_checks(project, validated.broken), *model_problems(project, reader)]
            if "program" not in validated.broken:
                problems += call_problems(project, reader)
        problems = reader.with_misread(dict.fromkeys([*project.problems, *problems, *reader.doubts]))
        return replace(
            project,
            problems=tuple(problems),
            reads=frozenset(reader.reads),
            earlier_reads=frozenset(old.reads if old else ()),
            config_is_whole=validated.config is not None and not validated.broken,
            in_editor=isinstance(files, Disk) and files.in_editor,
        )


def load(
    prompt: Path,
    files: Files = DISK,
    workspace: Path | None = None,
    earlier: Files | None = None,
    model: str | None = None,
) -> Project:
    return Loader().load(prompt, files, workspace, earlier, model)


def config_problems(path: Path, files: Files = DISK) -> Sequence[Problem]:
    """What is wrong with one config file on its own, when no prompt is at hand."""
    layer = read_layer(path, reader := Reader(files, {}))
    validated = validate(layers := Layers(path, (layer,) if layer else ()))
    return reader.with_misread([*validated.problems, *misplaced_source(layers, validated.config)])


def load_prompts(prompt: Path) -> Project:
    """With only what decides a request, so that neither datasets nor scorers need to be there."""
    reader = Reader(DISK, {})
    layers = find_layers(path := Path(os.path.abspath(prompt)), reader, None)  # noqa: PTH100
    return _with_prompts(path, layers, validate(layers), reader)


def _with_prompts(path: Path, layers: Layers, validated: Validated, reader: Reader) -> Project:
    config, problems = validated.config, list(validated.problems)
    members = {prompt_name(path): path}
    sources: dict[Path, str] = {}
    if config and config.program and config.program.prompts:
        listed, sources = _members(config.program.prompts, layers, reader, problems)
        if path in listed.values():
            members = listed
        else:
            # It shares the folder's config, but the program does not run it.
            config = config.model_copy(update={"program": None})
    elif config and config.program and layers.find(("program", "command"))[0].source not in (None, path):
        # The command is for the prompt that its own config names.
        config = config.model_copy(update={"program": None})
    problems += misplaced_source(layers, config)
    prefixed = bool(config and config.program and config.program.prompts)
    attached = attached_files(config or Config(), layers, reader, problems, alone=len(members) == 1)
    prompts = {
        name: _prompt(member, sources.get(member), f"{name}/" * prefixed, config or Config(), reader, attached)
        for name, member in members.items()
    }
    slots = {
        f"{name}/" * prefixed + component: ComponentRef(name, component)
        for name, prompt in prompts.items()
        for component in prompt.components
    }
    own = [problem for prompt in prompts.values() for problem in prompt.problems]
    checks = next(iter(prompts.values())).checks
    return Project(
        path=path,
        root=(layers.files[0].path if layers.files else path).parent,
        config=config,
        layers=layers,
        prompts=prompts,
        slots=slots,
        scorers=() if "scorer" in validated.broken else _scorers(config.scorer if config else (), checks),
        problems=(*own, *problems),
    )


def _with_earlier_prompts(today: Project, validated: Validated, old: Reader) -> Project:
    then = validate(find_layers(today.path, old, None)).config
    if then and validated.config:
        config = validated.config.model_copy(update={"task": then.task, "prompt": then.prompt})
        validated = replace(validated, config=config)
    return replace(_with_prompts(today.path, today.layers, validated, old), scorers=today.scorers)


def _members(
    paths: Sequence[Path], layers: Layers, reader: Reader, problems: list[Problem]
) -> tuple[dict[str, Path], dict[Path, str]]:
    """A program's prompts by name, and their texts."""
    members: dict[str, Path] = {}
    sources: dict[Path, str] = {}
    for index, path in enumerate(paths):
        key, name = ("program", "prompts", index), prompt_name(path)
        if not (is_prompt_file(path) or string_name(path) or path.suffix.lower() in markdown.SUFFIXES):
            advice = "Name a `.prompt` file, a text, or a string as FILE:NAME."
            problems.append(layers.problem(key, f"{quoted(path.name)} is not a prompt file. {advice}"))
        elif name in members:
            problems.append(layers.problem(key, f"Two of the prompts are named {quoted(name)}. Rename one."))
        elif isinstance(text := named_text(layers, key, file_of(path), reader, _MAX_PROMPT_BYTES), Problem):
            problems.append(text)
        else:
            members[name], sources[path] = path, text
    return members, sources


def _prompt(path: Path, source: str | None, prefix: str, config: Config, reader: Reader, attached: Attached) -> Prompt:
    def read_partial(partial: Path) -> str | None:
        try:
            return reader.text(partial, _MAX_PROMPT_BYTES)
        except OSError:
            return None

    cause = "it does not exist"
    try:
        source = reader.text(file_of(path), _MAX_PROMPT_BYTES) if source is None else source
    except OSError as error:
        cause = str(error.strerror)
    chosen = config.optimize.components
    components = chosen and [name.removeprefix(prefix) for name in chosen if name.startswith(prefix)]
    prompt = parse(
        source or "",
        path,
        dialect=config.prompt.dialect,
        components=components,
        read_partial=read_partial,
        attached=attached,
    )
    if source is None:
        problem = Problem(prompt.path, 1, f"This prompt cannot be read: {cause}. Check the path.")
        return replace(prompt, problems=(problem,))
    return prompt


def _scorers(configured: Sequence[Scorer], checks: Sequence[EmbeddedCheck]) -> tuple[Scorer, ...]:
    """Each with a name of its own."""
    scorers, seen = [], Counter[str]()
    for scorer in configured or [*map(_from_check, checks)] or [Exact()]:
        seen[name := scorer.name or scorer.type] += 1
        scorers.append(scorer.model_copy(update={"name": f"{name} {seen[name]}" if seen[name] > 1 else name}))
    return tuple(scorers)


def _from_check(check: EmbeddedCheck) -> Scorer:
    """In GitHub Models only `equals` minds letter case."""
    if check.kind == "equals":
        return Exact.model_construct(name=check.name, value=check.value, case_sensitive=True)
    at: Mapping[str, str] = {"startsWith": "start", "endsWith": "end"}
    return Contains.model_construct(type="contains", name=check.name, value=check.value, at=at.get(check.kind))
