"""Prompt optimization as an editor feature."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gepa_lsp.api.adapter import EvaluationBatch, GEPAAdapter
    from gepa_lsp.api.entry import optimize
    from gepa_lsp.api.loaded import load
    from gepa_lsp.engine.options import OptionError
    from gepa_lsp.meaning.result import Result

__all__ = ["EvaluationBatch", "GEPAAdapter", "OptionError", "Result", "load", "optimize"]

# The server and the command line import this package too, and must not pay for the API.
_HOMES = {
    "EvaluationBatch": "api.adapter",
    "GEPAAdapter": "api.adapter",
    "OptionError": "engine.options",
    "Result": "meaning.result",
    "load": "api.loaded",
    "optimize": "api.entry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
