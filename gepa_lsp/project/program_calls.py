"""Whether a program's function gives its prompts the values that they read, told from its source."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from gepa_lsp.project.names import listed, nearest, quoted
from gepa_lsp.project.placeholders import on_uses
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.snapshot import Project
from gepa_lsp.project.user_code import parsed
from gepa_lsp.prompts.model import Prompt
from gepa_lsp.text.problems import Problem

_MOST = 100


@dataclass(frozen=True, slots=True)
class _Call:
    """A call that spells out its prompt's name and the names of all its values."""

    line: int
    prompt: str
    names: tuple[str, ...]


def call_problems(project: Project, reader: Reader) -> Iterator[Problem]:
    """Warnings, since the source does not tell whether any row reaches a call."""
    if not (function := project.settings.program and project.settings.program.function):
        return
    source = project.code(function).source
    calls = reader.remember(("calls", function.path, function.name), source, lambda: _calls(source, function.name))
    for call in calls:
        if call.prompt not in project.prompts:
            message = f"The program has no prompt {quoted(call.prompt)}. Its prompts are {listed(project.prompts)}."
            yield Problem(function.path, call.line, message, "warning")
    for name, prompt in project.prompts.items():
        yield from _unfilled(prompt, [call for call in calls if call.prompt == name], function.path.name)


def _unfilled(prompt: Prompt, calls: list[_Call], file: str) -> Iterator[Problem]:
    for name in prompt.variables[:_MOST] if calls else ():
        lacking = [call for call in calls if name not in call.names]
        spare = [it for call in lacking[:1] for it in call.names if it not in prompt.variables]
        meant = nearest(name, spare)
        if lacking and (name in prompt.required or (meant and lacking == calls)):
            given = f"It gives {listed(lacking[0].names)}." if lacking[0].names else "Pass one there."
            advice = f"Did you mean {quoted(meant)}?" if meant else given
            message = f"The call at {file}:{lacking[0].line} gives no value for {quoted(name)}. {advice}"
            instead = sorted(spare, key=lambda it: it != meant)
            yield from on_uses(prompt, name, message, "warning", instead, "no-value")


def _calls(source: str, name: str) -> list[_Call]:
    """Those of the function, and of the file's other functions that it hands `call` to."""
    tree = parsed(source)
    body = tree.body if isinstance(tree, ast.Module) else []
    functions = {it.name: it for it in body if isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef)}
    found, pending = [], [(name, 1)]
    for function, place in pending:
        definition = functions.get(function)
        parameters = [*definition.args.posonlyargs, *definition.args.args] if definition else []
        if definition is None or definition.decorator_list or place >= len(parameters):
            continue
        own, nodes = parameters[place], [*ast.walk(definition)]
        if any(it is not own and _binds(it, own.arg) for it in nodes):
            continue
        for node in nodes:
            match node:
                case ast.Call(ast.Name(called), [ast.Constant(str(prompt))], keywords) if called == own.arg:
                    if len(names := tuple(it.arg for it in keywords if it.arg)) == len(keywords):
                        found.append(_Call(node.lineno, prompt, names))
                case ast.Call(ast.Name(called), arguments):
                    places = [at for at, it in enumerate(arguments) if isinstance(it, ast.Name) and it.id == own.arg]
                    pending += [(called, at) for at in places if (called, at) not in pending]
    return sorted(found, key=lambda call: call.line)[:_MOST]


def _binds(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Name(bound, ast.Store()) | ast.arg(bound) | ast.FunctionDef(bound) | ast.AsyncFunctionDef(bound):
            return bound == name
    return False
