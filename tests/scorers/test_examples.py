"""The examples that need a hosted model, run as shipped, with OpenAI's address pointed at a mock on loopback."""

import json
import os
import shutil

from gepa_lsp.models.recommended import USUAL
from tests.models.scripted import Scripted, completion
from tests.support.workspace import ROOT, run_cli

ADVICE = "Mind the details."


def role_of(body):
    return (
        "task" if body["model"] == USUAL.task.partition("/")[2] else "judge" if body["messages"][1:] else "reflection"
    )


def optimize(serve, tmp_path, prompt, answer):
    def is_digest(body):
        return "Labelled rows" in body["messages"][0]["content"]

    def route(body):
        if is_digest(body):
            return completion("```\nDo the job as well as you can.\n```")
        return completion(f"```\nDo the job. {ADVICE}\n```" if role_of(body) == "reflection" else answer(body))

    server = serve(Scripted(route))
    folder = shutil.copytree(prompt.parent, tmp_path / "example", ignore=shutil.ignore_patterns(".*"))
    (folder / ".env").write_text("OPENAI_API_KEY=a-key-for-the-mock\n")
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    done = run_cli("optimize", folder / prompt.name, "--json", env=env | {"OPENAI_BASE_URL": server.url})
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert ADVICE in result["best_prompt"]
    sent = {}
    for request in (it for it in server.requests if not is_digest(it.body)):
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
