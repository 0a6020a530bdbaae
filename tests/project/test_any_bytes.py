"""Whatever a config or a dataset holds, loading gives located problems and never raises."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gepa_lsp.project.load import load
from gepa_lsp.project.row_edits import append_drafts, set_cell
from gepa_lsp.project.schema import keys
from gepa_lsp.project.toml_spans import cursor, entries
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.plain import printable
from gepa_lsp.text.spans import apply_edits
from tests.project.helpers import pairs, workbook
from tests.project.test_formats import CLEAN, FORMS

ROOT = Path("/project").absolute()
PROMPT = "---\ninput:\n  schema:\n    ticket: string\n    n?: integer\n---\nRoute {{ticket}} to one of our queues."
CONFIG = """[task]
model = "openai/x"
api_base = "http://127.0.0.1:9/v1"
[data]
path = "d.jsonl"
[[scorer]]
type = "judge"
rubric = "Fair to {{ticket}}?"
[[scorer]]
type = "python"
function = "s.py:score"
[program]
function = "s.py:score"
prompts = ["a.prompt"]
[optimize]
keep = ["our queues"]
components = ["a/user"]
"""
SYNTAX = [
    *"[]{}\"',;:=.#-&*!|\\\n\r\t \0é😀\ufeff",
    '"""',
    "\\ud800",
    "1e999",
    "null",
    "---\n",
    "_status",
    "model-written",
]
quick = settings(derandomize=True, deadline=None, database=None, max_examples=80)


class Memory:
    def __init__(self, files):
        self.files = {ROOT / name: data if isinstance(data, bytes) else data.encode() for name, data in files.items()}

    def read(self, path):
        return self.files.get(path)

    stamp = read


def loaded(files):
    usual = {"a.prompt": PROMPT, "d.jsonl": FORMS["jsonl"][1], "s.py": "def score(output, example): ..."}
    memory = Memory(usual | files)
    project = load(ROOT / "a.prompt", memory, ROOT)
    for problem in project.problems:
        text = decode(memory.read(problem.file)).text
        assert 1 <= problem.line <= len(Lines(text))
        assert problem.message == printable(problem.message)
        spans = [edit.span for fix in problem.fixes for edit in fix.edits] + [problem.span] * bool(problem.span)
        assert all(0 <= span.start <= span.end <= len(text) for span in spans)
    errors = [problem for problem in project.problems if problem.severity == "error"]
    assert project.blockers("optimize") or not errors
    project.blockers("evaluate"), project.blockers("draft"), project.reach(), project.options()
    return project, memory


def with_data(name, data):
    return loaded({"gepa.toml": f'task.model = "openai/x"\ndata.val = "{name}"', name: data})


@st.composite
def damaged(draw, data):
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(data)))
        put = draw(st.sampled_from(SYNTAX).map(str.encode) | st.binary(max_size=3))
        data = data[:at] + put + data[at + draw(st.sampled_from([0, 0, 1, 5, 10_000])) :]
    return data


@quick
@given(damaged(CONFIG.encode()) | st.binary(), st.integers(0, len(CONFIG)))
def test_any_config_bytes(data, offset):
    loaded({"gepa.toml": data})
    text = decode(data).text
    assert all(entry.key.end <= len(text) for entry in entries(text).values())
    at = cursor(text, offset := min(offset, len(text)))
    assert at is None or at.word.start <= offset <= at.word.end <= len(text)
    assert at is None or not {"\r", "\n"} & {*text[at.word.start : at.word.end]}


VALUES = [
    '""',
    '"x"',
    '"judge"',
    '"{{a}}"',
    '"a.prompt"',
    '"/"',
    '"\\u0000"',
    '"s.py:x"',
    '"http://["',
    "0",
    "-1",
    "1e308",
]
VALUES += [
    "9" * 400,
    "nan",
    "true",
    "1979-05-27",
    "[]",
    '["x"]',
    "[1]",
    "[[1]]",
    "[{}]",
    "{}",
    "{type = 1}",
    "[{type = []}]",
]
KEYS = [*keys(), *(f"{table}.{key}{more}" for table in keys() for key in keys((table,)) for more in ("", "", ".x"))]
lines = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=4)


@quick
@given(lines, lines)
def test_any_value_for_any_key_in_both_configs(shared, own):
    shared, own = ("".join(f"{key} = {value}\n" for key, value in it.items()) for it in (shared, own))
    loaded({"gepa.toml": shared, "a.gepa.toml": own})
    loaded({"gepa.toml": CONFIG, "a.gepa.toml": own})


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "yaml", "xlsx"])
def test_any_dataset_bytes(suffix):
    samples = [text.encode() for name, text, _ in FORMS.values() if name.endswith(suffix)]
    samples = samples or [workbook(Rows=[["ticket", "n", "expected"], ["a", 1, "b"]])]

    @quick
    @given(st.sampled_from(samples).flatmap(damaged) | st.binary())
    def check(data):
        with_data(f"d.{suffix}", data)

    check()


values = st.lists(st.sampled_from([it for it in SYNTAX if it not in "\r\0"] + ["=", "@", "a", "\u2028", "\x85"])).map(
    "".join
)


@quick
@given(st.sampled_from(sorted(FORMS)), values.filter(str.strip), values.filter(str.strip))
def test_any_text_written_into_a_row_reads_back_the_same(form, ticket, expected):
    name, text, _ = FORMS[form]
    project, files = with_data(name, text)
    [text] = append_drafts(project, [{"ticket": ticket, "expected": "x"}], files).values()
    example = with_data(name, text)[0].splits["val"][2]
    text = apply_edits(text, set_cell(text, example, "expected", expected))
    assert pairs(with_data(name, text)[0]) == [*CLEAN, ({"ticket": ticket}, expected)]
