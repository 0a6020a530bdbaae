"""A long text is rewritten by edits, so that the rest of it stays as it is and the diff stays small."""

import re

# Characters. A shorter text is cheap to write out, and gains from being laid out afresh.
_LONG_TEXT = 3000
FORMAT = """\
The text is long, so do not write it out. Reply with a few edits, and nothing else, each in this form:

<<<<<<< OLD
a passage of the text, copied exactly, that stands in it only once
=======
what takes its place, or nothing to remove it
>>>>>>> NEW

To add something, quote the line before it under OLD, and repeat that line in the new passage."""
_EDIT = re.compile(r"^ *<{5,9} ?OLD *\n(.*?)^ *={5,9} *\n(.*?)^ *>{5,9}", re.DOTALL | re.MULTILINE)
_DIVIDER = re.compile(r"^ *={5,9} *$", re.MULTILINE)
_START = re.compile(r"^\s*<{5,9} ?(?:OLD|SEARCH)", re.MULTILINE)


class BadEdit(Exception):
    """The message says which edit does not fit."""


def takes_edits(text: str) -> bool:
    return len(text) > _LONG_TEXT and not _START.search(text)


def edited(text: str, reply: str) -> str | None:
    """None if the reply holds no edits. An edit with no old passage appends."""
    # A text that holds such markers itself is written out whole.
    if not (starts := _START.findall(reply)) or not takes_edits(text):
        return None
    if len(edits := _EDIT.findall(reply)) != len(starts):
        raise BadEdit("One of the edits is not complete, or its markers are not as they were asked for.")
    for old, new in edits:
        if _DIVIDER.search(new):
            raise BadEdit("One of the edits has two lines of equals signs. Quote a passage that has no such line.")
        if not old.strip():
            text = f"{text.rstrip()}\n{new.rstrip()}"
            continue
        # Models wrap and indent what they copy.
        found = list(re.finditer(r"\s+".join(map(re.escape, old.split())), text))
        if len(found) != 1:
            where = f"{len(found)} times" if found else "nowhere"
            raise BadEdit(f"The passage {old.strip()[:80]!r} stands {where} in the text.")
        start, end = found[0].span()
        whole_lines = not new.strip() and text[start - 1 : start] in ("", "\n") and text[end : end + 1] == "\n"
        text = text[:start] + new.strip() + text[end + whole_lines :]
    return text.strip()
