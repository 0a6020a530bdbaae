"""A value in YAML or in a workbook is what the user sees there, or its row gets a warning."""

import datetime
import io
import json
import zipfile

import openpyxl
import pytest

from gepa_lsp.project.load import Loader
from tests.project.helpers import only, pairs, places, workbook

SPELLINGS = ["3.10", "19.90", "01234", "1e3", "1E+3", ".5", "-0", "0.00", "no", "True", "12:30", "2025-02-01"]
SPELLINGS += ["0x1F", "1_000", "+1", "0.12345678901234567890", ".inf"]
TYPED = "---\ninput:\n  schema:\n    ticket: {}\n---\nRoute this to one queue: {{{{ticket}}}}"


def sent(project, row=0):
    return project.prompts["route"].render(project.splits["val"][row].inputs)[-1]["content"]


def scorer(kind):
    return f'[scorer]\ntype = "{kind}"'


def styled(value, code, column="A", merged=(), rows=None):
    """A workbook whose second row has `value` in `column`, under the format `code`."""
    book = openpyxl.load_workbook(io.BytesIO(workbook(Rows=rows or [["ticket", "expected", "note"], ["a", "b"]])))
    if code:
        book.active[f"{column}2"] = value
        book.active[f"{column}2"].number_format = code
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(data := io.BytesIO())
    return data.getvalue()


def patched(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(result := io.BytesIO(), "w") as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return result.getvalue()


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_yaml_value_is_sent_and_compared_as_it_was_typed(dataset, text):
    project = dataset("d.yaml", f"- Ticket: {text}\n  expected: {text}\n")
    assert (pairs(project), sent(project), project.problems) == ([({"ticket": text}, text)], text, ())


def test_versions_that_are_one_number_stay_two_rows(dataset):
    project = dataset("d.yaml", "- {ticket: 3.1, expected: 3}\n- {ticket: 3.10, expected: true}\n")
    assert json.dumps(pairs(project)) == '[[{"ticket": 3.1}, 3], [{"ticket": "3.10"}, true]]'
    assert project.problems == ()


@pytest.mark.parametrize(
    ("prompt", "value", "text"),
    [
        (TYPED.format("number"), "19.90", "19.9"),
        (TYPED.format("string"), "19.90", "19.90"),
        (TYPED.format("boolean"), "True", "true"),
        (TYPED.format("{v: string, price: number}"), "{v: 3.10, price: 19.90}", '{"v": "3.10", "price": 19.9}'),
        ("Route this to one queue: {{ticket.v}}", "{v: 3.10}", "3.10"),
        ("Route this to one queue: {{#each ticket}}{{this}};{{/each}}", "[3.9, 3.10]", "3.9;3.10;"),
        ("Route this to one queue: {{#if ticket}}{{ticket}}{{/if}}", "3.10", "3.10"),
        ("Route this to one queue: {{#if ticket}}yes{{else}}no{{/if}}", "False", "no"),
        ("Route this to one queue: {% if ticket %}yes{% else %}no{% endif %}", "0.00", "no"),
        ("Route this to one queue: {ticket}", "3.10", "3.10"),
        ("Route this to one queue: {{.ticket}}", "3.10", "3.10"),
    ],
)
def test_the_prompt_decides_between_the_text_and_the_value(dataset, prompt, value, text):
    project = dataset("d.yaml", f"- ticket: {value}\n  expected: x\n", prompt)
    assert (sent(project), project.problems) == (f"Route this to one queue: {text}", ())


@pytest.mark.parametrize(("tag", "text"), [("{{ ticket * 2 }}", "39.8"), ("{ticket:.2f}", "19.90")])
def test_a_template_that_computes_gets_the_number_and_the_row_says_so(dataset, tag, text):
    project = dataset("d.yaml", "- {ticket: 1, expected: x}\n- {ticket: 19.90, expected: x}", f"Route the bill {tag}")
    assert (sent(project, 1), places(project)) == (f"Route the bill {text}", [("d.yaml", 2, "warning")])
    assert "shows `19.90`, but is read as the number 19.9" in only(project).message


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [("number", "19.90", 19.9), ("json", ".5", 0.5), ("json", "[1.50]", [1.5]), ("exact", "{a: 1.50}", {"a": 1.5})],
)
def test_a_reference_that_is_compared_by_value_stays_a_value(dataset, kind, text, value):
    project = dataset("d.yaml", f"- ticket: a\n  expected: {text}\n", more=scorer(kind))
    assert (pairs(project), project.problems) == ([({"ticket": "a"}, value)], ())


