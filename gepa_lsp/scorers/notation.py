"""The numbers in a text, in plain or LaTeX notation. Each is read whole or not at all.

math-verify, the library for this, reads `4{,}200` as 4, `1.234,5` as 1.234 and `3 million` as 3.
"""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

_LONGEST = 400
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_GROUP = r"\{([^{}]*+)\}"
_ARGUMENT = rf"\s*+(?:{_GROUP}|(\d))"
_WRAPPED = re.compile(rf"\\(?:text\w*+|math\w++|mbox|operatorname|num)\s*+{_GROUP}")
_FRACTION = re.compile(rf"\\[cdt]?frac{_ARGUMENT}{_ARGUMENT}")
_BOXED = re.compile(r"\\(?:boxed|fbox)\s*+\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
# In this order, each turns a piece of notation into plain text.
_PLAIN = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"[−﹣]|(?<![\w)])[–‐‑](?=[$€£¥]?\d)": "-",
        r"-\*\*(?=[$€£¥]?\d)": "-",
        # A repeating decimal, and a number with a margin, are bound into one quantity that cannot be read.
        r"\.?\\(?:overline|bar|dot)\s*+\{?(\d++)\}?": r":\1",
        r"\\pm(?![a-z])|\+/-": "±",
        r"\\(?:log|ln|sin|cos|tan)(?:_\{?\d++\}?)?(?![a-z])": "√",
        # The digits of a name such as CO2 are no number.
        r"(?<![A-Za-z\d])(?!USD|EUR|GBP|JPY|INR|RMB|CNY|CHF|CAD|AUD|Rs)[A-Z][A-Za-z]{0,2}+\d[A-Za-z\d]*+": "",
        r"\\div\b": "÷",
        r"\\!|\\left\b|\\right\b": "",
        r"\\[,;: ]|(?<=\d)~": " ",
        r"\\([$%])": r"\1",
        r"\\(?:times|cdot)\b|[·⋅]": "×",
        r"\^\s*+(?:\\circ|\{\\circ\})": "°",
        r"\^\{([-+]?\d++)\}": r"^\1",
        # The power of a unit is no number.
        r"(?<=[A-Za-z])\^-?\d++|(?:(?<=[\d /][ckm]m|[\d /](?:ft|in|mi|yd))|(?<=[\d /][ms]))[23]\b": "",
        r"(?<=\d) ?[×x*] ?10\^([-+]?\d++)": r"e\1",
        r"\\pi\b": "π",
        r"\\sqrt\b": "√",
    }.items()
]
_SCALES = {"k": 3, "hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
# Anywhere but after a currency sign, these may be units.
_MONEY_SCALES = {"K": 3, "M": 6, "MM": 6, "mn": 6, "B": 9, "bn": 9, "T": 12, "m": 6}
# Digits with all that binds them into one quantity, whether or not that can be read.
_QUANTITY = re.compile(
    r"""(?P<root>[√±][\s{(\[]*+|(?<=[A-Za-zπ)])\ ?/\ ?)?
    (?P<minus>(?<![A-Za-z\d)])-(?:[$€£¥₹]\ ?)?)?
    (?P<body>
        (?:\d{4}-\d\d-\d\d|\d{1,3}(?:\ \d{3})++(?!\d)|\d++|(?<![\w.])\.\d++)
        (?:[.,:'’_]\d++|[eE][-+]?\d++|\ \d++/\d++|\ ?[/^+×÷±]\ ?(?:[({]-?\d++[)}]|[-({]?\d++)
            |[-–]\d++|\*\*?\d++|\ [*x]\ \d++|[百千万萬亿億]\d++)*+
    )
    (?=(?P<symbol>\ ?(?:[π√^]|/\ ?[π√])|[ixyz]\b)?)
    (?P<scale>(?:[kKMBTm]|MM|[mb]n)\b|(?:\ ?(?i:hundred|thousand|million|billion|trillion)\b)++
        |[百千万萬亿億]++(?![米克卡瓦]))?""",
    re.VERBOSE,
)
_POINT = re.compile(r"(?:\d*|\d{1,3}(?:,\d\d)*,\d{3}|\d{1,3}([, '’_])\d{3}(?:\1\d{3})*)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?")
# With its thousands marked in another way, a comma can only be the decimal sign.
_COMMA = re.compile(r"\d{1,3}([. '’])\d{3}(?:\1\d{3})*,\d+|\d{1,3}(?:\.\d{3}){2,}")
_RATIO = re.compile(r"(?:(\d+) (?=\d+/))?([^/]+?) ?/ ?(-?)([^/]+)")


@dataclass(frozen=True, slots=True)
class Quantity:
    """`value` is None for what is not plainly one number, such as `3:45`, `1,5` or `2^10`."""

    written: str
    value: Fraction | None


def quantities(text: str) -> list[Quantity]:
    """In order. If the text boxes its answer, only those in the last box."""
    if re.fullmatch(r"-?[0-9]{1,50}(?:\.[0-9]{1,50})?", text):
        # Most references are this plain, and all of them are read again while a dataset is being typed in.
        return [Quantity(text, Fraction(text))]
    boxes = _BOXED.findall(text)
    plain = _plain(boxes[-1] if boxes else text)
    found = [Quantity(it[0].strip(), _value(it)) for it in _QUANTITY.finditer(plain)]
    # A box with two numbers and no equation is a hedge.
    return [Quantity(plain.strip(), None)] if boxes and found[1:] and "=" not in plain else found


def _plain(text: str) -> str:
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda power: "^" + power[0].translate(_SUPERSCRIPTS), text)
    # A Chinese comma sets items apart, but before three digits it may also mark thousands.
    text = re.sub(r"(?<=\d)，(?=\d{3}(?!\d))", ":", text)
    text = unicodedata.normalize("NFKC", re.sub("(?<=\\d)(?=[¼-¾⅐-⅞])", " ", text.replace("，", "、"))).replace(
        "⁄", "/"
    )
    text = _WRAPPED.sub(r"\1", re.sub(r"\{([,.])\}", r"\1", text))
    text = _FRACTION.sub(_fraction, text)
    for pattern, replacement in _PLAIN:
        text = pattern.sub(replacement, text)
    # A fraction with more than a number in it is not read.
    return re.sub(r"\\[cdt]?frac\S*", "√0", text)


