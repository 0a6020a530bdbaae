"""Finding prompts: prompt files by their names, and the strings and texts that a config names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gepa_lsp.project.config import Config
from gepa_lsp.project.files import DISK, Files
from gepa_lsp.project.layers import Layers, is_config, own_configs, read_layer, shared_layer
from gepa_lsp.project.names import quoted
from gepa_lsp.project.reader import Reader
from gepa_lsp.prompts.parse import is_partial, is_prompt_file
from gepa_lsp.text.address import file_of
from gepa_lsp.text.problems import Problem

_NOT_SEARCHED = {"node_modules", "__pycache__", "site-packages"}
MISPLACED = "misplaced-source"


def find_prompts(paths: Iterable[Path], files: Files = DISK) -> list[Path]:
    """`paths`, with each folder replaced by the prompts under it. Hidden folders and partials are passed over."""
    found: list[Path] = []
    for top in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100 (keeps symlinks)
        for path in files_under(top) if top.is_dir() else ():
            found += (
                named_by(path, files) if is_config(path) else [path] * (is_prompt_file(path) and not is_partial(path))
            )
        found += [top] * (not top.is_dir())
    return list(dict.fromkeys(found))


def files_under(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if _is_searched(name))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def named_in(file: Path, files: Files = DISK, workspace: Path | None = None) -> list[Path]:
    """The prompts in this source or text file that a config names."""
    shared = shared_layer(file, Reader(files, {}), workspace)
    configs = [*([shared.path] if shared else []), *sorted(file.parent.glob("*.gepa.toml"))]
    return list(dict.fromkeys(it for config in configs for it in named_by(config, files) if file_of(it) == file))


def named_by(config: Path, files: Files = DISK) -> list[Path]:
    """The prompts that this config names, and that are in no prompt file."""
    layer = read_layer(config, Reader(files, {}))
    return [path for path in layer.named if not is_prompt_file(path)] if layer else []


def misplaced_source(layers: Layers, settings: Config | None) -> Iterator[Problem]:
    """A prompt's config is found from its file, so one that lies elsewhere would never apply."""
    key = ("prompt", "source")
    config = layers.find(key)[0].path
    if settings is None or (source := settings.prompt.source) is None:
        return
    own = own_configs(source)
    if config not in own and (config.name != "gepa.toml" or not source.is_relative_to(config.parent)):
        places = f"as {quoted(own[0].name)} beside that file, or as `gepa.toml` in its folder or above"
        yield layers.problem(
            key, f"This config does not apply to {quoted(source.name)}. Save it {places}.", code=MISPLACED
        )


def _is_searched(folder: str) -> bool:
    return folder in (".github", ".claude", ".agents") or not (folder.startswith(".") or folder in _NOT_SEARCHED)
