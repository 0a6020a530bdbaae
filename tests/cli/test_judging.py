"""A judge that can be previewed and corrected."""

import json

import pytest

from gepa_lsp.project.load import load
from tests.project.helpers import fixed
from tests.runs.support import edit
from tests.support.desk import PROMPT, SEED

ROWS = [
    {"question": "one", "lang": "French", "customer": {"language": "Dutch"}, "note": "Be kind."},
    {"question": "two", "lang": "Greek"},
]


def judged(rubric, data='val = "d.jsonl"'):
    return f'[data]\n{data}\n[scorer]\ntype = "judge"\nrubric = "{rubric}"\n'


@pytest.mark.parametrize("rubric", ["In {{lang}} or {{customer.language}}. {{note}}", "file://rubric.txt"])
def test_a_rubric_is_filled_from_any_row_and_previewed_as_it_is_sent(bench, rubric):
    bench.files(PROMPT, judged(rubric), d_jsonl=ROWS, rubric_txt="In {{lang}} or {{customer.language}}. {{note}}\r\n")
    bench.task = lambda *_: "(the model's output)"
    assert bench.problems() == [] and not any("error" in row for row in bench.evaluate()["examples"])
    previews = [json.loads(bench.cli("render", "--judge", "--json", "--row", row).stdout)["messages"] for row in (1, 2)]
    assert sorted(previews, key=str) == sorted(bench.sent["judge"], key=str)
    assert (
        "In French or Dutch. Be kind.\n" in previews[0][0]["content"]
        and "In Greek or . \n" in previews[1][0]["content"]
    )


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize(
    ("written", "severity"), [("{lang}", "warning"), ("${lang}", "warning"), ("{{customer.langage}}", "error")]
)
def test_a_rubric_is_checked_like_a_prompt(bench, written, severity, in_a_file):
    rubric = "file://rubric.txt" if in_a_file else f"In {written}."
    project = load(bench.files(PROMPT, judged(rubric), d_jsonl=ROWS, rubric_txt=f"Kind.\nIn {written}.").prompt)
    [problem] = project.problems
    assert problem.severity == severity and (not in_a_file or (problem.file.name, problem.line) == ("rubric.txt", 2))
    assert not fixed(project, problem).problems


def test_a_missing_rubric_file_is_an_error(bench):
    [problem] = bench.files(PROMPT, judged("file://rubrik.txt"), d_jsonl=ROWS, rubric_txt="Kind.").problems(code=1)
    assert "Did you mean `rubric.txt`?" in problem


def test_notes_reach_the_judge_and_all_but_a_test_rows_reach_reflection(bench):
    names = ("train", "val", "test")
    sets = {
        f"{it}_jsonl": [{"question": f"{it} row {n}", "_note": f"note on {it}" * (n == 0)} for n in range(3)]
        for it in names
    }
    config = judged("Kind.", "\n".join(f'{it} = "{it}.jsonl"' for it in names)) + "[optimize]\nmax_metric_calls = 12"
    bench.files(PROMPT, config, **sets).evaluate("--split", "all")
    bench.optimize()
    said = {role: json.dumps(requests) for role, requests in bench.sent.items()}
    assert [[f"note on {it}" in said[role] for it in names] for role in said] == [
        [False] * 3,
        [True, True, False],
        [True] * 3,
    ]
    assert "val row" not in said["reflection"]


def test_rescore_grades_stored_outputs_again_with_no_task_call(bench):
    bench.files(PROMPT, judged("Kind."), d_jsonl=ROWS)
    edit(bench.config, "[task]\n", "[task]\ntemperature = 0.9\n")
    bench.task = lambda *_: f"sample {len(bench.sent['task'])}"
    bench.judge = lambda messages, _: json.dumps({"score": int("It was fine" in messages[0]["content"])})
    first = bench.evaluate()
    bench.files(PROMPT, d_jsonl=[{"question": "new", "lang": "-"}, ROWS[1], ROWS[0] | {"_note": "It was fine"}])
    done = bench.cli("eval", "--json", "--rescore", first["run"])
    again = json.loads(done.stdout)
    assert [(it["line"], it["score"]) for it in again["examples"]] == [
        (2, 0),
        (3, 1),
    ] and "Leaving out 1 row" in done.stderr
    assert [it["output"] for it in again["examples"]] == [it["output"] for it in reversed(first["examples"])]
    assert [len(bench.sent[role]) for role in ("task", "judge")] == [2, 3]

    edit(bench.prompt, SEED, "Answer the question in another way.")
    done = bench.cli("eval", "--json", "--rescore", again["run"])
    assert json.loads(done.stdout)["prompt_version"] == first["prompt_version"] and "has changed" in done.stderr
    assert len(bench.sent["task"]) == 2


def test_rescore_needs_no_key_for_the_task_model_and_serves_a_program(bench):
    program = 'def run(example, call):\n    return call("ask", question=call("ask", question=example["question"]))\n'
    config = '[program]\nfunction = "run.py:run"\nprompts = ["ask.prompt"]\n'
    config += '[data]\nval = "d.jsonl"\n[scorer]\ntype = "exact"\n'
    bench.files(PROMPT, config, run_py=program, d_jsonl=[{"question": "a", "expected": "a"}])
    bench.task = lambda messages, _: messages[-1]["content"] + "!"
    first = bench.evaluate()
    edit(bench.config, '"exact"', '"contains"')
    edit(bench.config, "[task]\n", '[task]\napi_key_env = "NOT_SET_ANYWHERE"\n')
    [row] = bench.evaluate("--rescore", first["run"])["examples"]
    assert (first["score"], row["score"], row["output"], len(bench.sent["task"])) == (0, 1, "a!!", 2)
