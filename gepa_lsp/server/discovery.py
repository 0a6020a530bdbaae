"""Which prompts an open config or dataset belongs to."""

from pathlib import Path

from gepa_lsp.project.discovery import find_prompts
from gepa_lsp.project.formats.open import TEXT_SUFFIXES
from gepa_lsp.project.layers import is_config
from gepa_lsp.prompts.dialects import markdown
from gepa_lsp.prompts.parse import is_partial, is_prompt_file, prompt_name
from gepa_lsp.text.address import is_source, string_name

# Opening a config should not load every prompt of a large repository.
_MOST_PROMPTS = 20


def is_prompt(path: Path) -> bool:
    """A prompt that can be run, which a partial is not."""
    return bool(string_name(path)) or (is_prompt_file(path) and not is_partial(path))


def may_hold_prompts(path: Path) -> bool:
    """A source file or a text, which is ours only as far as a config or a command names it."""
    return is_source(path) or (path.suffix.lower() in markdown.SUFFIXES and not is_prompt_file(path))


def prompts_near(path: Path, workspace: Path | None) -> list[Path]:
    """The prompts under the nearest config, nearest first. Only loading one tells whether it reads `path`."""
    if not is_config(path) and path.suffix.lower() not in TEXT_SUFFIXES:
        return []
    for folder in path.parents:
        if is_config(path) or any(map(is_config, folder.glob("*gepa.toml"))):
            name = path.name.partition(".")[0]
            prompts = find_prompts([folder]) if folder.is_dir() else []
            prompts.sort(key=lambda prompt: (prompt_name(prompt) != name, len(prompt.parts)))
            return prompts[:_MOST_PROMPTS]
        if folder == workspace:
            break
    return []
