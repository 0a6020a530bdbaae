"""A row's images, for the judge and the reflection model: a short marker in the text, and the image beside it."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence

from gepa_lsp.models.base import Message

_DATA = re.compile(r"data:([\w/.+-]+);base64,[A-Za-z0-9+/=]+")
_MOST_IMAGES = 8


def masked(text: str) -> str:
    return _DATA.sub(lambda found: f"[{found[1]} {hashlib.sha256(found[0].encode()).hexdigest()[:8]}]", text)


def masked_messages(messages: Iterable[Message]) -> list[Message]:
    return [{**message, "content": masked(message["content"])} for message in messages]


def images_in(messages: Iterable[Message]) -> dict[str, str]:
    """The address of each image in a task model's request, by what stands for it in a masked text."""
    parts = (part for message in messages if isinstance(message["content"], list) for part in message["content"])
    return {masked(url := part["image_url"]["url"]): url for part in parts if part["type"] == "image_url"}


def illustrated(messages: Sequence[Message], images: Mapping[str, str]) -> list[Message]:
    """With the last message followed by each of `images` that it mentions."""
    *earlier, last = messages
    text = last["content"]
    parts: list[Mapping[str, object]] = [{"type": "text", "text": text}]
    for marker in sorted((marker for marker in images if marker in text), key=text.index)[:_MOST_IMAGES]:
        parts += [{"type": "text", "text": marker}, {"type": "image_url", "image_url": {"url": images[marker]}}]
    return [*earlier, {**last, "content": parts} if parts[1:] else last]
