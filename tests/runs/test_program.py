import json
import shutil

from tests.runs.support import Watched, edit, events_of, optimize, reply
from tests.support.workspace import ROOT, run_cli

EXAMPLE = ROOT / "examples" / "two-prompts"
PAGES = {
    "30 days": "Returns",
    "5 working days": "Refunds",
    "12 euros": "Delivery",
    "10 years": "Warranty",
    "4 hours": "Battery",
    "80 km": "Range",
    "300 km": "Servicing",
    "25 kg": "Load",
}


def help_desk(_, body):
    """A model that finds the page only once told to name it, and then answers from the page that it is given."""
    first, last = body["messages"][0]["content"], body["messages"][-1]["content"]
    if body["model"] == "gpt-6.1-sol":
        searching = "search query for our help pages" in last
        return reply("```\nName the help page.\n```" if searching else "```\nReply with the amount alone.\n```")
    if last.startswith("Help page:"):
        amount = next(amount for amount in PAGES if amount in last)
        return reply(amount if "alone" in first or amount.endswith("km") else f"It is {amount}.")
    rows = [json.loads(line) for name in ("train", "val") for line in (EXAMPLE / f"{name}.jsonl").open()]
    answer = next(row["expected"] for row in rows if row["question"] == last.strip())
    return reply(PAGES[answer] if "Name the help page" in first else "bicycle")


def copy_example(folder, url):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    edit(folder / "gepa.toml", 'model = "', f'api_base = "{url}"\nmodel = "')
    return folder / "answer.prompt"


def test_the_two_prompt_example_is_optimized_and_applied_as_one(tmp_path, serve):
    endpoint = serve(Watched(help_desk))
    prompt = copy_example(tmp_path, endpoint.url)

    result = optimize(prompt, "--apply")

    assert result["val_aggregate_scores"][0] == 0 and max(result["val_aggregate_scores"]) == 1
    assert "Name the help page." in (tmp_path / "search.prompt").read_text()
    assert "Reply with the amount alone." in prompt.read_text()
    traces = next(scored["outcome"]["traces"] for scored in events_of(prompt, "scored") if scored["split"] == "train")
    [search], [answer] = traces["search/system"], traces["answer/system"]
    assert search["output"] == "bicycle" and "The whole program then answered: It is 30 days." in search["feedback"]
    assert "page: Returns" in answer["input"] and answer["output"] == "It is 30 days."


def test_a_program_that_calls_a_prompt_wrongly_is_told_how(tmp_path, serve):
    prompt = copy_example(tmp_path, serve(Watched(help_desk)).url)
    edit(tmp_path / "program.py", ", page=page)", ")")
    failed = run_cli("eval", prompt)
    assert failed.returncode == 3 and "called 'answer' without a value for page" in failed.stderr
