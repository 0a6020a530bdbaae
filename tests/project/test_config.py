import re

import pytest

from gepa_lsp.project.discovery import find_prompts
from gepa_lsp.project.files import Disk
from gepa_lsp.project.load import config_problems, load
from tests.project.helpers import fixed, only, places
from tests.support.workspace import write_files


def test_the_nearest_config_applies_and_the_prompts_own_overrides_it_key_by_key(workspace, tmp_path):
    project = workspace("""
        //- team/prompts/route.prompt
        Route the support ticket {{ticket}} to one queue.
        //- gepa.toml
        [optimize]
        concurrency = 1
        //- team/gepa.toml
        [task]
        model = "openai/shared"
        timeout = 5
        [data]
        val = "data/{name}.jsonl"
        [scorer]
        type = "contains"
        at = "end"
        //- team/prompts/route.gepa.toml
        [task]
        model = "openai/own"
        [scorer]
        case_sensitive = true
        //- team/data/route.jsonl
        {"ticket": "a", "expected": "b"}
    """)
    assert project.problems == ()
    assert project.root == tmp_path / "team"
    assert (project.model("task").model, project.model("task").timeout) == ("openai/own", 5)
    assert project.options().concurrency == 8
    assert dict(project.scorers[0]).items() >= {"case_sensitive": True, "value": None, "at": "end"}.items()
    assert project.splits["val"][0].where == "data/route.jsonl:1"
    assert project.locate("task", "model") == (tmp_path / "team/prompts/route.gepa.toml", 2)
    assert project.locate("scorer", 0, "at") == (tmp_path / "team/gepa.toml", 8)


def test_an_override_displaces_the_keys_that_cannot_stand_beside_it(workspace, tmp_path):
    project = workspace("""
        //- sub/a.prompt
        Add up the numbers in {{text}} for me.
        //- gepa.toml
        task.model = "openai/x"
        data = { train = "absent.jsonl", val = "absent.jsonl", expected = "sum" }
        scorer = { type = "regex", pattern = "x" }
        //- sub/a.gepa.toml
        data.path = "a.csv"
        scorer.type = "number"
        //- sub/a.csv
        text,sum
        1 2,3
    """)
    assert project.problems == ()
    assert [(example.file, example.expected) for example in project.splits["val"]] == [(tmp_path / "sub/a.csv", "3")]


