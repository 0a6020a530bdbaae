"""Rows in the shapes that others publish or export, unconverted. The rows themselves are made up."""

import json
import re
import tomllib

import openpyxl
import pytest

from gepa_lsp.project.load import Loader, load
from gepa_lsp.runs.run import Run
from tests.project.helpers import fixed

SYSTEM = '{{role "system"}}\nAnswer the question that you are asked.\n'
ASK = SYSTEM + '{{role "user"}}\n{{question}}\n'
OPTIONS = ASK + "{{#each choices}}- {{this}}\n{{/each}}"
VAL = '[data]\nval = "d.jsonl"\n'
COUNT = range(12)


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def sums(n):
    return {
        "question": f"Q{n}",
        "answer": f"Each of 4 boxes has {n}00.\n4*{n}00=<<4*{n}00=1>>{n},200\n#### {n + 1},200",
    }


def exam(n):
    return {"question": f"Q{n}", "subject": "geography", "choices": ["Rome", "Oslo", "Bern", "Riga"], "answer": n % 4}


def trivia(n):
    answer = {"aliases": [f"Name {n}", f"Alias {n}"], "normalized_aliases": [f"name {n}"], "value": f"Name {n}"}
    return {"question": f"Q{n}", "question_id": f"tc_{n}", "entity_pages": {"title": []}, "answer": answer}


def tuning(n):
    return {
        "messages": [
            {"role": "system", "content": "Old"},
            user("Hi"),
            assistant("Yes?"),
            user(f"Q{n}"),
            assistant(f"A{n}"),
        ]
    }


