"""The user's regular expressions, run so that one which backtracks without end harms a single row."""

import re
from collections import deque
from typing import Annotated

import regex
from pydantic import AfterValidator

from gepa_lsp.text.settings import Text

REGEX_SECONDS = 3.0
TOO_SLOW = f"The pattern took over {REGEX_SECONDS:g} s on this text. Remove nested repeats such as (a+)+."


def _valid(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return value


Pattern = Annotated[Text, AfterValidator(_valid)]


def last_match(pattern: str, text: str) -> str | None:
    """The first group that took part in the last match, or else all of that match. Raises TimeoutError."""
    for found in deque(regex.finditer(pattern, text.replace("\r\n", "\n"), timeout=REGEX_SECONDS), maxlen=1):
        return str(next((group for group in found.groups() if group is not None), found[0])).strip()
    return None
