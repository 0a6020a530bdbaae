"""What a scorer has to say about an output, as data, and the one place where that is put into words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

RemarkKind = Literal["answer", "advice", "format", "evidence", "prose"]

# Prose comes from a user's function or a judge, so only its wording can tell what kind of thing a line says.
_SAYS_FORMAT = re.compile(r"\b(reply|output|response|case) (must|should)\b|^(reply|respond|answer) ", re.IGNORECASE)
_SAYS_EVIDENCE = re.compile(r"\bThe ((reply|reply's answer|output) was|score is|judge gave|whole program)\b")


@dataclass(frozen=True, slots=True)
class Remark:
    """One point of feedback. `scorer` names its source where there are several. By `kind`, `text` is:

    - `answer`: the right answer for this input.
    - `advice`: a sentence on what to do differently for this input.
    - `format`: a sentence on a demand that holds for every input.
    - `evidence`: a sentence on what happened, which does not say what to do.
    - `prose`: anything that a user's function or a judge wrote.
    """

    kind: RemarkKind
    text: str
    scorer: str = ""

    @property
    def words(self) -> str:
        words = f'The right answer is "{self.text}".' if self.kind == "answer" else self.text
        return "\n".join(f"{self.scorer}: {line}" for line in words.split("\n") if line) if self.scorer else words


def in_words(remarks: Iterable[Remark]) -> str:
    return "\n".join(filter(None, (remark.words for remark in remarks)))


def lines_by_kind(remarks: Iterable[Remark]) -> Iterator[tuple[str, RemarkKind]]:
    """Each line of the feedback, with single spaces, and what kind of thing it says."""
    for remark in remarks:
        for line in filter(None, (" ".join(line.split()) for line in remark.words.split("\n"))):
            if remark.kind != "prose":
                yield line, remark.kind
            else:
                yield (
                    line,
                    "evidence" if _SAYS_EVIDENCE.search(line) else "format" if _SAYS_FORMAT.search(line) else "prose",
                )
