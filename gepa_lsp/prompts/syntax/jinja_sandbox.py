"""Jinja in its sandbox, which guards Python's objects, and under our meter, which guards time and memory."""

import re
from collections.abc import Callable, Iterator, Mapping, Sized
from contextvars import ContextVar
from functools import cache, cached_property, wraps
from typing import Any

from jinja2 import Template, TemplateSyntaxError, Undefined, meta, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Cycler, Joiner, Namespace
from jinja2.visitor import NodeTransformer

from gepa_lsp.prompts.output import RenderError, RenderMeter
from gepa_lsp.text.lines import Lines
from gepa_lsp.text.spans import Span

_METER: ContextVar[RenderMeter] = ContextVar("meter")
# Each can make a result far larger than what it is given: by a width, a count or a repeated separator.
_GROWING = ("center", "ljust", "rjust", "zfill", "expandtabs", "indent", "replace", "join", "batch", "slice", "round")
_MAX_BITS = 10_000
# Given with the row, not as globals, which would hide columns of these names.
_FUNCTIONS = {"range": safe_range, "dict": dict, "namespace": Namespace, "cycler": Cycler, "joiner": Joiner}


class Program:
    """One template. Nothing in it runs before `render`."""

    def __init__(self, source: str, lines: Lines, *, trim_blocks: bool) -> None:
        self.error: RenderError | None = None
        self.unsupported: list[tuple[Span, str]] = []
        self.variables: set[str] = set()
        self.required: set[str] = set()
        self._lines = lines
        self._environment = _environment(trim_blocks)
        try:
            self._tree = self._environment.parse(source)
            self.unsupported = list(self._foreign())
            self._tree = _Metering(lines).visit(self._tree).set_environment(self._environment)
            free = meta.find_undeclared_variables(self._tree) - self._called()
            loads = [load for load in _loads(self._tree, frozenset(), set()) if load[0] in free]
            self.variables = {name for name, _ in loads}
            self.required = {name for name, guarded in loads if not guarded}
        except TemplateSyntaxError as error:
            message = f"This is not valid Jinja: {(error.message or '').rstrip('.')}. Correct the tag."
            self.error = RenderError(message, lines.span(error.lineno))
        except (RecursionError, ValueError):
            self.error = RenderError("An expression is too long or too deeply nested for Jinja. Simplify it.")

    def render(self, values: Mapping[str, Any], meter: RenderMeter) -> str:
        token = _METER.set(meter)
        try:
            return self._template.render(_FUNCTIONS | dict(values))
        except RenderError:
            raise
        except Exception as error:  # a template is code, and can raise anything
            cause = "it recurses without end" if isinstance(error, RecursionError) else error
            message = f"Jinja cannot render this row: {cause}. Check the row's values against the template."
            raise RenderError(message, self._place(error)) from None
        finally:
            _METER.reset(token)

    @cached_property
    def _template(self) -> Template:
        return self._environment.from_string(self._tree)

    def _place(self, error: Exception) -> Span | None:
        span, frame = None, error.__traceback__
        while frame:
            if frame.tb_frame.f_code.co_filename == "<template>":
                span = self._lines.span(frame.tb_lineno)
            frame = frame.tb_next
        return span

    def _called(self) -> set[str]:
        return {call.node.name for call in self._tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)}

    def _foreign(self) -> Iterator[tuple[Span, str]]:
        """What only the application has. Each is replaced by a filter that says so, if a row reaches it."""
        way_out = "Put its result in a dataset column instead."
        for node in list(self._tree.find_all(nodes.Filter)):
            if node.name not in self._environment.filters:
                message = f"The filter `{node.name}` is not one that we can run. {way_out}"
                node.name, node.args, node.kwargs = "_refuse", [nodes.Const(message)], []
                yield self._lines.span(node.lineno), message
        own = {macro.name for macro in self._tree.find_all(nodes.Macro)} | {"loop", "caller", *_FUNCTIONS}
        own |= {name.name for name in self._tree.find_all(nodes.Name) if name.ctx != "load"}
        for call in self._tree.find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and call.node.name not in own:
                message = f"Only your application defines the function `{call.node.name}`. {way_out}"
                yield self._lines.span(call.lineno), message
        for load in self._tree.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)):
            yield self._lines.span(load.lineno), "Only your application can find that template. Paste its text here."


def _loads(node: nodes.Node, tested: frozenset[str], assigned: set[str]) -> Iterator[tuple[str, bool]]:
    """The names read before any `set` gives them a value, and whether an `if` or `default` allows for their absence."""
    if isinstance(node, nodes.Name) and node.ctx == "load" and node.name not in assigned:
        yield node.name, node.name in tested
    elif isinstance(node, nodes.If | nodes.CondExpr):
        tested |= _names(node.test)
    elif isinstance(node, nodes.Or):
        tested |= _names(node.left)
    elif isinstance(node, nodes.Filter) and node.name in ("default", "d") and node.node:
        tested |= _names(node.node)
    for child in node.iter_child_nodes():
        yield from _loads(child, tested, assigned)
    if isinstance(node, nodes.Assign | nodes.AssignBlock):
        assigned |= _names(node.target)


