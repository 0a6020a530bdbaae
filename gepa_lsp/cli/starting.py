"""`init` and `draft`: from a bare prompt to a project with rows."""

from pathlib import Path

from gepa_lsp.cli.exits import Exit
from gepa_lsp.cli.follow import Foreground, announce, exit_code
from gepa_lsp.cli.head_start import head_start
from gepa_lsp.cli.projects import refuse_errors
from gepa_lsp.cli.saving import save
from gepa_lsp.cli.terminal import command, err, out, shown
from gepa_lsp.meaning.summary import closing
from gepa_lsp.project.files import DISK
from gepa_lsp.project.load import load
from gepa_lsp.project.row_edits import append_drafts
from gepa_lsp.project.scaffold import scaffold
from gepa_lsp.runs.store import create_run
from gepa_lsp.text.plain import as_text


def init(prompt: Path) -> None:
    parsed = load(prompt).prompt
    refuse_errors(parsed.problems)
    files = scaffold(parsed)
    save(files)
    for path in files:
        out.say(f"Wrote {shown(path)}")
    if not files:
        out.say(f"{shown(prompt)} is set up already, and nothing was changed.")
    project = load(prompt)
    if files and not parsed.settings.model and (model := project.model("task").model):
        out.say(f"The prompt will run on {model}. To use another model, change [task] in the config.")
    if not any(project.splits.values()):
        out.say("Fill in the dataset, or have a model propose rows: ", command("draft", prompt))
    out.say("To score the prompt: ", command("eval", prompt))


def draft(prompt: Path, count: int) -> Exit:
    project = load(prompt)
    run = create_run(project, DISK, "draft", count=count)
    announce(project)
    with head_start() as start:
        state = Foreground(start).run(run)
    # Printed first, so that paid rows are not lost if their file cannot be written.
    for row in state.drafted:
        out.say(as_text(dict(row)))
    if state.drafted:
        files = append_drafts(load(prompt), state.drafted, DISK)
        save(files)
        err.say(f"Added them to {' and '.join(map(shown, files))}.")
    code = exit_code(state)
    if code == Exit.DONE:
        err.say(closing(state))
    return code
