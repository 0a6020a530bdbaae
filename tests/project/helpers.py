import io

from gepa_lsp.project.load import load
from gepa_lsp.text.encoding import decode
from gepa_lsp.text.spans import apply_edits


def only(project):
    """The project's one problem."""
    assert len(project.problems) == 1, "\n".join(map(str, project.problems)) or "no problem"
    return project.problems[0]


def places(project):
    return [(problem.file.name, problem.line, problem.severity) for problem in project.problems]


def pairs(project, split="val"):
    return [(dict(example.inputs), example.expected) for example in project.splits[split]]


def edited(project, file, edits):
    """The project, loaded again after `edits` to `file`."""
    old = decode(file.read_bytes())
    file.write_bytes(old.encode(apply_edits(old.text, edits)))
    return load(project.path, workspace=project.root)


def fixed(project, problem):
    return edited(project, problem.file, problem.fixes[0].edits)


def workbook(**sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()