def test_a_python_scorer_gets_the_number_and_the_row_says_so(dataset, tmp_path):
    (tmp_path / "s.py").write_text("def score(output, example): ...")
    project = dataset("d.yaml", "- {ticket: a, expected: 3.10}", more=scorer("python") + '\nfunction = "s.py:score"')
    assert (pairs(project), only(project).code) == ([({"ticket": "a"}, 3.1)], "stored-value")


def test_typing_a_variable_changes_rows_that_were_read_before(dataset):
    project, loader = dataset("d.yaml", "- {ticket: 3.10, expected: x}"), Loader()
    assert pairs(loader.load(project.path)) == [({"ticket": "3.10"}, "x")]
    project.path.write_text(TYPED.format("number"))
    assert pairs(loader.load(project.path)) == [({"ticket": 3.1}, "x")]


def test_a_prompts_own_test_data_is_read_as_typed(workspace):
    project = workspace("""
        //- a.prompt.yml
        model: openai/gpt-6-luna
        messages:
          - role: user
            content: Is this version supported, {{input}}
        testData:
          - {input: 3.10, expected: True}
    """)
    assert [it.row for rows in project.splits.values() for it in rows] == [{"input": "3.10", "expected": "True"}]


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (1234, "00000", "01234"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        (5551234567, "(###) ###-####", "(555) 123-4567"),
        (7, '"INV-"0000', "INV-0007"),
        (19.9, "0.00", "19.90"),
        (2.675, "0.00", "2.68"),
        (2.5, "0", "3"),
        (0.5, "#.0#", ".5"),
        (0.15, "0%", "15%"),
        (-0.1234, "0.0%", "-12.3%"),
        (1234567.5, '"$"#,##0.00', "$1,234,567.50"),
        (-1200, "#,##0_);[Red](#,##0)", "(1,200)"),
        (12, "#,##0.00\\ [$€-407]", "12.00 €"),
        (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"_);_(@_)', "-"),
        (1234567, '0.0,,"M"', "1.2M"),
        (5, 'General" kg"', "5 kg"),
        (12, "0", "12"),
        (datetime.time(9, 30), "h:mm", "9:30"),
        (datetime.timedelta(hours=36), "[h]:mm:ss", "36:00:00"),
        (datetime.date(2025, 2, 1), "dd/mm/yyyy", "2025-02-01"),
        (datetime.datetime(2025, 2, 1, 9, 30, 5), "yyyy-mm-dd", "2025-02-01"),
        (datetime.datetime(2025, 2, 1, 9, 30), "yyyy-mm-dd hh:mm", "2025-02-01 09:30"),
    ],
)
def test_a_workbooks_cell_is_sent_as_its_format_shows_it(dataset, value, code, text):
    project = dataset("d.xlsx", styled(value, code))
    assert (sent(project), project.problems) == (text, ())


@pytest.mark.parametrize(
    ("value", "code", "text", "words"),
    [
        (0.75, "# ?/?", "0.75", "not as its format `# ?/?` shows it"),
        (12345, "0.00E+00", "12345", "not as its format"),
        (1234, "[<=9999]00000;0", "1234", "not as its format"),
        (datetime.date(2025, 2, 1), "mmm-yy", "2025-02-01", "not as its format"),
        ("#N/A", "General", "#N/A", "spreadsheet error `#N/A`"),
        ("#DIV/0!", "0.00", "#DIV/0!", "spreadsheet error"),
    ],
)
def test_a_doubtful_cell_gets_a_warning_if_its_column_is_read(dataset, value, code, text, words):
    project = dataset("d.xlsx", styled(value, code))
    assert (sent(project), only(project).severity) == (text, "warning")
    assert only(project).message.startswith("d.xlsx, sheet Rows, row 2: `ticket`") and words in only(project).message
    assert dataset("d.xlsx", styled(value, code, "C")).problems == ()


