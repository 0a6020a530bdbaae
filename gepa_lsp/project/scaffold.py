"""The files that `init` writes, so that a prompt can be scored as soon as its dataset has rows."""

from collections.abc import Mapping
from pathlib import Path

from gepa_lsp.project.files import DISK, Files
from gepa_lsp.project.formats.open import TEXT_SUFFIXES, text_rows
from gepa_lsp.project.layers import toml_string
from gepa_lsp.project.load import find_prompts, load
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.prompts.parse import is_partial, prompt_name
from gepa_lsp.text.spans import apply_edits

_SCORERS = "exact, contains, regex, number, json, similarity, length, judge or python"


def scaffold(prompt: Prompt, files: Files = DISK, workspace: Path | None = None) -> Mapping[Path, str]:
    """New files only: a config if none applies, and each dataset that is named but absent."""
    project = load(prompt.path, files, workspace)
    folder, name = prompt.path.parent, prompt_name(prompt.path)
    made, datasets = {}, [dataset.path for dataset in project.datasets]
    if is_partial(prompt.path):
        return {}
    if not project.config_files:
        # A `gepa.toml` would apply to the other prompts too, and fail them for the datasets that they lack.
        alone = set(find_prompts([folder])) <= {prompt.path}
        suffix = next((it for it in (*TEXT_SUFFIXES, ".xlsx") if _is_rows(folder / f"{name}{it}", files)), ".jsonl")
        made[folder / ("gepa.toml" if alone else f"{name}.gepa.toml")] = _config(prompt, suffix)
        datasets = datasets or [folder / f"{name}{suffix}"]
    columns = dict.fromkeys([*(prompt.variables or ["input"]), project.settings.data.expected], "")
    for path in datasets:
        if path.suffix.lower() in TEXT_SUFFIXES and not _exists(path, files):
            made[path] = apply_edits("", text_rows(path, "", ()).append([columns]))
    return made


def _is_rows(path: Path, files: Files) -> bool:
    """JSON or YAML beside a prompt is as likely to be its schema or settings."""
    return path.suffix not in (".json", ".yaml", ".yml") and _exists(path, files)


def _exists(path: Path, files: Files) -> bool:
    try:
        return files.read(path) is not None
    except OSError:
        return True


def _config(prompt: Prompt, suffix: str) -> str:
    settings = prompt.settings
    model = f"model = {toml_string(settings.model or 'openai/gpt-4.1-mini')}"
    tables = [
        f"[task]\n# The prompt names its model. Set one here to use another.\n# {model}"
        if settings.model
        else f'[task]\n# Any LiteLLM name, or "local/<Hugging Face id>".\n{model}',
        '[reflection]\n# A stronger model writes better rewrites. Default: the task model.\n# model = "openai/gpt-5"',
    ]
    if not prompt.rows:
        tables.append(
            "[data]\n# One row for each example, with its right answer in `expected`. {name} is the prompt's name.\n"
            f'# The rows are split into training, validation and test sets.\npath = "{{name}}{suffix}"'
        )
    if not prompt.checks:
        kind = "json" if settings.output_schema or settings.json_output else "exact"
        tables.append(f'[scorer]\n# {_SCORERS}\ntype = "{kind}"')
    return "\n\n".join([*tables, "[optimize]\n# A hard cap on the search.\nmax_metric_calls = 300"]) + "\n"
