import json

from gepa_lsp.cli.follow import announce
from gepa_lsp.cli.terminal import err
from gepa_lsp.models.recommended import EMBEDDED
from gepa_lsp.project.load import load
from tests.support.simulated_model import Endpoint
from tests.support.workspace import write_files


def test_init_then_draft_gives_a_project_with_marked_rows(cli, tmp_path, serve, endpoint):
    class Drafting(Endpoint):
        def respond(self, body):
            status, headers, reply = super().respond(body)
            rows = (json.dumps({"ticket": f"Draft {number}", "expected": "billing"}) for number in range(9))
            reply["choices"][0]["message"]["content"] = "\n".join(rows)
            return status, headers, reply

    prompt = write_files(
        tmp_path, "//- route.prompt\n---\nmodel: openai/task\n---\nName the queue for this: {{ticket}}\n"
    )
    assert "Wrote gepa.toml" in cli("init", prompt).stdout
    config = tmp_path / "gepa.toml"
    edited = config.read_text().replace("[task]", f'[task]\napi_base = "{serve(Drafting(endpoint.world)).url}"')
    config.write_text(edited)
    assert "nothing was changed" in cli("init", prompt).stdout and config.read_text() == edited

    drafted = cli("draft", prompt, "--count", 6).stdout.splitlines()
    assert [json.loads(row)["ticket"] for row in drafted] == [f"Draft {number}" for number in range(6)]
    problems = json.loads(cli("check", prompt, "--json").stdout)["problems"]
    assert sum("model" in problem["message"] and "review" in problem["message"] for problem in problems) == 6


def test_the_announced_host_is_the_one_that_the_environment_chose(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://ann:sesame@127.0.0.1:8000/v1")
    with err.capture() as said:
        announce(load(write_files(tmp_path, "//- a.prompt\n---\nmodel: openai/task\n---\nName the queue.\n")))
    assert "127.0.0.1:8000 (set for openai by the environment)" in said.get() and "sesame" not in said.get()


def test_init_has_the_embedded_model_add_rules(cli, tmp_path):
    prompt = write_files(tmp_path, f"//- a.prompt\n---\nmodel: {EMBEDDED.task}\n---\nName the queue: {{{{ticket}}}}\n")
    cli("init", prompt)
    assert load(prompt).settings.reflection.style == "rules"


def test_init_refuses_a_malformed_prompt(cli, tmp_path):
    prompt = write_files(tmp_path, "//- a.prompt\nFirst line\n{{#if open}}\n")
    assert "a.prompt:2: error: " in cli("init", prompt, code=2).stderr
    assert list(tmp_path.iterdir()) == [prompt]
