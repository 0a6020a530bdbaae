"""A long text is rewritten by edits, so that the rest of it stays as it is and the diff stays small."""

import re

# Characters. A shorter text is cheap to write out, and gains from being laid out afresh.
LONG_TEXT = 3000
FORMAT = """\
The text is long, so do not write it out. Reply with a few edits, and nothing else, each in this form:

<<<<<<< OLD
a passage of the text, copied exactly, that stands in it only once
=======
what takes its place, or nothing to remove it
>>>>>>> NEW

To add something, quote the line before it under OLD, and repeat that line in the new passage."""
_EDIT = re.compile(r"^<{5,9} ?\w*[ \t]*\n(.*?)^={5,9}[ \t]*\n(.*?)^>{5,9}", re.DOTALL | re.MULTILINE)


class BadEdit(Exception):
    """The message says which edit does not fit."""


def edited(text: str, reply: str) -> str | None:
    """None if the reply holds no edits. An edit with no old passage appends."""
    if not (edits := _EDIT.findall(reply)):
        return None
    if len(edits) != len(re.findall(r"^<{5,9}", reply, re.MULTILINE)):
        raise BadEdit("One of the edits is not complete.")
    for old, new in edits:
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
