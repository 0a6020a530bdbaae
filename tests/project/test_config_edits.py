from pathlib import Path

import pytest

from gepa_lsp.project.config_edits import with_key
from gepa_lsp.text.problems import BadInput

PATH = Path("gepa.toml")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "key", "value", "after"),
    [
        ("[task]\nmodel = 'a'  # ours\n", "task.model", "b", '[task]\nmodel = "b"  # ours\n'),
        ("[task]\n# none\n\n[data]\n", "task.model", "b", '[task]\nmodel = "b"\n# none\n\n[data]\n'),
        ("\ufeff[data]\nval = 'v'\n", "task.model", "b", "\ufeff[data]\nval = 'v'\n\n[task]\nmodel = \"b\"\n"),
        ("[data]\nval = 'v'\n[task]\n", "data.columns.a b", "A", '[data]\nval = \'v\'\ncolumns."a b" = "A"\n[task]\n'),
        ("[data]\ncolumns = { a = 'A' }\n", "data.columns.b", "B", "[data]\ncolumns = { b = \"B\", a = 'A' }\n"),
        ("[data.columns]\na = 'A'\n", "data.columns.b", 'B "x"', '[data.columns]\na = \'A\'\nb = "B \\"x\\""\n'),
        ("[task]\napi_base = 'x'\nmodel = 'a'\n", "task.api_base", None, "[task]\nmodel = 'a'\n"),
        ("[task]\nmodel = 'a'\n", "reflection.style", None, "[task]\nmodel = 'a'\n"),
    ],
)
def test_one_key_changes_and_the_layout_stays(before, key, value, after, newline):
    assert with_key(PATH, before.replace("\n", newline), tuple(key.split(".")), value) == after.replace("\n", newline)


@pytest.mark.parametrize(
    ("text", "value"), [("task.model = 'a'\n", "x"), ("task = { model = 'a', api_base = 'x' }\n", None)]
)
def test_a_layout_that_an_edit_would_damage_is_left_to_the_user(text, value):
    with pytest.raises(BadInput, match=r"`task\.api_base` cannot be changed"):
        with_key(PATH, text, ("task", "api_base"), value)
