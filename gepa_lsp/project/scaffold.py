"""The files that `init` writes, so that a prompt can be scored as soon as its dataset has rows."""

import os
from collections.abc import Mapping, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Literal

from gepa_lsp.models.catalog import provider_of
from gepa_lsp.models.recommended import RECOMMENDED, SMALL, USUAL, Recommended, with_a_key
from gepa_lsp.project import guesses
from gepa_lsp.project.columns import Needs
from gepa_lsp.project.discovery import files_under, find_prompts, named_in
from gepa_lsp.project.dotenv import saved_variables
from gepa_lsp.project.files import DISK, Files, shown
from gepa_lsp.project.formats.open import SUFFIXES, TEXT_SUFFIXES, open_dataset, text_rows
from gepa_lsp.project.layers import own_configs, toml_string
from gepa_lsp.project.load import load
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.schema import scorer_types
from gepa_lsp.project.shapes import Shaped, shaped
from gepa_lsp.project.snapshot import Project
from gepa_lsp.project.splits import SET_NAMES
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.parse import is_partial, is_prompt_file, prompt_name
from gepa_lsp.text.spans import apply_edits

# JSON or YAML beside a prompt is as likely to be its schema or settings.
_ROW_SUFFIXES = [suffix for suffix in SUFFIXES if suffix not in (".json", ".yaml", ".yml")]
_MOST_TRIED = 20
_MOST_LISTED = 5000
_TOOLS = "tools.json"
_SEARCH = """\
[optimize]
strategy = "thrifty"
# A rewrite may quote this many training rows as examples. They ship with the prompt; 0 adds none.
examples = 20
# Hard caps on a search: rows scored, and dollars.
max_metric_calls = 300
max_cost = 5.0"""


def scaffold(
    prompt: Prompt,
    files: Files = DISK,
    workspace: Path | None = None,
    dataset: Path | Literal["new"] | None = None,
    models: Recommended | None = None,
    keys: Mapping[str, str] | None = None,
) -> dict[Path, str]:
    """New files only: a config if none gives the prompt any rows, and each dataset that is named but absent.

    `dataset` and `models` are guessed unless the user has chosen them. `keys` are those that an editor holds.
    """
    if is_partial(prompt.path):
        return {}
    project = load(address := prompt.address, files, workspace)
    folder, name = address.parent, prompt_name(address)
    places = own_configs(address)
    has_its_own = any(path in project.config_files for path in places)
    own = None if has_its_own else next((path for path in places if not _exists(path, files)), None)
    made, datasets = {}, [dataset.path for dataset in project.datasets]
    lacks_data = any(problem.code == "no-data" for problem in project.problems)
    unnamed = not is_prompt_file(address) and address not in named_in(prompt.path, files, workspace)
    if own and (not project.config_files or lacks_data or unnamed):
        # A `gepa.toml` would apply to the other prompts too, and fail them for the datasets that they lack.
        alone = not project.config_files and set(find_prompts([folder])) <= {address}
        # A shared config that names its own prompt has that prompt's rows.
        datasets = [] if unnamed and project.settings.prompt.source else datasets
        named = {} if datasets else _datasets(project, name, files, alone=alone or unnamed)
        if dataset == "new":
            dataset = None if datasets else _without_rows(project, name, files)
        # A validation set that was found with its training set is not split again.
        named = {"path": dataset} if dataset and dataset not in named.values() else named
        guessed, scorer = _guesses(project, named.get("path") or named.get("val"), files)
        reading, has_tools = _prompt_table(project, files, unnamed)
        tables, scorer = [reading, _data_table(named, address, guessed)], "tool_call" if has_tools else scorer
        if project.config_files:
            tables += [f'[scorer]\ntype = "{scorer}"'] * bool(scorer and not project.settings.scorer)
            made[own] = "\n\n".join(filter(None, tables)) + "\n"
        else:
            tables = [*_models(prompt.settings.model, folder, models, keys or {}), *tables]
            made[folder / "gepa.toml" if alone and not unnamed else own] = _config(prompt, tables, scorer)
        datasets += named.values()
    columns = dict.fromkeys([*(prompt.variables or ["input"]), project.settings.data.expected], "")
    for path in datasets:
        if path.suffix.lower() in TEXT_SUFFIXES and not _exists(path, files):
            made[path] = apply_edits("", text_rows(path, "", ()).append([columns]))
    return made


def config_to_edit(project: Project) -> Path:
    """Where a setting goes that is meant for this prompt alone. It may not exist yet."""
    places, files = own_configs(project.path), project.config_files
    if files and (
        files[-1] in places or set(find_prompts([project.root])) <= {it.address for it in project.prompts.values()}
    ):
        return files[-1]
    return next((path for path in places if not path.exists()), places[-1])


def datasets_near(project: Project, files: Files) -> dict[Path, Shaped]:
    """The files with rows in or below the prompt's folder that it does not use yet, those that fit it first."""
    used = {dataset.path for dataset in project.datasets}
    paths = (it for it in islice(files_under(project.path.parent), _MOST_LISTED) if it.suffix.lower() in SUFFIXES)
    tried = sorted(
        (it for it in paths if not is_prompt_file(it) and it not in used),
        key=lambda it: (it.suffix.lower() not in _ROW_SUFFIXES, len(it.parts)),
    )
    found = {it: rows for it in tried[:_MOST_TRIED] if (rows := read_rows(project, it, files)) and rows.table.records}
    return dict(sorted(found.items(), key=lambda it: not fits(project, *it)))


