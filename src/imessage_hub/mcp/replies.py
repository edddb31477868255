"""A tool's answer as blocks, for the two results that can be too large by themselves: a long text and a file."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from imessage_hub.history.content import Rendition
from imessage_hub.mcp import notes, size
from imessage_hub.mcp.documents import document, to_json
from imessage_hub.operations.attachments import Opened
from imessage_hub.operations.renderers import Arguments
from imessage_hub.operations.written import Written

SHOWN_PICTURES = ("image/jpeg", "image/png", "image/gif", "image/webp")


class Reply(Struct):
    blocks: list[str]
    media: Rendition | None = None
    is_error: bool = False
    queued: list[Written] = []
    """The writes in it that wait for the owner."""
    again: "Callable[[], Reply] | None" = None
    """Builds the reply again, once the statuses in `queued` have been brought up to date."""


def _blocks(payload: dict[str, Any], said: list[str]) -> list[str]:
    return [to_json(payload), " ".join(said)] if said else [to_json(payload)]


def text_reply(about: dict[str, Any], text: str, start: int, said: list[str], said_at_end: list[str]) -> Reply:
    """As much of the text as fits, from a character on. The base64 in `about` does not count."""
    length = 3 * size.MOST_TOKENS
    while True:
        end = start + length
        page = about | {"text": text[start:end], "has_more": about.get("has_more") or end < len(text)}
        now = said + ([f"The text goes on. Repeat the call with text_from={end}."] if end < len(text) else said_at_end)
        if (excess := size.excess(_blocks(page | {"base64": None}, now))) <= 1 or length <= 1:
            return Reply(_blocks(page, now))
        length = max(1, int(min(length, len(text) - start) * 0.9 / excess))


def attachment_reply(opened: Opened, arguments: Arguments, said: list[str], *, is_program: bool) -> Reply:
    """Bytes are never cut. A program that asks for them gets them as base64, however many they are."""
    content, by_path = opened.content, arguments["message_id"] is None
    payload: Any = document("attachment", opened, arguments)
    is_shown = content and (content.mime_type in SHOWN_PICTURES or (opened.file.is_audio and arguments["audio"]))
    is_block = bool(is_shown) and not (by_path and arguments["original"])
    if is_block and not by_path:
        payload["base64"] = None
    elif content and not is_program and size.excess([to_json(payload), " " * 500]) > 1:
        payload["base64"], is_block = None, True
        said = [*said, "Its bytes are too many for text, and follow as a block."]
    own = list(notes.notes_on(opened, arguments))
    if text := payload.get("text"):
        reply = text_reply(payload, text, arguments["text_from"] or 0, said, own)
    else:
        reply = Reply(_blocks(payload, [*said, *own]))
    reply.media = content if is_block else None
    return reply
