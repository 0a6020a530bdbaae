"""Finds a local model's files, downloads them on first use, and loads them onto the best device."""

import io
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from tqdm.auto import tqdm  # type: ignore[import-untyped]

from gepa_lsp.models.base import ModelError, SetupError

# Repositories often hold the same weights again in other formats, in subfolders.
_FILES = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]
_SUBFOLDERS = ["*/*"]
_SECONDS_BETWEEN_NOTES = 2.0


def load(name: str, notify: Callable[[str], None]) -> tuple[Any, Any]:
    """The tokenizer and the network in the folder `name`, or else of that Hugging Face id."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    folder = str(Path(name).expanduser())
    if not Path(folder).is_dir():
        # A model that is already here must start without the network.
        with suppress(SetupError):
            return _read(name, name)
        folder = _download(name, notify)
    return _read(name, folder)


def _read(name: str, source: str) -> tuple[Any, Any]:
    device, dtype = _hardware()
    # Neither a repository's own code nor a pickle is ever run.
    safely: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    try:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, **safely)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template")
        network: Any = transformers.AutoModelForCausalLM.from_pretrained(
            source, dtype=dtype, use_safetensors=True, **safely
        )
        return tokenizer, network.to(device)
    except Exception as error:  # Each file format has its own.
        raise SetupError(
            f"Cannot load local/{name}. Name a chat model with safetensors weights that fits in memory. "
            f"Details: {shorten(str(error), 300)}"
        ) from error


def _hardware() -> tuple[str, torch.dtype]:
    if torch.cuda.is_available():
        return "cuda", torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if torch.backends.mps.is_available():
        return "mps", torch.float16
    # Emulated bfloat16 is slower than float32.
    native = any(present for feature, present in torch.cpu.get_capabilities().items() if feature.endswith("_bf16"))
    return "cpu", torch.bfloat16 if native else torch.float32


def _download(name: str, notify: Callable[[str], None]) -> str:
    last_note = time.monotonic()

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            nonlocal last_note
            if self.unit == "B" and self.total and time.monotonic() - last_note >= _SECONDS_BETWEEN_NOTES:
                last_note = time.monotonic()
                notify(f"Downloading {name}: {self.n / 1e6:.0f} of {self.total / 1e6:.0f} MB.")

    notify(f"Downloading {name} from Hugging Face, for this and later runs.")
    try:
        return snapshot_download(name, allow_patterns=_FILES, ignore_patterns=_SUBFOLDERS, tqdm_class=Progress)
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise SetupError(
            f"{name!r} is neither a folder nor a Hugging Face model that you can read. "
            "Check the name; a gated or private model needs `hf auth login`."
        ) from error
    except Exception as error:  # The disk's, the hub's, or its HTTP client's.
        raise ModelError(
            f"Cannot download {name}. Check the network and the free disk space. Details: {shorten(str(error), 300)}"
        ) from error
