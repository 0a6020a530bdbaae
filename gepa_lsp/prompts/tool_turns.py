"""The tool calls and results in a conversation, as OpenAI, Anthropic and Dotprompt log them, in OpenAI's shape."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gepa_lsp.text.plain import as_text

Turn = dict[str, Any]


def paired(history: Sequence[Any]) -> Iterator[Any]:
    """Each call gets an id, and each result its call's. Other turns stay as they are. Raises ValueError."""
    waiting: list[str] = []
    for number, turn in enumerate(it for given in history for it in split(given)):
        if isinstance(turn, Mapping) and turn.get("role") == "tool":
            if not waiting:
                raise ValueError("The conversation has a tool's result with no call before it. Add the call.")
            waiting.remove(call := turn["tool_call_id"] if turn.get("tool_call_id") in waiting else waiting[0])
            yield {**turn, "tool_call_id": call}
        elif waiting:
            break
        elif isinstance(turn, Mapping) and turn.get("tool_calls"):
            calls = [{**it, "id": it["id"] or f"call_{number}_{at}"} for at, it in enumerate(turn["tool_calls"])]
            waiting = [call["id"] for call in calls]
            yield {**turn, "tool_calls": calls}
        else:
            yield turn
    if waiting:
        raise ValueError("The conversation has a tool call with no result after it, which providers refuse. Add one.")


def split(turn: Any) -> list[Any]:
    """One turn, or a turn for each result that it holds and one for the rest. Raises ValueError."""
    if not isinstance(turn, Mapping):
        return [turn]
    content = turn.get("content")
    parts = content if isinstance(content, list) else []
    results = [found for part in parts if (found := _result(part))]
    listed = turn.get("tool_calls") or [*filter(None, [turn.get("function_call")])]
    calls = [*map(_call, listed if isinstance(listed, list) else [listed]), *map(_call, filter(_is_a_call, parts))]
    rest = [part for part in parts if not _result(part) and not _is_a_call(part)] if parts else content
    if calls:
        return [{"role": "assistant", "content": rest or "", "tool_calls": calls}]
    if results:
        return [*results, *[{"role": "user", "content": rest}] * bool(rest)]
    if turn.get("role") in ("tool", "function"):
        return [_result_turn(turn.get("tool_call_id"), content)]
    return [turn]


def _is_a_call(part: Any) -> bool:
    return isinstance(part, Mapping) and (part.get("type") == "tool_use" or "toolRequest" in part)


def _call(given: Any) -> Turn:
    inner = given.get("function") or given.get("toolRequest") or given if isinstance(given, Mapping) else None
    if not isinstance(inner, Mapping) or not isinstance(inner.get("name"), str):
        raise ValueError("A tool call in the conversation has no `name`. Add it.")
    arguments: Any = next((inner[key] for key in ("arguments", "input", "args") if inner.get(key) is not None), {})
    spelled = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    name = given.get("id") or inner.get("ref")
    return {"id": name and str(name), "type": "function", "function": {"name": inner["name"], "arguments": spelled}}


def _result(part: Any) -> Turn | None:
    match part:
        case {"type": "tool_result"}:
            return _result_turn(part.get("tool_use_id"), part.get("content"))
        case {"toolResponse": {} as response}:
            return _result_turn(response.get("ref"), response.get("output"))
    return None


def _result_turn(call: Any, content: Any) -> Turn:
    if isinstance(content, list) and content and all(isinstance(it, Mapping) and "text" in it for it in content):
        content = "\n".join(as_text(part["text"]) for part in content)
    return {"role": "tool", "tool_call_id": call and str(call), "content": "" if content is None else as_text(content)}
