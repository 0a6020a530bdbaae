"""Bytes to text."""

import codecs
from dataclasses import dataclass

# These would claim ASCII text that happens to hold `~{` or `+AGE-`.
_SEVEN_BIT = ("utf-7", "hz", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext", "iso2022_kr")


@dataclass(frozen=True, slots=True)
class Decoded:
    """`text` keeps its line ends. From bytes, it has no byte-order mark."""

    text: str
    # Python's own name for it, such as `utf-8`, `utf-8-sig`, `utf-16` or `cp1252`.
    encoding: str
    # Python writes `utf-16` and `utf-32` in this machine's byte order, whichever the file had.
    big_endian: bool = False

    def encode(self, text: str, errors: str = "strict") -> bytes:
        """`text` as the same file would hold it, mark included. Raises UnicodeEncodeError."""
        return (
            f"\ufeff{text}".encode(f"{self.encoding}-be", errors)
            if self.big_endian
            else text.encode(self.encoding, errors)
        )


def decode(data: bytes | str) -> Decoded:
    """Never raises: bytes that are no text in any encoding become U+FFFD. Text is left as it is."""
    if isinstance(data, str):
        return Decoded(data, "utf-8")
    import chardet

    guess = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1, exclude_encodings=_SEVEN_BIT
    )
    # ASCII counts as UTF-8, so that any rewrite can be saved.
    encoding = "utf-8" if guess["encoding"] in (None, "ascii") else codecs.lookup(str(guess["encoding"])).name
    return Decoded(
        data.decode(encoding, "replace"), encoding, data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    )
