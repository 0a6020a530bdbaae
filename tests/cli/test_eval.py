import json
from xml.etree import ElementTree

import pytest

from tests.support.workspace import write_files

SCORER = r"""
    //- score.py
    def score(output, example):
        if example["ticket"] == "raises":
            raise ValueError("no <score> \x00\x1b[2J \uffff")
        return float(example["expected"]), "]]> [/INST] \x1b[2J \ud800"
"""


@pytest.fixture
def scored(route):
    """Gives the project a scorer that returns the `expected` column, and the rows of each prompt in a folder."""

    def write(**rows):
        write_files(route.parent, SCORER)
        config = route.with_name("gepa.toml")
        text = config.read_text().replace('"exact"', '"python"\nfunction = "score.py:score"')
        config.write_text(text.replace('"val.jsonl"', '"{name}.jsonl"') + "[eval]\nmin_score = 0.7\n")
        for name, scores in rows.items():
            route.with_name(f"{name}.prompt").write_text(route.read_text())
            lines = (json.dumps({"ticket": ticket, "expected": score}) + "\n" for ticket, score in scores.items())
            route.with_name(f"{name}.jsonl").write_text("".join(lines))

    return write


def outcomes(suite):
    return {case.get("name"): "".join(child.tag for child in case) for case in suite.iter("testcase")}


def test_a_folder_is_gated_on_min_score_and_errors_never_pass(cli, tmp_path, scored):
    scored(route={"a": 0.7, "b": 0.7, "c": 0.7}, erring={"a": 1, "b": 1, "c": 1, "raises": 1})
    done = cli("eval", ".", "--json", "--junit", "reports/out.xml", code=3)
    erring, passing = map(json.loads, done.stdout.splitlines())
    about_the_run = {"run", "model", "prompt_version", "cost_per_1000_rows", "latency"}
    assert passing.keys() == {"prompt", "score", "examples", "breakdown", *about_the_run}
    assert passing["prompt"] == str(tmp_path / "route.prompt")
    assert passing["examples"][1].keys() == {"file", "line", "score", "input", "expected", "output", "feedback"}
    file = str(tmp_path / "route.jsonl")
    assert passing["examples"][1].items() >= {"file": file, "line": 2, "score": 0.7, "output": "unknown"}.items()
    assert erring["score"] == 0.75 and "no <score>" in erring["examples"][3]["error"]
    assert "Code: score.py:score" in done.stderr and "1 of 2 prompts passed" in done.stderr

    report = ElementTree.parse(tmp_path / "reports" / "out.xml").getroot()
    assert report.attrib.items() >= {"tests": "10", "failures": "0", "errors": "2", "skipped": "3"}.items()
    assert outcomes(report[0]).items() >= {"min_score": "", "errors": "error", "erring.jsonl:4": "error"}.items()


def test_the_flag_overrides_min_score_and_failing_rows_stay_text(cli, tmp_path, scored):
    scored(route={"a": 1, "b": 0.5})
    done = cli("eval", "route.prompt", "--min-score", 0.8, "--junit", "out.xml", code=1)
    assert r"route.jsonl:2: 0.50: ]]> [/INST] \x1b[2J" in done.stdout and "route.jsonl:1" not in done.stdout
    assert "route.prompt: 0.75 (1 of 2 rows pass)\n  FAILED min_score: 0.75 is below 0.8" in done.stdout
    suite = ElementTree.parse(tmp_path / "out.xml").getroot()[0]
    assert outcomes(suite) == {"min_score": "failure", "route.jsonl:1": "", "route.jsonl:2": "failure"}


def test_splits_and_the_cache(cli, route, endpoint):
    assert len(json.loads(cli("eval", route, "--split", "all", "--json").stdout)["examples"]) == 50
    assert "of 30 rows pass" in cli("eval", route, "--split", "train", "--no-cache").stdout
    assert endpoint.calls["task"] == 80
    assert "on train, val" in cli("runs", route).stdout
