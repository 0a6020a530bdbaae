import datetime
import io
import json

import pytest

from tests.project.helpers import only, pairs, places, workbook

FIRST, SECOND = "Mon café était déjà froid, désolé; à refaire", 'Où est "ma" carte?\nJe l\'ai commandée'
CLEAN = [({"ticket": FIRST}, "billing"), ({"ticket": SECOND}, "shipping")]
ROWS = [{**inputs, "expected": expected} for inputs, expected in CLEAN]
A, B = (json.dumps(row, ensure_ascii=False) for row in ROWS)
CELLS = [f'"{FIRST}"', '"' + SECOND.replace('"', '""') + '"']
CSV = f"ticket|expected\n{CELLS[0]}|billing\n{CELLS[1]}|shipping\n"
YAML = f"""- ticket: {FIRST}
  expected: billing
- ticket: |-
    Où est "ma" carte?
    Je l'ai commandée
  expected: shipping
"""
FORMS = {
    "jsonl": ("d.jsonl", f"{A}\n{B}\n", [1, 2]),
    "jsonl with blank lines and no last break": ("d.jsonl", f"\n{A}\n  \n{B}", [2, 4]),
    "an array in a jsonl file": ("d.jsonl", f"[{A},\n{B}]", [1, 2]),
    "indented objects in a jsonl file": ("d.jsonl", "\n".join(json.dumps(row, indent=1) for row in ROWS), [1, 5]),
    "json": ("d.json", json.dumps(ROWS, indent=2), [2, 6]),
    "json on one line": ("d.json", json.dumps(ROWS), [1, 1]),
    "json in a wrapper": ("d.json", f'{{"tags": ["a"],\n"rows": [\n{A},\n{B}\n], "version": 2}}', [3, 4]),
    "lines in a json file": ("d.json", f"{A}\n{B}\n", [1, 2]),
    "csv": ("d.csv", CSV.replace("|", ","), [2, 3]),
    "semicolons": ("D.CSV", CSV.replace("|", ";"), [2, 3]),
    "bars": ("d.csv", CSV, [2, 3]),
    "tsv": ("d.tsv", CSV.replace("|", "\t"), [2, 3]),
    "a declared delimiter": ("d.csv", "sep=;\n" + CSV.replace("|", ";"), [3, 4]),
    "title and blank rows": ("d.csv", f"Tickets, May|\nBy|Ann\n|\n\n{CSV}|\n\n".replace("|", ";"), [6, 7]),
    "a header in another case": ("d.csv", CSV.replace("ticket|expected", "TICKET |Expected").replace("|", ","), [2, 3]),
    "padded cells": ("d.csv", CSV.replace("|", "  ,  "), [2, 3]),
    "trailing delimiters": (
        "d.csv",
        CSV.replace("|", ",").replace("ing\n", "ing,,\n").replace("ed\n", "ed,,\n"),
        [2, 3],
    ),
    "an index column": ("d.csv", f",ticket,expected\n0,{CELLS[0]},billing\n1,{CELLS[1]},shipping", [2, 3]),
    "a repeated header": ("d.csv", CSV.replace("billing\n", "billing\nticket|expected\n").replace("|", ","), [2, 4]),
    "yaml": ("d.yaml", YAML, [1, 3]),
    "yaml in a wrapper": ("d.yml", f"# tickets\nname: x\ntests:\n{YAML}", [4, 6]),
    "yaml documents": ("d.yaml", f"---\n{A}\n---\n{B}\n", [2, 4]),
}


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_clean_examples_on_the_right_lines(dataset, form, encoding, newline):
    name, text, lines = FORMS[form]
    project = dataset(name, text.replace("\n", newline).encode(encoding))
    assert project.problems == ()
    assert pairs(project) == CLEAN
    assert [example.line for example in project.splits["val"]] == lines


def test_a_legacy_encoding_is_read_and_named(dataset):
    project = dataset("d.csv", CSV.replace("|", ";").encode("cp1252"))
    assert pairs(project) == CLEAN
    assert (only(project).severity, project.blockers("evaluate")) == ("warning", [])
    assert "not UTF-8, and was read as" in only(project).message


