"""Prompts with tools, and descriptions as components."""

import json
from pathlib import Path

import pytest

import gepa_lsp
from gepa_lsp.prompts.attached import Attached
from gepa_lsp.prompts.parse import parse
from gepa_lsp.prompts.rewrite import rewrite
from gepa_lsp.scorers.tool_call import ToolCall
from tests.scorers.cases import case

SYSTEM = '{{role "system"}}\nHelp the user with the tools.\n{{role "user"}}\n{{question}}\n'
CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "A place"}}}
TOOLS = [{"name": name, "description": "A place", "inputSchema": CITY, "title": "😀"} for name in ("weather", "time")]
CONFIG = '[prompt]\ntools = "tools.json"\n[data]\npath = "d.jsonl"\n[scorer]\ntype = "tool_call"\n'
OSLO, ROME = ({"name": "weather", "arguments": {"city": city}} for city in ("Oslo", "Rome"))


def calling(*calls):
    functions = ({"name": it["name"], "arguments": json.dumps(it["arguments"])} for it in calls)
    return {
        "content": None,
        "tool_calls": [{"id": f"c{n}", "type": "function", "function": it} for n, it in enumerate(functions)],
    }


@pytest.mark.parametrize(
    ("expected", "made", "value", "said"),
    [
        (OSLO, OSLO, 1, "Correct"),
        ({"name": "weather"}, ROME, 1, "Correct"),
        (json.dumps({"function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}), OSLO, 1, "Correct"),
        ([OSLO, ROME], [ROME, OSLO], 1, "Correct"),
        ([], "Hello.", 1, "no tool call"),
        ("Hello there.", "Hi.", 1, "no tool call"),
        (OSLO, ROME, 0.5, 'The tool `weather` is right. The argument `city` should be "Oslo", not "Rome".'),
        ({"name": "weather", "parameters": {"city": "Oslo"}}, ROME, 0.5, "The argument `city`"),
        (OSLO, {"name": "weather", "arguments": "{cut"}, 0.5, "should be the JSON object"),
        (OSLO, {**OSLO, "name": "time"}, 0, 'should call `weather` with {"city": "Oslo"}, and called `time`'),
        (OSLO, "It rains.", 0, "and did not call it"),
        (OSLO, [OSLO, {**OSLO, "name": "time"}], 0.5, "should not call `time`."),
        ([], OSLO, 0, "should not call `weather` or any other tool"),
    ],
)
async def test_a_call_is_scored_by_name_and_by_argument(expected, made, value, said):
    score = await ToolCall()(case(made if isinstance(made, str) else json.dumps(made), expected))
    assert score.value == value and said in score.feedback


def test_descriptions_improve_and_no_other_byte_changes(bench):
    rows = [{"question": f"Rain in Oslo {n}?", "expected": OSLO} for n in range(30)]
    rows += [{"question": f"Hello {n}", "expected": None} for n in range(10)]
    source = json.dumps({"tools": TOOLS}, indent="\t")
    search = '[optimize]\ncomponents = ["tool/weather"]\nmax_metric_calls = 40\nstrategy = "thrifty"\nexamples = 4\n'
    bench.files(SYSTEM, CONFIG + search, d_jsonl=rows, tools_json=source)
    source = (bench.folder / "tools.json").read_text()

    def task(messages, _):
        knows = '"rain"' in bench.body["tools"][0]["function"]["description"]
        # Words that only look like a call are none.
        return "Hi" if "Hello" in messages[1]["content"] else calling(OSLO) if knows else json.dumps(OSLO)

    bench.task, bench.reflection = task, lambda *_: '```\nFor "rain", é.\n```'
    assert not bench.problems() or all("Too few rows" in it for it in bench.problems())
    result = bench.optimize("--apply")
    assert result["val_aggregate_scores"][0] < 0.5 and result["val_aggregate_scores"][-1] == 1
    assert (bench.folder / "tools.json").read_text() == source.replace('"A place"', r'"For \"rain\", é."', 1)
    assert bench.prompt.read_text() == SYSTEM and "utdated" not in bench.cli("runs", "--run", result["run"]).stdout
    asked = bench.sent["reflection"][-1][0]["content"]
    assert "the description of the tool `weather`" in asked and '"name": "time"' in asked
    assert bench.report()["failures"]["val"][0]["confusions"][0]["expected"] == "weather"
    shown = json.loads(bench.cli("render", "--json").stdout)
    request = gepa_lsp.load(bench.prompt).request(question="Hello")
    assert shown["model"] == "openai/task" and shown["settings"]["tools"] == request["tools"]
    assert request["tools"][0]["function"] == {"name": "weather", "description": 'For "rain", é.', "parameters": CITY}


@pytest.mark.parametrize(
    "turns",
    [
        [{"role": "assistant", **calling(ROME)}, {"role": "tool", "tool_call_id": "c0", "content": "Sun"}],
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c0", "name": "weather", "input": {"city": "Rome"}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c0", "content": "Sun"}]},
        ],
        [
            {
                "role": "model",
                "content": [{"toolRequest": {"ref": "c0", "name": "weather", "input": {"city": "Rome"}}}],
            },
            {"role": "tool", "content": [{"toolResponse": {"ref": "c0", "name": "weather", "output": "Sun"}}]},
        ],
    ],
)
def test_a_log_with_tool_turns_is_sent_and_its_last_call_is_the_reference(bench, turns):
    log = [{"role": "user", "content": "Rome, then Oslo?"}, *turns, {"role": "assistant", **calling(OSLO)}]
    rows = [{"messages": log}, {"messages": [log[0], log[1], log[0], log[-1]]}]
    bench.files(
        "Help the user with the tools.", CONFIG.replace("path", "val"), d_jsonl=rows, tools_json=json.dumps(TOOLS)
    )
    bench.task = lambda *_: calling(OSLO)
    assert "no result after it" in bench.problems()[0] and bench.evaluate()["score"] == 1
    [[_, _, call, result]] = bench.sent["task"]
    assert call["tool_calls"] == calling(ROME)["tool_calls"]
    assert result == {"role": "tool", "tool_call_id": "c0", "content": "Sun"}


