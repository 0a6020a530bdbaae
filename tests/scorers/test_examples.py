"""The examples that need a hosted model, run as shipped, with OpenAI's address pointed at a mock on loopback."""

import json
import os
import shutil
import subprocess

from gepa_lsp.models.recommended import USUAL
from tests.models.scripted import Scripted, completion
from tests.support.workspace import ROOT, run_cli

ADVICE = "Mind the details."


def role_of(body):
    return (
        "task" if body["model"] == USUAL.task.partition("/")[2] else "judge" if body["messages"][1:] else "reflection"
    )


def optimize(serve, tmp_path, prompt, answer, prepare=lambda folder: None):
    def has_no_feedback(body):
        return any(it in body["messages"][0]["content"] for it in ("Labelled rows", "checks the connection"))

    def route(body):
        if has_no_feedback(body):
            return completion("```\nDo the job as well as you can.\n```")
        said = f"```\nDo the job. {ADVICE}\n```" if role_of(body) == "reflection" else answer(body)
        status, headers, response = completion(said if isinstance(said, str) else "")
        response["choices"][0]["message"] |= {} if isinstance(said, str) else said
        return status, headers, response

    server = serve(Scripted(route))
    folder = shutil.copytree(prompt.parent, tmp_path / "example", ignore=shutil.ignore_patterns(".*", "node_modules"))
    (folder / ".env").write_text("OPENAI_API_KEY=a-key-for-the-mock\n")
    prepare(folder)
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    done = run_cli("optimize", folder / prompt.name, "--json", "--apply", env=env | {"OPENAI_BASE_URL": server.url})
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert ADVICE in json.dumps(result["best_candidate"])
    sent = {}
    for request in (it for it in server.requests if not has_no_feedback(it.body)):
        sent.setdefault(role_of(request.body), request.body)
    return result["val_aggregate_scores"], sent


def test_extraction(serve, tmp_path):
    folder = ROOT / "examples" / "extraction"
    rows = [json.loads(line) for file in folder.glob("*.jsonl") for line in file.read_text("utf-8").splitlines()]
    orders = {row["email"]: row["expected"] for row in rows}

    def extract(body):
        system, user = (message["content"] for message in body["messages"])
        return json.dumps(orders[user.strip()] | ({} if ADVICE in system else {"quantity": 0}))

    (seed, best), sent = optimize(serve, tmp_path, folder / "order.prompt", extract)
    assert 0.6 < seed < 0.75
    assert best == 1
    schema = sent["task"]["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["product", "quantity", "urgent"]
    reflection = sent["reflection"]["messages"][-1]["content"]
    assert "The field `quantity` should be" in reflection
    assert "where to ship" in reflection


def test_summary(serve, tmp_path):
    def answer(body):
        system, user = (message["content"] for message in body["messages"])
        if role_of(body) == "task":
            return "It is fixed." if ADVICE in system else "Jargon. " * 50
        return json.dumps({"feedback": "Use plain words.", "score": 0.5} if "Jargon" in user else {"score": 1})

    scores, sent = optimize(serve, tmp_path, ROOT / "examples" / "summary" / "summary.prompt", answer)
    assert scores == [0.375, 1]
    assert "notes" in json.loads(sent["judge"]["messages"][-1]["content"])["input"]
    reflection = sent["reflection"]["messages"][-1]["content"]
    assert "quality: Use plain words." in reflection
    assert "brevity: The reply must have at most 40 words, but has 50." in reflection


def answers_of(folder, column):
    rows = [json.loads(line) for file in folder.glob("*.jsonl") for line in file.read_text("utf-8").splitlines()]
    return {row[column]: row["expected"] for row in rows}


def test_a_typescript_application(serve, tmp_path):
    folder = ROOT / "examples" / "typescript-app"
    queues = answers_of(folder, "ticket")

    def route(body):
        system, ticket = (message["content"] for message in body["messages"])
        return queues[ticket].title() if ADVICE in system else "Shipping"

    def install(copy):
        subprocess.run(["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"], cwd=copy, check=True)
        config = copy / "gepa.toml"
        config.write_text(config.read_text().replace("max_metric_calls = 60", "max_metric_calls = 40"))

    (seed, best), sent = optimize(serve, tmp_path, folder / "app.ts:SYSTEM_PROMPT", route, install)
    assert (seed, best) == (0.3, 1) and '"reply": "Shipping"' in sent["reflection"]["messages"][0]["content"]
    before, after = ((it / "app.ts").read_text().split("`") for it in (folder, tmp_path / "example"))
    assert after[1] == f"\nDo the job. {ADVICE}\n" and after[::2] == before[::2]


def test_tools(serve, tmp_path):
    folder = ROOT / "examples" / "tools"
    calls = answers_of(folder, "message")

    def call(body):
        if (right := calls[body["messages"][1]["content"]]) is None:
            return "You are welcome."
        arguments = right["arguments"] if ADVICE in json.dumps(body["tools"]) else {}
        function = {"name": right["name"], "arguments": json.dumps(arguments)}
        return {"content": None, "tool_calls": [{"id": "a", "type": "function", "function": function}]}

    scores, sent = optimize(serve, tmp_path, folder / "shop.prompt", call)
    assert (scores[0], max(scores)) == (0.6, 1)
    assert "The argument `order_id` is missing" in sent["reflection"]["messages"][0]["content"]
    before, after = ((it / "tools.json").read_text().splitlines() for it in (folder, tmp_path / "example"))
    changed = [line for line in after if line not in before]
    assert changed and len(after) == len(before) and all('"description"' in line for line in changed)