def test_only_real_line_ends_count(dataset):
    text = "a\u2028b\x0cc\x85d"
    for name, content in {
        "d.csv": f"ticket,expected\n{text},x\ne,y",
        "d.yaml": f"\n- {{ticket: {text}, expected: x}}\n- {{ticket: e, expected: y}}",
    }.items():
        assert [(it.line, it.inputs["ticket"]) for it in dataset(name, content).splits["val"]] == [(2, text), (3, "e")]


def test_one_column_is_not_cut_at_a_delimiter_that_its_header_lacks(dataset):
    project = dataset("d.csv", 'Tickets\nticket\na; b\n"c, d"\n', more='[scorer]\ntype = "regex"\npattern = "x"')
    assert pairs(project) == [({"ticket": "a; b"}, None), ({"ticket": "c, d"}, None)]


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("d.csv", 'ticket,expected\n"a\nb",x\nhello, world,y\n', 4, "3 cells, but the header has 2"),
        ("d.csv", 'ticket,expected\na,x\n"open,y\nb,z\n', 3, "double quote"),
        ("d.tsv", 'ticket\texpected\n"Hi" she said\ty\n', 2, "double quote"),
        ("d.csv", "ticket,expected,ticket \na,b,c\n", 1, "Two columns are named `ticket`"),
        ("d.csv", "```csv\nticket,expected\na,b\n```", 1, "Markdown code fence"),
        ("d.jsonl", "".join(f'{{"q{n}": ""}}\n' for n in range(5000)), 4473, "limit of 20,000,000 cells"),
        ("d.csv", "PK\x03\x04", 1, "workbook"),
        ("d.jsonl", f"{A}\n{{'ticket': 'a'}}\n{B}", 2, "not valid JSON"),
        ("d.jsonl", f"{A}\n{B[:20]}", 2, "Unterminated string"),
        ("d.jsonl", f'{A}\n["a", "b"]', 2, "must be an object"),
        ("d.jsonl", f'{A}\n{{"expected": "x"}}', 2, "has no `ticket`"),
        ("d.jsonl", f'{A}\n{{"ticket": "\\ud83d"}}', 2, "half of a character"),
        ("d.jsonl", f'{A}\n{{"ticket": {"[" * 60}{"]" * 60}}}', 2, "limit of 50 levels"),
        ("d.jsonl", f'{A}\n{{"ticket": {"[" * 100_000}', 2, "limit of 50 levels"),
        ("d.json", f"[\n{A}\n{B}]", 2, "`,` or `]` is missing"),
        ("d.json", f"[\n{A},\n{B}]\n[{A}]", 3, "more text after"),
        ("d.json", f"[\n{A},\n", 2, "not valid JSON"),
        ("d.yaml", "- ticket: a\n  expected: b\n- ticket: a: b\n", 3, "not valid YAML"),
        (
            "d.yaml",
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)),
            8,
            "aliases",
        ),
        ("d.jsonl", "{}\n" * 1_000_002, 1, "limit of 1,000,000 rows"),
        ("d.csv", "ticket,expected\n" + "a,b\n" * 1_000_100, 1, "limit of 1,000,000 rows"),
        ("d.yaml", "- a\n" * 1_000_002, 1, "limit of 1,000,000 rows"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_an_error_on_its_line_and_stops_a_run(dataset, name, text, line, words):
    project = dataset(name, text)
    assert places(project) == [(name, line, "error")]
    assert words in only(project).message
    assert project.blockers("evaluate") == [only(project)]


def test_a_file_past_the_size_limit_is_refused_unread(dataset, tmp_path):
    from gepa_lsp.project.load import load

    project = dataset("d.csv", "")
    with (tmp_path / "d.csv").open("wb") as file:
        file.truncate(256_000_001)
    assert "limit of 256,000,000 bytes" in only(load(project.path)).message


def test_a_repeated_fault_is_counted(dataset):
    problems = dataset("d.jsonl", f"{A}\n" + "oops\n" * 1000).problems
    assert [problem.line for problem in problems] == list(range(2, 23))
    assert "979 more" in problems[-1].message


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(dataset):
    rows = [["Tickets"], [], [None, "Ticket", "Expected"], [None, FIRST, "billing"], [], [None, SECOND, "shipping"]]
    project = dataset("d.xlsx", workbook(Notes=[["Read", "me"]], Rows=rows))
    assert pairs(project) == CLEAN
    assert [(it.file.name, it.line, it.where) for it in project.splits["val"]] == [
        ("gepa.toml", 4, "d.xlsx, sheet Rows, row 4"),
        ("gepa.toml", 4, "d.xlsx, sheet Rows, row 6"),
    ]
    assert (only(project).severity, only(project).code) == ("info", "other-sheets")


def test_a_workbooks_values_are_what_its_cells_show_and_its_faults_name_the_row(dataset):
    rows = [["ticket", "expected"], [3, 0.1 + 0.2], [datetime.datetime(2025, 2, 1), True], ["a", None]]
    project = dataset("d.xlsx", workbook(Rows=rows))
    assert json.dumps(pairs(project)[:2]) == '[[{"ticket": 3}, 0.3], [{"ticket": "2025-02-01"}, true]]'
    assert places(project) == [("gepa.toml", 4, "warning")]
    assert only(project).message.startswith("d.xlsx, sheet Rows, row 4: `expected` is blank")


def test_a_damaged_or_vast_workbook_is_refused(dataset):
    import openpyxl

    assert "d.xlsx: This is not an xlsx workbook" in only(dataset("d.xlsx", "ticket,expected")).message
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "ticket", "stray"
    book.save(data := io.BytesIO())
    assert "limit of 20,000,000 cells" in only(dataset("d.xlsx", data.getvalue())).message


@pytest.mark.parametrize("name", ["d.json", "d.yaml"])
def test_rows_may_spell_a_column_in_several_ways(dataset, name):
    rows = [
        {"TICKET": "a", "tone": "dry", "expected": "x", "Note": 1},
        {"Ticket": "b", "Tone": "warm", "Expected": "y", "note": 2},
        {"Ticket ": "c", "expected": "z", "note": 3},
    ]
    project = dataset(name, json.dumps(rows), "Route {{ticket}} to one queue{{#if tone}}, {{tone}}{{/if}}.")
    assert project.problems == ()
    assert pairs(project) == [
        ({"ticket": "a", "tone": "dry"}, "x"),
        ({"ticket": "b", "tone": "warm"}, "y"),
        ({"ticket": "c"}, "z"),
    ]
    assert [it.row["note"] for it in project.splits["val"]] == [1, 2, 3]


def test_two_spellings_in_one_row_stay_two_columns(dataset):
    rows = [{"ticket": "a", "expected": "x", "n": 1}, {"ticket": "b", "expected": "y", "n": 2, "N": 3}]
    assert [it.row for it in dataset("d.json", json.dumps(rows)).splits["val"]] == rows


@pytest.mark.parametrize("name", ["d.json", "d.yaml"])
@pytest.mark.parametrize("cells", [["a", "b"], {"0": "a", "1": "b"}])
def test_a_file_of_columns_is_not_taken_for_one_row(dataset, name, cells):
    columns = {"ticket": cells, "expected": cells}
    assert "whole columns, not rows" in only(dataset(name, json.dumps(columns))).message
    assert pairs(dataset(name, json.dumps([columns]))) == [({"ticket": cells}, cells)]


def test_a_yaml_value_that_a_hash_cuts_short_is_pointed_out(dataset):
    rows = '- expected: x # sure\n  ticket: Order #12 is late\n- ticket: "Order #13" #checked\n  expected: y\n'
    assert places(dataset("d.yaml", rows)) == [("d.yaml", 2, "warning")]
