import shutil
from collections import Counter

import pytest

from gepa_lsp.project.files import Disk
from gepa_lsp.project.load import Loader, load
from gepa_lsp.prompts.rewrite import RewriteError
from tests.project.helpers import only, places

FRONT = """---
model: googleai/gemini-3.8-flash
config:
  maxOutputTokens: 50
{}---
Route {{{{ticket}}}} to one of our queues.
"""
PROGRAM = """
    //- answer.prompt
    Answer the question {{question}} from {{passages}} alone.
    //- steps/rewrite.prompt
    ---
    model: openai/small
    ---
    {{role "system"}}
    Turn the question into a search query.
    {{role "user"}}
    {{question}}
    //- other.prompt
    Answer {{question}} in your own words.
    //- gepa.toml
    [program]
    function = "program.py:run"
    prompts = ["steps/rewrite.prompt", "answer.prompt"]
    [task]
    model = "openai/task"
    api_base = "https://models.example.test/v1"
    api_key_env = "TEAM_KEY"
    [data]
    path = "all.csv"
    [scorer]
    python = "env/bin/python"
    //- program.py
    def run(example, call):
        return call("answer", question=example["question"], passages=call("rewrite", **example))
    //- all.csv
    question,topic,expected
    a,t,1
    b,t,2
    b,t,2
    c,t,
"""


def test_the_front_matter_names_the_model_and_the_other_roles_follow_it(configured):
    project = configured("[task]", FRONT.format(""))
    task, reflection, judge = (project.model(role) for role in ("task", "reflection", "judge"))
    assert {task.model, reflection.model, judge.model} == {"gemini/gemini-3.8-flash"}
    assert (task.file, task.line) == (project.path, 2)
    assert [task.params, reflection.params, judge.params] == [{"max_tokens": 50}, {}, {}]
    assert [task.defaults, reflection.defaults, judge.defaults] == [{"temperature": 0}, {}, {"temperature": 0}]


def test_the_config_overrides_the_front_matter_and_a_key_stays_with_its_server(configured):
    text = """
        [task]
        model = "openai/own"
        api_base = "http://127.0.0.1:9/v1"
        api_key_env = "OWN_KEY"
        max_tokens = 9
        [judge]
        model = "openai/gpt-5"
    """
    project = configured(text, FRONT.format(""))
    assert project.model("task").settings == {"temperature": 0, "max_tokens": 9}
    assert (project.model("reflection").api_base, project.model("reflection").api_key_env) == (
        "http://127.0.0.1:9/v1",
        "OWN_KEY",
    )
    assert (project.model("judge").api_base, project.model("judge").api_key_env) == (None, None)
    assert (project.reach().hosts, project.reach().remote, project.reach().code) == (("127.0.0.1:9",), (), ())
    moved = configured(text + '[reflection]\napi_base = "http://127.0.0.1:10/v1"')
    assert moved.model("reflection").api_key_env is None


def test_an_output_schema_reaches_the_task_model(configured):
    project = configured("", FRONT.format("output:\n  schema:\n    queue: string\n    note?: string\n"))
    schema = project.model("task").params["response_format"]["json_schema"]["schema"]
    assert (list(schema["properties"]), schema["required"]) == (["queue", "note"], ["queue"])
    assert project.output_schema("route") == schema


def test_a_schema_that_only_the_application_defines_blocks_a_run_until_the_config_supplies_it(configured, tmp_path):
    prompt = FRONT.format("output:\n  schema: Recipe\n")
    assert [(it.line, it.severity) for it in configured("", prompt).blockers("evaluate")] == [(6, "warning")]
    (tmp_path / "recipe.json").write_text('{"type":\n object}')
    assert places(configured('prompt.output_schema = "recipe.json"', prompt)) == [("recipe.json", 2, "error")]
    (tmp_path / "recipe.json").write_text('{"type": "object"}')
    project = configured('prompt.output_schema = "recipe.json"', prompt)
    assert (project.problems, project.output_schema("route")) == ((), {"type": "object"})


def test_the_config_becomes_the_engines_options(configured):
    text = '[reflection]\nstyle = "rules"\ngoal = "Be brief"\n[optimize]\nkeep = ["one  queue"]\nmax_cost = 2\nseed = 7'
    options = configured(text).options()
    assert (options.reflection_style, options.goal, options.keep) == ("rules", "Be brief", ["one  queue"])
    assert (options.max_cost, options.seed, options.max_metric_calls) == (2, 7, 300)


def test_a_program_evolves_the_components_of_all_its_prompts(workspace, tmp_path):
    project = workspace(PROGRAM)
    assert project.blockers("evaluate") == []
    assert (project.path.name, project.lead.name) == ("answer.prompt", "rewrite.prompt")
    assert list(project.seed) == ["rewrite/system", "answer/user"]
    assert {*project.splits["val"][0].inputs} == {"question", "topic"}
    new = {"rewrite/system": "Write a query.", "answer/user": "From {{passages}}, answer {{question}}."}
    assert project.with_texts(new)["rewrite"].render({"question": "q"})[0]["content"] == "Write a query."
    applied = project.transplant(project.seed, new)
    assert applied[tmp_path / "answer.prompt"].source == "From {{passages}}, answer {{question}}.\n"
    assert "Write a query." in applied[project.lead].source
    with pytest.raises(RewriteError, match="`gone`"):
        project.transplant({"gone/system": "a"}, {"gone/system": "b"})


