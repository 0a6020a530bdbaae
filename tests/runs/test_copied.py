import json

from tests.runs.support import Watched, events_of, reply
from tests.support.workspace import run_cli, write_files

LABELS = ["card arrival", "lost card", "change pin", "exchange rate", "request refund"]
PASTED = "my neighbour Joan signed for the envelope and then went on holiday"


def test_pasted_training_text_is_flagged_with_its_row_and_label_names_are_not(tmp_path, serve):
    def model(_, body):
        if body["model"] == "reflection":
            return reply(f"```\nChoose from {', '.join(LABELS)}. If {PASTED}, say card arrival.\n```")
        return reply("card arrival" if "Joan" in body["messages"][0]["content"] else "no idea")

    url = serve(Watched(model)).url
    prompt = write_files(
        tmp_path,
        f"""
        //- route.prompt
        Route this customer message to a queue.
        //- gepa.toml
        task = {{model = "openai/task", api_base = "{url}"}}
        reflection = {{model = "openai/reflection", api_base = "{url}"}}
        data = {{train = "train.jsonl", val = "val.jsonl"}}
        scorer = {{type = "exact"}}
        optimize = {{max_metric_calls = 30, reflection_minibatch_size = 6}}
        //- val.jsonl
        {{"input": "Where is it?", "expected": "card arrival"}}
        """,
    )
    rows = [{"input": f"{number}: is it {' '.join(LABELS)}?", "expected": label} for number, label in enumerate(LABELS)]
    rows.append({"input": f"Help, {PASTED}!", "expected": "card arrival"})
    (tmp_path / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    done = run_cli("optimize", prompt)

    assert [(flag["row"], flag["words"]) for flag in events_of(prompt, "copied")] == [(5, PASTED.lower())]
    assert "train.jsonl:6" in done.stdout + done.stderr
