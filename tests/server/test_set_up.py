"""From a bare prompt to a first score, by answering questions."""

import tomllib

import pytest

from gepa_lsp.models.recommended import RECOMMENDED, USUAL
from gepa_lsp.project.load import load
from tests.editor.stored_runs import CONFIG, PROMPT, rows
from tests.runs.support import edit, error
from tests.support.lsp_client import GUIDED, KEY, LspClient

EXPORT = "Ticket ID,Date,Customer Message,Correct Queue\r\n" + "".join(
    f"T-{row},2026-01-02,I was charged {row} times,billing\r\n" for row in range(20)
)
VARIABLES = [name for models in RECOMMENDED.values() for name in models.variables]


@pytest.fixture
def bare(tmp_path):
    (prompt := tmp_path / "route.prompt").write_text(PROMPT)
    return prompt


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch:
        for name in VARIABLES:
            patch.delenv(name, raising=False)
        with LspClient(capabilities=GUIDED, options={"keys": {"OPENAI_API_KEY": KEY}}) as editor:
            patch.undo()
            yield editor
            assert "Traceback" not in editor.log


@pytest.fixture
def guided(server):
    server.received.clear()
    return server


def ending(editor, *command):
    since = len(editor.received)
    editor.command(*command)
    return editor.wait(lambda: next((it for it in editor.sent("gepa/status", since) if not it["running"]), None))


def press(editor, status, title, *picks):
    (step,) = [step for step in status["steps"] if step["title"] == title]
    editor.picks = [*picks]
    return step["command"], *step["arguments"]


def asked(editor):
    return {it["question"]: [choice["label"] for choice in it["choices"]] for it in editor.sent("gepa/pick")}


def config_of(prompt):
    return tomllib.loads(prompt.with_name("gepa.toml").read_text())


