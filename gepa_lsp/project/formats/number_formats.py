"""A number as a spreadsheet shows it under a format code such as `00000` or `$#,##0.00`, with English separators."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from gepa_lsp.prompts.spelled import Spelled

# Quoted or escaped text, padding, anything in brackets, or one character.
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|(?i:General)|.', re.DOTALL)
_DIGITS = ("0", "#", "?")
# Conditions, other scripts' numerals, fractions, exponents, and the letters of dates.
_UNKNOWN = re.compile(r"\[(?:[<>=]|DBNum|NatNum).*|[/A-Za-z]")
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


def displayed(value: int | float, code: str) -> Spelled | None:
    """None for a format that is not understood."""
    sections = _sections(code)
    index = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens, minus = sections[index], "-" * (value < 0 and index == 0)
    if any(_UNKNOWN.fullmatch(token) for section in sections for token in section if token[0] == "[") or any(
        map(_UNKNOWN.fullmatch, tokens)
    ):
        return None
    if not any(token in _DIGITS for token in tokens):
        parts = (str(abs(value)) if token.lower() in ("general", "@") else _literal(token) for token in tokens)
        return Spelled(value, minus + "".join(parts).strip())
    last = max(at for at, token in enumerate(tokens) if token in _DIGITS)
    point = tokens.index(".") if "." in tokens else len(tokens)
    # Each comma after the last digit divides by a thousand.
    thousands = next((n for n, token in enumerate(tokens[last + 1 :]) if token != ","), len(tokens) - last - 1)
    amount = Decimal(str(abs(value)))
    places = sum(token in _DIGITS for token in tokens[point:])
    scaled = amount.scaleb(2 * tokens.count("%") - 3 * thousands)
    rounded = scaled.quantize(Decimal(1).scaleb(-places), context=_ROUNDING)
    whole, _, fraction = f"{rounded:f}".partition(".")
    text = _whole(tokens[:point], whole.lstrip("0"), "," in tokens[:last]) + _fraction(tokens[point:], fraction)
    return Spelled(value, minus * bool(rounded) + text.strip(), rounded == amount)


def date_letters(code: str) -> str:
    """Those of `ymdhs` that a date's or a time's format holds, in order."""
    tokens = (token for token in _sections(code)[0] if re.fullmatch(r"(?i)[ymdhs]|\[[hms]+\]", token))
    return "".join(tokens).lower()


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, then any for negative ones and for zero."""
    sections: list[list[str]] = [[]]
    # Excel allows no longer code.
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _whole(tokens: list[str], digits: str, grouped: bool) -> str:
    """Digits fill the places from the right, and the first place takes all that are left."""
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    parts = ["" if token in (*_DIGITS, ",") else _literal(token) for token in tokens]
    digits = digits.zfill(tokens.count("0"))
    if not places:
        return "".join(parts) + digits
    if grouped:
        digits = re.sub(r"(?<=\d)(?=(?:\d{3})+\Z)", ",", digits)
    else:
        for at in reversed(places[1:]):
            digits, parts[at] = digits[:-1], digits[-1:]
    parts[places[0]] = digits
    return "".join(parts)


def _fraction(tokens: list[str], digits: str) -> str:
    left = iter(digits.rstrip("0"))
    return "".join(
        next(left, "0" * (token == "0")) if token in _DIGITS else _literal(token) for token in tokens if token != ","
    )


def _literal(token: str) -> str:
    """Colours and padding are no text. `[$€-407]` is a currency sign and a locale."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if len(token) > 1:
        return token[1:-1] if token[0] == '"' else token[1] if token[0] == "\\" else ""
    return token
