"""No prompt, config, dataset or journal takes the server, or one of its features, down."""

import json

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from gepa_lsp.engine.events import Step, Stopped
from gepa_lsp.runs.events import Copied, Finished, HeldOut
from tests.editor.stored_runs import CONFIG, store_search, write_project

FUZZ = settings(
    derandomize=True,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=list(HealthCheck),
)
PIECES = [
    *"{}[]\"'=:,#\\\n\r\0\f-",
    *["{{", "}}", "{{#if ", "{{/if}}", '{{role "user"}}', "{{> ", "{%", "---\n", "[[scorer]]\n", "[program]\n"],
    *["😀", "\u2028", "\ufeff", "null", "NaN", "-1", "1e999", "\\ud800", "[" * 2000],
]
INSERTS = st.one_of(st.sampled_from(PIECES).map(str.encode), st.binary(max_size=8))
CUTS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 0, 1, 8, 10_000]), INSERTS), min_size=1, max_size=3)
VALUES = st.sampled_from(
    [
        None,
        -1,
        0,
        10**30,
        1e308,
        float("nan"),
        "",
        "\ud800",
        "../x",
        "test",
        [],
        [5],
        [-1],
        {},
        {"other/x": ""},
        {"system": "{{"},
    ]
)


def mangled(data, cuts):
    for share, length, insert in cuts:
        at = int(share * len(data))
        data = data[:at] + insert + data[at + length :]
    return data


def use_every_feature(editor, prompt, path):
    """The client raises if a request is answered with an error."""
    editor.command("gepa.preview", prompt)
    editor.command("gepa.showDiff", prompt)
    for file in {prompt, path}:
        for position in ({"line": 0, "character": 1}, {"line": 5, "character": 9}, {"line": 10**6, "character": 0}):
            editor.actions(file, position["line"])
            for feature in ("hover", "completion", "definition"):
                editor.at(feature, file, position)
    for answer in (editor.request(f"gepa/{it}", {"uri": prompt.as_uri()}) for it in ("candidates", "report")):
        json.dumps(answer, allow_nan=False)
    assert editor.lenses(prompt)
    assert "Traceback" not in editor.log


@pytest.fixture
def project(editor, tmp_path):
    prompt = write_project(tmp_path)
    (tmp_path / "gepa.toml").write_text(CONFIG.replace("[scorer]", 'test = "test.csv"\n\n[scorer]'))
    (tmp_path / "test.csv").write_text('ticket,expected\n"a, b",billing\nc,shipping\n')
    ending = [Step(3, "gate"), Copied(2, 1, "", "old"), Stopped("budget", "Spent.", 30)]
    run = store_search(prompt, then=[*ending, HeldOut(2, 0.1, 0.9, 0.5, 1.0, "better", 2), Finished("done")])
    return prompt, run


@pytest.mark.parametrize("name", ["route.prompt", "gepa.toml", "val.jsonl", "test.csv", "journal.jsonl", "inputs.json"])
def test_any_bytes_on_disk_or_in_a_buffer(editor, project, name):
    prompt, run = project
    path = next(prompt.parent.rglob(name))
    clean = path.read_bytes()

    @FUZZ
    @given(CUTS, st.booleans())
    def check(cuts, unsaved):
        data = mangled(clean, cuts)
        if unsaved and path.parent != run.folder:
            editor.open(path, data.decode(errors="surrogateescape"))
        else:
            path.write_bytes(data)
        use_every_feature(editor, prompt, path)
        if path in editor.buffers:
            editor.close(path)

    check()
    path.write_bytes(clean)
    editor.command("gepa.preview", prompt)
    assert editor.actions(prompt)[0]["title"].startswith("Apply candidate 2")


def test_any_values_in_a_journal_that_is_still_json(editor, project):
    prompt, run = project
    events = [json.loads(line) for line in run.journal.read_bytes().splitlines()]
    last = {event["event"]: number for number, event in enumerate(events)}
    fields = [(number, field) for number in last.values() for field in events[number] if field != "event"]

    @settings(FUZZ, max_examples=3 * FUZZ.max_examples)
    @given(st.sampled_from(fields), VALUES)
    def check(place, value):
        number, field = place
        changed = [*events[:number], {**events[number], field: value}, *events[number + 1 :]]
        run.journal.write_text("".join(json.dumps(event) + "\n" for event in changed))
        use_every_feature(editor, prompt, prompt.with_name("val.jsonl"))

    check()
