"""Chat logs as rows: the last assistant turn is the reference, and the turns before it are the conversation."""

from collections.abc import Mapping
from typing import Any

from gepa_lsp.project.formats.table import Table
from gepa_lsp.prompts import tool_turns
from gepa_lsp.text.paths import unpacked
from gepa_lsp.text.plain import as_text

HISTORY = "history"
# The columns that logs and trace exports keep their messages in.
SOURCES = ("messages", "conversations", "conversation", "input", "inputs")
_ROLES = {"human": "user", "ai": "assistant", "gpt": "assistant", "model": "assistant", "developer": "system"}
_CONTENT, _CALLS = ("content", "parts", "value"), ("tool_calls", "function_call")
_KEPT = ("role", "tool_calls", "tool_call_id")
_ROWS_TRIED = 20

Turn = dict[str, Any]


def log_column(table: Table) -> str | None:
    columns = (column for name in SOURCES for column in table.matching(name))
    rows = table.records[:_ROWS_TRIED]
    return next((column for column in columns if any(_turns(row.cells.get(column)) for row in rows)), None)


def as_rows(table: Table, source: str, variable: str | None, expected: str) -> Table:
    """The last user turn feeds `variable` if there is one. A reference of the row's own comes before the log's."""
    records, faults = [], []
    for record in table.records:
        cell = record.cells.get(source)
        # An export may mix plain inputs with lists of messages.
        turns = _turns(cell) or ([{"role": "user", "content": cell}] if isinstance(cell, str) and cell else [])
        turns = [
            turn
            for turn in turns
            if turn["role"] != "system" and (turn["content"] or turn["role"] == "tool" or "tool_calls" in turn)
        ]
        last = turns.pop() if turns and turns[-1]["role"] == "assistant" else None
        cells = {**record.cells, HISTORY: turns}
        if reference := reply_in(cells[expected]) if expected in cells else last and _reply(last):
            cells[expected] = reference
        if fault := _fault(turns, variable):
            faults.append((record.line, f"This row is left out, because {fault}."))
        elif variable:
            records.append(record._replace(cells={**cells, HISTORY: turns[:-1], variable: turns[-1]["content"]}))
        else:
            records.append(record._replace(cells=cells))
    rows = table.with_records(records)
    for line, message in faults:
        rows.findings.add(line, "chat", message, "warning")
    return rows


def reply_in(cell: Any) -> Any:
    """The text of a logged reply, if that is what the cell holds, and else the cell."""
    match unpacked(cell):
        case {"choices": [{"message": message}, *_]} | {"messages": [*_, message]} | [*_, message] | message:
            turn = _turn(message)
    reply = _reply(turn[0]) if turn and turn[0]["role"] == "assistant" else None
    return reply if isinstance(reply, str) or (turn and "tool_calls" in turn[0]) else cell


def _reply(turn: Turn) -> Any:
    """Its tool calls if it makes any, and else its content."""
    functions = [call["function"] for call in turn.get("tool_calls", ())]
    calls = [{"name": it["name"], "arguments": unpacked(it["arguments"])} for it in functions]
    return calls if calls[1:] else calls[0] if calls else turn["content"]


def _fault(turns: list[Turn], variable: str | None) -> str | None:
    if not turns or turns[-1]["role"] not in ("user", "tool"):
        return "it has no user turn for the model to answer"
    if variable and turns[-1]["role"] == "tool":
        return f"it ends with a tool's result, and `{variable}` takes only a user's turn"
    if variable and not isinstance(turns[-1]["content"], str):
        return f"its last user turn holds media, and `{variable}` takes only text"
    return None


def _turns(cell: Any) -> list[Turn]:
    listed = unpacked(cell)
    listed = listed.get("messages") if isinstance(listed, Mapping) else listed
    turns = [*map(_turn, listed)] if isinstance(listed, list) else []
    return [turn for its in turns for turn in its] if all(turns) else []


def _turn(message: Any) -> list[Turn]:
    """In OpenAI's shape, with nothing else that the log kept. A message with several tools' results is several."""
    match message:
        case (
            {"role": str(role)} | {"from": str(role), "value": _} | {"type": "human" | "ai" | "system" | "tool" as role}
        ):
            role = _ROLES.get(role.lower(), role.lower())
        case _:
            return []
    if not message.keys() & {*_CONTENT, *_CALLS}:
        return []
    content = next((message[key] for key in _CONTENT if message.get(key) is not None), "")
    try:
        turns = tool_turns.split({**message, "role": role, "content": content})
    except ValueError:
        return []
    return [
        {key: it[key] for key in _KEPT if key in it and it[key] not in ([], None)}
        | {"content": _content(it["content"])}
        for it in turns
    ]


def _content(content: Any) -> Any:
    if isinstance(content, list) and all(isinstance(part, Mapping) and "text" in part for part in content):
        return "\n".join(as_text(part["text"]) for part in content)
    return [*map(_part, content)] if isinstance(content, list) else as_text(content)


def _part(part: Any) -> Any:
    """Without what the log kept beside its text or its address."""
    match part:
        case {"text": str(text)}:
            return {"type": "text", "text": text}
        case {"image_url": {"url": str(url)}}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"media": {"url": str(url)} as media}:
            return {"media": {"url": url, "contentType": media.get("contentType", "")}}
    return part
