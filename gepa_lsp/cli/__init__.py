"""The command line."""

from gepa_lsp.cli.commands import main

__all__ = ["main"]
