"""Names as users spell them, and as our messages quote them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from unicodedata import normalize

from gepa_lsp.text.plain import excerpt

_MOST_LISTED = 24
_MOST_COMPARED = 200
# A hyphen counts as a space, and the invisible characters that come with pasted text do not count.
_SAME = str.maketrans("-", " ", "\xad\u200b\u200e\u200f\u2060\ufeff")


def fold(name: str) -> str:
    """The same for `Customer Name`, ` customer-name ` and `customer_name`."""
    return "_".join(normalize("NFKC", name.translate(_SAME)).casefold().split())


def identifier(name: str) -> str:
    """`fold` with `_` for what no placeholder can hold: `price_` for `Price ($)`, and `_2nd_line` for `2nd line`."""
    folded = fold(name)
    return folded if folded.isidentifier() else re.sub(r"_?\W[\W_]*|^(?=\d)", "_", folded)


def nearest(name: str, known: Iterable[str]) -> str | None:
    folded = {fold(other[:100]): other for other in islice(known, _MOST_COMPARED)}
    return next((folded[match] for match in get_close_matches(fold(name[:100]), folded, 1, 0.65)), None)


def quoted(name: str) -> str:
    return f"`{excerpt(name, 80)}`"


def listed(names: Iterable[str]) -> str:
    some = list(islice(names, _MOST_LISTED + 1))
    return ", ".join(map(quoted, some[:_MOST_LISTED])) + (" and more" if some[_MOST_LISTED:] else "")
