from random import Random

import pytest

from gepa_lsp.engine.replies import Malformed, new_text
from gepa_lsp.engine.task import ReflectionReply
from tests.engine.toy import Toy

LONG = "\n".join(f"Rule {number}: take care with case {number}." for number in range(120))


def edit(old, new):
    return f"<<<<<<< OLD\n{old}\n=======\n{new}\n>>>>>>> NEW\n"


def test_a_long_prompt_is_asked_for_edits_and_keeps_every_other_line():
    toy = Toy(reply=lambda request: edit("Rule 7: take\n  care with case 7.", "Rule 7: relax.+")).run({"system": LONG})
    assert "<<<<<<< OLD" in toy.requests[0] and "<<<<<<<" not in Toy().run().requests[0]
    assert toy.pool[1].texts["system"] == LONG.replace("take care with case 7.", "relax.+")


@pytest.mark.parametrize("seed", range(50))
def test_edits_change_their_own_lines_and_no_other(seed):
    rng, lines = Random(seed), LONG.split("\n")
    changes = {number: rng.choice(["", "New \\1 $&.", "Two\nlines."]) for number in rng.sample(range(119), 4)}
    reply = rng.choice(["{}", "Sure:\n```\n{}```"]).format("".join(edit(lines[at], new) for at, new in changes.items()))
    wanted = "\n".join(filter(None, (changes.get(number, line) for number, line in enumerate(lines))))
    assert new_text(ReflectionReply(reply), LONG) == wanted


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (edit("Rule 999", "x"), "stands nowhere"),
        (edit("Rule 7:\n=======\nRule 8:", "x"), "equals signs"),
        (edit("take care", "x"), "stands 120 times"),
        (edit("Rule 7:", "x") + "<<<<<<< OLD\nRule 8:\n=======\n", "not complete"),
        ("```\n<<<<<<< OLD TEXT\nRule 8:\n=======\nx\n>>>>>>> NEW\n```", "markers"),
    ],
)
def test_an_edit_that_does_not_fit_changes_nothing(reply, cause):
    with pytest.raises(Malformed, match=cause):
        new_text(ReflectionReply(reply), LONG)


@pytest.mark.parametrize("current", ["Resolve the conflict.", LONG])
@pytest.mark.parametrize(
    "text",
    [
        "Resolve this:\n<<<<<<< HEAD\nRule 7:\n=======\nx = 2\n>>>>>>> theirs",
        "Fix the typos (leave the rest unchanged).",
        "Translate it (keep the original formatting unchanged), as in <original text here>.",
        "{context}\nAnswer from the passage alone: {question}",
        "[Task] Sum it up: {{text}}",
        "{{context}}\nAnswer: {{question}}",
        "Extract the slots.\n(Absent slots are omitted.)",
        "Be brief.\n(The original text is in French.)",
    ],
)
def test_a_rewrite_that_only_looks_like_an_edit_an_omission_or_a_sample_is_taken_whole(text, current):
    assert new_text(ReflectionReply(f"Here is a much better version of it for you:\n```\n{text}\n```"), current) == text


@pytest.mark.parametrize(
    "note",
    [
        "[Rules 3-10 unchanged]",
        "[rest of the prompt]",
        "[... other rules stay as they are ...]",
        "[Previous instructions here]",
        "[examples omitted]",
        "Everything else is unchanged.",
        "The rest of the prompt is the same as before.",
        "... existing instructions ...",
        "Be brief. [... rest as before]",
    ],
)
def test_an_omission_is_never_a_rewrite(note):
    with pytest.raises(Malformed, match="leaves part of the text out"):
        new_text(ReflectionReply(f"```\nNew rule.\n{note}\n```"), LONG)


@pytest.mark.parametrize("sample", ['{"city": ..., "state": ...}', "{city: <name>, state: <AK|AL>}", '[{"city": …}]'])
def test_a_sketch_of_json_inside_an_unfenced_rewrite_is_not_the_prompt(sample):
    reply = f"Read it with care, and write just one line like so:\n```json\n{sample}\n```\nAdd nothing."
    with pytest.raises(Malformed, match="only a sample"):
        new_text(ReflectionReply(reply), "Extract city, state.")
