"""The files that a config names: reading the small ones, and what to say when any is absent or unreadable."""

import re
from dataclasses import replace
from pathlib import Path

from gepa_lsp.project.files import shown
from gepa_lsp.project.formats.json_rows import JsonFault, parse_json
from gepa_lsp.project.layers import Layers
from gepa_lsp.project.names import nearest, quoted
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.snapshot import Project
from gepa_lsp.project.toml_spans import Key
from gepa_lsp.project.user_code import check_function
from gepa_lsp.prompts.model import Schema
from gepa_lsp.prompts.model_settings import schema_options
from gepa_lsp.text.limits import MAX_CONFIG_BYTES
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import Problem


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


def with_named_files(project: Project, reader: Reader, schema_reader: Reader) -> Project:
    """With the user's code, the rubrics that are in files, and the output schema."""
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
    path = project.settings.prompt.output_schema
    schema = _output_schema(path, layers, schema_reader) if path else None
    if isinstance(schema, Problem):
        problems.append(schema)
        schema = None
    project = replace(project, problems=tuple(problems), sources=sources, scorers=tuple(scorers))
    inner = schema and schema.get("schema", schema)
    return replace(project, configured_schema=inner, configured_schema_options=schema_options(schema))


def _output_schema(path: Path, layers: Layers, reader: Reader) -> Schema | Problem:
    key = ("prompt", "output_schema")
    if path.suffix.lower() != ".json":
        return layers.problem(key, "`output_schema` must name a .json file that holds a JSON Schema.")
    if isinstance(text := named_text(layers, key, path, reader, MAX_CONFIG_BYTES), Problem):
        return text
    try:
        schema = parse_json(text)
    except JsonFault as fault:
        return Problem(path, Lines(text).number(fault.offset), str(fault))
    # OpenAI's `json_schema` wraps it, to give it a name and to make it strict.
    inner = schema.get("schema", schema) if isinstance(schema, dict) else None
    if isinstance(inner, dict) and inner.keys() & {"type", "properties", "$ref", "anyOf", "oneOf", "allOf", "enum"}:
        return dict(schema)
    return Problem(path, 1, 'This is not a JSON Schema. Write one, as in {"type": "object", "properties": {…}}.')
