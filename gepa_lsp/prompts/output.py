"""From a template's output to chat messages.

Templates signal the start of a message with a mark that no value can know, so values stay text.
"""

import json
import mimetypes
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

from gepa_lsp.prompts.tool_turns import paired
from gepa_lsp.text.limits import MAX_RENDER_STEPS, MAX_RENDERED_CHARACTERS
from gepa_lsp.text.plain import as_text, excerpt
from gepa_lsp.text.spans import Span

# An OpenAI chat message. Its content is a string, or a list of parts if it holds media.
RenderedMessage = dict[str, Any]

ROLES = {"system": "system", "developer": "developer", "user": "user", "model": "assistant", "assistant": "assistant"}
# Digits, so that a filter such as `upper` leaves them whole.
_MARK = f"\0{secrets.randbits(96)}\0"
_EDGE = f"\0{secrets.randbits(96)}\0"
_UNSENT = f"{_MARK}unsent:{_MARK}"


class RenderError(Exception):
    """This row cannot be rendered. `span` is in the template, if the place is known."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.span = span


class RenderMeter:
    """Stops one rendering once it runs away."""

    def __init__(self) -> None:
        self._steps = 0
        self._characters = 0

    def spend(self, characters: int, steps: int = 1) -> None:
        self._steps += steps
        self._characters += max(characters, 0)
        if self._steps > MAX_RENDER_STEPS:
            raise RenderError(f"Rendering passes the limit of {MAX_RENDER_STEPS:,} steps. Check the loops.")
        if self._characters > MAX_RENDERED_CHARACTERS:
            limit = f"the limit of {MAX_RENDERED_CHARACTERS:,} characters"
            raise RenderError(f"Rendering passes {limit}. Check the loops and the size of the row.")

    def loop(self, items: Any, size: int, span: Span | None) -> None:
        """Pay for repeating `size` characters of template once for each of `items`."""
        if isinstance(items, str) and items:
            raise RenderError(
                f"This loop needs a list, but the row gives the text `{excerpt(items, 40)}`. "
                "Make it a JSON list; for a CSV cell, also declare it an array in the input schema.",
                span,
            )
        count = len(items) if isinstance(items, list | tuple | dict) else 0
        self.spend(count * size, count + 1)

    def show(self, value: object) -> str:
        """A value as the model should see it, shielded from the trimming of messages."""
        text = "" if value is None else as_text(value)
        self.spend(len(text))
        return f"{_EDGE}{text}{_EDGE}" if text[:1].isspace() or text[-1:].isspace() else text


def role_mark(role: str) -> str:
    """Starts a message. With an empty role, what follows is not sent."""
    return f"{_MARK}role:{role}{_MARK}" if role else _UNSENT


def media_mark(url: str, content_type: str) -> str:
    return f"{_MARK}media:{json.dumps(_media_part(url, content_type))}{_MARK}"


def history_mark(history: list[Any]) -> str:
    """Earlier turns, in OpenAI's shape or Dotprompt's. What follows them is the model's turn."""
    try:
        marks = [mark for turn in paired(history) for mark in _turn(turn)]
    except ValueError as error:
        raise RenderError(str(error)) from None
    return "".join([*marks, role_mark("assistant")])


def messages(output: str, first_role: str) -> list[RenderedMessage]:
    """Messages are trimmed, and those with nothing in them are left out."""
    turns: list[tuple[str, list[dict[str, Any]]]] = [(first_role, [])]
    extras: dict[int, dict[str, Any]] = {}
    for index, piece in enumerate(output.split(_MARK)):
        kind, _, payload = piece.partition(":")
        if index % 2 == 0:
            text = piece.strip().replace(_EDGE, "")
            turns[-1][1].extend([{"type": "text", "text": text}] if text else [])
        elif kind == "media":
            turns[-1][1].append(json.loads(payload))
        elif kind == "tool":
            extras[len(turns) - 1] = json.loads(payload)
        else:
            turns.append(("" if kind == "unsent" else _known(payload), []))
    return [
        {"role": role, "content": _content(parts), **extras.get(at, {})}
        for at, (role, parts) in enumerate(turns)
        if role and (parts or at in extras)
    ]


def said(message: Mapping[str, Any]) -> str:
    """A message as text to read."""
    calls = [as_text(call["function"]) for call in message.get("tool_calls", ())]
    return "\n".join(filter(None, [as_text(message["content"]), *calls]))


def _content(parts: list[dict[str, Any]]) -> Any:
    return parts[0]["text"] if [part["type"] for part in parts] == ["text"] else parts or ""


def _known(role: object) -> str:
    if known := ROLES.get(as_text(role).lower()):
        return known
    raise RenderError(f"`{excerpt(as_text(role), 40)}` is not a role that can be sent. Use system, user or assistant.")


def _turn(turn: Any) -> Iterator[str]:
    match turn:
        case {"role": "tool", "tool_call_id": call}:
            yield from (
                *_turn({"role": "user", "content": turn["content"]}),
                _tool_mark(role="tool", tool_call_id=call),
            )
        case {"tool_calls": [_, *_] as calls}:
            yield from (*_turn({"role": "assistant", "content": turn["content"]}), _tool_mark(tool_calls=calls))
        case {"role": role, "content": str(text)}:
            yield f"{role_mark(_known(role))}{_EDGE}{text}{_EDGE}"
        case {"role": _, "content": None}:
            return
        case {"role": role, "content": list(parts)}:
            yield role_mark(_known(role))
            yield from map(_history_part, parts)
        case _:
            raise RenderError('Each item of `history` must be a message, as in {"role": "user", "content": "Hi"}.')


def _tool_mark(**fields: Any) -> str:
    return f"{_MARK}tool:{json.dumps(fields)}{_MARK}"


def _history_part(part: Any) -> str:
    match part:
        case {"text": str(text)}:
            return f"{_EDGE}{text}{_EDGE}"
        case {"media": {"url": str(url)} as media} | {"image_url": {"url": str(url)} as media}:
            return media_mark(url, as_text(media.get("contentType", "")))
    raise RenderError(f"`history` holds `{excerpt(as_text(part), 60)}`. Only text and media can be sent.")


def _media_part(url: str, content_type: str) -> dict[str, Any]:
    content_type = content_type or mimetypes.MimeTypes().guess_type(url)[0] or "image/"
    if content_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    if not url.startswith("data:"):
        return {"type": "file", "file": {"file_id": url, "format": content_type}}
    if content_type.startswith("audio/"):
        kind = content_type.removeprefix("audio/").removeprefix("x-").replace("mpeg", "mp3")
        return {"type": "input_audio", "input_audio": {"data": url.partition(",")[2], "format": kind}}
    return {"type": "file", "file": {"file_data": url}}