PROMPTFOO = """\
description: A suite
prompts: [file://ask.prompt]
defaultTest:
  assert:
    - {type: not-contains, value: sorry}
tests:
""" + "".join(
    f"  - description: Case {n}\n    vars: {{question: Q{n}}}\n    assert: [{{type: icontains, value: word {n}}}]\n"
    for n in COUNT
)
SHAPES = {
    "GSM8K": (ASK, {"train_jsonl": [*map(sums, COUNT)]}, lambda n: rf"So 4 boxes hold \boxed{{{n + 1}{{,}}200}}."),
    "MMLU": (OPTIONS, {"exam_jsonl": [*map(exam, COUNT)]}, lambda n: f"A is tempting.\nANSWER: **{'ABCD'[n % 4]}**"),
    "TriviaQA": (ASK, {"ask_jsonl": [*map(trivia, COUNT)]}, lambda n: f"alias {n}."),
    "fine-tuning": (SYSTEM, {"tuning_jsonl": [*map(tuning, COUNT)]}, lambda n: f"A{n}"),
    "promptfoo": (ASK, {"promptfooconfig_yaml": PROMPTFOO}, lambda n: f"It is Word {n}!"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_init_writes_the_few_lines_with_which_a_published_shape_scores_rightly(bench, shape):
    prompt, files, answer = SHAPES[shape]
    bench.files(prompt, **files).cli("init")
    written = bench.config.read_text()
    config = tomllib.loads(written)
    assert len(config["data"].keys() - {"path"}) + len(config["scorer"]) <= 3
    bench.config.write_text(bench.models + written[written.index("[data]") :])

    def task(messages, _):
        n = int(re.search(r"Q(\d+)", messages[-1]["content"])[1])
        return answer(n + n % 2)

    bench.task = task
    rows = bench.evaluate("--split", "all")["examples"]
    scores = {int(re.search(r"Q(\d+)", json.dumps(row["input"]))[1]): row["score"] for row in rows}
    assert {n: score == 1 for n, score in scores.items()} == {n: n % 2 == 0 for n in COUNT}


def test_check_tries_each_reference_and_offers_the_fix_for_worked_solutions(bench):
    bench.files(ASK, VAL + 'expected = "answer"\n[scorer]\ntype = "number"', d_jsonl=[sums(1), sums(2)])
    problems = bench.problems(code=1)
    assert problems[0].startswith("warning d.jsonl:1 The expected value") and "is not one number" in problems[0]
    bench.cli("eval", code=2)
    project = load(bench.prompt)
    project = fixed(project, next(problem for problem in project.problems if problem.fixes))
    assert not project.problems and [it.expected for it in project.splits["val"]] == ["2,200", "3,200"]
    assert not bench.sent["task"]


@pytest.mark.parametrize(
    ("scorer", "good", "bad"), [("number", 3, "a few"), ("json", "{}", "{a"), ("choice", "B", "maybe")]
)
def test_one_unusable_reference_is_named_and_costs_no_call(bench, scorer, good, bad):
    rows = [{"question": "one", "expected": good}, {"question": "two", "expected": bad}]
    [problem] = bench.files(ASK, f'{VAL}[scorer]\ntype = "{scorer}"', d_jsonl=rows).problems()
    assert problem.startswith("warning d.jsonl:2 The expected value")
    assert "error" in bench.evaluate()["examples"][1] and len(bench.sent["task"]) == 1


def test_numbered_choices_that_seem_to_start_at_1_are_queried(bench):
    rows = [{"question": f"Q{n}", "expected": 1 + n % 4} for n in range(30)]
    [problem] = bench.files(ASK, f'{VAL}[scorer]\ntype = "choice"', d_jsonl=rows).problems()
    assert "set `first = 1`" in problem


@pytest.mark.parametrize(
    ("config", "files"),
    [
        (
            'columns = { question = "inputs.q" }\nexpected = "outputs.0.text"',
            {"d_jsonl": [{"inputs": {"q": "Q"}, "outputs": [{"text": "no"}]}]},
        ),
        (
            'columns = { question = "in.q" }\nexpected = "gold[-1]"',
            {"d_csv": 'in,gold\n"{""q"": ""Q""}","[1, ""no""]"\n'},
        ),
        (
            'columns = { question = "Customer Message" }\nexpected = "a.b"',
            {"d_csv": "ID,customer message,a.b\n7,Q,no\n"},
        ),
        ('expected = "answers.text"', {"d_jsonl": [{"question": "Q", "answers": [{"text": "nay"}, {"text": "no"}]}]}),
        ("", {"d_jsonl": [{"vars": {"question": "Q", "expected": "no"}}]}),
        ('[scorer]\ntype = "assertions"', {"d_csv": "question,__expected1,__expected2\nQ,no,not-icontains: YES\n"}),
    ],
)
def test_paths_and_columns_reach_a_value(bench, config, files):
    bench.files(ASK, f'[data]\nval = "{next(iter(files)).replace("_", ".")}"\n{config}', **files)
    assert bench.problems() == [] and bench.evaluate()["score"] == 1
    assert bench.sent["task"][0][-1] == user("Q")


def test_a_misspelt_path_gets_the_nearest(bench):
    config = VAL + 'expected = "answer.alias"\ncolumns = { question = "inputs.qeustion" }'
    rows = [{"inputs": {"question": "Q"}, "answer": {"aliases": ["a"]}}]
    first, second = bench.files(ASK, config, d_jsonl=rows).problems(code=1)
    assert "Did you mean `answer.aliases`?" in first + second and "Did you mean `inputs.question`?" in first + second


TURNS = [user("Hi"), assistant("Yes?"), user("Q")]
LOGS = {
    "messages": {"messages": [{"role": "system", "content": "Old"}, *TURNS, assistant("no", weight=1)]},
    "a trace": {"id": 7, "input": TURNS, "expected": assistant("no")},
    "a request and its response": {
        "inputs": {"messages": TURNS},
        "expected": {"choices": [{"message": assistant("no")}]},
    },
    "text in a cell": {"Messages": json.dumps([*TURNS, assistant("no")])},
    "ShareGPT": {
        "conversations": [
            {"from": who, "value": it} for who, it in zip(["human", "gpt"] * 2, ["Hi", "Yes?", "Q", "no"], strict=True)
        ]
    },
    "parts and gaps": {
        "messages": [user([{"type": "text", "text": "Hi"}]), assistant(None), *TURNS[1:], assistant("no")]
    },
}


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize(
    "prompt",
    [
        SYSTEM,
        SYSTEM + "{{history}}",
        ASK,
        SYSTEM + '{{history}}\n{{role "user"}}\n{{input}}',
        "Answer the question that you are asked.",
    ],
)
def test_a_chat_log_is_sent_as_turns_under_the_prompt(bench, prompt, log):
    project = load(bench.files(prompt, VAL, d_jsonl=[LOGS[log]]).prompt)
    assert not project.problems
    [example] = project.splits["val"]
    assert project.messages(example) == [
        {"role": "system", "content": "Answer the question that you are asked."},
        *TURNS,
    ]
    assert example.expected == "no"


@pytest.mark.parametrize(
    "reading", ["Sum up this chat: {{messages}}", "{{#each messages}}{{content}} {{/each}}", "{{topic}}"]
)
def test_a_prompt_that_reads_the_log_or_another_column_itself_is_left_to_it(bench, reading):
    row = {"messages": TURNS, "topic": "Q", "expected": "no"}
    project = load(bench.files(SYSTEM + '{{role "user"}}\n' + reading, VAL, d_jsonl=[row]).prompt)
    assert not project.problems and len(project.messages(project.splits["val"][0])) == 2


def test_a_prompt_with_only_history_runs_and_check_names_the_rows_that_cannot(bench):
    call = assistant(None, tool_calls=[{"id": "1"}])
    histories = [TURNS, [user("Hi"), assistant(None), user("Other")], [user("Hi"), call], [user("Hi"), "text"]]
    bench.files(SYSTEM + "{{history}}", VAL, d_jsonl=[{"history": it, "expected": "no"} for it in histories])
    third, fourth = bench.problems()
    assert "d.jsonl:3 This row is left out" in third and "tool call" in third and "d.jsonl:4" in fourth
    assert [row["score"] for row in bench.evaluate()["examples"]] == [1, 1]


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ({"assert": [{"type": "llm-rubric", "value": "Kind"}]}, "`llm-rubric` is not one of"),
        ({"assert": [{"type": "equals", "value": "a", "transform": "output.trim()"}]}, "`transform`"),
        ({"assert": [{"type": "contains", "value": "{{nmae}}"}]}, "not among this row's `vars`"),
        ({"assert": [{"type": "regex", "value": "("}]}, "not a regular expression"),
        ({"assert": [{"type": "is-json"}], "vars": {"question": "file://q.txt"}}, "names a file"),
        ({}, "no `assert` list"),
    ],
)
def test_a_promptfoo_test_that_cannot_be_honoured_is_refused_on_its_line(bench, test, said):
    rows = [{"vars": {"question": "a"}, "assert": [{"type": "is-json"}]}, {"vars": {"question": "b"}} | test]
    [problem] = bench.files(ASK, f'{VAL}[scorer]\ntype = "assertions"', d_jsonl=rows).problems(code=1)
    assert problem.startswith("error d.jsonl:2") and said in problem


