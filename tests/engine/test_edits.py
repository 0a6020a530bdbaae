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
        (edit("take care", "x"), "stands 120 times"),
        (edit("Rule 7:", "x") + "<<<<<<< OLD\nRule 8:\n=======\n", "not complete"),
    ],
)
def test_an_edit_that_does_not_fit_changes_nothing(reply, cause):
    with pytest.raises(Malformed, match=cause):
        new_text(ReflectionReply(reply), LONG)