def _names(node: nodes.Node) -> set[str]:
    return {node.name} if isinstance(node, nodes.Name) else {name.name for name in node.find_all(nodes.Name)}


class _Metering(NodeTransformer):
    """Routes loops, macros' text and `~` through the meter. The sandbox has hooks for the rest."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines

    def visit_For(self, node: nodes.For) -> nodes.Node:
        span = self._lines.span(node.lineno)
        self.generic_visit(node)
        node.iter = _filtered(node.iter, "_loop", span.start, span.end)
        return node

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Node:
        return _filtered(nodes.Const(node.data, lineno=node.lineno), "_text")

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        node.nodes = [_filtered(self.visit(child), "_sized") for child in node.nodes]
        return node


def _filtered(node: nodes.Node, name: str, *arguments: int) -> nodes.Filter:
    return nodes.Filter(node, name, [nodes.Const(value) for value in arguments], [], None, None, lineno=node.lineno)


class _Text(str):
    """The template's own text, as opposed to a value."""

    def __html__(self) -> str:
        return self


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "+", "%"))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MAX_BITS:
                raise OverflowError("a number is too large")
        elif operator == "*" and (count := next((side for side in (left, right) if isinstance(side, int)), 0)):
            _METER.get().spend((_size(left) + _size(right)) * count)
        else:
            _pay("format" if operator == "%" else operator, left, right)
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        subject = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        named = [value for key, value in kwargs.items() if not key.startswith("_")]
        _pay(getattr(function, "__name__", ""), subject, *args, *named)
        return super().call(context, function, *args, **kwargs)


def _size(value: object) -> int:
    """Roughly its length as text. Measuring costs steps too, since a list may hold another many times."""
    if isinstance(value, list | tuple | dict):
        _METER.get().spend(0, len(value))
        return sum(1 + _size(item) for item in (value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, Sized) else 0


def _pay(name: str, subject: Any = None, *arguments: Any) -> None:
    """Spend, before a call, about as much as it can produce."""
    sizes = [abs(value) if isinstance(value, int) and name in _GROWING else _size(value) for value in arguments]
    repeats = 1
    if name == "replace" and arguments:
        repeats = str(subject).count(str(arguments[0]))
    elif name in ("indent", "expandtabs") and isinstance(subject, str):
        repeats += subject.count("\n") + subject.count("\t")
    elif name == "join":
        items, separator = (arguments[0], subject) if isinstance(subject, str) and arguments else (subject, sizes)
        sizes, repeats = [_size(separator) if separator is subject else sum(sizes)], _size(items)
    elif name in ("format", "format_map") and isinstance(subject, str):
        sizes += [int(width[:12]) for width in re.findall(r"(?<=[%:.<>^=+-])\d+", subject)]
    # Reading part of a large value, as `row.get("name")` does, costs nothing.
    _METER.get().spend(sum(sizes) * repeats + (0 if name in ("get", "length", "count") else _size(subject)))


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """With no meter, the filter fails. That is also what stops Jinja from running it as it compiles."""
    skip = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def metered(*args: Any, **kwargs: Any) -> Any:
        _METER.get().spend(0)
        if name not in ("length", "count", "first", "last", "default", "d"):
            _pay(name, *args[skip:], *kwargs.values())
        return function(*args, **kwargs)

    return metered


def _loop(items: Any, start: int, end: int) -> Any:
    items = items if isinstance(items, str) else list(items)
    _METER.get().loop(items, 0, Span(start, end))
    return items


def _sized(value: Any) -> Any:
    _METER.get().spend(_size(value))
    return value


def _refuse(value: object, message: str) -> None:
    raise RenderError(message)


@pass_context
def _finalize(context: Context, value: object) -> str:
    if isinstance(value, _Text):
        return value
    if callable(value) and not isinstance(value, Undefined):
        raise TypeError("it prints a method. Write a key such as `items` in brackets, as in `order['items']`")
    if isinstance(value, Iterator):
        value = list(value)
    return _METER.get().show(str(value) if isinstance(value, Undefined) else _sized(value))


@cache
def _environment(trim_blocks: bool) -> _Sandbox:
    environment = _Sandbox(
        extensions=["jinja2.ext.loopcontrols"],
        trim_blocks=trim_blocks,
        lstrip_blocks=trim_blocks,
        finalize=_finalize,
        optimized=False,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    # The same row must give the same request, or a run could not be resumed.
    del environment.filters["random"]
    environment.globals.clear()
    environment.filters = {name: _metered(name, function) for name, function in environment.filters.items()}
    environment.filters |= {"_loop": _loop, "_sized": _sized, "_text": lambda text: _Text(_sized(text))}
    environment.filters["_refuse"] = _refuse
    return environment
