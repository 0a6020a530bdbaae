import random
import re
from collections import Counter

import pytest

from gepa_lsp.text.merge import Merge, origin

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


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ("\n3. Never promise a refund.", "\n3. Invoices go to billing."),
        ("\n\nTicket: refund\nQueue: billing", "\n\nTicket: charged twice\nQueue: billing\n\nTicket: crash"),
        ("\n{{#if vip}}\nBe quick.\n{{/if}}", "\n{{#if lang}}\nUse it.\n{{/if}}"),
        ("\n```\na\n```", "\n```\nb\n```"),
        ("\n{{/if}}", "\n{{/if}}"),
    ],
)
def test_blocks_that_both_add_in_one_place_stay_whole(mine, theirs):
    base = "Route it.\n1. Read it.\n2. Pick a queue."
    merge = Merge(base, "Hello.\n" + base + mine, base + theirs)
    assert (merge.text(), merge.conflicts) == ("Hello.\n" + base + theirs + mine, [])


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "merged"),
    [
        ("Do x.", "Do x. Be brief.", "Do x.\n\nOutput: billing", "Do x. Be brief.\n\nOutput: billing"),
        ("Do x.", "Do x. Mine.\nQ: a", "Do x. New.\nQ: b", "Do x. New. Mine.\nQ: b\nQ: a"),
        ("Do x.", "Do x. Be brief.", "Do z.\n\nOutput: Yes.", "Do z.\n\nOutput: Yes.\nBe brief."),
        ("Do x.", "Do x. Be brief.", "Do z.", "Do z. Be brief."),
        ("Do x.", "Mine. Do x.", "# Task\nDo z.", "Mine.\n# Task\nDo z."),
        ("Do x.\nDo y.", "Do x.\nNote:\nDo y.", "Do x. Do z. Do y.", "Do x. Do z.\nNote:\nDo y."),
        ("if a:\n  a()\n  b()\n", "if a:\n  a()\nb()\n", "if a:\n  a()\n  c()\n", "if a:\n  a()\nc()\n"),
        ("A one. B two.", "A one.\n\nB two.", "A one. B three.", "A one.\n\nB three."),
        ("A one. B two.", "A one. B three.", "A one.\n\nB two.", "A one.\n\nB three."),
        ("A one. B two.", "A new.\n\nB new.", "A new. B new.", "A new.\n\nB new."),
        ("A one.", "A one.\n\nB new.", "A one. B new. C new.", "A one.\n\nB new. C new."),
        ("A one. B two. C six.", "A one.\n\nMine.\n\nB two. C six.", "A one. C six.", "A one.\n\nMine.\n\nC six."),
        ("A one.", "  A one.", "New.\nA one.", "New.\n  A one."),
        ("A one.", "Mine.\n\nA one.", "A two.", "Mine.\n\nA two."),
    ],
)
def test_what_is_typed_keeps_its_line_and_its_space(base, mine, theirs, merged):
    merge = Merge(base, mine, theirs)
    assert (merge.text(), merge.conflicts) == (merged, [])


@pytest.mark.parametrize("theirs", ["A one. C six.", "All new. C six."])
def test_a_break_whose_place_is_gone_is_a_conflict(theirs):
    merge = Merge("A one. B two. C six.", mine := "A one.\n\nB two. C six.", theirs)
    assert merge.conflicts and merge.text(keep_mine=True) == mine


BLOCKS = [
    " {0} adds this.",
    "\n{0} adds this.",
    "\n3. {0} is third.",
    "\n\nTicket: {0}\nQueue: billing",
    "\n{{{{#if {0}}}}}\nBe quick.\n{{{{/if}}}}",
    "\n```\n{0}\n```",
]


def retyped(draw, base, mark, spaces):
    """The text, and what was typed in it: each block or new space, with the sentence before and after it."""
    parts, typed = [base[0][1]], []
    for number, (gap, sentence) in enumerate(base[1:]):
        how = draw.choices(["keep", "add", "space", "reword", "delete"], [5, 3, 1, 1, 1])[0]
        if how == "add":
            typed.append((how, block := draw.choice(BLOCKS).format(f"{mark}{number}"), base[number][1], sentence))
            parts += [block, gap if block.endswith(".") else "\n", sentence]
        elif how == "space":
            typed.append((how, gap := draw.choice(spaces).replace("_", " " * (number + 2)), base[number][1], sentence))
            parts += [gap, sentence]
        elif how != "delete":
            parts += [gap, f"{mark}{number} rewords it." if how == "reword" else sentence]
    return "".join(parts), typed


def test_blocks_and_spaces_are_kept_as_typed_unless_a_question_is_asked():
    draw, seen = random.Random(0), Counter()
    for _ in range(3000):
        base = [(draw.choice([" ", "\n"]), f"Base {number} says so.") for number in range(draw.randint(2, 6))]
        mine, typed = retyped(draw, base, "Mine", ["\n\n_", "\n_"])
        theirs, offered = retyped(draw, base, "Theirs", ["\n\n"])
        merge = Merge("".join(map("".join, base)).strip(), mine, theirs)
        if merge.conflicts:
            continue
        text = merge.text()
        for how, piece, before, after in typed:
            seen[how] += 1
            assert (piece if how == "space" else piece.lstrip()) in text, (merge, text)
            if piece.startswith(" ") and before + piece in mine and before in theirs:
                assert re.search(f"{before}( Theirs. adds this.)?{piece}", text), (merge, text)
            if how == "space" and after in theirs:
                assert piece + after in text, (merge, text)
        assert all(piece.lstrip() in text for how, piece, *_ in offered if how == "add"), (merge, text)
        for repeated in ("3.", "Queue: billing", "Be quick.", "{{/if}}", "```"):
            assert text.count(repeated) == mine.count(repeated) + theirs.count(repeated), (merge, text)
        assert not re.search(r"(billing|\}\}|```) +\S|\S +(Ticket|\{\{|```|3\.)", text), (merge, text)
    assert min(seen["add"], seen["space"]) > 300, seen


SEED = "Route it.\nName the queue.\nAnswer in English."
SHORTER, LONGER, OTHER = "Route it.\nName the queue.", SEED + "\nTicket: a\nQueue: billing", "Send it.\nSay where."


@pytest.mark.parametrize(
    ("text", "base"),
    [
        (SEED.replace("English", "French"), SEED),
        (SEED + "\nTicket: b\nQueue: billing", SEED),
        ("All my own.", SEED),
        ("Hello.\n" + SHORTER, SHORTER),
        (LONGER.replace("English", "French"), LONGER),
        (OTHER.replace("where", "which"), OTHER),
    ],
)
def test_a_text_comes_from_the_seed_unless_it_shows_the_changes_of_another(text, base):
    assert origin(text, [SEED, SHORTER, LONGER, OTHER]) == base
