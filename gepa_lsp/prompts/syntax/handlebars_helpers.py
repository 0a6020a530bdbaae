"""Dotprompt's helpers, and those (starting with `$`) that `handlebars.py` writes into a template."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dotpromptz_handlebars import HelperOptions

from gepa_lsp.prompts import output
from gepa_lsp.prompts.output import RenderError, RenderMeter
from gepa_lsp.text.plain import as_text
from gepa_lsp.text.spans import Span

# With how many arguments each is called.
INLINE = {"json": 1, "role": 1, "section": 1, "media": 0, "lookup": 2, "log": None}
BLOCKS = {"if": 1, "unless": 1, "each": 1, "with": 1, "ifEquals": 2, "unlessEquals": 2}


@dataclass(slots=True)
class Site:
    """A place in the template that a helper is told about by its index."""

    span: Span
    # How much template text is repeated there.
    size: int = 0
    # Why rendering cannot pass it.
    refusal: str = ""


def helpers(sites: Sequence[Site], values: Mapping[str, Any], meter: RenderMeter) -> dict[str, Callable[..., Any]]:
    def each(args: list[Any], _: HelperOptions) -> Any:
        site = sites[args[0]]
        meter.loop(args[1], site.size, site.span)
        return args[1]

    def section(args: list[Any], options: HelperOptions) -> Any:
        """What a Mustache section repeats for."""
        site, value, context = args
        items = value if isinstance(value, list) else [context] if value is True else [value] if value else []
        return each([site, items], options)

    def partial(args: list[Any], _: HelperOptions) -> Any:
        meter.spend(sites[args[0]].size, steps=10)
        return args[1]

    def refuse(args: list[Any], _: HelperOptions) -> Any:
        raise RenderError(sites[args[0]].refusal, sites[args[0]].span)

    def history(args: list[Any], _: HelperOptions) -> str:
        turns = values.get("history") or []
        marked = output.history_mark(turns) if isinstance(turns, list) else meter.show(turns)
        meter.spend(len(marked))
        return marked

    return {
        "$show": lambda args, _: meter.show(args[0]),
        "$each": each,
        "$section": section,
        "$partial": partial,
        "$refuse": refuse,
        "$length": lambda args, _: _length(args[0]),
        "$first": lambda args, _: next((value for value in args if value is not None), None),
        "history": history,
        "role": lambda args, _: output.role_mark(as_text(args[0]) or '""'),
        "media": lambda _, options: _media(options.hash, meter),
        "json": lambda args, options: _json(args[0], options.hash.get("indent"), meter),
        "section": lambda *_: "",
        "log": lambda *_: "",
        "ifEquals": lambda args, options: options.fn() if _same(*args) else options.inverse(),
        "unlessEquals": lambda args, options: options.inverse() if _same(*args) else options.fn(),
    }


def _length(value: Any) -> Any:
    return value.get("length") if isinstance(value, dict) else len(value) if isinstance(value, list | str) else None


def _same(left: object, right: object) -> bool:
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def _media(named: Mapping[str, Any], meter: RenderMeter) -> str:
    url = as_text(named.get("url") or "")
    meter.spend(len(url))
    return output.media_mark(url, as_text(named.get("contentType") or "")) if url else ""


def _json(value: object, indent: object, meter: RenderMeter) -> str:
    # JavaScript indents by ten at most.
    width = min(int(str(indent)[:3]), 10) if str(indent).isdecimal() else 0
    text = json.dumps(
        value, ensure_ascii=False, default=str, indent=width or None, separators=None if width else (",", ":")
    )
    meter.spend(len(text))
    return text
