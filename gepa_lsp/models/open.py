"""Opens the model that a spec names, importing only what that model needs."""

import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module

from gepa_lsp.models.base import LOCAL_PREFIX, Model, ModelSpec, Pause, SetupError

_CLIENT = "gepa_lsp.models.client"


def open_model(
    spec: ModelSpec, env: Mapping[str, str], notify: Callable[[str], None], pause: Pause | None = None
) -> Model:
    """Blocks for seconds. `env` holds the keys. `notify` gets a sentence to show, from any thread.

    `pause` does the waiting before a retry, and may raise to forbid it.
    """
    if not spec.model.startswith(LOCAL_PREFIX):
        from gepa_lsp.models.hosted import HostedModel

        return HostedModel(spec, env, notify, pause)
    # Read as torch is imported. Its threads otherwise spin while they wait for each other, and crawl on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        from gepa_lsp.models.local import open_local
    except ModuleNotFoundError as error:
        raise SetupError(
            f"{spec.model} needs the `local` extra, but {error.name} is not installed. "
            "Install gepa-lsp[local] in the server's environment, or name a hosted model."
        ) from error
    return open_local(spec.model.removeprefix(LOCAL_PREFIX), notify)


def preload() -> None:
    """Pay for LiteLLM's import before a run needs it."""
    import_module(_CLIENT)


async def close_models() -> None:
    """Close the connections that hosted models keep open."""
    if _CLIENT in sys.modules:
        await sys.modules[_CLIENT].close_connections()
