"""Which runs are a prompt's. Its identity is a folder in the store, and its path is only where it was last seen."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from gepa_lsp.project.discovery import find_prompts
from gepa_lsp.project.files import DISK, Files
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.parse import parse
from gepa_lsp.runs.frozen import STORE, relative
from gepa_lsp.runs.journal import skim
from gepa_lsp.runs.run import address_file, address_of, runs_in
from gepa_lsp.text.address import file_of, string_name
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.plain import overlap
from gepa_lsp.text.problems import BadInput

# A file that shares this much of its words with a vanished prompt is that prompt, renamed and perhaps edited.
SAME_PROMPT = 0.6
_RUNS_COMPARED = 3


def homes(root: Path) -> list[Path]:
    return sorted(home for home in (root / STORE / "runs").glob("*") if home.is_dir())


def orphans(root: Path) -> list[Path]:
    """The folders whose prompt is no longer where it was last seen."""
    return [home for home in homes(root) if not _exists(root / address_of(home))]


def home_of(project: Project) -> Path:
    """The folder of the prompt's runs, which need not exist yet. If the prompt was renamed, the store learns that."""
    root, address = project.root, relative(project.lead, project.root)
    if own := next((home for home in homes(root) if address_of(home) == address), None):
        return own
    if found := _lent_home(project) or _former_home(project):
        with suppress(OSError):
            settle(found, project)
        return found
    # Short and plain, whatever the path.
    stem = re.sub(r"[^\w.-]+", "", project.lead.name, flags=re.ASCII).strip(".")[:40]
    names = (f"{stem}-{hashlib.sha256(os.fsencode(f'{address} {n}')).hexdigest()[:8]}" for n in count())
    return next(home for name in names if not (home := root / STORE / "runs" / name).exists())


def settle(home: Path, project: Project) -> None:
    """Make this folder the prompt's."""
    if address_of(home) != (address := relative(project.lead, project.root)):
        (file := address_file(home)).parent.mkdir(parents=True, exist_ok=True)
        # In one step, since other processes read it meanwhile.
        (partial := file.with_name(f"{os.getpid()}.part")).write_bytes(os.fsencode(address))
        partial.replace(file)
    home.mkdir(parents=True, exist_ok=True)


def _lent_home(project: Project) -> Path | None:
    """Its own folder, if a similar prompt took that over while this one was away, as on another git branch."""
    address = relative(project.path, project.root)
    for home in homes(project.root):
        with suppress(BadInput, IndexError):
            if runs_in(home)[0].inputs.prompt == address:
                versions, holder = _versions(home), _words_in(project.root / address_of(home))
                if _likeness(_words_of(project), versions) >= max(SAME_PROMPT, _likeness(holder, versions)):
                    return home
    return None


def _words_of(project: Project) -> set[str]:
    prompt = next(iter(project.prompts.values()))
    return set((prompt.own_source if prompt.address == prompt.path else " ".join(prompt.messages.values())).split())


def _former_home(project: Project) -> Path | None:
    """The orphan that is most like this prompt, unless another prompt that has no runs is more like it."""
    words = _words_of(project)
    versions = {home: _versions(home) for home in orphans(project.root)}
    taken = {address_of(home) for home in homes(project.root)}
    for home in sorted(versions, key=lambda home: -_likeness(words, versions[home])):
        if (likeness := _likeness(words, versions[home])) < SAME_PROMPT:
            break
        rivals = (path for path in find_prompts([project.root]) if relative(path, project.root) not in taken)
        if not any(_likeness(_words_in(path), versions[home]) > likeness for path in rivals if path != project.lead):
            return home
    return None


def _likeness(words: set[str], versions: Iterable[set[str]]) -> float:
    return max((overlap(words, version) for version in versions), default=0.0)


def _exists(address: Path) -> bool:
    return bool(_words_in(address)) if string_name(address) else os.path.lexists(address)


def _words_in(address: Path, files: Files = DISK) -> set[str]:
    try:
        text = decode(files.read(file_of(address)) or "").text
    except OSError:
        return set()
    return set((" ".join(parse(text, address).messages.values()) if string_name(address) else text).split())


def _versions(home: Path) -> list[set[str]]:
    """The words of the prompt file in its latest runs, with each of their candidates in it."""
    versions = []
    for run in dict.fromkeys([*runs_in(home)[:1], *runs_in(home, "optimize")[:_RUNS_COMPARED]]):
        with suppress(BadInput, OSError, KeyError, AttributeError, TypeError):
            versions.append(whole := _words_in(run.locate(run.inputs.prompt), run.files))
            pool = [set(" ".join(line["texts"].values()).split()) for line in skim(run.journal, "accepted")]
            versions += [(whole - pool[0]) | words for words in pool[1:]]
    return versions
