"""What a rewrite has to respect, whatever it would score."""

import re
from collections import Counter
from collections.abc import Iterable

from gepa_lsp.engine.options import OptionError, Options
from gepa_lsp.engine.quoting import Quoter
from gepa_lsp.engine.task import Candidate, Task
from gepa_lsp.text.plain import joined

_MOST_LABELS = 500


def holds(text: str, phrase: str) -> bool:
    """Whether the phrase stands in the text, wrapped in any way. `1 to 5` does not stand in `1 to 50`."""
    words = r"\s+".join(map(re.escape, phrase.split()))
    # ASCII only: scripts written without spaces have no word edges to look for.
    start, end = (r"(?a:\b)" if edge.isascii() and edge.isalnum() else "" for edge in (phrase[0], phrase[-1]))
    return re.search(start + words + end, text) is not None


class Guards:
    def __init__(self, seed: Candidate, task: Task, options: Options, quoter: Quoter) -> None:
        self._seed, self._task, self._options, self._quoter = seed, task, options, quoter
        self._kept = {name: [phrase for phrase in options.keep if holds(text, phrase)] for name, text in seed.items()}
        for phrase in options.keep:
            if not any(phrase in kept for kept in self._kept.values()):
                raise OptionError(
                    "keep", f"keep names {phrase!r}, which is in no component ({', '.join(seed)}). Copy it exactly."
                )
        uses = Counter(label for sample in task.samples() for label in sample.labels)
        # Answers that mostly differ are no set of labels.
        labels = [label for label in uses if label.strip()] if len(uses) <= min(uses.total() / 2, _MOST_LABELS) else []
        named = [label for label in labels if _names(quoter.bodies(seed).values(), label)]
        self._labels = named if len(named) > 1 else []

    @property
    def aims(self) -> str:
        """The user's goal and background."""
        given = {"Goal": self._options.goal, "Background": self._options.background}
        return "\n".join(f"{label}: {text}" for label, text in given.items() if text)

    def guidance(self, component: str) -> str:
        """The user's aims and these guards, for the reflection request."""
        options = self._options
        lines = [
            self.aims,
            f"This text is the part '{component}' of a system with the parts: {', '.join(self._seed)}."
            if len(self._seed) > 1
            else "",
            self._task.constraints(component),
            *(f'Keep this phrase word for word: "{phrase}"' for phrase in self._kept[component]),
            "Go on naming every label and field that the text names, with the same spelling." if self._labels else "",
            f"The new text must be at most {options.max_length} characters long." if options.max_length else "",
        ]
        return "\n".join(filter(None, lines))

    def breach(self, candidate: Candidate) -> str | None:
        limit = self._options.max_length
        for name, text in candidate.items():
            for phrase in self._kept[name]:
                if not holds(text, phrase):
                    return f"The rewrite of {name} drops the kept phrase {phrase!r}."
            if limit and len(text) > limit and text != self._seed[name]:
                return f"The rewrite of {name} has {len(text)} characters; max_length is {limit}."
        bodies = self._quoter.bodies(candidate).values()
        if dropped := [label for label in self._labels if not _names(bodies, label)]:
            return f"The rewrite no longer names {joined([*map(repr, dropped)])}, which some rows need in their answer."
        if (count := self._quoter.count(candidate)) > self._quoter.most:
            return f"The rewrite quotes {count} training rows; examples is {self._quoter.most}."
        return self._task.veto(candidate)


def _names(texts: Iterable[str], label: str) -> bool:
    return any(holds(text.casefold(), label.casefold()) for text in texts)
