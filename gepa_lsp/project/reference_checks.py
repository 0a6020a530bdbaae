"""What is wrong with a file's references taken together, where one line of config would mend it."""

from collections.abc import Iterator
from itertools import islice

from gepa_lsp.project.examples import Rows
from gepa_lsp.project.guesses import extract_for
from gepa_lsp.project.layers import toml_string
from gepa_lsp.project.names import listed, quoted
from gepa_lsp.project.snapshot import Project
from gepa_lsp.project.splits import SET_NAMES, Sets
from gepa_lsp.prompts.tools import name_of
from gepa_lsp.scorers.assertions import ASSERT
from gepa_lsp.scorers.choice import Choice, is_an_options_text
from gepa_lsp.scorers.tool_call import ToolCall
from gepa_lsp.text.plain import counted, joined
from gepa_lsp.text.problems import Problem

_ROWS_TRIED = 200
# Among this many numbered references, the first option is all but sure to be right once.
_ENOUGH_CHOICES = 30


def reference_problems(project: Project, rows: Rows) -> Iterator[Problem]:
    layers, name, scorers = project.layers, quoted(rows.place.name), project.scorers
    references = [example.expected for example in rows.examples[:_ROWS_TRIED]]
    none_usable = bool(rows.unscorable) and len(rows.unscorable) == len(rows.examples)
    whole = any(scorer.needs_reference and scorer.type != "similarity" for scorer in scorers)
    if whole and not project.settings.data.expected_extract and (pattern := extract_for(references)):
        line = f"expected_extract = '{pattern}'"
        message = f"The references of {name} are worked solutions. To score only their answers, add {line} to [data]."
        yield layers.lacking("data", message, {f"Add {line}": line}, "error" if none_usable else "warning")
    elif none_usable:
        message = f"The scorer can use no reference of {name}. {rows.unscorable[0]}"
        yield layers.problem(("scorer", 0, "type"), message)
    if any(isinstance(example.row.get(ASSERT), list) for example in rows.examples[:_ROWS_TRIED]) and not any(
        scorer.type in ("assertions", "python") for scorer in scorers
    ):
        message = f"No scorer reads the promptfoo assertions of {name}. Add one of type `assertions`."
        yield layers.problem(("scorer", 0, "type"), message, "warning", instead=['"assertions"'])
    tools = [name_of(tool) for tool in project.prompt.settings.tools]
    for caller in (it for it in scorers if isinstance(it, ToolCall) and tools and not project.settings.program):
        strange = ((it, tool) for it in rows.examples for tool in caller.names(it.expected) if tool not in tools)
        for example, tool in islice(strange, 1):
            message = f"The prompt has no tool {quoted(tool)}, so this row cannot pass. Its tools are {listed(tools)}."
            yield Problem(example.file, example.line, message, "warning")
        for example in islice((it for it in rows.examples if it.expected in tools), 1):
            call = f'{{"name": "{example.expected}"}}'
            message = f"This reference is a text, which stands for no call. For a call of that tool, write {call}."
            yield Problem(example.file, example.line, message, "warning")
    for index, scorer in enumerate(scorers):
        unsure = isinstance(scorer, Choice) and not {"first", "by_text"} & scorer.model_fields_set
        numbers = [text for it in references if (text := str(it).strip()).isdigit()] if unsure else []
        if numbers and all(is_an_options_text(it.expected, it.row) for it in rows.examples[:_ROWS_TRIED]):
            message = (
                f"Each reference of {name} is an option's text, but a number is read as an option's place. "
                "Set `by_text = true` if the texts are meant, or else `first`."
            )
            yield layers.problem(("scorer", index, "type"), message, "warning")
        elif len(numbers) >= _ENOUGH_CHOICES and "0" not in numbers:
            message = f"Options count from 0, yet no reference of {name} is 0. If they start at 1, set `first = 1`."
            yield layers.problem(("scorer", index, "type"), message, "warning")


def absent_labels(project: Project, sets: Sets) -> Iterator[Problem]:
    data = project.settings.data
    if not sets.absent or not data.path:
        return
    lacks = [f"the {SET_NAMES[split]} set lacks {counted(len(its), 'label')}" for split, its in sets.absent.items()]
    message = f"As this file is split, {joined(lacks)}, such as {quoted(next(iter(sets.absent.values()))[0])}."
    if data.split_by:
        yield project.layers.problem(("data", "split_by"), f"{message} Give each label three rows or more.", "warning")
    else:
        line = f"split_by = {toml_string(data.expected)}"
        advice = f"{message} To have every label in every set, add {line} to [data]."
        yield project.layers.lacking("data", advice, {"Split by label": line}, "warning")