@pytest.mark.parametrize(
    ("value", "code", "warned"), [(1200.5, '"$"#,##0.00', False), (0.15, "0%", True), (3.14159, "0.00", True)]
)
def test_a_cell_that_is_needed_as_a_number_keeps_its_stored_value(dataset, value, code, warned):
    typed = dataset("d.xlsx", styled(value, code), TYPED.format("number"))
    scored = dataset("d.xlsx", styled(value, code, "B"), more=scorer("number"))
    assert (pairs(typed), pairs(scored)) == ([({"ticket": value}, "b")], [({"ticket": "a"}, value)])
    assert [it.code for it in (*typed.problems, *scored.problems)] == ["stored-value"] * 2 * warned


def test_a_formula_gives_its_stored_result_or_a_warning(dataset):
    data = patched(workbook(Rows=[["ticket", "expected"], ["=1+1", "b"]]), b"<v />", b"<v/>")
    assert "row 2: `ticket` is a formula with no stored result" in dataset("d.xlsx", data).problems[0].message
    project = dataset("d.xlsx", patched(data, b"<v/>", b"<v>2</v>"))
    assert (sent(project), project.problems) == ("2", ())
    failed = patched(data, b'"A2"><f>1+1</f><v/>', b'"A2" t="e"><f>1+1</f><v>#REF!</v>')
    assert only(dataset("d.xlsx", failed)).code == "cell-error"
    assert dataset("d.xlsx", workbook(Rows=[["ticket", "expected"], ["=A1", "=B1"]])).problems[0].code == (
        "no-stored-value"
    )


def test_a_merged_cell_belongs_to_each_of_its_rows(dataset):
    rows = [["Tickets"], ["ticket", "Answers"], [None, "expected"], ["a", "billing"], ["b"], ["c", "other"], []]
    project = dataset("d.xlsx", styled(None, None, merged=["A1:B1", "A2:A3", "B4:B5", "A6:A7", "B6:B7"], rows=rows))
    assert pairs(project) == [({"ticket": "a"}, "billing"), ({"ticket": "b"}, "billing"), ({"ticket": "c"}, "other")]
    assert project.problems == ()


def test_a_cell_merged_across_columns_is_pointed_out(dataset):
    project = dataset("d.xlsx", styled(None, None, merged=["A2:B2"], rows=[["ticket", "expected"], ["Billing"]]))
    assert "row 2: `expected` is covered by a merged cell" in project.problems[0].message


def test_formats_that_cannot_be_read_leave_the_values_and_a_warning(dataset):
    project = dataset("d.xlsx", patched(styled(1234, "00000"), b'patternType="gray125"', b'patternType="odd"'))
    assert (sent(project), only(project).code) == ("1234", "no-formats")


def test_a_promptfoo_tests_variables_are_read_as_typed(dataset):
    text = "tests:\n  - vars: {ticket: 3.10}\n    assert: [{type: equals, value: 3.20, weight: 1.50}]\n"
    project = dataset("d.yaml", text)
    assert sent(project) == "3.10"
    assert project.splits["val"][0].row["assert"] == [{"type": "equals", "value": "3.20", "weight": 1.5}]


def test_a_column_that_the_config_renames_or_reaches_into_is_read_for_its_use(dataset):
    more = f'expected = "out.total"\ncolumns = {{ticket = "in.v"}}\n{scorer("number")}'
    project = dataset("d.yaml", "- in: {v: 3.10}\n  out: {total: 19.90}\n", more=more)
    assert (pairs(project), project.problems) == ([({"ticket": "3.10"}, 19.9)], ())
    project = dataset("d.yaml", "- {v: 3.10, expected: x}", TYPED.format("number"), 'columns = {ticket = "v"}')
    assert (pairs(project), project.problems) == ([({"ticket": 3.1}, "x")], ())
