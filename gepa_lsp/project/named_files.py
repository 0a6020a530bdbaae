"""The files that a config names: reading the small ones, and what to say when any is absent or unreadable."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gepa_lsp.project.config import Config
from gepa_lsp.project.files import shown
from gepa_lsp.project.formats.json_rows import JsonFault, parse_json
from gepa_lsp.project.layers import Layers
from gepa_lsp.project.names import nearest, quoted
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.snapshot import Project
from gepa_lsp.project.toml_spans import Key
from gepa_lsp.project.user_code import check_function
from gepa_lsp.prompts.attached import Attached
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.limits import MAX_CONFIG_BYTES
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.spans import Edit, apply_edits


def missing_file(layers: Layers, key: Key, path: Path, reader: Reader, code: str = "") -> Problem:
    folder = layers.find(key)[0].path.parent
    taken = {other.name for other in reader.reads if other.parent == path.parent}
    meant = nearest(path.name, (name for name in reader.neighbours(path) if name not in taken))
    advice = f"Did you mean {quoted(meant)}?" if meant else "Create it, or correct the path, which starts at this file."
    message = f"The file {quoted(shown(path, folder))} does not exist. {advice}"
    return layers.problem(key, message, code=code, within=path.name, instead=[meant] if meant else [])


def unreadable_file(layers: Layers, key: Key, path: Path, error: OSError) -> Problem:
    name = quoted(shown(path, layers.find(key)[0].path.parent))
    return layers.problem(key, f"{name} cannot be read: {error.strerror}. Name another file, or fix this one.")


def named_text(layers: Layers, key: Key, path: Path, reader: Reader, limit: int) -> str | Problem:
    try:
        text = reader.text(path, limit)
    except OSError as error:
        return unreadable_file(layers, key, path, error)
    return missing_file(layers, key, path, reader) if text is None else text


def with_named_files(project: Project, reader: Reader) -> Project:
    """With the user's code, and the rubrics that are in files."""
    layers, problems, sources = project.layers, list(project.problems), {}
    scorers = list(project.scorers)
    for index, file in project.rubric_files.items():
        rubric = named_text(layers, ("scorer", index, "rubric"), file, reader, MAX_CONFIG_BYTES)
        if isinstance(rubric, Problem):
            problems.append(rubric)
        elif not rubric.strip():
            problems.append(Problem(file, 1, "This rubric is empty. Say what a good output is like."))
        else:
            sources[file] = rubric
            scorers[index] = scorers[index].model_copy(update={"rubric": re.sub("\r\n?", "\n", rubric).strip()})
    keys = [key for key in project.paths if key[-1] == "function"]
    for key, function in zip(keys, project.functions, strict=True):
        source = named_text(layers, key, function.path, reader, MAX_CONFIG_BYTES)
        if isinstance(source, Problem):
            problems.append(source)
        else:
            sources[function.path] = source
            problems += check_function(function, source, key, layers, reader, project.python is not None)
    sources = _command_files(project, reader) | sources
    return replace(project, problems=tuple(problems), sources=sources, scorers=tuple(scorers))


def attached_files(config: Config, layers: Layers, reader: Reader, problems: list[Problem], alone: bool) -> Attached:
    """The JSON files of `[prompt]`. What is wrong with one joins `problems`."""
    named = {"tools": config.prompt.tools, "output_schema": config.prompt.output_schema}
    sources = {}
    for name, path in named.items():
        text = _json_text(path, ("prompt", name), layers, reader) if path else None
        if isinstance(text, Problem):
            problems.append(text)
        elif path and text is not None:
            sources[path] = text
    return Attached(sources, config.prompt.tools, config.prompt.output_schema, alone)


def _json_text(path: Path, key: Key, layers: Layers, reader: Reader) -> str | Problem:
    if path.suffix.lower() != ".json":
        content = "the tools" if key[-1] == "tools" else "a JSON Schema"
        return layers.problem(key, f"`{key[-1]}` must name a .json file that holds {content}.")
    if isinstance(text := named_text(layers, key, path, reader, MAX_CONFIG_BYTES), Problem):
        return text
    try:
        parse_json(text)
    except JsonFault as fault:
        return Problem(path, Lines(text).number(fault.offset), str(fault))
    return text


def _command_files(project: Project, reader: Reader) -> dict[Path, str]:
    """The texts of the files among a command's words, without the prompts in them, which a run varies."""
    found = {}
    for path in project.command_paths:
        with suppress(OSError):
            if (data := reader.read(path, MAX_CONFIG_BYTES)) is not None:
                own = [it for it in project.prompts.values() if path in it.sources]
                cuts = (Edit(it.extent, "") for it in own if it.address != it.path)
                found[path] = "" if any(it.address == it.path for it in own) else apply_edits(decode(data).text, cuts)
    return found
