"""The exact request for a row, and any judge's, as text to read."""

from gepa_lsp.editor.view import View
from gepa_lsp.project.shown import judge_requests
from gepa_lsp.project.snapshot import Example
from gepa_lsp.prompts.output import said
from gepa_lsp.text.plain import as_text, printable
from gepa_lsp.text.problems import BadInput, Problem


def preview(view: View, example: Example | None) -> str:
    """For `example`, or else the first row. Raises BadInput."""
    project, example = view.project, example or view.examples.first
    if project.misread:
        raise BadInput(project.misread)
    if example is None:
        raise BadInput([Problem(*project.top, "There is no row to preview. Add one to the dataset.")])
    model = project.model("task", project.name)
    settings = {"row": example.where, "model": model.model or "(none is set)", **model.settings}
    parts = ["\n".join(f"{name}: {as_text(value)}" for name, value in settings.items())]
    if project.settings.program:
        # Only running the program tells what it passes, and a preview runs nothing.
        lacking = {
            name: f"(the program's value for {name})" for name in project.prompt.required - example.inputs.keys()
        }
        parts.append("Your program chooses this prompt's values. Here, the row's columns of the same names stand in.")
        request = project.prompt.render({**example.inputs, **lacking})
    else:
        request = project.messages(example)
    parts += [f"--- {message['role']} ---\n{said(message)}" for message in request]
    row = view.scores.of(example) if view.scores else None
    output = [row.result.outcome.output] if row else []
    for name, messages in judge_requests(project, example, *output).items():
        parts.append(f"=== The request of the scorer `{name}` to {project.model('judge').model} ===")
        parts += [f"--- {message['role']} ---\n{message['content']}" for message in messages]
    return printable("\n\n".join(parts)) + "\n"
