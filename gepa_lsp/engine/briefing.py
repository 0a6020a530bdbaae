"""What a reflection is told beyond its few examples: what goes wrong overall, and what has been tried in vain."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from gepa_lsp.engine.task import Candidate, Outcome, Trace
from gepa_lsp.text.plain import excerpt

_MOST_FAULTS = 8
_LONGEST_ANSWER = 60
_LONGEST_CHANGE = 400
_QUOTED = re.compile(r'"[^"]*"')
_SENTENCE_END = re.compile(r"[.!?。]+(?:\s+|$)|\n")


@dataclass(frozen=True, slots=True)
class Briefing:
    """`stale` are the rows shown whose outcome is an earlier candidate's. The child will quote the rows `quoting`."""

    overall: str = ""
    attempts: tuple[str, ...] = ()
    stale: Collection[int] = ()
    quoting: tuple[int, ...] = ()


def overall(failures: Iterable[Outcome], run: int) -> str:
    """Of a parent that has been run on `run` training rows."""
    failures = list(failures)
    traces = ((trace for traces in outcome.traces.values() for trace in traces) for outcome in failures)
    faults = Counter(fault for its in traces for fault in dict.fromkeys(it for trace in its for it in _faults(trace)))
    common = [f"{count} times: {fault}" for fault, count in faults.most_common(_MOST_FAULTS) if count > 1]
    return "\n".join([f"The current text falls short on {len(failures)} of the {run} rows that it has run.", *common])


def attempt(before: Mapping[str, str], after: Candidate, result: str) -> str:
    """What a rewrite changed, sentence by sentence, and how that went."""
    old, new = (_sentences(texts.values()) for texts in (before, after))
    changes = {"added": [it for it in new if it not in old], "removed": [it for it in old if it not in new]}
    said = (f"{verb} {excerpt('; '.join(its), _LONGEST_CHANGE)}" for verb, its in changes.items() if its)
    return f"A rewrite {' and '.join(said) or 'changed the layout'}\nResult: {result}"


def _faults(trace: Trace) -> Iterator[str]:
    for remark in trace.remarks:
        if remark.kind == "answer" and max(len(remark.text), len(trace.output.strip())) <= _LONGEST_ANSWER:
            yield f'the reply was "{trace.output.strip()}" where "{remark.text}" is right'
        elif remark.kind in ("format", "advice"):
            # Without its values, it is the same fault on other rows.
            yield excerpt(_QUOTED.sub("…", remark.words), 200)


def _sentences(texts: Iterable[str]) -> dict[str, None]:
    return dict.fromkeys(f"“{part.strip()}”" for text in texts for part in _SENTENCE_END.split(text) if part.strip())
