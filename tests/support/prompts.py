"""Prompts parsed from strings."""

from pathlib import Path

from gepa_lsp.prompts import rewrite as rewriting
from gepa_lsp.prompts.parse import parse
from gepa_lsp.text.spans import apply_edits


def prompt(source, name="a.prompt", partials=None, **options):
    files = {Path("/prompts") / file: text for file, text in (partials or {}).items()}
    return parse(source, Path("/prompts") / name, read_partial=files.get, **options)


def turns(parsed, **values):
    return [(message["role"], message["content"]) for message in parsed.render(values)]


def text_of(source, **values):
    """The content of the one message that `source` renders."""
    [(_, content)] = turns(prompt(source), **values)
    return content


def at(parsed, span):
    return parsed.source[span.start : span.end]


def fixed(parsed):
    """The source after the first quick fix."""
    return apply_edits(parsed.source, next(fix for problem in parsed.problems for fix in problem.fixes).edits)


def transplant(live, *texts):
    """For a prompt that is all in one file."""
    return rewriting.transplant(live, *texts)[live.path]
