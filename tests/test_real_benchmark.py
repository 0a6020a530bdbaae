import json
from pathlib import Path

from benchmarks.real.tables import tables

ROOT = Path(__file__).parent.parent


def lines(folder, runs):
    for place, scores in runs.items():
        (folder / place).mkdir(parents=True)
        costs = {"metric_calls": 0, "reflection_tokens": 0, "characters": 1, "first_gain": None}
        (folder / place / "result.json").write_text(json.dumps(costs | {"scores": scores}))
    return tables(folder).splitlines()


def test_the_manual_gives_the_results_on_record():
    page = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert tables(ROOT / "benchmarks" / "real" / "results") in page


def test_the_error_of_a_lead_counts_the_luck_of_the_search(tmp_path):
    runs = {"a/library-0": [0, 0], "a/library-1": [0, 0], "a/thrifty-0": [1, 1], "a/thrifty-1": [0, 0]}
    assert "| thrifty | 100, 0 | 50.0 | +50.0 ± 50.0 |  |" in lines(tmp_path, runs)


def test_a_shortened_prompt_is_compared_with_the_one_it_was_made_from(tmp_path):
    runs = {"a/library-0": [1, 1], "a/library-1": [0, 0], "a/shorten-0": [1, 1], "a/shorten-1": [0, 0]}
    assert "| shorten | 100, 0 | 50.0 | +0.0 ± 0.0 |  |" in lines(tmp_path, runs)


def test_a_contender_that_lacks_a_task_has_no_mean(tmp_path):
    runs = {"a/library-0": [0, 0], "b/library-0": [0, 0], "a/thrifty-0": [1, 1]}
    assert "| thrifty | 100 |  |  |  |  |" in lines(tmp_path, runs)