def test_a_prompt_outside_the_program_stands_alone(workspace, tmp_path):
    workspace(PROGRAM)
    project = load(tmp_path / "other.prompt")
    assert (list(project.seed), project.settings.program, project.reach().code) == (["user"], None, ())


def test_a_program_chooses_components_by_prompt_and_reports_an_absent_prompt(workspace):
    project = workspace(PROGRAM.replace("[scorer]", '[optimize]\n    components = ["answer/user"]\n    [scorer]'))
    assert list(project.seed) == ["answer/user"]
    project = workspace(PROGRAM.replace('["steps/rewrite.prompt"', '["steps/rewrit.prompt"'))
    assert [(it.line, it.fixes[0].title) for it in project.blockers("evaluate")] == [(3, "Change to rewrite.prompt")]


def test_reach_names_remote_servers_and_code_and_changes_with_them(workspace):
    reach = workspace(PROGRAM).reach()
    assert reach.hosts == ("models.example.test",)
    assert reach.remote == ("https://models.example.test/v1 (receives the key in TEAM_KEY)",)
    assert reach.code == ("program.py:run", "the interpreter env/bin/python")
    changes = [
        ("TEAM_KEY", "OTHER_KEY"),
        ("return call", "return  call"),
        ("env/bin", "evil/bin"),
        ("models.ex", "m.ex"),
    ]
    assert all(workspace(PROGRAM.replace(*change)).reach().fingerprint != reach.fingerprint for change in changes)
    assert workspace(PROGRAM.replace("alone", "only")).reach() == reach


def test_a_project_is_the_same_wherever_it_lies(tmp_path, tmp_path_factory, workspace):
    here = workspace(PROGRAM)
    elsewhere = tmp_path_factory.mktemp("moved") / "deeper"
    for path in filter(lambda path: path.exists(), here.reads):
        (copy := elsewhere / path.relative_to(tmp_path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)

    def facts(project):
        rows = [(split, it.key, it.where, it.row) for split, rows in project.splits.items() for it in rows]
        return rows, project.seed, project.reach(), project.options(), [it.message for it in project.problems]

    assert here.problems
    assert facts(load(elsewhere / "answer.prompt")) == facts(here)


def test_test_data_and_evaluators_stand_in_for_a_config(workspace):
    project = workspace("""
        //- capital.prompt.yml
        model: openai/gpt-6-luna
        messages:
          - role: system
            content: Name the capital of the country.
          - role: user
            content: "{{country}}"
        testData:
          - {country: France, expected: Paris}
          - {country: Peru, expected: Lima}
          - country: Norway
            expected: Oslo
        evaluators:
          - name: right
            string:
              contains: "{{expected}}"
          - name: sentence
            string:
              endsWith: "."
    """)
    assert (project.config, project.blockers("evaluate"), project.blockers("optimize")) == (None, [], [])
    rows = sorted((it.line, it.expected) for split in project.eval_splits for it in project.splits[split])
    assert rows == [(8, "Paris"), (9, "Lima"), (10, "Oslo")]
    assert [(it.name, it.value, it.at) for it in project.scorers] == [
        ("right", "{{expected}}", None),
        ("sentence", ".", "end"),
    ]
    assert only(project).severity == "info"


def test_test_data_that_nothing_scores_passes_a_check_but_cannot_be_run(workspace):
    project = workspace("""
        //- a.prompt.yml
        model: openai/gpt-6-luna
        messages:
          - role: user
            content: Name the capital of {{country}} for me.
        testData:
          - country: France
    """)
    assert (only(project).severity, project.blockers("evaluate")) == ("warning", [only(project)])
    assert "no column `expected`" in only(project).message


def test_a_keystroke_reads_no_dataset_again_but_a_changed_dataset_is_read(configured, tmp_path):
    first, reads = configured(""), Counter()

    class Counting(Disk):
        def read(self, path):
            reads[path.name] += 1
            return super().read(path)

    loader, config = Loader(), first.config_files[0]
    splits = loader.load(first.path, Counting()).splits
    for buffers in (
        {first.path: first.path.read_text().replace("Route", "Send")},
        {first.path: first.path.read_text().replace("{{ticket}}", "{{tick}}")},
        {first.path: first.path.read_text().replace("{{ticket}}", "{{ticket}} {{")},
        {config: config.read_text() + "[optimize]\nse = 1"},
    ):
        loader.load(first.path, Counting({config: "[half"}))
        assert loader.load(first.path, Counting(buffers)).splits is splits
    assert reads["val.jsonl"] == 1
    unsaved = Counting({tmp_path / "val.jsonl": '{"ticket": "new", "expected": "x"}'})
    assert [it.inputs for it in loader.load(first.path, unsaved).splits["val"]] == [{"ticket": "new"}]
    (tmp_path / "val.jsonl").unlink()
    assert "does not exist" in only(loader.load(first.path, Counting())).message
