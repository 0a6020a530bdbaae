"""How each language quotes and escapes text."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

# What an editor would hide, or take for the end of a line.
_UNSEEN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff]"
_SHORT = {"\n": "\\n", "\r": "\\r"}
_PYTHON_ESCAPE = r"""\\(?:[\n\\'"abfnrtv]|[0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|N\{[^{}\n]+\})"""
_SCRIPT_ESCAPE = (
    r"\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}"
    r"|\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|u\{[\da-fA-F]{1,6}\}|[0-3][0-7]{0,2}|[4-7][0-7]?|[\s\S])"
)


@dataclass(frozen=True, slots=True)
class Quoting:
    """`prefix` holds the letters before a Python string's quote."""

    quote: str
    prefix: str = ""

    @property
    def multiline(self) -> bool:
        raise NotImplementedError

    @property
    def escapes(self) -> str:
        """A pattern for what does not stand for itself."""
        raise NotImplementedError

    def meaning(self, escape: str) -> str:
        raise NotImplementedError

    def escaped(self, text: str) -> str:
        raise NotImplementedError

    def for_lines(self) -> Self:
        """The nearest quoting in which a line break needs no escape."""
        raise NotImplementedError

    def with_placeholders(self, code: str) -> Self:
        """The nearest quoting for a piece with these placeholders, or with none."""
        raise NotImplementedError

    def holding(self, text: str) -> Self:
        """This quoting, unless it has no way to spell `text`."""
        return self

    def _backslashed(self, text: str, special: str) -> str:
        def escape(found: re.Match[str]) -> str:
            if found[0] == "\n" or re.match(_UNSEEN, found[0]):
                return _SHORT.get(found[0], f"\\u{ord(found[0]):04x}")
            return f"\\{found[0]}"

        return re.sub("|".join([r"\\", special, _UNSEEN, *["\n"] * (not self.multiline)]), escape, text)


class PythonQuoting(Quoting):
    @property
    def multiline(self) -> bool:
        return len(self.quote) == 3

    @property
    def escapes(self) -> str:
        return "|".join([r"\{\{|\}\}"] * self._has("f") + [_PYTHON_ESCAPE] * (not self._has("r"))) or "(?!)"

    def meaning(self, escape: str) -> str:
        if escape in ("{{", "}}"):
            return escape[0]
        with suppress(UnicodeError):
            return codecs.decode(escape, "unicode_escape")
        return escape

    def escaped(self, text: str) -> str:
        text = re.sub("[{}]", r"\g<0>\g<0>", text) if self._has("f") else text
        return text if self._has("r") else self._backslashed(text, self._closing)

    def for_lines(self) -> Self:
        return replace(self, quote=self.quote[0] * 3)

    def with_placeholders(self, code: str) -> Self:
        # Before Python 3.12, a placeholder cannot hold the quote that is around it.
        quote = next((it for it in (self.quote, '"', "'", '"""') if it not in code), "'''")
        return replace(self, quote=quote, prefix=re.sub("[fFuU]", "", self.prefix) + "f" * bool(code))

    def holding(self, text: str) -> Self:
        # Parsers disagree on a backslash before a brace of a raw f-string.
        ends = "|".join([self._closing, _UNSEEN, r"\\(?:\Z|[\n{}'\"]|N\{)", *["\n"] * (not self.multiline)])
        return replace(self, prefix=re.sub("[rR]", "", self.prefix)) if re.search(ends, text) else self

    @property
    def _closing(self) -> str:
        """A pattern for the quotes that would end the string."""
        mark = self.quote[0]
        return rf"{mark}(?={mark}{mark}|{mark}?\Z)" if self.multiline else mark

    def _has(self, letter: str) -> bool:
        return letter in self.prefix.lower()


class ScriptQuoting(Quoting):
    @property
    def multiline(self) -> bool:
        return self.quote == "`"

    @property
    def escapes(self) -> str:
        return _SCRIPT_ESCAPE

    def meaning(self, escape: str) -> str:
        if escape.startswith("\\u{"):
            return chr(min(int(escape[3:-1], 16), 0x10FFFF))
        if escape[1] in "\n\u2028\u2029":
            return ""
        if len(escape) == 2 and escape[1] not in "bfnrtv01234567":
            return escape[1]
        halves = codecs.decode(escape, "unicode_escape")
        return halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    def escaped(self, text: str) -> str:
        return self._backslashed(text, r"`|\$(?=\{)" if self.multiline else self.quote)

    def for_lines(self) -> Self:
        return replace(self, quote="`")

    def with_placeholders(self, code: str) -> Self:
        return self.for_lines() if code else self


class RawTemplate(ScriptQuoting):
    """After `String.raw`, where nothing can be escaped. A text that it cannot hold does not read back."""

    @property
    def escapes(self) -> str:
        return "(?!)"

    def escaped(self, text: str) -> str:
        return text