def test_a_refusal_leads_through_dataset_model_columns_and_key_to_a_score(start, bare, bench, monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", bench.url)
    bench.task = lambda messages, _: "billing" if "charged" in messages[-1]["content"] else "other"
    bare.with_name("export.csv").write_text(EXPORT)
    editor = start(bare.parent, capabilities=GUIDED)
    refusal = ending(editor, "gepa.evaluate", bare)
    assert refusal["status"] == "refused" and "gepa-lsp" not in refusal["message"]

    picks = "export.csv", USUAL.task, "Customer Message", "Correct Queue", "Evaluate prompt"
    score = ending(editor, *press(editor, refusal, "Set up", *picks))

    assert score["message"].startswith("Score 1.00"), asked(editor)
    columns = asked(editor)["Which column of export.csv fills “ticket”?"]
    assert columns[0] == "Customer Message" and {"Ticket ID", "Date"} < set(columns)
    assert [it["variable"] for it in editor.sent("gepa/key")] == ["OPENAI_API_KEY"]
    assert not any(KEY.encode() in file.read_bytes() for file in bare.parent.rglob("*") if file.is_file())


def test_the_one_file_that_fits_is_taken_without_a_question(guided, bare):
    bare.with_name("tickets.csv").write_text("ticket,expected\n" + "".join(f"t{row},billing\n" for row in range(20)))
    guided.command(*press(guided, ending(guided, "gepa.optimize", bare), "Set up", USUAL.task, "Open gepa.toml"))
    models, last = asked(guided).values()
    assert models[0] == USUAL.task and last[0] == "Optimize prompt" and not guided.sent("gepa/key")
    assert config_of(bare)["data"] == {"path": "tickets.csv"}
    assert sorted(file.name for file in bare.parent.iterdir()) == ["gepa.toml", "route.prompt", "tickets.csv"]


def test_a_dismissed_question_keeps_the_earlier_answers_and_has_a_button_of_its_own(guided, bare):
    bare.with_name("export.csv").write_text(EXPORT)
    guided.command("gepa.setUp", bare)
    assert not bare.with_name("gepa.toml").exists()
    guided.picks = ["export.csv", USUAL.task]
    guided.command("gepa.setUp", bare)
    refusal = ending(guided, "gepa.evaluate", bare)
    guided.command(*press(guided, refusal, "Map the columns", "Customer Message", "Correct Queue"))
    data = {"path": "export.csv", "columns": {"ticket": "Customer Message"}, "expected": "Correct Queue"}
    assert config_of(bare)["data"] == data


def test_an_empty_dataset_leads_to_drafting_or_to_another_file(guided, bare):
    guided.picks = ["I have no examples yet", USUAL.task]
    guided.command("gepa.setUp", bare)
    assert [*asked(guided).values()][-1] == ["Draft examples", "Open route.jsonl"]
    bare.with_name("found.jsonl").write_text(rows("found", 20))
    refusal = ending(guided, "gepa.evaluate", bare)
    assert [step["title"] for step in refusal["steps"]] == ["Pick the dataset", "Draft examples"]
    guided.command(*press(guided, refusal, "Pick the dataset", "found.jsonl"))
    assert config_of(bare)["data"] == {"path": "found.jsonl"}


def test_another_providers_model_goes_into_the_open_config_without_the_old_server(guided, prompt):
    config, models = prompt.with_name("gepa.toml"), RECOMMENDED["anthropic"]
    guided.open(config, CONFIG + "# typed\n")
    guided.picks = [models.task]
    guided.command("gepa.setUp", prompt, {"step": "model"})
    settings = tomllib.loads(guided.buffers[config])
    assert (settings["task"], settings["reflection"]) == ({"model": models.task}, {"model": models.reflection})
    assert "# typed" in guided.buffers[config] and config.read_text() == CONFIG
    assert [it["variable"] for it in guided.sent("gepa/key")] == ["ANTHROPIC_API_KEY"]


def test_a_missing_key_has_a_button_that_gives_the_command_again(guided, desk):
    desk.write(val=2)
    desk.config.write_text(desk.config.read_text().replace("api_base", 'api_key_env = "GEPA_TEST_KEY"\napi_base'))
    refusal = ending(guided, "gepa.evaluate", desk.prompt)
    assert "GEPA_TEST_KEY" in refusal["message"] and not desk.asked
    assert ending(guided, *press(guided, refusal, "Enter the key"))["message"].startswith("Score 0.00 on 2 examples")


def test_another_providers_model_leaves_the_server_and_the_key_of_a_shared_config(guided, prompt):
    config, other, models = prompt.with_name("gepa.toml"), prompt.with_name("other.prompt"), RECOMMENDED["anthropic"]
    other.write_text(PROMPT)
    shared = CONFIG.replace("api_base", 'api_key_env = "GATEWAY_KEY"\napi_base') + '[reflection]\nstyle = "rules"\n'
    config.write_text(shared)
    guided.picks = [models.task]
    guided.command("gepa.setUp", prompt, {"step": "model"})
    project = load(prompt)
    found = [(it.model, it.api_base, it.api_key_env) for it in project.models().values()]
    assert found == [(models.task, None, None), (models.reflection, None, None)]
    assert project.settings.reflection.style == "rewrite" and not project.blockers("optimize")
    assert config.read_text() == shared and load(other).model("task").api_key_env == "GATEWAY_KEY"


@pytest.mark.parametrize("model", ["local/ibm-granite/granite-4.0-350m", "local/HuggingFaceTB/SmolLM2-360M-Instruct"])
def test_a_model_too_small_to_rewrite_is_set_up_to_add_rules(guided, prompt, model):
    guided.picks = [("Another model…", model)]
    guided.command("gepa.setUp", prompt, {"step": "model"})
    reflection = load(prompt).settings.reflection
    assert (reflection.model, reflection.style) == (model, "rules")


@pytest.mark.parametrize(("fitting", "new"), [("a.jsonl", "route.jsonl"), ("route.jsonl", "route-2.jsonl")])
def test_someone_with_no_examples_is_given_no_file_that_has_some(guided, bare, fitting, new):
    bare.with_name(fitting).write_text(rows("other", 20))
    bare.with_name("b.csv").write_text("p,q\n1,2\n")
    guided.picks = ["I have no examples yet", USUAL.task]
    guided.command("gepa.setUp", bare)
    assert [*asked(guided).values()][-1] == ["Draft examples", f"Open {new}"]


def test_a_run_that_led_to_the_set_up_can_be_resumed_from_it(guided, desk):
    works, desk.reflect = desk.reflect, lambda _: error(401)
    desk.write().cli("optimize", code=3)
    (run,), desk.reflect = desk.run_ids(), works
    guided.picks = ["Resume the run"]
    result = ending(guided, "gepa.setUp", desk.prompt, {"then": "gepa.resume", "run": run})
    assert (result["run"], result["status"]) == (run, "done")


def test_rows_that_a_button_runs_again_end_with_a_message(guided, desk):
    edit(desk.write(val=2).config, "[task]", '[task]\napi_key_env = "GEPA_ROWS_KEY"')
    row = guided.request("gepa/examples", {"uri": desk.prompt.as_uri()})["sets"][0]["rows"][0]
    refusal = ending(guided, "gepa.evaluate", desk.prompt, {"rows": [row["id"]]})
    result = ending(guided, *press(guided, refusal, "Enter the key"))
    assert refusal["rows"] and not result["rows"] and result["message"].startswith("Score 0.00 on 1 example")


@pytest.mark.parametrize(
    ("source", "said"),
    [("editor", "you entered in the editor."), ("dotenv", "`.env` sets."), ("environment", "the environment sets in")],
)
def test_a_stored_key_comes_last_and_one_that_replaces_a_refused_key_first(start, desk, monkeypatch, source, said):
    edit(desk.write(val=1).config, "[task]", '[task]\napi_key_env = "GEPA_TEST_KEY"')
    if source != "editor":
        (desk.folder / ".env").write_text("GEPA_TEST_KEY=key-of-dotenv\n")
    if source == "environment":
        monkeypatch.setenv("GEPA_TEST_KEY", "key-of-environment")
    desk.answer = lambda *_: "yes" if f"Bearer {KEY}" in desk.credentials else error(401)
    editor = start(capabilities=GUIDED, options={"keys": {"GEPA_TEST_KEY": "key-of-editor"}})
    refusal = ending(editor, "gepa.evaluate", desk.prompt)
    assert desk.credentials == {f"Bearer key-of-{source}"} and f"GEPA_TEST_KEY, which {said}" in refusal["message"]
    assert ending(editor, *press(editor, refusal, "Enter the key"))["message"].startswith("Score 1.00")

    desk.credentials.clear()
    desk.folder = desk.folder / "other"
    desk.config, desk.prompt = desk.folder / "gepa.toml", desk.folder / "ask.prompt"
    edit(desk.write(val=1).config, "[task]", '[task]\napi_key_env = "GEPA_TEST_KEY"')
    (desk.folder / ".env").write_text("GEPA_TEST_KEY=key-of-the-other\n")
    ending(editor, "gepa.evaluate", desk.prompt)
    assert desk.credentials == {"Bearer key-of-environment" if source == "environment" else "Bearer key-of-the-other"}
