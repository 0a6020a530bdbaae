"""Which prompts an open config or dataset belongs to."""

from pathlib import Path

from gepa_lsp.project.formats.open import TEXT_SUFFIXES
from gepa_lsp.project.layers import is_config
from gepa_lsp.project.load import find_prompts
from gepa_lsp.prompts.parse import is_partial, is_prompt_file

# Opening a config should not load every prompt of a large repository.
_MOST_PROMPTS = 20


def is_prompt(path: Path) -> bool:
    """A prompt that can be run, which a partial is not."""
    return is_prompt_file(path) and not is_partial(path)


def prompts_near(path: Path, workspace: Path | None) -> list[Path]:
    """The prompts under the nearest config, nearest first. Only loading one tells whether it reads `path`."""
    if not is_config(path) and path.suffix.lower() not in TEXT_SUFFIXES:
        return []
    for folder in path.parents:
        if is_config(path) or any(map(is_config, folder.glob("*gepa.toml"))):
            name = path.name.partition(".")[0]
            prompts = find_prompts([folder]) if folder.is_dir() else []
            prompts.sort(key=lambda prompt: (not prompt.name.startswith(f"{name}."), len(prompt.parts)))
            return prompts[:_MOST_PROMPTS]
        if folder == workspace:
            break
    return []