def test_promptfoo_tests_under_another_scorer_are_pointed_to_theirs(bench):
    rows = [{"vars": {"question": "a"}, "assert": [{"type": "is-json"}]}]
    project = load(bench.files(ASK, f'{VAL}[scorer]\ntype = "exact"', d_jsonl=rows).prompt)
    [problem] = project.problems
    assert problem.stops_a_run and not fixed(project, problem).problems


def test_labels_that_a_split_lacks_get_a_warning_and_a_split_by_label(bench):
    rows = [{"question": f"Q{label} {n}", "expected": f"label {label}"} for label in range(77) for n in range(8)]
    before = load(bench.files(ASK, '[data]\npath = "d.jsonl"\n[optimize]\nmax_metric_calls = 999', d_jsonl=rows).prompt)
    [problem] = before.problems
    lacking = 77 - len({it.expected for it in before.splits["test"]})
    assert lacking and f"the test set lacks {lacking} labels" in problem.message
    after = fixed(before, problem)
    assert not after.problems and [len({it.expected for it in rows}) for rows in after.splits.values()] == [77] * 3
    homes = [{(it.key, split) for split, rows in project.splits.items() for it in rows} for project in (before, after)]
    gaps = sum(77 - len({it.expected for it in rows}) for rows in before.splits.values())
    assert len(homes[0] - homes[1]) == gaps


def test_drafted_rows_go_under_the_files_own_columns_and_never_into_another_shape(bench):
    bench.reflection = lambda *_: '{"question": "New", "Queue": "yes"}'
    config = '[data]\npath = "d.csv"\nexpected = "Queue"\ncolumns = { question = "Message" }'
    bench.files(ASK, config, d_csv="Message,Queue\nOld,no\n").cli("draft", "--count", "1")
    assert (bench.folder / "d.csv").read_text().splitlines()[-1] == "New,yes,model-written"
    assert "plain columns" in bench.files(SYSTEM, VAL, d_jsonl=[tuning(1)]).cli("draft", code=2).stderr


def test_a_run_of_format_1_keeps_the_rows_that_it_counted(bench):
    rows = "".join(f"- question: {n}.10\n  expected: no way\n" for n in range(40))
    bench.files(ASK, '[data]\npath = "d.yaml"', d_yaml=rows).evaluate()
    [inputs] = bench.folder.glob(".gepa/runs/*/*/inputs.json")
    assert bench.report()["examples"]["val"]["0"]["inputs"][0][1].endswith(".10")
    inputs.write_text(
        json.dumps({name: it for name, it in json.loads(inputs.read_text()).items() if name != "plain_rows"})
    )
    assert all(isinstance(it.inputs["question"], float) for it in Run(inputs.parent).frozen.splits["val"])


def test_a_run_of_format_1_keeps_its_blank_merged_cells_and_its_fused_rows(bench):
    book = openpyxl.Workbook()
    for row in (["question", "expected"], ["Top", "a"], [None, "b"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(bench.folder / "d.xlsx")
    fused = 'question\texpected\n"a\t1\nb"\t2\nc\t3\n'
    bench.files(ASK, '[data]\nval = "d.xlsx"\ntrain = "d.tsv"', d_tsv=fused)
    for plain, second in ((True, ""), (False, "Top")):
        project = Loader().load(bench.prompt, plain_rows=plain)
        assert [it.inputs["question"] for it in project.splits["val"]] == ["Top", second]
        assert bool(project.blockers("evaluate")) != plain


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("d.yaml", "defaultTest: file://shared.yaml\ntests:\n- vars: {question: Hi}\n", "`defaultTest` names a file"),
        ("d.csv", "question,__expected,__prefix\nHi,no,Say\n", "`__prefix` cannot be honoured"),
    ],
)
def test_a_promptfoo_setting_is_never_dropped_in_silence(bench, name, text, said):
    bench.files(ASK, f'[data]\nval = "{name}"\n[scorer]\ntype = "assertions"', **{name.replace(".", "_"): text})
    assert said in " ".join(bench.problems(code=1))


def test_references_that_could_be_texts_or_places_get_a_warning(bench):
    rows = [{"question": f"{n} + 1?", "choices": ["1", "2", "3", "4"], "expected": str(n + 1)} for n in range(3)]
    assert "by_text = true" in bench.files(ASK, f'{VAL}\n[scorer]\ntype = "choice"', d_jsonl=rows).problems()[0]
