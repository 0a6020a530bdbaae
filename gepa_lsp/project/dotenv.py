"""The `.env` beside a config, which supplies keys and nothing else."""

import io
from pathlib import Path

from dotenv import dotenv_values

from gepa_lsp.text.encoding import decode
from gepa_lsp.text.problems import BadInput, Problem


def saved_variables(root: Path) -> dict[str, str]:
    """Always from the disk, so that it is never frozen with a run. Raises BadInput."""
    path = root / ".env"
    try:
        text = decode(path.read_bytes()).text if path.is_file() else ""
    except OSError as error:
        message = f"Cannot read this file: {error.strerror}. Check its permissions."
        raise BadInput([Problem(path, 1, message)]) from error
    return {name: value for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items() if value}
