import pytest

from gepa_lsp.project.load import load
from tests.support.workspace import write_files

PROMPT = '{{role "system"}}\nRoute the support ticket to one queue.\n{{role "user"}}\n{{ticket}}\n'
MODEL = '[task]\nmodel = "openai/task"\n'


@pytest.fixture
def workspace(tmp_path):
    """Load the first file of a workspace given as one string."""
    return lambda fixture: load(write_files(tmp_path, fixture), workspace=tmp_path)


@pytest.fixture
def dataset(tmp_path):
    """Load a project whose validation set is the file `name`. `more` is further config, from within [data]."""

    def make(name, content, prompt=PROMPT, more="", key="val"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "route.prompt").write_text(prompt, encoding="utf-8")
        (tmp_path / "gepa.toml").write_text(f'{MODEL}[data]\n{key} = "{name}"\n{more}', encoding="utf-8")
        return load(tmp_path / "route.prompt", workspace=tmp_path)

    return make


@pytest.fixture
def configured(tmp_path):
    """Load a project with 12 training and 12 validation rows. `text` comes first in the config, before any defaults."""

    def make(text, prompt=PROMPT, defaults=True):
        for split in ("train", "val"):
            rows = (f'{{"ticket": "{split} {number}", "expected": "billing"}}\n' for number in range(12))
            (tmp_path / f"{split}.jsonl").write_text("".join(rows))
        if defaults:
            text += "\n" + MODEL * ("[task]" not in text)
            text += '[data]\ntrain = "train.jsonl"\nval = "val.jsonl"\n' * ("[data]" not in text)
        (tmp_path / "route.prompt").write_text(prompt, encoding="utf-8")
        (tmp_path / "gepa.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "route.prompt", workspace=tmp_path)

    return make