def test_a_config_above_the_workspace_does_not_apply(tmp_path):
    prompt = write_files(tmp_path, "//- inner/a.prompt\nSay hello to them all.\n//- gepa.toml\n[optimize]\nseed = 3\n")
    assert load(prompt).options().seed == 3
    project = load(prompt, workspace=tmp_path / "inner")
    assert (only(project).code, only(project).severity, project.config) == ("no-config", "info", None)
    assert project.blockers("evaluate") == [only(project)]
    assert project.reads == {prompt, prompt.with_name("gepa.toml"), prompt.with_name("a.gepa.toml")}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[optimize]\nmax_metric_call = 200", 2, "Did you mean `max_metric_calls`?"),
        ("[optimize]\nMax-Metric-Calls = 200", 2, "Did you mean `max_metric_calls`?"),
        ("[optimise]\nseed = 1", 1, "Did you mean `optimize`?"),
        ('[optimize]\nstrategy = "thrifti"', 2, "one of `classic`, `thrifty`"),
        ('[optimize]\nseed = "3"', 2, "must be a whole number"),
        ("[optimize]\nmax_metric_calls = 200.0", 2, "must be a whole number"),
        ('[optimize]\nuse_merge = "True"', 2, "must be true or false"),
        ('[optimize]\nkeep = "one queue"', 2, "must be a list"),
        ('[scorer]\ntype = "exactly"', 2, "`contains`, `regex`"),
        ('[scorer]\ntype = "regex"\npatern = "a"', 3, "Did you mean `pattern`?"),
        ('[[scorer]]\ntype = "exact"\n[[scorer]]\ntype = "length"\nmax = 9\nunit = "word"', 6, "`words`"),
        ('[prompt]\ndialect = "jinja2"', 2, "`jinja`"),
        ("[optimize]\nstrategy = thrifty  # cheaper", 2, "Put text in quotes"),
        ("[optimize]\nuse_merge = True", 2, "lower case"),
        ("[optimize]\nstrategy = “thrifty”", 2, "straight quotes"),
        ('[optimize]\nstop_file = "work\\stop"', 2, "backslash"),
        ('[data]\nval = "vall.jsonl"', 2, "Did you mean `val.jsonl`?"),
        ("[optimize]\nmax_metric_calls = 8", 2, "the minimum is 30"),
        ('[optimize]\ncomponents = [\n  "user",\n  "sytem",\n]', 4, "Choose from `system`, `user`"),
        ('[optimize]\nfrontier_type = "objective"', 2, "needs named scores"),
        ('[scorer]\ntype = "judge"\nrubric = """\nIs it fair\nto {{tickt}}?"""', 5, "Did you mean `ticket`?"),
        ('[data]\nval = "val.jsonl"\nexpected = "expcted"', 3, "Did you mean `expected`?"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_mistake_is_located_and_its_quick_fix_cures_it(configured, text, line, words, newline):
    prompt = '{{role "system"}}\nRoute the ticket to one queue.\n{{role "user"}}\nTicket: {{ticket}}\n'
    project = configured(f"# 😀\n{text}\n".replace("\n", newline), prompt)
    problem = only(project)
    assert (problem.file.name, problem.line, problem.severity) == ("gepa.toml", line + 1, "error")
    assert words in problem.message
    assert project.blockers("optimize")[0].message == problem.message
    assert not any(problem.file.name == "gepa.toml" for problem in fixed(project, problem).problems)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[optimize]\nconcurrency = true", 2, "must be a whole number"),
        ("[optimize]\nconcurrency = 0", 2, "must be greater than or equal to 1"),
        ("[optimize]\nmax_cost = nan", 2, "finite"),
        ('[optimize]\nkeep = [" "]', 2, "must not be empty"),
        ("[optimize]\ncomponents = []", 2, "must not be empty"),
        ("[optimize]\nqqq = 1", 2, "Choose from `max_metric_calls`"),
        ("seed = 1", 1, "Move it under [optimize]"),
        ("optimize = 1", 1, "must be a table"),
        ('scorer = "exact"', 1, "must be a table"),
        ('[scorer]\nrubric = "x"', 2, "type `judge`"),
        ('[scorer]\ntype = "judge"', 1, "needs `rubric`"),
        ('[scorer]\ntype = "judge"\nrubric = "Fair to {{contxt}}?"', 3, "no column `contxt`"),
        ('[scorer]\ntype = "regex"\npattern = "("', 3, "not a valid regular expression"),
        ('[scorer]\ntype = "length"', 2, "needs `min`, `max` or both"),
        ('[scorer]\ntype = "length"\nmin = 9\nmax = 3', 3, "no output can pass"),
        ("[scorer]\nweight = 0", 2, "Every `weight` is 0"),
        ("[scorer]\nthreshold = 80", 2, "0 to 1"),
        ('[scorer]\ntype = "python"\nfunction = "score"', 3, "score.py:score"),
        ('[scorer]\ntype = "python"\nfunction = "score.py:score"', 3, "`score.py` does not exist"),
        ('[optimize]\nkeep = ["Rate from 1 to 5"]', 2, "cannot be kept"),
        ('[optimize]\nreflection_prompt_template = "Improve <curr_param>"', 2, "lacks <side_info>"),
        ('[judge]\napi_base = "127.0.0.1:8000"', 2, "must be a URL"),
        ('[data]\nval = "val.sqlite"', 2, "no dataset format"),
        ('[data]\nval = "data\\train.jsonl"', 2, "Use / between folders"),
        ('[data]\nval = "val.jsonl"\npath = "train.jsonl"', 3, "cannot stand beside `val`"),
        ('[prompt]\noutput_schema = ".env"', 2, ".json file"),
        ("[optimize]\nseed = 1\nseed = 2", 3, "once"),
        ("[optimize", 1, "not valid TOML"),
        ("[optimize]\nseed =", 2, "not valid TOML"),
        ('[optimize]\nstrategy = "thr', 2, "not valid TOML"),
        ("x = " + "[" * 5000, 1, "too deeply nested"),
        ("#" * 1_000_001, 1, "limit of 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_located_and_names_its_cause(configured, text, line, words):
    errors = [problem for problem in configured(text).problems if problem.severity == "error"]
    assert [(problem.file.name, problem.line) for problem in errors] == [("gepa.toml", line)]
    assert words in errors[0].message


@pytest.mark.parametrize(
    "line",
    [
        'api_key = "sk-SECRET"',
        'api_key_env = "sk-SECRET"',
        "api_key = sk-SECRET",
        'api_base = "https://u:SECRET@x.test"',
    ],
)
def test_a_key_in_the_config_is_refused_and_not_repeated(configured, line):
    problem = only(configured(f"[reflection]\n{line}"))
    assert (problem.line, problem.severity) == (2, "error")
    assert "SECRET" not in problem.message


def test_every_mistake_is_reported_at_once_and_the_rest_still_loads(configured):
    project = configured('[optimize]\nsed = 1\nconcurrency = "x"\nuse_merge = true\n[eval]\nmin_score = "high"')
    assert sorted(problem.line for problem in project.problems) == [2, 3, 6]
    assert project.options().use_merge
    assert len(project.splits["val"]) == 12


def test_a_flood_of_unknown_keys_is_counted(configured):
    problems = configured("".join(f"key{number} = 1\n" for number in range(500))).problems
    assert len(problems) == 31
    assert "470 more" in problems[-1].message


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_config_reads_the_same_however_it_was_saved(configured, encoding, newline):
    text = '[task]\nmodel = "openai/x"\n[data]\nval = ".\\\\val.jsonl"\n[reflection]\ngoal = """\nCafé\nau lait"""\n'
    project = configured(text.replace("\n", newline).encode(encoding), defaults=False)
    assert (project.problems, project.options().goal, len(project.splits["val"])) == ((), "Café\nau lait", 12)
    assert project.locate("reflection", "goal")[1] == 6


def test_a_prompt_in_a_legacy_encoding_is_read_and_the_guess_is_named(configured):
    path, text = configured("").path, "Réponds en français à ce billet, déjà traité : {{ticket}}"
    path.write_bytes(text.encode("cp1252"))
    project = load(path)
    assert places(project) == [("route.prompt", 1, "warning")]
    guess = re.search(r"read as (\S+)\.", only(project).message)[1]
    assert project.seed["user"] == path.read_bytes().decode(guess)


def test_spans_fit_a_buffer_that_starts_with_a_byte_order_mark(configured):
    project = configured("")
    text = "\ufeff[optimize]\nsed = 1\n"
    span = only(load(project.path, Disk({project.config_files[0]: text}))).span
    assert text[span.start : span.end] == "sed"


def test_a_config_is_checked_without_a_prompt(tmp_path):
    config = write_files(tmp_path, "//- gepa.toml\n[optimize]\nsed = 1\n")
    assert [problem.line for problem in config_problems(config)] == [2]


def test_what_only_a_run_needs_is_a_warning_that_blocks_it(configured):
    project = configured('[prompt]\ndialect = "dotprompt"', defaults=False)
    assert [(problem.severity, problem.code) for problem in project.problems] == [
        ("warning", "no-data"),
        ("warning", "no-model"),
    ]
    assert project.blockers("evaluate") == list(project.problems)


def test_a_config_that_only_evaluates_needs_no_training_set(configured):
    project = configured('[data]\nval = "val.jsonl"')
    assert (project.problems, project.blockers("evaluate")) == ((), [])
    assert "no `train` set" in project.blockers("optimize")[0].message
    assert "no `test` set" in project.blockers("evaluate", splits=["test"])[0].message


def test_a_budget_too_small_names_the_minimum_and_stops_only_a_search(configured, tmp_path):
    configured("[optimize]\nmax_metric_calls = 8")
    val = tmp_path / "val.jsonl"
    val.write_text("".join(val.read_text().splitlines(keepends=True)[:6]))
    project = load(tmp_path / "route.prompt")
    [blocker] = project.blockers("optimize")
    assert "with 6 validation rows the minimum is 18" in blocker.message
    assert project.blockers("evaluate") == project.blockers("optimize", max_metric_calls=20) == []


@pytest.mark.parametrize(
    ("source", "place", "words"),
    [
        ("def scores(output, example): ...", ("gepa.toml", 3, "error"), "Choose from `scores`"),
        ("class A:\n    def score(self, x): ...", ("gepa.toml", 3, "error"), "Add `def score(output, example):`"),
        ("\ndef score(output): ...", ("score.py", 2, "error"), "two arguments"),
        ("\n\ndef score(output, example)\n", ("score.py", 3, "error"), "not valid Python"),
        ("async def score(output, example, strict=True): ...", None, ""),
        ("from elsewhere import grade as score", None, ""),
        ("try:\n    score = make()\nexcept OSError:\n    pass", None, ""),
    ],
)
def test_a_scorer_function_is_looked_for_without_running_it(configured, tmp_path, source, place, words):
    (tmp_path / "score.py").write_text(f"{source}\nopen({str(tmp_path / 'ran')!r}, 'w')\n")
    project = configured('[scorer]\ntype = "python"\nfunction = "score.py:score"')
    assert places(project) == ([place] if place else [])
    assert words in "".join(problem.message for problem in project.problems)
    assert not (tmp_path / "ran").exists()


def test_several_scorers_are_named_and_weighted(configured):
    project = configured("""
        [[scorer]]
        type = "judge"
        rubric = "Kind about {{ ticket }} and {{expected}}?"
        weight = 3
        [[scorer]]
        type = "contains"
        [[scorer]]
        type = "contains"
        value = "thanks"
        [optimize]
        frontier_type = "hybrid"
    """)
    assert project.problems == ()
    assert [scorer.name for scorer in project.scorers] == ["judge", "contains", "contains 2"]
    assert project.threshold == pytest.approx((3 * 0.5 + 2) / 5)


def test_folders_are_searched_for_prompts(tmp_path):
    names = ["a.prompt", ".github/b.prompt.yml", "sub/c.prompty", "_part.prompt", ".gepa/x.prompt", "notes.txt"]
    write_files(tmp_path, "".join(f"//- {name}\n" for name in [*names, "node_modules/y.prompt"]))
    assert find_prompts([tmp_path, tmp_path / "a.prompt"]) == [tmp_path / name for name in names[:3]]


def test_a_prompt_that_cannot_be_read_is_a_problem(tmp_path):
    (tmp_path / "folder.prompt").mkdir()
    assert "does not exist" in load(tmp_path / "absent.prompt").blockers("evaluate")[0].message
    assert "a folder" in load(tmp_path / "folder.prompt").blockers("evaluate")[0].message