DEFINED = (
    "- name: weather\n  description: A place # why\n  {}:\n    properties:\n      city:\n        description: A place\n"
)


@pytest.mark.parametrize(
    ("file", "source", "name"),
    [
        ("a.prompt", f"---\ntoolDefs:\n{DEFINED.format('inputSchema')}---\nHelp.", "tool/weather"),
        ("a.prompt", f"---\ntools:\n{DEFINED.format('parameters')}---\nHelp.", "tool/weather/city"),
        (
            "a.prompt.yml",
            f"tools:\n{DEFINED.format('parameters')}messages:\n- role: user\n  content: Help.",
            "tool/weather",
        ),
        (
            "a.prompty",
            "---\ntools:\n- name: weather\n  kind: function\n  parameters:\n  - name: city\n    kind: string\n"
            "    description: A place\n---\nuser:\nHelp.",
            "tool/weather/city",
        ),
        (
            "a.prompt",
            "---\noutput:\n  schema:\n    a: string, A place\n    due?: string, A place\n---\nHelp.",
            "schema/due",
        ),
        ("a.prompt", "---\noutput:\n  schema:\n    to:\n      city: string, A place\n---\nHelp.", "schema/to.city"),
    ],
)
@pytest.mark.parametrize("text", ["The town", 'Such as: "Oslo", # or\nRome'])
def test_a_description_in_the_prompt_file_is_a_component_when_it_is_named(file, source, name, text):
    assert name not in parse(source, Path("/p", file)).components
    old = parse(source, Path("/p", file), components=[name])
    new = rewrite(old, {name: text})
    assert (
        not old.problems and new.texts == {**old.texts, name: text} and ("# why" in new.source) == ("# why" in source)
    )
    assert json.dumps(text) in json.dumps([new.settings.tools, new.settings.output_schema])


def test_a_prompt_that_names_its_tools_gets_those_of_the_file():
    source, path = "---\ntools: [time]\n---\nHelp.", Path("/p/tools.json")
    assert "[prompt] tools" in parse(source, Path("/p/a.prompt")).problems[0].message
    prompt = parse(source, Path("/p/a.prompt"), attached=Attached({path: json.dumps(TOOLS)}, path))
    assert not prompt.problems and [tool["function"]["name"] for tool in prompt.settings.tools] == ["time"]


@pytest.mark.parametrize(
    ("tools", "more", "said"),
    [
        ("{}", "", "tools.json:1 This is no list of tools"),
        (json.dumps(TOOLS[:1] * 2), "", "Two tools are named"),
        ('[{"type": "web_search"}]', "", "built-in tools"),
        (json.dumps(TOOLS[1:]), "", "has no tool `weather`"),
        (json.dumps(TOOLS), '[optimize]\ncomponents = ["tool/wether"]', "Choose from `system`, `user`, `tool/weather`"),
    ],
)
def test_check_names_what_is_wrong_with_the_tools(bench, tools, more, said):
    bench.files(SYSTEM, CONFIG + more, d_jsonl=[{"question": "Hi", "expected": OSLO}], tools_json=tools)
    assert said in " ".join(bench.problems(code=int("has no tool" not in said)))


def test_check_warns_of_a_tools_bare_name_among_calls(bench):
    rows = [{"question": "Hi", "expected": OSLO}, {"question": "When?", "expected": "time"}]
    bench.files(SYSTEM, CONFIG, d_jsonl=rows, tools_json=json.dumps(TOOLS))
    assert any(it.startswith("warning d.jsonl:2") and 'write {"name": "time"}' in it for it in bench.problems(code=0))
