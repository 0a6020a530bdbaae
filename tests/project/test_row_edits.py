import csv
import io

import pytest

from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.project.row_edits import append_drafts, set_cell
from gepa_lsp.project.scaffold import scaffold
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.problems import BadInput
from tests.project.helpers import edited, fixed, only, pairs, workbook
from tests.project.test_formats import CLEAN, FORMS

AWKWARD = 'He said: "no", #1;\n\t- é\u2028 | '


def accept(project, example, value):
    source = decode(example.file.read_bytes()).text
    return edited(project, example.file, set_cell(source, example, "expected", value))


def save(project, texts):
    for path, text in texts.items():
        path.write_bytes(text.encode())
    return load(project.path, workspace=project.root)


def rows(project):
    return sorted((it for split in project.splits.values() for it in split), key=lambda it: (it.file, it.offset))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("form", FORMS)
def test_an_output_becomes_the_expected_value_of_its_row_alone(dataset, form, newline):
    name, text, _ = FORMS[form]
    for index in (0, 1):
        project = dataset(name, text.replace("\n", newline))
        after = accept(project, project.splits["val"][index], AWKWARD)
        assert pairs(after) == [(inputs, AWKWARD if at == index else old) for at, (inputs, old) in enumerate(CLEAN)]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("d.jsonl", '{"ticket":"a" , "n":1.50}\n', '{"ticket":"a" , "n":1.50, "expected": "new"}\n'),
        ("d.jsonl", '{"Expected": {"a": "}"}, "ticket": "a"}', '{"Expected": "new", "ticket": "a"}'),
        ("d.json", '[{\n  "ticket": "a"\n}]', '[{\n  "ticket": "a",\n  "expected": "new"\n}]'),
        ("d.csv", "ticket;note\r\na\r\nb;c\r\n", "ticket;note;expected\r\na;;new\r\nb;c\r\n"),
        ("d.yaml", "- ticket: a # why\n", '- expected: "new"\n  ticket: a # why\n'),
        ("d.yaml", "- ticket: a\n  expected:\n  n: 1\n", '- ticket: a\n  expected: "new"\n  n: 1\n'),
        ("d.yaml", "- expected: |\n    old\n\n  ticket: a\n", '- expected: "new"\n\n  ticket: a\n'),
        ("d.yaml", "- expected:\n  - x\n  ticket: a\n", '- expected: "new"\n  ticket: a\n'),
        ("d.yaml", "t: &t a\nrows:\n- ticket: *t\n", 't: &t a\nrows:\n- expected: "new"\n  ticket: *t\n'),
        ("d.yaml", "[{ticket: a}]", '[{expected: "new", ticket: a}]'),
    ],
)
def test_accepting_keeps_the_rest_of_the_text(dataset, name, before, after):
    project = dataset(name, before)
    accept(project, project.splits["val"][0], "new")
    assert (project.root / name).read_bytes().decode() == after


def test_a_workbook_or_a_moved_row_is_not_edited(dataset):
    project = dataset("d.xlsx", workbook(Rows=[["ticket", "expected"], ["a", "b"]]))
    with pytest.raises(BadInput, match="row 2 cannot be edited"):
        accept(project, project.splits["val"][0], "new")
    with pytest.raises(BadInput, match="Save it as CSV"):
        append_drafts(project, [{"ticket": "c"}], DISK)
    for name, text, _ in (FORMS["jsonl"], FORMS["csv"], FORMS["yaml"]):
        with pytest.raises(BadInput, match="moved"):
            set_cell(text[:3], dataset(name, text).splits["val"][1], "expected", "new")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("form", FORMS)
def test_drafted_rows_are_marked_until_reviewed(dataset, form, newline):
    name, text, _ = FORMS[form]
    project = dataset(name, text.replace("\n", newline))
    project = save(project, append_drafts(project, [{"ticket": AWKWARD, "expected": "no"}], DISK))
    assert pairs(project) == [*CLEAN, ({"ticket": AWKWARD}, "no")]
    assert (only(project).line, only(project).severity) == (project.splits["val"][2].line, "warning")
    assert "model-written" in only(project).message
    project = fixed(project, only(project))
    assert (project.problems, pairs(project)[2]) == ((), ({"ticket": AWKWARD}, "no"))


