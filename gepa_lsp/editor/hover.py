"""Markdown for the pointer's place. Whatever a user or a model wrote stands in a code block."""

from gepa_lsp.editor.diagnostics import headline
from gepa_lsp.editor.markup import block
from gepa_lsp.editor.offers import Misfit, name_of, offers
from gepa_lsp.editor.view import View
from gepa_lsp.meaning.verdict import confidence
from gepa_lsp.project.shown import note_on
from gepa_lsp.project.snapshot import Example
from gepa_lsp.text.plain import as_text, excerpt

_GROUPS_SHOWN = 5


def prompt_hover(view: View) -> str | None:
    """The best candidate's diff or, if there is no better one, the current score."""
    best = next(offers(view), None)
    if best is None or isinstance(best, Misfit) or not best.better:
        parts = [f"**{headline(view, view.scores)}**"] if view.scores else []
        parts += _failures(view, "")
        if isinstance(best, Misfit):
            parts.append(block(best.message))
        return "\n\n".join([*parts, _safe(view.verdict.text, view)] if view.verdict else parts) or None
    parts = [f"**Best: {best.title}**", _safe(f"{best.effect} {best.assessment}", view)]
    if best.warnings:
        parts.append(block("\n".join(best.warnings)))
    return "\n\n".join([*parts, block(best.diff, "diff"), *_failures(view, "Where the current text fails\n")])


def _failures(view: View, heading: str) -> list[str]:
    lines = "\n".join(view.scores.breakdown.lines(_GROUPS_SHOWN)) if view.scores else ""
    return [heading + block(lines)] if lines else []


def _safe(sentences: str, view: View) -> str:
    """An outdated verdict may name one of the user's files."""
    return block(sentences) if view.search and view.search.edited_modules else sentences


def row_hover(view: View, example: Example) -> str | None:
    """One example's input, expected value, output and feedback, and what each candidate scored on it."""
    row = view.scores.of(example) if view.scores else None
    candidates = _candidates(view, example)
    if row is None and not candidates:
        return None
    # An editor shows only the top of a hover, so what the row itself does not say comes first.
    sections = {}
    heading = "Not scored with the current text"
    if row and view.scores:
        outcome = row.result.outcome
        heading = (
            "Not scored" if outcome.error else f"Score {outcome.score:.2f}: {'passed' if row.passed else 'failed'}"
        )
        heading += " (outdated)" if view.scores.edited or row.changed else ""
        sections["Output"] = outcome.output
        sections["Error" if outcome.error else "Feedback"] = outcome.error or outcome.feedback
    if candidates:
        sections["Candidates"] = "\n".join(candidates)
    sections["Input"] = "\n".join(f"{name}: {as_text(value)}" for name, value in example.inputs.items())
    if example.expected is not None:
        sections["Expected"] = as_text(example.expected)
    if note := note_on(example):
        sections["Your note"] = note
    sections["Prompt"] = view.project.lead.name
    return "\n\n".join([f"**{heading}**", *(f"{name}\n{block(text)}" for name, text in sections.items())])


def _candidates(view: View, example: Example) -> list[str]:
    record = view.search
    if record is None or (place := record.run.examples.place(example)) is None:
        return []
    split, row = place
    lines = []
    for candidate in record.state.ranked:
        if scored := record.state.scored(candidate.texts, split).get(row):
            outcome = scored.outcome
            note = confidence(record.state, candidate) if candidate is record.state.best else ""
            name = f"{name_of(candidate)}{f', the best, {note}' if note else ''}"
            lines.append(
                f"{'error' if outcome.error else f'{outcome.score:.2f}'}  {name}: {excerpt(outcome.output, 60)}"
            )
    return lines
