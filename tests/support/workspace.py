"""Small workspaces for tests, and the command line run in them."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="../shared/corpus is not beside the checkout")


def write_files(folder, fixture):
    """Write a workspace given as one string, in which a line `//- NAME` starts each file. Returns the first."""
    _, *parts = re.split(r"^//- (.+)\n", textwrap.dedent(fixture), flags=re.MULTILINE)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder / parts[0]


def cli_command(*args):
    """A process of its own, which a test can signal and inspect. Only its workers come from the fork server."""
    return [sys.executable, "-m", "gepa_lsp", *map(str, args)]


def run_cli(*args, **options):
    """`-Xfork` lets the fork server run the command too. Python itself ignores that option."""
    python, *command = cli_command(*args)
    return subprocess.run([python, "-Xfork", *command], capture_output=True, encoding="utf-8", check=False, **options)
