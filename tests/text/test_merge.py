import random

import pytest

from gepa_lsp.text.merge import Merge

BASE = "Be brief. Be kind.\nName one queue.\n"


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [
        (BASE + "No jokes.\n", BASE.replace("brief", "short"), "Be short. Be kind.\nName one queue.\nNo jokes.\n"),
        (BASE.replace("kind", "warm"), BASE.replace("brief", "short"), "Be short. Be warm.\nName one queue.\n"),
        (BASE + "No jokes.\n", BASE + "No emoji.\n", BASE + "No emoji.\nNo jokes.\n"),
        ("Hello.\n" + BASE, "You route.\n" + BASE, "Hello.\nYou route.\n" + BASE),
        (BASE + "No jokes.\n", BASE + "No jokes.\nNo emoji.\n", BASE + "No jokes.\nNo emoji.\n"),
        (BASE.replace(" Be kind.", ""), BASE + "No emoji.\n", "Be brief.\nName one queue.\nNo emoji.\n"),
    ],
)
def test_changes_to_different_sentences_are_all_kept(mine, theirs, merged):
    merge = Merge(BASE, mine, theirs)
    assert (merge.text(), merge.conflicts) == (merged, [])


def test_sentences_need_no_spaces_between_them():
    assert Merge("短く。丁寧に。", "簡潔に。丁寧に。", "短く。優しく。").text() == "簡潔に。優しく。"


@pytest.mark.parametrize(
    ("mine", "words"), [(BASE.replace("kind", "warm"), "Be warm."), ("Be brief.\nName one queue.\n", "")]
)
def test_two_changes_to_one_sentence_conflict(mine, words):
    merge = Merge(BASE, mine, theirs := BASE.replace("Be kind", "Be very kind"))
    assert (merge.conflicts, merge.text(), merge.text(keep_mine=True)) == ([words], theirs, mine)


def edited(draw, sentences, mark):
    found = list(sentences)
    for number in range(draw.randint(0, 4)):
        at, new = draw.randrange(len(found)), (draw.choice([" ", "\n", "\n\n"]), f"{mark} {number} says so.")
        how = draw.choice(["add", "add at the end", "replace", "delete"])
        if how == "delete" and len(found) > 1:
            del found[at]
        elif how == "replace":
            found[at] = found[at][0], new[1]
        else:
            found.insert(at if how == "add" else len(found), new)
    return found


def test_only_a_conflict_loses_a_sentence_and_nothing_is_made_up_or_doubled():
    draw, conflicts = random.Random(0), 0
    for _ in range(2000):
        base = [(draw.choice([" ", "\n"]), f"Base {number} says so.") for number in range(draw.randint(1, 8))]
        versions = base, edited(draw, base, "Mine"), edited(draw, base, "Theirs")
        old, mine, theirs = ({sentence for _, sentence in it} for it in versions)
        merge = Merge(*("".join(map("".join, it)).strip() for it in versions))
        conflicts += bool(merge.conflicts)
        for keep_mine in (False, True):
            text = merge.text(keep_mine=keep_mine)
            kept = {sentence for sentence in old | mine | theirs if sentence in text}
            assert len(text.split()) == 4 * len(kept), (merge, text)
            assert (mine if keep_mine else theirs) - old <= kept, (merge, text)
            assert old & mine & theirs <= kept, (merge, text)
            assert merge.keeps_mine(keep_mine=keep_mine) == (text != merge.theirs), (merge, text)
            if not merge.conflicts:
                assert kept == (old & mine & theirs) | ((mine | theirs) - old), (merge, text)
        lost = [sentence for sentence in mine - old if sentence not in merge.text()]
        assert all(sentence in " ".join(merge.conflicts) for sentence in lost), merge
    assert 200 < conflicts < 1500
