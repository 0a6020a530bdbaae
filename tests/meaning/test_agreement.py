"""One troubled run, read through every front end."""

import json
from dataclasses import asdict

import gepa_lsp
from tests.support.desk import SEED, gains_everywhere, number, rows
from tests.support.lsp_client import DIFF_VIEW, LspClient

SCORE = '{"yes": 1, "no": -1}[output]'


def troubled(system, question):
    """Each side trips the scorer on some rows, and the rewrite gets three more wrong."""
    split, row = question.lower().split()[0], number(question)
    if (split, row, system == SEED) in {
        ("val", 7, True),
        ("val", 8, False),
        ("test", 1, True),
        ("test", 2, True),
        ("test", 3, False),
    }:
        return "crash"
    if split == "test" and row in (4, 5, 6):
        return "yes" if system == SEED else "no"
    return gains_everywhere(system, question)


def test_the_command_line_the_server_the_report_and_python_agree(desk):
    sets = {
        "train": rows("train", 6),
        "val": rows("val", 10),
        "test": [*rows("test", 30), *rows("TEST", 4, 10), *rows("val", 5)],
    }
    desk.write(**sets).score_with(f"return {SCORE}")
    desk.answer = troubled
    printed = desk.optimize()
    verdict = printed["verdict"]
    counts = {name: verdict[name] for name in ("finding", "rows", "left_out", "fixes", "breaks")}
    assert counts == {"finding": "better", "rows": 28, "left_out": 11, "fixes": 24, "breaks": 4}
    assert len(verdict["caveats"]) == 3
    text = " ".join([verdict["summary"], *verdict["caveats"], verdict["next_step"]])
    assert text in printed["said"] and text in desk.cli("runs", "--run", printed["run"]).stdout

    page = desk.report()
    decided, figures, test = page["decision"], {it["id"]: it for it in page["figures"]}, printed["held_out"]
    assert " ".join([decided["why"], *decided["caveats"], decided["next_step"]]) == text and decided["tone"] == "good"
    assert [figures["test-score"][it] for it in ("before", "value")] == [
        f"{test[it]:.2f}" for it in ("before", "after")
    ]
    assert figures["gain"]["interval"] == [test["low"], test["after"] - test["before"], test["high"]]
    assert (figures["broken"]["value"], figures["broken"]["note"]) == ("4", "of 28 test rows; it fixes 24")
    assert [candidate["mean"] for candidate in page["candidates"]] == printed["val_aggregate_scores"] == [-1, 0.8]

    with LspClient(desk.folder, capabilities=DIFF_VIEW) as editor:
        editor.open(desk.prompt)
        offered = editor.request("gepa/candidates", {"uri": desk.prompt.as_uri()})
        assert offered["verdict"] == text and text in editor.hover(desk.prompt)
    [candidate], [compared] = offered["candidates"], page["candidates"][1]["comparisons"]
    assert (candidate["currentScore"], candidate["score"]) == (-1, 0.8)
    assert len(candidate["fixes"]) == compared["improved"] == 8

    settings = {"api_base": desk.url}
    result = gepa_lsp.optimize(
        {"system": SEED},
        **{f"{name}set": [{"input": row["question"]} for row in given] for name, given in sets.items()},
        task_lm="openai/gpt-4.1",
        reflection_lm="openai/gpt-4.1-mini",
        task_lm_kwargs=settings,
        reflection_lm_kwargs=settings,
        evaluator=lambda example, output: eval(SCORE),
        max_metric_calls=60,
    )
    assert result.verdict.text == text and asdict(result.held_out) == printed["held_out"]
    assert json.loads(json.dumps(result.to_dict())).items() <= printed.items()