def _prompt_table(project: Project, files: Files, unnamed: bool) -> tuple[str, bool]:
    """The `[prompt]` table, if one is needed, and whether the prompt then has tools."""
    settings, lines = project.prompt.settings, [f"source = {toml_string(project.path.name)}"] * unnamed
    takes_the_file = bool(settings.tool_names and not settings.tools) and _exists(project.path.with_name(_TOOLS), files)
    lines += [f'tools = "{_TOOLS}"'] * takes_the_file
    return "\n".join(["[prompt]", *lines] if lines else []), takes_the_file or bool(settings.tools)


def _datasets(project: Project, name: str, files: Files, *, alone: bool) -> dict[str, Path]:
    """By key of [data]: the prompt's own file, else a lone prompt's sets or the one file that fits, else a new one."""
    folder = project.path.parent

    def existing(stem: str) -> Path | None:
        return next((path for suffix in _ROW_SUFFIXES if _exists(path := folder / f"{stem}{suffix}", files)), None)

    if path := existing(name):
        return {"path": path}
    splits: dict[str, Path] = {split: path for split in SET_NAMES if alone and (path := existing(split))}
    if "val" in splits:
        return splits
    others = [it for it in sorted(folder.glob("*")) if it.suffix.lower() in SUFFIXES and not is_prompt_file(it)]
    tried = [it for it in others if alone or it.stem == name][:_MOST_TRIED]
    fitting = [path for path in tried if fits(project, path, read_rows(project, path, files))]
    fitting = [path for path in fitting if path == splits.get("train")] or fitting
    return {"path": fitting[0] if len(fitting) == 1 else folder / f"{name}.jsonl"}


def _without_rows(project: Project, name: str, files: Files) -> Path:
    paths = (project.path.with_name(f"{name}{f'-{number}' * (number > 1)}.jsonl") for number in count(1))
    return next(it for it in paths if not ((rows := read_rows(project, it, files)) and rows.table.records))


def read_rows(project: Project, path: Path, files: Files) -> Shaped | None:
    needs = Needs(project)
    try:
        opened = open_dataset(path, Reader(files, {}), needs.names)
    except OSError:
        return None
    return shaped(opened.table, needs.wishes) if opened else None


def fits(project: Project, path: Path, rows: Shaped | None) -> bool:
    """Whether it has rows with all that the prompt needs."""
    needs = Needs(project)
    if not (rows and rows.table.records and needs.prompt):
        return False
    found = needs.found(rows.table).keys()
    # A prompt with no placeholders takes the one column beside the reference.
    lone = needs.is_prose and len(rows.table.columns) == 2 and path.suffix.lower() in _ROW_SUFFIXES
    return bool(rows.turns_at) or lone or (needs.prompt.required or {"input"}) <= found


def _guesses(project: Project, path: Path | None, files: Files) -> tuple[list[str], str | None]:
    """The lines of [data] and the scorer's type that the shape of an existing dataset calls for."""
    if not (rows := path and read_rows(project, path, files)):
        return [], None
    needs, table = Needs(project), rows.table
    reference = None if table.matching(needs.expected) else guesses.reference_column(table, needs.spare(rows))
    column = next(iter(table.matching(reference or needs.expected)), "")
    extract = guesses.extract_for([record.cells.get(column) for record in table.records])
    lines = [f"expected = {toml_string(reference)}"] if reference else []
    lines += [f"expected_extract = '{extract}'"] if extract else []
    return lines, guesses.scorer_for(table, column, extract)


def _data_table(named: Mapping[str, Path], prompt: Path, guessed: Sequence[str]) -> str:
    lines = ["[data]", "# One row for each example. `expected` is the column with its right answer."]
    if "path" in named:
        lines.append("# The rows are split into training, validation and test sets. {name} is the prompt's name.")
    for key, path in named.items():
        is_namesake = key == "path" and path == prompt.with_name(prompt_name(prompt) + path.suffix)
        lines.append(f"{key} = {toml_string('{name}' + path.suffix if is_namesake else shown(path, prompt.parent))}")
    return "\n".join([*lines, *guessed]) if named else ""


def _exists(path: Path, files: Files) -> bool:
    try:
        return files.read(path) is not None
    except OSError:
        return True


def _models(named: str | None, root: Path, chosen: Recommended | None, keys: Mapping[str, str]) -> list[str]:
    """The `[task]` and `[reflection]` tables. `named` is the prompt's own model."""
    stronger = "[reflection]\n# A stronger model writes better rewrites. Default: the task model."
    rules = '\nstyle = "rules"  # a model this small cannot rewrite a prompt, but it can add a rule'
    if named:
        suggested = RECOMMENDED.get(provider_of(named), USUAL)
        style = rules * any(named == it.task for it in SMALL)
        return [
            f"[task]\n# The prompt names its model. Set one here to use another.\n# model = {toml_string(named)}",
            f"{stronger}\n# model = {toml_string(suggested.reflection)}{style}",
        ]
    why = ""
    if chosen is None:
        chosen, variable = with_a_key({**saved_variables(root), **os.environ, **keys}) or (USUAL, None)
        why = f"Chosen because {variable} is set. " if variable else f"It needs {USUAL.variables[0]}. "
    style = rules * (chosen in SMALL)
    return [
        f'[task]\n# {why}Name the model that you ship with: any LiteLLM name, or "local/<Hugging Face id>".\n'
        f"model = {toml_string(chosen.task)}",
        f"{stronger}\nmodel = {toml_string(chosen.reflection)}{style}",
    ]


def _config(prompt: Prompt, own: Sequence[str], scorer: str | None) -> str:
    settings = prompt.settings
    tables = [*filter(None, own)]
    if not prompt.checks:
        kind = scorer or ("json" if settings.output_schema or settings.json_output else "exact")
        types = ", ".join(scorer_types())
        tables.append(f'[scorer]\n# {types}\ntype = "{kind}"')
    return "\n\n".join([*tables, _SEARCH]) + "\n"