def _fraction(found: re.Match[str]) -> str:
    above, below = (found[1] or found[2] or "").strip(), (found[3] or found[4] or "").strip()
    if not all(re.fullmatch(r"-?[\d.,]+", part) for part in (above, below)):
        return r"\frac"
    # After digits it is a mixed number.
    return f"{' ' * found.string[max(found.start() - 1, 0) : found.start()].isdigit()}{above}/{below}"


def _value(found: re.Match[str]) -> Fraction | None:
    body, power = found["body"], _power(found)
    if found["root"] or found["symbol"] or len(body) > _LONGEST or power is None:
        return None
    value = _decimal(body)
    if ratio := _RATIO.fullmatch(body):
        above, below = _decimal(ratio[2]), _decimal(ratio[4])
        value = None if above is None or not below else int(ratio[1] or 0) + above / (-below if ratio[3] else below)
    return value and value * (-1 if found["minus"] else 1) * 10**power


def _power(found: re.Match[str]) -> int | None:
    scale, start = (found["scale"] or "").strip(), found.start("body")
    if scale in _MONEY_SCALES and found.string.endswith(tuple("$€£¥₹"), 0, start):
        return _MONEY_SCALES[scale]
    if scale in ("", "m"):
        return 0
    return None if scale in _MONEY_SCALES else _SCALES.get(scale.lower())


def _decimal(digits: str) -> Fraction | None:
    if _POINT.fullmatch(digits):
        return Fraction(Decimal(re.sub("[, '’_]", "", digits)))
    return Fraction(re.sub("[. '’]", "", digits).replace(",", ".")) if _COMMA.fullmatch(digits) else None
