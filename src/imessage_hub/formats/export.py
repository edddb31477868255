"""The formats of an export. JSON lines are here, and the two for people have modules of their own."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from operator import itemgetter

import msgspec

from imessage_hub.core import clock
from imessage_hub.core.model import Chat, Message
from imessage_hub.formats import shapes
from imessage_hub.history.exporting.style import Copy, Line, Style


class _Saved(msgspec.Struct):
    guid: str
    timestamp_utc: str


class _Sender(msgspec.Struct):
    sender: str
    handle: str


class JsonLines:
    suffix = ".jsonl"
    _read = msgspec.json.Decoder(_Saved).decode

    def __init__(self) -> None:
        self._days: clock.Days = {}

    def line(self, message: Message, copies: Mapping[str, Copy]) -> Line:
        item = shapes.message_json(message, None, self._days)
        item["timestamp_utc"] = stamp = clock.utc_iso(message.date) or ""
        for file in item["attachments"]:
            copy = copies.get(file["guid"])
            file["exported_path"] = copy and copy.original
            file.update({"exported_film": copy.film} if copy and copy.film else {})
        return stamp, msgspec.json.encode(item) + b"\n"

    def recognise(self, line: bytes) -> tuple[str, str] | None:
        saved = self._read(line) if line.strip() else None  # msgspec's errors are ValueErrors
        return (saved.timestamp_utc, saved.guid) if saved else None

    def as_deleted(self, line: bytes) -> bytes:
        return msgspec.json.encode(msgspec.json.decode(line) | {"deleted_from_messages": True}) + b"\n"

    def merged(self, saved: bytes, current: bytes) -> bytes:
        old, new = msgspec.json.decode(saved), msgspec.json.decode(current)
        if card := old.get("link_preview"):
            new["link_preview"] = card | {key: value for key, value in (new["link_preview"] or {}).items() if value}
        guids = {file["guid"] for file in new["attachments"]}
        new["attachments"] += [file for file in old.get("attachments", ()) if file.get("guid") not in guids]
        return msgspec.json.encode(new) + b"\n"

    def names_in(self, line: bytes) -> Mapping[str, str]:
        with suppress(msgspec.DecodeError):
            found = msgspec.json.decode(line, type=_Sender)
            return {found.handle: found.sender} if found.handle not in ("", found.sender) else {}
        return {}

    def heading(self, chat: Chat) -> bytes:
        return b""

    def body(self, lines: Iterable[Line]) -> Iterable[bytes]:
        return map(itemgetter(1), lines)


def style_named(name: str) -> Style:
    if name == "jsonl":
        return JsonLines()
    from imessage_hub.formats.html import Html
    from imessage_hub.formats.markdown import Markdown

    return Html() if name == "html" else Markdown()
