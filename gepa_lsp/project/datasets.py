"""From the config's [data] table, or a prompt's own rows, to the project's examples."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from gepa_lsp.engine.examples import answered_in
from gepa_lsp.engine.task import Split
from gepa_lsp.project.column_checks import column_problems
from gepa_lsp.project.columns import REVIEWED, STATUS, Needs
from gepa_lsp.project.examples import RowPlace, Rows, read_examples
from gepa_lsp.project.files import shown
from gepa_lsp.project.formats.open import READABLE_SUFFIXES, TEXT_SUFFIXES, Opened, open_dataset, text_rows
from gepa_lsp.project.formats.spellings import STORED, Wants
from gepa_lsp.project.formats.table import Refused, Table
from gepa_lsp.project.formats.wants import column_wants
from gepa_lsp.project.named_files import missing_file, unreadable_file
from gepa_lsp.project.names import listed, quoted
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.readiness import ABSENT_DATA
from gepa_lsp.project.reference_checks import absent_labels, reference_problems
from gepa_lsp.project.shapes import Shaped, shaped
from gepa_lsp.project.snapshot import Dataset, Project
from gepa_lsp.project.splits import SET_NAMES, answered_rows, make_sets
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import Fix, Problem

# With fewer rows, one lucky answer moves a score by more than ten points.
_FEWEST_ROWS = 10


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and looking for some again and again takes a fifth of the time at 100,000 rows."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def with_datasets(project: Project, reader: Reader, lead: Prompt, plain: bool) -> Project:
    """`lead` is the prompt whose own rows serve if the config names no dataset.

    `plain` rows have their stored values and no shape, since other values would fall into other sets.
    """
    needs, problems = Needs(project), list(project.problems)
    named = _named(project, problems)
    opened: dict[Split | None, tuple[Opened, RowPlace]] = {}
    for split, path in named.items():
        found = _open(project, split, path, needs, STORED if plain else column_wants(project, needs), reader)
        if isinstance(found, Problem):
            problems.append(found)
        else:
            opened[split] = found
    if not named and lead.rows:
        named[None] = lead.path
        opened[None] = _embedded(lead), RowPlace(lead.path, shown(lead.path, project.root))

    files: dict[Split | None, Rows] = {}
    shapes: dict[Split | None, Shaped] = {}
    wishes, split_by = needs.wishes, project.settings.data.split_by
    for split, (dataset, place) in opened.items():
        reshape = partial(Shaped, dataset.table) if plain else partial(shaped, dataset.table, wishes)
        shapes[split] = shape = reader.remember(("shape", project.lead, split), (dataset, wishes), reshape)
        binding = needs.bind(shape).plain() if plain else needs.bind(shape)
        work = partial(read_examples, shape.table, binding, place, _Review(named[split], dataset))
        files[split] = reader.remember(("rows", project.lead, split), (shape.table, binding, place), work)
        # A stored run's copy of a file cannot be corrected.
        problems += (it for it in files[split].problems if not (plain and it.code == "fused-rows"))
    sets = reader.remember(("sets", project.lead), (*files.items(), split_by), lambda: make_sets(files, split_by))
    unmet = column_problems(project, needs, {place.name: shapes[split] for split, (_, place) in opened.items()})
    # Without their columns, rows look alike or blank for no fault of their own.
    if not any(problem.severity == "error" for problem in unmet):
        problems += (*sets.problems, *absent_labels(project, sets))
        answered = answered_in(project.seed)
        key = (*files.items(), split_by, answered)
        problems += reader.remember(("answered", project.lead), key, lambda: answered_rows(files, sets, answered))
        # One line of config mends every file, so the first that needs it speaks for all.
        problems += next(filter(None, ([*reference_problems(project, rows)] for rows in files.values())), [])
    # With no config and no evaluators, a prompt's rows are samples that nobody has yet asked us to score.
    samples = project.config is None and not lead.checks
    problems += (replace(it, severity="warning", blocks_run=it.stops_a_run) if samples else it for it in unmet)
    datasets = tuple(
        Dataset(path, split, it.table.columns, it.derived, needs.placeholders(it))
        if (it := shapes.get(split))
        else Dataset(path, split, ())
        for split, path in named.items()
    )
    project = replace(project, splits=sets.splits, datasets=datasets)
    return replace(project, problems=(*problems, *_sizes(project, files)))


def _named(project: Project, problems: list[Problem]) -> dict[Split | None, Path]:
    data, layers = project.settings.data, project.layers
    named: dict[Split | None, Path] = {split: path for split in SET_NAMES if (path := getattr(data, split))}
    if data.path and named:
        message = (
            f"`path` is split for you, so it cannot stand beside {listed(map(str, named))}. Remove one or the other."
        )
        problems.append(layers.problem(("data", "path"), message))
    if data.split_by and named:
        message = "`split_by` is for one file that is split for you. Name that as `path`, or remove this."
        problems.append(layers.problem(("data", "split_by"), message, "warning"))
    for split, path in named.items():
        if (first := next(other for other in named if named[other] == path)) != split:
            message = (
                f"`{split}` and `{first}` are the same file. Such a leak makes scores look better than they are. "
                "Name the file once, as `path`, to have it split."
            )
            problems.append(layers.problem(("data", str(split)), message, "warning", code="leak"))
    return {None: data.path} if data.path else named


def _open(
    project: Project, split: Split | None, path: Path, needs: Needs, wants: Wants, reader: Reader
) -> tuple[Opened, RowPlace] | Problem:
    key, layers = ("data", split or "path"), project.layers
    if path.suffix.lower() not in READABLE_SUFFIXES:
        return layers.problem(
            key, f"{quoted(path.name)} is in no dataset format. Save it as one of {listed(READABLE_SUFFIXES)}."
        )
    if path.suffix.lower() in TEXT_SUFFIXES and (misread := reader.misread(path)):
        return misread
    try:
        dataset = open_dataset(path, reader, needs.names, wants)
    except OSError as error:
        return unreadable_file(layers, key, path, error)
    if dataset is None:
        return missing_file(layers, key, path, reader, ABSENT_DATA)
    name = shown(path, project.root)
    if path.suffix.lower() not in TEXT_SUFFIXES:
        file, line = project.locate(*key)
        return dataset, RowPlace(file, name, dataset.table.sheet, line)
    return dataset, RowPlace(path, name)


def _embedded(prompt: Prompt) -> Opened:
    table, lines = Table(), Lines(prompt.source)
    for row in prompt.rows:
        table.add(row.line, lines.span(row.line).start, dict(row.values))
    table.merge_spellings()
    return Opened(table, prompt.source)


class _Review:
    """The fix that marks a drafted row as reviewed. Most files have no such row, and pay nothing."""

    def __init__(self, path: Path, dataset: Opened) -> None:
        text = dataset.text
        self._rows = None if text is None else cache(lambda: text_rows(path, text, dataset.table.columns))

    def __call__(self, offset: int) -> list[Fix]:
        try:
            return [Fix("Mark as reviewed", tuple(self._rows().set(offset, STATUS, REVIEWED)))] if self._rows else []
        except Refused:
            return []


def _sizes(project: Project, files: Mapping[Split | None, Rows]) -> Iterator[Problem]:
    for split, rows in files.items():
        key = ("data", split or "path")
        if not rows.examples:
            if not any(problem.severity == "error" for problem in rows.problems):
                message = f"{quoted(rows.place.name)} has no rows yet. Add some, or have examples drafted."
                yield project.layers.problem(key, message, "warning", code="no-rows")
            continue
        # A set that only evaluates may be any size.
        judging: tuple[Split, ...] = ("val", "test") if project.splits["train"] else ()
        small = [it for it in judging if split in (it, None) and 0 < len(project.splits[it]) < _FEWEST_ROWS]
        if small:
            sizes = " and ".join(f"{len(project.splits[it])} in the {SET_NAMES[it]} set" for it in small)
            message = f"Too few rows to tell candidates apart: {sizes}. To optimize, add rows: 30 or more in each."
            if rows.place.file == project.lead:
                yield Problem(project.lead, rows.lines[0], message, "info", code="small-set")
            else:
                yield project.layers.problem(key, message, "warning", code="small-set")
