"""What to say about a file that the config names, when it is absent or cannot be read."""

from pathlib import Path

from gepa_lsp.project.files import shown
from gepa_lsp.project.layers import Layers
from gepa_lsp.project.names import nearest, quoted
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.toml_spans import Key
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
