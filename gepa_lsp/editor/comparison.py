"""Two runs side by side, as text to read."""

from gepa_lsp.meaning.contest import contest, side_of
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.summary import in_brief, money
from gepa_lsp.text.plain import counted, excerpt, printable

_ROWS_SHOWN = 200


def comparison(one: Record, other: Record) -> str:
    """Raises BadInput."""
    old, new = sorted((one, other), key=lambda record: record.run.id)
    found = contest(old, new, ("the earlier run", "the later run"))
    verdict = found.verdict.text
    parts = [(verdict[0].upper() + verdict[1:]).replace(". ", ".\n")]
    for name, record in (("Earlier", old), ("Later", new)):
        side = side_of(record)
        latency = "unknown" if side.latency is None else f"{side.latency:.2f} s"
        parts.append(
            f"{name} run: {side.run}\n  Result: {in_brief(record)}\n  Model: {side.model}\n"
            f"  Prompt version: {side.prompt_version}\n  Cost of 1,000 rows: {money(side.cost_per_1000_rows)}\n"
            f"  Median latency: {latency}"
        )
    for verb, rows in (("breaks", found.broken), ("fixes", found.fixed)):
        lines = [f"The later run {verb} {counted(len(rows), 'row')}"]
        for it in rows[:_ROWS_SHOWN]:
            before, after = (excerpt(side.error or side.output, 60) for side in (it.before, it.after))
            lines.append(f"  {it.example.where}: {before} → {after}")
        lines += ["  `gepa-lsp compare --json` lists the rest."] * (len(rows) > _ROWS_SHOWN)
        parts += ["\n".join(lines)] * bool(found.comparison)
    return printable("\n\n".join(parts)) + "\n"
