import json
import re

import pytest

from tests.runs.support import edit, error
from tests.support.desk import SEED, Desk, number
from tests.support.lsp_client import LspClient

NEEDED = "Mind the one rule that counts."
LONG = "\n".join([SEED, *(f"Remember, above all, point number {point}." for point in range(20)), NEEDED])


@pytest.fixture
def desk(serve, tmp_path):
    desk = serve(Desk(tmp_path)).write(budget=100, test=40)
    edit(desk.prompt, SEED, LONG)
    desk.answer = lambda system, question: "yes" if NEEDED in system else "no"
    return desk


def in_turn(desk, *texts):
    asked, left = [], iter(texts)
    desk.reflect = lambda request: asked.append(request) or next(left, texts[-1])
    return asked


def test_what_does_not_earn_its_place_goes_and_the_test_bounds_the_loss(desk):
    asked = in_turn(desk, SEED, f"{SEED}\n{NEEDED}")
    done = desk.cli("shorten", "--apply")
    assert f"{SEED}\n{NEEDED}\n" in desk.prompt.read_text() and "Remember" not in desk.prompt.read_text()
    assert re.search(r"Length about 204 → 16 tokens.*1.00 → 1.00 on 40 rows.*Up to 0.07 of the score may", done.stdout)
    # The version that failed was given up halfway, and the next request says so.
    assert sum(system == SEED for system, _ in desk.asked) == 5 and "It scored 0 on 5 validation rows" in asked[1]


def test_a_loss_that_only_the_test_shows_is_not_applied(desk):
    desk.answer = lambda system, question: "no" if NEEDED not in system and "test" in question else "yes"
    in_turn(desk, SEED)
    said = desk.cli("shorten", "--apply", code=1).said
    assert "Held-out test: worse" in said and "Up to 1.00 of the score" in said and LONG in desk.prompt.read_text()


def test_a_text_that_loses_one_row_is_not_the_winner(desk):
    desk.answer = lambda system, question: "no" if NEEDED not in system and number(question) == 3 else "yes"
    in_turn(desk, SEED)
    assert "No shorter text scored as well" in desk.cli("shorten", "--apply").said and LONG in desk.prompt.read_text()


def test_a_reply_that_is_too_long_is_asked_for_again_before_it_is_scored(desk):
    asked = in_turn(desk, LONG.replace("above all, ", "", 2), NEEDED)
    desk.cli("shorten")
    assert "and the limit is" in asked[1] and {system for system, _ in desk.asked} == {LONG, NEEDED}


def test_a_model_too_small_to_rewrite_has_lines_removed_and_a_run_resumes_as_a_shortening(desk):
    edit(desk.config, "[data]", 'style = "rules"\n[data]')
    edit(desk.config, "[optimize]", f'[optimize]\nkeep = ["{NEEDED}"]')
    asked = in_turn(desk, "")
    desk.cli("shorten", "--max-metric-calls", 26)
    result = json.loads(desk.cli("shorten", "--resume", "--max-metric-calls", 100, "--json").stdout)
    desk.cli("optimize", "--resume", code=2)
    assert not asked and NEEDED in result["best_prompt"] and len(result["best_candidate"]["system"]) < len(LONG) / 4


def test_the_editor_shortens_too_and_offers_the_short_text(desk):
    in_turn(desk, NEEDED)
    with LspClient(desk.folder) as editor:
        editor.open(desk.prompt)
        closing = editor.run("gepa.shorten", desk.prompt)
        assert editor.progress("begin")[0]["value"]["title"] == "Shortening ask.prompt"
        assert "Up to 0.07 of the score may" in closing
        editor.take(editor.action(desk.prompt, "Apply candidate 1"))
        assert editor.buffers[desk.prompt] == desk.prompt.read_text().replace(LONG, NEEDED)


def test_a_text_that_tests_lower_is_not_applied_even_if_that_may_be_chance(desk):
    desk.answer = lambda system, question: "no" if system == SEED and question == "test question 3" else "yes"
    in_turn(desk, SEED)
    said = desk.cli("shorten", "--apply").said
    assert "inconclusive" in said and "Not applied, because it scored lower" in said and LONG in desk.prompt.read_text()


@pytest.mark.parametrize("test", [0, 40])
def test_the_originals_errors_do_not_pay_for_rows_that_a_cut_breaks(desk, test):
    edit(desk.write(budget=100, test=test).prompt, SEED, LONG)
    desk.score_with('return 1 / (output != "odd") * (output == "yes")')
    replies = {(LONG, "val question 5"): "odd", (SEED, "val question 7"): "no"}
    desk.answer = lambda *asked: replies.get(asked, "yes")
    in_turn(desk, SEED)
    assert "Not applied" in desk.cli("shorten", "--apply").said and LONG in desk.prompt.read_text()


def test_a_tiny_change_on_one_row_does_not_narrow_the_bound_on_the_loss(desk):
    desk.score_with("return float(output)")
    desk.answer = lambda *asked: "0.99" if asked == (SEED, "test question 3") else "1"
    in_turn(desk, SEED)
    assert "Up to 0.07 of the score may" in desk.cli("shorten").said


def test_a_cut_that_is_a_little_too_long_is_kept_if_its_repair_breaks_a_guard(desk):
    edit(desk.config, "[optimize]", f'[optimize]\nkeep = ["{NEEDED}"]')
    in_turn(desk, cut := LONG.replace("above all, ", ""), SEED)
    assert json.loads(desk.cli("shorten", "--json").stdout)["best_candidate"] == {"system": cut}


def test_a_stopped_shortening_names_the_command_that_goes_on_with_it(desk):
    desk.reflect = lambda _: error(401)
    (hint,) = re.findall(r"To continue: gepa-lsp (\w+) \S+ (.+)", desk.cli("shorten", code=3).stderr)
    in_turn(desk, f"{SEED}\n{NEEDED}")
    assert hint[0] == "shorten" and "204 → 16 tokens" in desk.cli(hint[0], *hint[1].split()).stdout


def test_removing_lines_never_parts_an_example_from_its_answer(desk):
    edit(desk.config, "[data]", 'style = "rules"\n[data]')
    edit(desk.prompt, NEEDED, NEEDED + "".join(f"\n\nInput: case {n}\nOutput: kind {n}" for n in range(12)))
    desk.cli("shorten")
    tried = {system for system, _ in desk.asked}
    assert any(0 < system.count("Input:") < 12 for system in tried)
    assert not any(re.search("Input|Output", re.sub(r"Input: case (\d+)\nOutput: kind \1", "", it)) for it in tried)
