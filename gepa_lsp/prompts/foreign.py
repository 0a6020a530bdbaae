"""Files that are never a prompt, since a rewrite would put prose in place of a program or its settings."""

import re
from contextlib import suppress

from gepa_lsp.prompts.dialects import github_models
from gepa_lsp.prompts.document import Document
from gepa_lsp.text import yaml
from gepa_lsp.text.spans import Span

_SUFFIXES = (
    "astro bash bat c cc cfg clj cmake cmd conf cpp cs csproj css csv cxx dart env erl ex exs fish fs go gradle "
    "groovy h hcl hpp hs htm html ini ipynb java jl json json5 jsonc jsonl kt kts lock lua m mk ml mm ndjson nix php "
    "pl properties proto ps1 pyi pyw pyx r rb rs scala scss sh sql svelte swift tf toml tsv vb vue zig zsh"
)
_NAMES = (
    r"(?:make|docker|container|gem|rake|proc|just|pip|jenkins|vagrant)file(?:\..*)?"
    r"|go\.(?:mod|sum)|pom\.xml|cmakelists\.txt|(?:requirements|constraints).*\.txt|\.(?!\w*rules$)[\w.-]+"
)
_CODE = re.compile(rf".*\.(?:{'|'.join(_SUFFIXES.split())})|{_NAMES}", re.IGNORECASE | re.DOTALL)
_ADVICE = (
    "so it is never rewritten. Put the prompt in a .prompt, .md or .txt file that your application reads, "
    "or name a string in a Python, JavaScript or TypeScript file as FILE:NAME."
)


def refuse_code(document: Document, trusted: bool) -> None:
    """A `trusted` file has a prompt's suffix, or a dialect from the config. Raises Unreadable."""
    path, text = document.path, document.text
    if path.name.lower().endswith((".prompt", ".prompty", ".md")):
        return
    if _CODE.fullmatch(path.name) or (not trusted and (text.startswith(("#!", "<?")) or _holds_settings(document))):
        document.refuse(Span(0, 0), f"This is source code, settings or data, and no prompt, {_ADVICE}")


def _holds_settings(document: Document) -> bool:
    if document.path.suffix.lower() in (".yaml", ".yml") and not github_models.recognizes(document.text):
        with suppress(yaml.YamlError):
            return all(isinstance(it.value, dict | list) for it in yaml.load_all(document.text))
    return False
