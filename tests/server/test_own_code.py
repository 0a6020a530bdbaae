"""Python scorers and programs in the editor."""

import pytest

from tests.editor.stored_runs import CONFIG, PROMPT
from tests.support.desk import Desk
from tests.support.workspace import write_files

SCORER = """\
def score(output, example):
    number = int(example["question"][-1])
    if number not in {failing}:
        return 0.25
    raise ValueError("no such queue")
"""
PROGRAM = """\
def run(example, call):
    query = call("route", ticket=example["ticket"])
    return finish(query, call)


def finish(query, ask):
    return ask("answer", ticket=query, page="Help")
"""
ANSWER = "Answer from the page.\n{{ticket}}\n{{page}}\n"


def test_the_unsaved_scorer_runs_and_is_marked_where_it_raises(editor, serve, tmp_path):
    desk = serve(Desk(tmp_path)).write(val=4)
    desk.score_with("return 1")
    editor.open(desk.prompt)
    editor.open(scorer := tmp_path / "score.py", SCORER.format(failing="range(9)"))
    assert editor.run("gepa.evaluate", desk.prompt).startswith("score.py:5: None of the first 4 rows could be scored")
    (mark,) = editor.wait_diagnostics(scorer, "ValueError: no such queue")
    assert editor.text_at(scorer, mark["range"]) == '    raise ValueError("no such queue")'
    assert not any(it["severity"] == 1 for it in editor.diagnostics.get(desk.config, []))

    editor.change(scorer, SCORER.format(failing="(1, 2)"))
    editor.run("gepa.evaluate", desk.prompt)
    assert len(editor.wait_diagnostics(tmp_path / "val.jsonl", "Score 0.25")) == 2
    (mark,) = editor.diagnostics[scorer]
    assert mark["message"].startswith("2 rows could not be scored") and mark["range"]["start"]["line"] == 4
    assert [it["location"]["range"]["start"]["line"] for it in mark["relatedInformation"]] == [1, 2]
    editor.change(scorer, "\n" + editor.buffers[scorer])
    editor.wait(lambda: editor.diagnostics[scorer] == [])


@pytest.fixture
def answer(prompt):
    program = '[program]\nfunction = "program.py:run"\nprompts = ["route.prompt", "answer.prompt"]\n'
    return write_files(
        prompt.parent, f"//- answer.prompt\n{ANSWER}//- program.py\n{PROGRAM}//- gepa.toml\n{CONFIG}{program}"
    )


def test_a_later_prompt_is_previewed_with_stand_ins_for_what_only_the_program_knows(editor, answer):
    text = editor.command("gepa.preview", answer)["text"]
    assert "Your program chooses this prompt's values." in text
    assert "Answer from the page.\nnew ticket 0\n(the program's value for page)" in text


def test_a_placeholder_that_no_call_fills_is_marked_and_mended(editor, prompt, answer):
    editor.open(prompt, PROMPT.replace("{{ticket}}", "{{ticket}}{{#if urgent}}!{{/if}}"))
    editor.open(answer, ANSWER.replace("{{page}}", "{{paeg}}"))
    (problem,) = editor.wait_diagnostics(answer)
    assert problem["message"] == "The call at program.py:7 gives no value for `paeg`. Did you mean `page`?"
    assert editor.text_at(answer, problem["range"]) == "paeg"
    editor.wait(lambda: editor.diagnostics.get(prompt) == [])
    editor.take(editor.action(answer, "Change to page", line=2))
    editor.wait(lambda: editor.diagnostics[answer] == [])

    editor.open(program := answer.with_name("program.py"), PROGRAM.replace('"answer"', '"anser"'))
    assert editor.wait_diagnostics(program, "no prompt `anser`")[0]["range"]["start"]["line"] == 6


@pytest.mark.parametrize(
    ("old", "new"),
    [('page="Help"', "**more()"), ('"answer"', "name()"), ("    return ask", "    ask = helped(ask)\n    return ask")],
)
def test_nothing_is_said_of_a_call_whose_values_the_source_does_not_tell(editor, answer, old, new):
    editor.open(answer, ANSWER.replace("{{page}}", "{{paeg}}"))
    editor.wait_diagnostics(answer, "paeg")
    editor.open(answer.with_name("program.py"), PROGRAM.replace(old, new))
    editor.wait(lambda: editor.diagnostics[answer] == [])
