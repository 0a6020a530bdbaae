"""Where a file's rows start and end."""

import json
import re
from pathlib import Path

import pytest

from gepa_lsp.project.files import DISK
from gepa_lsp.project.formats.open import TEXT_SUFFIXES, open_dataset
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.row_edits import append_drafts, set_cell
from gepa_lsp.prompts.dialects import markdown
from gepa_lsp.text.address import LANGUAGES
from tests.project.helpers import edited, only, pairs, places, workbook
from tests.project.test_formats import CLEAN, CSV, ROWS


@pytest.mark.parametrize("margin", [1, 2, 30])
def test_rows_may_start_in_any_column(dataset, margin):
    rows = [[""] * margin + row for row in (["ticket", "expected"], ["a", "x"], ["ticket", "expected"], ["b", "y"])]
    for name, data in {"d.xlsx": workbook(Rows=[[], *rows]), "d.csv": "\n".join(map(",".join, rows))}.items():
        project = dataset(name, data)
        assert (pairs(project), project.problems) == ([({"ticket": "a"}, "x"), ({"ticket": "b"}, "y")], ())


@pytest.mark.parametrize(
    "rows",
    [
        '"a\tx\nb\ty\n5 inch"\tz\n',
        'a\t"\nb\ty\nc\t"\n',
        '"\tx\r\n\r\nb\ty\r\n"\tz',
        '"a\tx\nb\ty"\n',
        '"a\tx\tnote\nb\ty\nc"\tz\tnote\n',
    ],
)
def test_rows_that_two_stray_quotes_join_are_an_error(dataset, rows):
    project = dataset("d.tsv", f"ticket\texpected\tnote\n{rows}")
    assert places(project)[0] == ("d.tsv", 2, "error")
    assert "A double quote in this row is closed on line" in project.blockers("evaluate")[0].message


def test_in_csv_they_get_a_warning(dataset):
    project = dataset("d.csv", 'ticket,expected\n"a,x\nb,y\nc",z\n')
    assert (only(project).code, only(project).severity, only(project).line) == ("fused-rows", "warning", 2)


@pytest.mark.parametrize(
    ("name", "rows", "count"),
    [
        ("d.tsv", '5" disk\tx\nb\ty\n3" nail\tz\n', 3),
        ("d.tsv", 'a\t"def f():\n\treturn 1"\n', 1),
        ("d.tsv", '"a\tx\nb"\t"y"\n', 1),
        ("d.tsv", '"a\t""x""\nb"\ty\n', 1),
        ("d.csv", 'a,"Hello\nthanks, Ann"\n', 1),
    ],
)
def test_quotes_that_leave_no_doubt_are_read(dataset, name, rows, count):
    project = dataset(name, ("ticket,expected\n" if name == "d.csv" else "ticket\texpected\n") + rows)
    assert (len(pairs(project)), project.problems) == (count, ())


def test_a_row_that_we_write_never_looks_joined(dataset, tmp_path):
    text, value = "ticket\texpected\na\tx\nb\ty\n", "one\ntwo\tthree"
    project = dataset("d.tsv", text)
    project = edited(project, tmp_path / "d.tsv", set_cell(text, project.splits["val"][0], "expected", value))
    assert (pairs(project), project.problems) == ([({"ticket": "a"}, value), ({"ticket": "b"}, "y")], ())
    [text] = append_drafts(project, [{"ticket": "c", "expected": value}], DISK).values()
    assert only(dataset("d.tsv", text)).code == "draft"


def test_excels_unicode_text_is_a_dataset(dataset):
    project = dataset("d.txt", CSV.replace("|", "\t").replace("\n", "\r\n").encode("utf-16"))
    assert (pairs(project), project.problems) == (CLEAN, ())


@pytest.mark.parametrize("name", ["d.json", "d.yaml"])
def test_tests_are_the_rows_and_the_other_keys_are_kept(dataset, tmp_path, name):
    def table():
        return open_dataset(tmp_path / name, Reader(DISK, {}), ()).table

    others = {"prompts": [{"id": "a"}], "providers": [{"id": "b"}], "defaultTest": {"options": {"n": 1.5}}}
    assert pairs(dataset(name, json.dumps({**others, "tests": ROWS}))) == CLEAN
    assert table().around == others
    assert pairs(dataset(name, json.dumps({"version": 2, "rows": ROWS}))) == CLEAN
    assert table().around == {"version": 2}
    assert only(dataset(name, json.dumps({**others, "tests": []}))).code == "no-rows"
    assert "no list of rows under `tests`" in only(dataset(name, json.dumps({**others, "tests": "t.csv"}))).message


def test_the_vs_code_client_sends_the_server_every_text_format():
    source = (Path(__file__).parents[2] / "vscode-client/src/prompts.ts").read_text(encoding="utf-8")
    patterns = " ".join(re.findall(r'(?:DATASET|OTHER)_FILES = "(.*)"', source))
    assert {f".{suffix}" for suffix in re.findall(r"\w+", patterns)} == {*TEXT_SUFFIXES, *LANGUAGES, *markdown.SUFFIXES}