def test_a_drafted_cell_is_no_formula_to_a_spreadsheet_and_reads_back_as_written(dataset):
    values = ["=SUM(A1:A9)", "+1 for this", "-x", "@me", " =1", "\tx", "'=1"]
    project = dataset("d.csv", "")
    [text] = (texts := append_drafts(project, [{"ticket": value, "expected": "-5"} for value in values], DISK)).values()
    assert [row[:2] for row in csv.reader(io.StringIO(text))][1:] == [[f"'{value}", "-5"] for value in values]
    assert [inputs["ticket"] for inputs, _ in pairs(save(project, texts))] == values


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "yaml"])
def test_drafts_start_absent_files_and_never_go_to_the_test_set(configured, suffix):
    project = configured(f'[data]\ntrain = "a.{suffix}"\nval = "b.{suffix}"\ntest = "val.jsonl"')
    assert project.blockers("draft") == []
    project = save(project, append_drafts(project, [{"ticket": f"n{n}", "expected": "x"} for n in range(5)], DISK))
    assert [len(rows) for rows in project.splits.values()] == [3, 2, 12]


def test_a_prompts_own_test_data_is_edited_in_place(workspace):
    project = workspace("""
        //- a.prompt.yml
        model: openai/gpt-6-luna
        testData:
          - input: one
            expected: |
              old
        # the request
        messages:
          - role: user
            content: Say this in French for me, {{input}}
    """)
    project = save(project, append_drafts(project, [{"input": "two", "expected": "deux"}], DISK))
    project = accept(project, rows(project)[0], "un")
    assert [(it.inputs["input"], it.expected) for it in rows(project)] == [("one", "un"), ("two", "deux")]
    [draft] = [problem for problem in project.problems if problem.code == "draft"]
    assert [problem.code for problem in fixed(project, draft).problems] == ["small-set"]


def init(project):
    texts = scaffold(project.prompts[project.path.name.partition(".")[0]], DISK, project.root)
    return [path.name for path in texts], save(project, texts)


def test_init_writes_a_config_that_works_once_the_dataset_is_filled_in(workspace, tmp_path):
    names, project = init(workspace("//- greet.prompt\nWrite a greeting to {{name}} in {{language}}.\n"))
    assert names == ["gepa.toml", "greet.jsonl"]
    assert (only(project).severity, project.blockers("draft")) == ("warning", [])
    assert "no rows yet" in project.blockers("evaluate")[0].message
    data = tmp_path / "greet.jsonl"
    names, project = init(save(project, {data: data.read_text().replace('""', '"x"')}))
    assert (names, project.problems, pairs(project)) == ([], (), [({"language": "x", "name": "x"}, "x")])


def test_init_leaves_other_prompts_alone_and_takes_up_what_is_there(workspace, tmp_path):
    project = workspace("""
        //- a.prompt
        ---
        model: googleai/gemini-3.8-flash
        output:
          format: json
        ---
        Extract the names from {{text}} as JSON.
        //- a.csv
        text,expected
        Ann,{}
        //- b.prompt
        Say hello to them all.
    """)
    names, project = init(project)
    assert (names, project.problems, project.scorers[0].type) == (["a.gepa.toml"], (), "json")
    assert project.model("task").model == "gemini/gemini-3.8-flash"
    assert load(tmp_path / "b.prompt", workspace=tmp_path).config is None


def test_init_adds_only_the_datasets_under_a_shared_config(configured):
    names, project = init(configured('[data]\ntrain = "train.jsonl"\nval = "{name}.csv"'))
    assert (names, project.datasets[1].columns, only(project).code) == (
        ["route.csv"],
        ("ticket", "expected"),
        "no-rows",
    )


def test_init_takes_up_a_lone_prompts_three_files_and_their_answer_column(workspace):
    rows = "".join(f"//- {split}.csv\nid,ticket,Label\n1,{split},x\n" for split in ("train", "val", "test"))
    names, project = init(workspace(f"//- route.prompt\nRoute {{{{ticket}}}} to one queue.\n{rows}"))
    assert (names, project.blockers("optimize")) == (["gepa.toml"], [])
    assert all(pairs(project, split) == [({"ticket": split}, "x")] for split in ("train", "val", "test"))


def test_init_gives_a_dataset_to_a_prompt_whose_shared_config_has_none(configured):
    names, project = init(configured('[task]\nmodel = "openai/shared"', defaults=False))
    assert project.model("task").model == "openai/shared"
    assert (names, only(project).code) == (["route.gepa.toml", "route.jsonl"], "no-rows")
    assert init(project)[0] == []
