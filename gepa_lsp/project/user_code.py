"""Whether the functions that the config names are there, told from their source without running it."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from gepa_lsp.project.layers import Layers
from gepa_lsp.project.names import listed, nearest, quoted
from gepa_lsp.project.reader import Reader
from gepa_lsp.project.toml_spans import Key
from gepa_lsp.text.plain import excerpt
from gepa_lsp.text.problems import Problem
from gepa_lsp.text.settings import Function

_Def = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True, slots=True)
class _Module:
    """`names` are all that the top level binds, with the definition where it is a plain function."""

    names: dict[str, _Def | None]
    error: tuple[int, str] | None = None


def check_function(
    function: Function, source: str, key: Key, layers: Layers, reader: Reader, own_python: bool
) -> Iterator[Problem]:
    module = reader.remember(("module", function.path), source, lambda: _module(source))
    signature = f"{function.name}({'example, call' if key[0] == 'program' else 'output, example'})"
    if module.error:
        line, cause = module.error
        message = f"This is not valid Python: {cause}."
        if own_python:
            yield Problem(function.path, line, f"{message} Fix it, unless your interpreter is newer.", "warning")
        else:
            yield Problem(function.path, line, f"{message} Fix it, or name a newer Python in [scorer] python.")
    elif function.name not in module.names and not module.names.keys() & {"*", "__getattr__"}:
        functions = [name for name, definition in module.names.items() if definition]
        meant = nearest(function.name, functions)
        advice = f"Choose from {listed(functions)}." if functions else f"Add `def {signature}:` to it."
        message = f"{quoted(function.path.name)} has no function {quoted(function.name)}. {advice}"
        instead = [f":{name}" for name in ([meant] if meant else functions[:3])]
        yield layers.problem(key, message, within=f":{function.name}", instead=instead)
    elif (definition := module.names.get(function.name)) and not _takes_two(definition):
        message = f"{quoted(function.name)} is called with two arguments. Write it as `def {signature}:`."
        yield Problem(function.path, definition.lineno, message)


def parsed(source: str) -> ast.Module | tuple[int, str]:
    """The tree, or the line and the cause of its error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.removeprefix("\ufeff"))
    except SyntaxError as error:
        return error.lineno or 1, excerpt(error.msg, 200)
    except (ValueError, RecursionError, MemoryError):
        return 1, "it holds a NUL character, or is nested too deeply"


def _module(source: str) -> _Module:
    if isinstance(tree := parsed(source), tuple):
        return _Module({}, tree)
    names: dict[str, _Def | None] = {}
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, _Def | ast.ClassDef):
            # Bound twice, it could be either.
            names[node.name] = node if isinstance(node, _Def) and node.name not in names else None
        elif isinstance(node, ast.alias):
            names[node.asname or node.name] = None
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = None
        else:
            pending += reversed(list(ast.iter_child_nodes(node)))
    return _Module(names)


def _takes_two(definition: _Def) -> bool:
    """A decorator may change the arguments, so it gets the benefit of the doubt."""
    arguments = definition.args
    most = len(arguments.posonlyargs) + len(arguments.args)
    fits = most - len(arguments.defaults) <= 2 and (most >= 2 or arguments.vararg is not None)
    return bool(definition.decorator_list) or (fits and all(arguments.kw_defaults))
