"""The config model against its JSON Schema, its reference page and the engine."""

import json
import re

import jsonschema
import pytest
import tomli

from gepa_lsp.engine.options import Options
from gepa_lsp.project.schema import json_schema, keys, scorer_types
from gepa_lsp.project.toml_spans import cursor, entries
from tests.project.test_any_bytes import CONFIG
from tests.support.workspace import ROOT

PAGE = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")


def documented():
    """For each (table, key), the default and the rest of its row. A heading may name several tables."""
    found = {}
    for heading, body in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", PAGE, re.MULTILINE):
        for key, default, rest in re.findall(r"^\| `(\w+)` \|([^|]*)\|(.*)", body, re.MULTILINE):
            found |= {(table, key): (default.strip(), rest) for table in re.findall(r"\[(\w+)\]", heading)}
    return found


def test_the_page_has_every_key_with_its_default_and_choices_and_no_other():
    page = documented()
    assert set(page) == {(table, key) for table in keys() for key in keys((table,))}
    for (table, key), (default, rest) in page.items():
        info = keys((table,))[key]
        assert info.description.endswith(".")
        assert all(f"`{choice}`" in rest for choice in info.choices), key
        if info.default not in (None, "", []):
            assert json.loads(default.split("`")[1]) == info.default, key


def test_the_pages_examples_fit_the_schema():
    jsonschema.Draft7Validator.check_schema(schema := json_schema())
    examples = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    for text in [*examples, CONFIG, "[scorer]\ncase_sensitive = true"]:
        jsonschema.validate(tomli.loads(text), schema)


@pytest.mark.parametrize(
    "text",
    ["[optimise]", "optimize.seed = true", 'prompt.dialect = "x"', 'scorer = {type = "json", min = 1}', "data.val = 1"],
)
def test_the_schema_refuses_what_the_loader_does(text):
    assert not jsonschema.Draft7Validator(json_schema()).is_valid(tomli.loads(text))


def test_the_search_keys_are_the_engines_options_with_the_same_defaults_and_choices():
    options = Options.model_fields
    for name, info in keys(("optimize",)).items():
        if name not in ("max_metric_calls", "components", "keep", "stop_file"):
            assert info.default == options[name].default
            assert not info.choices or info.choices == options[name].annotation.__args__


def test_a_scorers_keys_depend_on_its_type():
    assert keys(("scorer", 1), "judge")["threshold"].default == 0.5
    assert "rubric" not in keys(("scorer",), "exact")
    assert keys(("scorer",))["type"].choices == tuple(scorer_types())


def test_keys_are_found_however_they_are_spelled():
    text = '# é😀\ndata.val = "v"\ntask = { "model" = "m" }\n[[scorer]]\n[[scorer]]\nmin = 1\n'
    text += '[optimize]\nkeep = ["a", # c\n"b"]'
    values = {key: text[entry.value.start : entry.value.end] for key, entry in entries(text).items() if entry.value}
    expected = {
        ("data", "val"): '"v"',
        ("task", "model"): '"m"',
        ("scorer", 1, "min"): "1",
        ("optimize", "keep", 1): '"b"',
    }
    assert expected.items() <= values.items()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[task]\n[opt|", ("table", (), None, "opt")),
        ("[task]\nmo|\n[data]", ("key", ("task",), None, "mo")),
        ("[task]\nhalf\n[data]\n|", ("key", ("data",), None, "")),
        ('[[scorer]]\ntype = "json"\n[[scorer]]\r\ntype = "ju|"', ("value", ("scorer", 1), "type", '"ju"')),
        ('[scorer]\ntype = "ju|', ("value", ("scorer",), "type", '"ju')),
        ("[task]\nmo|del = 1", ("key", ("task",), None, "model")),
        ("optimize.strategy = |", ("value", ("optimize",), "strategy", "")),
        ("[task]\n# mo|", None),
        ('[scorer]\nrubric = """\nmo|\n"""', None),
    ],
)
def test_what_is_being_typed(text, expected):
    offset, text = text.index("|"), text.replace("|", "")
    at = cursor(text, offset)
    assert (at and (at.kind, at.table, at.key, text[at.word.start : at.word.end])) == expected
