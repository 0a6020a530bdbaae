"""What kind of thing goes wrong: by label, by field of a JSON reply, and by any column."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from statistics import fmean

from gepa_lsp.engine.task import Candidate, Split
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.rows import RowResult, results
from gepa_lsp.project.names import fold, listed, quoted
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.scorers.base import RowError, Scorer, is_blank
from gepa_lsp.scorers.json_fields import JsonFields
from gepa_lsp.scorers.reference import are_classes
from gepa_lsp.text.paths import steps_of, value_at
from gepa_lsp.text.plain import as_text, counted, excerpt
from gepa_lsp.text.problems import BadInput, Problem

ScoredRows = Sequence[tuple[Example, RowResult]]
_ROWS_TRIED = 2000
_LONGEST_NAME = 60


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    rows: int
    score: float


@dataclass(frozen=True, slots=True)
class Confusion:
    expected: str
    given: str
    rows: int


@dataclass(frozen=True, slots=True)
class Breakdown:
    """Each list has the worst first. A label's score is its recall. Only `groups` count rows with an error."""

    labels: tuple[Group, ...] = ()
    confusions: tuple[Confusion, ...] = ()
    fields: tuple[Group, ...] = ()
    by: str | None = None
    groups: tuple[Group, ...] = ()

    def lines(self, most: int) -> Iterator[str]:
        """A heading, then indented lines, for each list that has something to say."""
        tables = {"Recall by label": self.labels, "Score by field": self.fields, f"Score by {self.by}": self.groups}
        for title, groups in tables.items():
            if groups is self.groups or any(group.score < 1 for group in groups):
                shown = [f"{it.score:5.2f}  {it.name} ({counted(it.rows, 'row')})" for it in groups]
                yield from _listed(title, shown, len(shown) if groups is self.groups else most)
        mixed = [f"{it.rows:5,}  {it.expected} → {it.given}" for it in self.confusions]
        yield from _listed("Commonest confusions (expected → reply)", mixed, most)


def _listed(title: str, lines: Sequence[str], most: int) -> Iterator[str]:
    if lines:
        yield title
        yield from lines[:most]
        yield from [f"       and {len(lines) - most:,} more"] * (len(lines) > most)


def breakdown(project: Project, rows: ScoredRows, by: str | None = None) -> Breakdown:
    scored = [(example, it) for example, it in rows if it.outcome.error is None and not is_blank(example.expected)]
    labels, confusions = _by_label(project, scored)
    reader = next((scorer for scorer in project.scorers if isinstance(scorer, JsonFields)), None)
    fields = (reader.by_field(_answer(reader, it), example.expected) for example, it in scored) if reader else ()
    groups = ((_value_of(example, by) or "(blank)", result.score) for example, result in rows) if by else ()
    return Breakdown(labels, confusions, _means(pair for its in fields for pair in its.items()), by, _means(groups))


def of_texts(record: Record, texts: Candidate, split: Split, by: str | None = None) -> Breakdown:
    examples = record.frozen.splits[split]
    # The run's copy of its rows may have been deleted.
    rows = [(examples[row], it) for row, it in results(record.state, texts, split).items() if row < len(examples)]
    return breakdown(record.frozen, rows, by)


def check_column(project: Project, by: str | None) -> None:
    """Raises BadInput."""
    if by and all(_value_of(example, by) is None for example in chain(*project.splits.values())):
        message = f"No row has a value for {quoted(by)}. Pass --by one of {listed(project.columns)}, or a dotted path."
        raise BadInput([Problem(*project.locate("data"), message)])


def _by_label(project: Project, rows: ScoredRows) -> tuple[tuple[Group, ...], tuple[Confusion, ...]]:
    scorer = next((scorer for scorer in project.scorers if scorer.label("", {}) is not None), None)
    sample = [*islice(chain(*project.splits.values()), _ROWS_TRIED)]
    if scorer is None or not are_classes([scorer.class_of(it.expected, it.row) for it in sample]):
        return (), ()
    # A label is shown as the data spells it.
    classes = {as_text(scorer.class_of(it.expected, it.row)): it.row for it in (*(it for it, _ in rows), *sample)}
    names = {scorer.label(name, row): name for name, row in classes.items()}
    hits, confusions = [], Counter[tuple[str, str]]()
    for example, result in rows:
        given = scorer.label(answer := _answer(scorer, result), example.row)
        wanted = as_text(scorer.class_of(example.expected, example.row))
        wanted = names.get(scorer.label(wanted, example.row), wanted) if not scorer.names_classes else wanted
        score = result.outcome.objectives.get(scorer.name or "", result.score)
        hits.append((wanted, hit := scorer.is_of_its_class(answer, example.expected, score)))
        if not hit:
            said = given and (
                given if scorer.names_classes else names.get(given, f'"{excerpt(answer, _LONGEST_NAME)}"')
            )
            confusions[excerpt(wanted, _LONGEST_NAME), excerpt(said or "(no answer)", _LONGEST_NAME + 2)] += 1
    ranked = sorted(confusions.items(), key=lambda item: (-item[1], item[0]))
    return _means(hits), tuple(Confusion(*pair, count) for pair, count in ranked)


def _answer(scorer: Scorer, result: RowResult) -> str:
    with suppress(RowError):
        return scorer.answer_in(result.outcome.output) or ""
    return ""


def _value_of(example: Example, by: str) -> str | None:
    first, *rest = [by] if by in example.row else steps_of(by) or [by]
    column = first if first in example.row else next((it for it in example.row if fold(it) == fold(first)), first)
    with suppress(LookupError):
        return None if is_blank(value := value_at(example.row[column], rest)) else as_text(value).strip()
    return None


def _means(scores: Iterable[tuple[str, float]]) -> tuple[Group, ...]:
    named = defaultdict(list)
    for name, score in scores:
        named[name].append(score)
    groups = (Group(excerpt(name, _LONGEST_NAME), len(its), fmean(its)) for name, its in named.items())
    return tuple(sorted(groups, key=lambda group: (group.score, -group.rows, group.name)))
