"""The two file formats of an export."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from urllib.parse import quote, unquote

import msgspec

from imessage_hub.core import clock
from imessage_hub.core.model import Chat, Message
from imessage_hub.formats import shapes, transcript
from imessage_hub.history.export import Line


class _Saved(msgspec.Struct):
    guid: str
    timestamp_utc: str


class JsonLines:
    suffix = ".jsonl"
    _read = msgspec.json.Decoder(_Saved).decode

    def line(self, message: Message, files: dict[str, str]) -> Line:
        item = shapes.message_json(message)
        item["timestamp_utc"] = stamp = clock.utc_iso(message.date) or ""
        for file in item["attachments"]:
            file["exported_path"] = files.get(file["guid"])
        return stamp, msgspec.json.encode(item) + b"\n"

    def recognise(self, line: bytes) -> tuple[str, str] | None:
        try:
            saved = self._read(line) if line.strip() else None
        except msgspec.DecodeError as error:
            raise ValueError from error
        return (saved.timestamp_utc, saved.guid) if saved else None

    def as_deleted(self, line: bytes) -> bytes:
        return msgspec.json.encode(msgspec.json.decode(line) | {"deleted_from_messages": True}) + b"\n"

    def document(self, chat: Chat, lines: Iterable[Line]) -> Iterable[bytes]:
        return (line for _, line in lines)


class Markdown:
    """One list item for each message, ending in a comment by which a later run knows it."""

    suffix = ".md"
    _MARK = re.compile(rb"<!-- (\S*) (\S+) -->\s*$")
    _DELETED = b" *(since deleted)*"

    def line(self, message: Message, files: dict[str, str]) -> Line:
        stamp = clock.utc_iso(message.date) or ""
        said = _inert(transcript.content(message))
        links = "".join(f" [file]({quote(path)})" for path in files.values())
        time = (clock.local_iso(message.date) or "")[11:16]
        return (
            stamp,
            f"- {time} **{_inert(transcript.speaker(message))}** \\#{message.id}: {said}{links}"
            f" <!-- {stamp} {quote(message.guid, '')} -->\n".encode(),
        )

    def recognise(self, line: bytes) -> tuple[str, str] | None:
        if mark := self._MARK.search(line[-400:]):
            return mark[1].decode(), unquote(mark[2].decode())
        if line.strip() and not line.startswith(b"#"):
            raise ValueError
        return None

    def as_deleted(self, line: bytes) -> bytes:
        said, opening, mark = line.rpartition(b" <!-- ")
        return said.removesuffix(self._DELETED) + self._DELETED + opening + mark

    def document(self, chat: Chat, lines: Iterable[Line]) -> Iterator[bytes]:
        yield f"# {_inert(transcript.chat_heading(chat))}\n".encode()
        day, minute = "", None
        for stamp, line in lines:
            if stamp[:16] != minute:
                minute, earlier = stamp[:16], day
                day = str(datetime.fromisoformat(stamp).astimezone().date()) if stamp else "Undated"
                if day != earlier:
                    yield f"\n## {day}\n\n".encode()
            yield line


_MARKUP = re.compile(r"[\\`*_~\[\]<>&!$|]")


def _inert(text: str) -> str:
    """A stranger's words must not become a link, an image or HTML."""
    return _MARKUP.sub(lambda found: {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(found[0]) or "\\" + found[0], text)
