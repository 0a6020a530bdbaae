"""One prompt's evaluation, and the gates that it passes or fails."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.terminal import shown
from gepa_lsp.engine.examples import answered_in
from gepa_lsp.engine.task import Split
from gepa_lsp.meaning.gates import Broken, Gate, Mark
from gepa_lsp.meaning.moves import turn
from gepa_lsp.meaning.paired import Pair, compare
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.result import Comparison
from gepa_lsp.meaning.rows import RowResult, mean
from gepa_lsp.meaning.verdict import paired_verdict
from gepa_lsp.project.snapshot import Example, Project
from gepa_lsp.prompts.parse import is_prompt_file
from gepa_lsp.runs.events import Tally
from gepa_lsp.text.plain import as_text


@dataclass(frozen=True, slots=True)
class Row:
    example: Example
    split: Split
    result: RowResult
    status: Mark
    # Its place in its split.
    index: int


@dataclass(frozen=True)
class Evaluated:
    """A run that did not finish has a `stopped` code, and neither rows nor a `record`."""

    project: Project
    rows: Sequence[Row]
    gates: Sequence[Gate] = ()
    stopped: Exit = Exit.DONE
    record: Record | None = None

    @property
    def score(self) -> float:
        return mean(row.result for row in self.rows)

    @property
    def modules(self) -> Mapping[str, str]:
        """Those that the user's code imported."""
        return self.record.state.modules if self.record else {}

    @property
    def name(self) -> str:
        model = self.project.other_model
        return f"{shown(self.project.path)}{f' on {model}' if model else ''}"

    @property
    def code(self) -> Exit:
        statuses = {gate.status for gate in self.gates}
        if self.stopped:
            return self.stopped
        if "failed" in statuses:
            return Exit.CHECK_FAILED
        return Exit.RUN_FAILED if "error" in statuses else Exit.DONE


def identity(example: Example) -> Hashable:
    """The same for a row whichever prompt reads it, which its key and its split are not."""
    # Several rows inside a prompt file may share a line.
    return as_text(dict(example.row)) if is_prompt_file(example.file) else (example.where, example.offset)


def regression_gate(before: Evaluated, after: Evaluated, ref: str, used_before: int) -> Gate:
    if before.stopped:
        return Gate("against", "error", f"the run at {ref} failed: {before.gates[0].message}")
    if edited := [name for name, digest in before.modules.items() if after.modules.get(name, digest) != digest]:
        return Gate("against", "error", f"{edited[0]} changed between the two evaluations. Run them again")
    splits, old = after.project.splits, {identity(row.example): row.result.outcome for row in before.rows}
    # Rows differ if either prompt can tell them apart, or dropping a placeholder would make them all repeats.
    then = {identity(example): example.gist for examples in before.project.splits.values() for example in examples}

    def gist(example: Example) -> str:
        return f"{example.gist}\0{then.get(identity(example))}"

    learned = set(map(gist, (*splits["train"], *splits["val"])))
    rows = [row for row in after.rows if identity(row.example) in old]
    answered = answered_in(after.project.seed, before.project.seed)
    unseen = (row for row in rows if row.example.gist not in answered)
    fair = [row for row in unseen if row.split != "test" or gist(row.example) not in learned]
    pairs = (Pair(gist(row.example), old[identity(row.example)], row.result.outcome) for row in fair)
    tally = Tally(failed_before=len(after.rows) - len(rows), leaked=len(rows) - len(fair), used_before=used_before)
    test = compare(pairs, tally)
    words = {"better": "better than", "worse": "worse than", "inconclusive": "no clear change from"}[test.verdict]
    found = paired_verdict(
        test, f"{words if test.rows else 'not compared with'} {ref}", f"the prompt at {ref}", "today's"
    )
    if test.verdict == "worse":
        found = replace(found, next_step="Look at the rows that it breaks before you ship it.")
    if not test.rows:
        return Gate("against", "error", found.text, verdict=found)
    then_and_now = ((old[identity(row.example)], row) for row in fair)
    broken = tuple(
        Broken(row.split, row.index, replace(was, traces={}))
        for was, row in then_and_now
        if turn(was, row.result.outcome) < 0
    )
    status: Mark = "failed" if test.verdict == "worse" else "passed"
    cost = before.record.state.cost if before.record else None
    return Gate("against", status, found.text, Comparison.of(test), found, ref, broken, cost)
