"""The name by which a placeholder reads a column, and problems with fixes that give it another."""

from collections.abc import Iterable, Iterator

from gepa_lsp.project.formats.table import MOST_OF_A_KIND
from gepa_lsp.project.names import identifier
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.problems import Fix, Problem, Severity
from gepa_lsp.text.spans import Edit

# Words that Handlebars or Jinja keep for themselves.
_RESERVED = {"and", "else", "false", "if", "in", "is", "none", "not", "null", "or", "self", "this", "true", "undefined"}


def placeholder_for(column: str) -> str:
    name = column if column.isidentifier() else identifier(column)
    # Letter case does not count in a column's name, and it does in those words.
    return name.upper() if name.lower() in _RESERVED else name


def on_uses(
    prompt: Prompt, name: str, message: str, severity: Severity, instead: Iterable[str] = (), code: str = "no-column"
) -> Iterator[Problem]:
    spans = sorted({use.span for use in prompt.uses if use.name == name})
    # A use inside a partial points at the partial's name, and in a source file the name is also the code's.
    own = [span for span in spans if prompt.source[span.start : span.end] == name and prompt.address == prompt.path]
    fixes = tuple(Fix(f"Change to {better}", tuple(Edit(span, better) for span in own)) for better in instead if own)
    lines = Lines(prompt.source)
    for span in spans[:MOST_OF_A_KIND]:
        yield Problem(prompt.path, lines.number(span.start), message, severity, span, fixes, code)
