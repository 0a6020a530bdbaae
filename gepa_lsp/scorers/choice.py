"""Scores which option of a multiple-choice question an output picks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, Literal

from gepa_lsp.engine.feedback import Remark
from gepa_lsp.scorers.base import Case, RowError, Score, Scorer
from gepa_lsp.scorers.reference import acceptable, comparable, correct, quote_output, reference, right_answer
from gepa_lsp.text.paths import unpacked
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.settings import key

_COLUMNS = ("choices", "options")
_MARKUP = re.compile(r"[*`$]|\b_++|_++\b|\\(?:text\w*+|math\w++)|\\[()\[\]]")
_MARK = r"""[\s"'“(\[{]*+(?:(?i:option|choice|letter)\s++\(?)?(?P<mark>[A-Za-z]|\d{1,2})(?![A-Za-z\d'’]|[.,-]\w)"""
_STATED = re.compile(
    r"(?:(?i:\b(?:answer|option|choice)(?:\s++(?:is|would\ be|must\ be)\b\s*+:?|[\s\"]*+[:=-])|<answer>)"
    r"|(?i:\b(?:I\ (?:think|choose|pick)|it\ is|it's))(?=\ \(?[A-Z]\)?(?:[.!]\s|[.!]?$))"
    r"|(?<=[.!]\ )(?=[A-Z]\ is\ (?:the\ )?(?:correct|right|answer)\b)"
    rf"|\\boxed|答案[是为為:]++){_MARK}"
)
_LEADING = re.compile(rf"""{_MARK}(?:["'”)\]}}.:]++|\ +[-–—]\ |\ is\ (?:the\ )?(?:correct|right|answer)\b|[\ \t]*+$)""")
_IN_BRACKETS = re.compile(r"(?<!\w)\(([A-Z])\)")
_BOLD = re.compile(r"\*\*\(?([A-Z])\)?\.?\*\*")
_HEDGE = re.compile(
    r"""["'”)\]]*+\s*+(?:(?:,|/|,?\s*(?:or|and))\s*+\(?[A-Z]\b(?![ '’]\w)|(?:/|or|and)\s*+\(?[B-H]\b(?! is\b))"""
)
# An option that a reply names only to turn it down, by the words before or after it.
_WRONG_BEFORE = re.compile(r"(?i)\b(?:wrong|incorrect|tempting|mistaken|other|another) \Z")
_WRONG_AFTER = re.compile(r"""(?i)["'”)\]]*+ (?:is|would be) (?:wrong|incorrect|not)\b""")
# After `A` or `I`, any other word may make it an article or a pronoun.
_A_WORD = re.compile(r" (?!because|since|as\b|which|is\b)[a-z]")


@dataclass(frozen=True, slots=True)
class _Options:
    """Each option's mark, and its text if the row lists them."""

    marks: tuple[str, ...]
    texts: tuple[str, ...] = ()

    def by_text(self, text: str) -> str | None:
        """Letter case counts only where it tells two options apart."""
        found = {mark: it for mark, it in zip(self.marks, self.texts, strict=False) if _plain(it) == _plain(text)}
        if len({*found.values()}) > 1:
            found = {mark: it for mark, it in found.items() if _plain(it, True) == _plain(text, True)}
        return next(iter(found), None)


class Choice(Scorer):
    type: Literal["choice"] = key("choice", "The output picks the expected option of a multiple-choice question.")
    first: Literal[0, 1] = key(0, "The number of the first option, where a reference is a number and not a letter.")
    by_text: bool = key(False, "Whether each reference is an option's own text, even where that is a number.")

    def row_fault(self, expected: Any, row: Mapping[str, Any]) -> str | None:
        options = _options(row)
        for answer in (it for it in acceptable(unpacked(expected)) if self._wanted(it, options) is None):
            said = f"The expected value {quote_output(as_text(answer))}"
            if self.by_text:
                return f"{said} is no option's text. Correct it, or remove `by_text` from [scorer]."
            if options.by_text(as_text(answer)):
                return f"{said} is an option's text, but numbers count the options. Set `by_text = true` in [scorer]."
            if re.fullmatch(r"-?\d+", as_text(answer).strip()):
                return f"{said} is no option, counting from {self.first}. Correct it, or set `first` in [scorer]."
            return f"{said} is no option's letter, number or text. For labels, use `exact` with `extract`."
        return None

    def model_answer(self, expected: Any, row: Mapping[str, Any]) -> Any:
        return self._wanted(acceptable(unpacked(expected))[0], _options(row))

    def label(self, answer: str, row: Mapping[str, Any]) -> str | None:
        return self._picked(answer, _options(row)) or ""

    async def __call__(self, case: Case) -> Score:
        if fault := self.row_fault(reference(case), case.row):
            raise RowError(fault)
        options = _options(case.row)
        wanted, picked = (
            [self._wanted(it, options) for it in acceptable(unpacked(case.expected))],
            self._picked(case.output, options),
        )
        if picked in wanted:
            return correct(f"option {picked}")
        texts = dict(zip(options.marks, options.texts, strict=False))
        remarks = [right_answer(wanted[0])]
        if wanted[0] in texts:
            remarks.append(Remark("evidence", f"Option {wanted[0]} is {quote_output(texts[wanted[0]])}."))
        if picked is None:
            return Score(0.0, [*remarks, Remark("format", 'The reply must name one option, as in "Answer: C".')])
        return Score(0.0, [*remarks, Remark("evidence", f"The reply's answer was read as {picked}.")])

    def _wanted(self, answer: Any, options: _Options) -> str | None:
        text = as_text(answer).strip()
        mark = text.strip("()[].").removesuffix(".0")
        if self.by_text:
            return options.by_text(text)
        # Read as a text in one row and as a place in the next, numbers would be scored wrongly in silence.
        return self._known(mark, options) or (None if mark.isdigit() else options.by_text(text))

    def _known(self, mark: str, options: _Options) -> str | None:
        """A number counts the options, unless they are marked with numbers."""
        if mark.upper() in options.marks:
            return mark.upper()
        place = int(mark) - self.first if re.fullmatch("[0-9]{1,2}", mark) else -1
        return options.marks[place] if 0 <= place < len(options.marks) else None

    def _picked(self, output: str, options: _Options) -> str | None:
        """What the reply last states as its answer, else the option that starts a line, else the one stressed."""
        output = output.replace("（", "(").replace("）", ")").replace("：", ":")
        text = _MARKUP.sub("", output).strip()
        if text.strip("()[].").upper() not in options.marks and (whole := options.by_text(text)):
            return whole
        said = re.findall(r"(?im)(?:\banswer(?: is|:)|^it is) *+(.+)", text)[-1:]
        if said and len(said[0].strip("()[]. ")) > 2 and text.endswith(said[0]) and (whole := options.by_text(said[0])):
            return whole
        for found in reversed([*_STATED.finditer(text)]):
            before = text[max(found.start() - 12, 0) : found.start()]
            if _WRONG_BEFORE.search(before) or _WRONG_AFTER.match(text, found.end()):
                continue
            if _HEDGE.match(text, found.end()):
                return None
            if mark := self._meant(found, options):
                return mark
        starts = [*filter(None, map(_LEADING.match, text.split("\n")))]
        # A reply that goes through the options starts a line with each, and then only a bare one is its answer.
        bare = [found for found in starts if not found.string[found.end() :].strip()]
        marks = {self._meant(it, options) for it in bare or starts if not _HEDGE.match(it.string, it.end("mark"))}
        stressed = ({*pattern.findall(output)} & {*options.marks} for pattern in (_BOLD, _IN_BRACKETS))
        stated = {options.by_text(found) for found in said}
        return next((it.pop() for it in (marks - {None}, stated - {None}, *stressed) if len(it) == 1), None)

    def _meant(self, found: re.Match[str], options: _Options) -> str | None:
        mark, rest = found["mark"], found.string[found.end("mark") : found.end("mark") + 20]
        if mark.isdigit() and mark not in options.marks:
            # It may be an option's own text, or the number of a step.
            return options.by_text(mark) or (None if rest.strip(" .)]}") else self._known(mark, options))
        if (mark in "AI" or mark.islower()) and _A_WORD.match(rest):
            return None
        return self._known(mark, options)


def lists_options(row: Mapping[str, Any]) -> bool:
    return bool(_options(row).texts)


def is_an_options_text(reference: Any, row: Mapping[str, Any]) -> bool:
    return _options(row).by_text(as_text(reference)) is not None


def _options(row: Mapping[str, Any]) -> _Options:
    listed = next((unpacked(value) for name, value in row.items() if name.casefold() in _COLUMNS), None)
    match listed:
        case {"label": list(marks), "text": list(texts)}:
            pass
        case [{"label": _, "text": _}, *_] if all(isinstance(it, Mapping) for it in listed):
            marks, texts = [it.get("label") for it in listed], [it.get("text") for it in listed]
        case {} if listed:
            marks, texts = [*listed], [*listed.values()]
        case [_, *_]:
            marks, texts = [*ascii_uppercase[: len(listed)]], listed
        case _:
            marks = [letter for letter in ascii_uppercase if letter in row] if "A" in row and "B" in row else []
            texts = [row[letter] for letter in marks]
    return _Options(tuple(as_text(it).upper() for it in marks or ascii_uppercase), tuple(map(as_text, texts)))


def _plain(text: str, case_sensitive: bool = False) -> str:
    return " ".join(comparable(_MARKUP.sub("", text), case_sensitive).split()).strip("\"'").removesuffix(".")
