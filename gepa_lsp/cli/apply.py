"""`apply`: put a stored candidate into the prompt files as they are now."""

from pathlib import Path

from gepa_lsp.cli.changes import show_diff, show_review
from gepa_lsp.cli.saving import save
from gepa_lsp.cli.terminal import command, err, out, shown
from gepa_lsp.engine.events import Accepted
from gepa_lsp.meaning.choice import chosen, to_show
from gepa_lsp.meaning.record import Record
from gepa_lsp.meaning.verdict import assessment
from gepa_lsp.project.load import load
from gepa_lsp.project.snapshot import Project
from gepa_lsp.prompts.rewrite import RewriteError
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import BadInput, Problem


def apply(prompt: Path, run_id: str | None, candidate: int | None, force: bool) -> None:
    project = load(prompt)
    record = chosen(project, run_id, to_show)
    run, state = record.run, record.state
    best = state.best
    if best is None:
        message = f"Run {run.id} has no candidates. Choose a run that has some from `gepa-lsp runs`."
        raise BadInput([Problem(*project.top, message)])
    if candidate is not None and candidate >= len(state.candidates):
        message = f"Run {run.id} has no candidate {candidate}. Choose one from 0 to {len(state.candidates) - 1}."
        raise BadInput([Problem(*project.top, message)])
    if candidate is None and best.index == 0:
        out.say(f"No candidate of run {run.id} beat the original, so there is nothing to apply.")
        return
    wanted = best if candidate is None else state.candidates[candidate]
    show_diff(project, project.seed, record.translated(wanted.texts, project))
    if wanted.index:
        show_review(record.frozen, state, wanted)
    if said := assessment(state, wanted, record.changes(project, wanted), advice=False):
        out.say(said, prose=True)
    write_candidate(project, record, wanted, force)


def write_candidate(project: Project, record: Record, candidate: Accepted, force: bool) -> None:
    run = record.run
    name = f"candidate {candidate.index} of run {run.id}"
    try:
        transplants = record.transplant(candidate.texts, project, record.scored_texts())
    except RewriteError as error:
        raise BadInput([Problem(*project.top, f"Cannot apply {name}. {error}")]) from None

    sources = project.prompt_sources
    changed = {path: transplant for path, transplant in transplants.items() if transplant.edits}
    overwritten = [
        (path, Lines(sources[path]).number(transplant.edits[0].span.start), ", ".join(transplant.overwrites))
        for path, transplant in changed.items()
        if transplant.overwrites
    ]
    if overwritten and not force:
        forced, _ = command("apply", project.path, "--run", run.id, "--candidate", str(candidate.index), "--force")
        raise BadInput(
            Problem(path, line, f"Applying {name} would overwrite your edit of {names}. To do so: {forced}")
            for path, line, names in overwritten
        )

    save({path: transplant.source for path, transplant in changed.items()})
    err.problems(
        Problem(path, line, f"Overwrote your edit of {names}.", "warning") for path, line, names in overwritten
    )
    if not changed:
        err.say(f"The prompt already holds {name}.")
    for path in changed:
        err.say((f"Applied {name} to {shown(path)}.", "green"))
