"""The main path: evaluate, optimize while typing, apply."""

import re

from tests.support.lsp_client import path_of
from tests.support.simulated_model import SEED_PROMPT

WARNING, INFORMATION = 2, 3


def test_each_example_gets_its_score_on_its_own_line_of_a_file_that_is_not_open(finished):
    world = finished.endpoint.world
    rows = {
        it["range"]["start"]["line"]: it
        for it in finished.scores[finished.folder / "val.jsonl"]
        if it["code"] == "route.prompt"
    }
    assert sorted(rows) == list(range(len(world.val)))
    passed = 0
    for line, row in enumerate(world.val):
        output = world.answer(f"{SEED_PROMPT}\n{row['ticket']}")
        passed += output == row["expected"]
        assert rows[line]["severity"] == (INFORMATION if output == row["expected"] else WARNING)
        assert rows[line]["message"].startswith(f"Score {output == row['expected']:.2f} · ")
        assert rows[line]["message"].count(f'"{output}"') == 1 and "output “" not in rows[line]["message"]
        assert row["expected"] in rows[line]["message"]
    assert finished.evaluation.startswith(f"Score {passed / 20:.2f} on 20 examples.")


def test_the_summary_links_to_the_worst_examples(finished):
    (summary,) = (it for it in finished.scores[finished.prompt] if it.get("code") == "score")
    assert re.fullmatch(r"Score 0\.\d\d on 20 validation examples; \d+ failed\.", summary["message"])
    assert len(summary["relatedInformation"]) == 5
    for related in summary["relatedInformation"]:
        assert path_of(related["location"]["uri"]).name == "val.jsonl"
        assert related["message"].startswith("Score 0.00")


def test_a_run_says_what_it_will_spend_shows_progress_and_ends_with_a_message(finished):
    editor, since = finished.editor, finished.since
    plan, closing = editor.messages(since)
    assert all(part in plan for part in ("openai/task", "openai/reflection", "150 metric calls", "rewrites", "unknown"))
    assert closing == finished.closing
    assert "likely optimistic" in closing
    assert editor.progress("begin", since)[0]["value"]["cancellable"]
    reports = [it["value"]["message"] for it in editor.progress("report", since)]
    assert any(re.search(r"step \d+: .* \d+/150 calls · best 0\.\d\d · cost", report) for report in reports)


def test_candidates_and_cancel_are_on_offer_during_the_run(finished):
    titles = [action["title"] for action in finished.actions_meanwhile]
    assert any(title.startswith("Apply candidate") for title in titles)
    assert "Cancel the run" in titles
    assert "Optimize prompt" not in titles


def test_the_first_action_gives_a_better_prompt_with_the_typing_intact(finished):
    editor, prompt, world = finished.editor, finished.prompt, finished.endpoint.world
    before, action = editor.buffers[prompt], editor.actions(prompt)[0]
    assert action["edit"]["documentChanges"][0]["textDocument"]["version"] == editor.versions[prompt] > 0
    score = re.match(
        r"Apply candidate \d+: (\S+) vs \S+ now · likely optimistic · ~\d+ tokens \(\+\d+\)$", action["title"]
    )[1]

    editor.take(action)

    after = editor.buffers[prompt]
    assert after.startswith('{{! a note typed meanwhile }}\n{{role "system"}}\n')
    assert after.endswith('\n{{role "user"}}\n{{ticket}}\n')
    assert world.true_score(after) > world.true_score(before)
    assert "typed" not in prompt.read_text()
    (summary,) = editor.wait_diagnostics(prompt, "This is candidate")
    assert summary["message"].startswith(f"Score {score} on 20 validation examples")
    assert "likely optimistic" in summary["message"]
    assert "Traceback" not in editor.log


def test_scores_and_candidates_are_back_after_a_restart(finished, start):
    calls = finished.endpoint.arrived
    editor = start(finished.folder)
    editor.open(finished.prompt)
    best = re.search(r"Validation score (\S+) → (\d\.\d\d)", finished.closing)
    assert f": {best[2]} vs {best[1]} now" in editor.actions(finished.prompt)[0]["title"]
    assert len(editor.wait_diagnostics(finished.folder / "val.jsonl", "Score")) == 20
    assert editor.wait_diagnostics(finished.prompt, f"Score {best[1]} on 20 validation examples")
    assert not editor.sent("window/showMessageRequest")
    assert finished.endpoint.arrived == calls
