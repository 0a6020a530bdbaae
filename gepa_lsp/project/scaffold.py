"""The files that `init` writes, so that a prompt can be scored as soon as its dataset has rows."""

import os
from collections.abc import Mapping
from pathlib import Path

from gepa_lsp.models.catalog import provider_of
from gepa_lsp.models.recommended import RECOMMENDED, USUAL, with_a_key
from gepa_lsp.project.columns import Needs
from gepa_lsp.project.dotenv import saved_variables
from gepa_lsp.project.files import DISK, Files
from gepa_lsp.project.formats.open import SUFFIXES, TEXT_SUFFIXES, open_dataset, text_rows
from gepa_lsp.project.layers import toml_string
from gepa_lsp.project.load import find_prompts, load
from gepa_lsp.project.names import fold
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.schema import scorer_types
from gepa_lsp.project.snapshot import Project
from gepa_lsp.project.splits import SET_NAMES
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.parse import is_partial, prompt_name
from gepa_lsp.text.spans import apply_edits

# JSON or YAML beside a prompt is as likely to be its schema or settings.
_ROW_SUFFIXES = [suffix for suffix in SUFFIXES if suffix not in (".json", ".yaml", ".yml")]
_REFERENCES = ("answer", "expected_output", "ground_truth", "label", "output", "reference", "target")


def scaffold(prompt: Prompt, files: Files = DISK, workspace: Path | None = None) -> Mapping[Path, str]:
    """New files only: a config if none gives the prompt any rows, and each dataset that is named but absent."""
    if is_partial(prompt.path):
        return {}
    project = load(prompt.path, files, workspace)
    folder, name = prompt.path.parent, prompt_name(prompt.path)
    own = folder / f"{name}.gepa.toml"
    made, datasets = {}, [dataset.path for dataset in project.datasets]
    lacks_data = any(problem.code == "no-data" for problem in project.problems)
    if not project.config_files or (lacks_data and own not in project.config_files):
        # A `gepa.toml` would apply to the other prompts too, and fail them for the datasets that they lack.
        alone = not project.config_files and set(find_prompts([folder])) <= {prompt.path}
        named = {} if datasets else _datasets(folder, name, files, alone=alone)
        data = _data_table(named, _reference(project, named, files))
        made[folder / "gepa.toml" if alone else own] = f"{data}\n" if project.config_files else _config(prompt, data)
        datasets += named.values()
    columns = dict.fromkeys([*(prompt.variables or ["input"]), project.settings.data.expected], "")
    for path in datasets:
        if path.suffix.lower() in TEXT_SUFFIXES and not _exists(path, files):
            made[path] = apply_edits("", text_rows(path, "", ()).append([columns]))
    return made


def _datasets(folder: Path, name: str, files: Files, *, alone: bool) -> dict[str, Path]:
    """By key of [data]: the prompt's own file, else a lone prompt's `train`, `val` and `test`, else a new file."""

    def existing(stem: str) -> Path | None:
        return next((path for suffix in _ROW_SUFFIXES if _exists(path := folder / f"{stem}{suffix}", files)), None)

    if path := existing(name):
        return {"path": path}
    splits: dict[str, Path] = {split: path for split in SET_NAMES if alone and (path := existing(split))}
    return splits if "val" in splits else {"path": folder / f"{name}.jsonl"}


def _reference(project: Project, named: Mapping[str, Path], files: Files) -> str | None:
    """The column of an existing dataset that holds the answers under another of their usual names."""
    needs, path = Needs(project), named.get("path") or named.get("val")
    try:
        opened = path and open_dataset(path, Reader(files, {}), needs.names)
    except OSError:
        return None
    if not opened or opened.table.matching(needs.expected):
        return None
    columns = [column for column in needs.spare(opened.table) if fold(column) in _REFERENCES]
    return columns[0] if len(columns) == 1 else None


def _data_table(named: Mapping[str, Path], reference: str | None) -> str:
    lines = ["[data]", "# One row for each example, with its right answer in the `expected` column."]
    if "path" in named:
        lines.append("# The rows are split into training, validation and test sets. {name} is the prompt's name.")
    lines += [f'{key} = "{"{name}" if key == "path" else key}{path.suffix}"' for key, path in named.items()]
    lines += [f"expected = {toml_string(reference)}"] if reference else []
    return "\n".join(lines) if named else ""


def _exists(path: Path, files: Files) -> bool:
    try:
        return files.read(path) is not None
    except OSError:
        return True


def _models(named: str | None, root: Path) -> list[str]:
    """The `[task]` and `[reflection]` tables. `named` is the prompt's own model."""
    stronger = "[reflection]\n# A stronger model writes better rewrites. Default: the task model."
    if named:
        suggested = RECOMMENDED.get(provider_of(named), USUAL)
        return [
            f"[task]\n# The prompt names its model. Set one here to use another.\n# model = {toml_string(named)}",
            f"{stronger}\n# model = {toml_string(suggested.reflection)}",
        ]
    chosen, variable = with_a_key({**saved_variables(root), **os.environ}) or (USUAL, None)
    why = f"Chosen because {variable} is set" if variable else f"It needs {USUAL.variables[0]}"
    return [
        f'[task]\n# {why}. Name the model that you ship with: any LiteLLM name, or "local/<Hugging Face id>".\n'
        f"model = {toml_string(chosen.task)}",
        f"{stronger}\nmodel = {toml_string(chosen.reflection)}",
    ]


def _config(prompt: Prompt, data: str) -> str:
    settings = prompt.settings
    tables = _models(settings.model, prompt.path.parent)
    tables += [data] if data else []
    if not prompt.checks:
        kind = "json" if settings.output_schema or settings.json_output else "exact"
        types = ", ".join(scorer_types())
        tables.append(f'[scorer]\n# {types}\ntype = "{kind}"')
    caps = "[optimize]\n# Hard caps on a search: rows scored, and dollars.\nmax_metric_calls = 300\nmax_cost = 5.0"
    return "\n\n".join([*tables, caps]) + "\n"
