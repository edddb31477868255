"""`imessage export`, and its two file formats."""

import re
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, unquote

import msgspec
from cyclopts import Parameter

from imessage_hub.apple import queries
from imessage_hub.cli.context import Json, hub, print_json
from imessage_hub.core import clock
from imessage_hub.core.grant import CLI
from imessage_hub.core.model import Chat, Message
from imessage_hub.core.text import counted
from imessage_hub.history import naming
from imessage_hub.history.export import Export, Format, Line
from imessage_hub.tools import shapes, transcript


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


def export(
    folder: Path,
    /,
    *,
    format: Literal["jsonl", "markdown", "md"] = "jsonl",
    chat: Annotated[list[str] | None, Parameter(help="Only this person or group. Repeat it for more.")] = None,
    attachments: Annotated[bool, Parameter(help="Copy the files too.")] = False,
    json: Json = False,
) -> None:
    """Write a file for each conversation. Run it again to add what is new; nothing saved is ever dropped."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with hub().archive.reading(CLI) as view:
        named = {found.id: found for typed in chat or () for found in naming.find_chats(view, typed)}
        chats = list(named.values()) or view.chats(view.chat_ids())
        rows = {found.id: queries.count_links(view.reader, found.id) for found in chats}
    style: Format = JsonLines() if format == "jsonl" else Markdown()
    job = Export(hub().archive, CLI, folder.expanduser().absolute(), style, attachments=attachments)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        hub().audit.action(CLI, "export"),
        Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar,
    ):
        task = bar.add_task("Exporting", total=sum(rows.values()))
        job.run(chats, lambda count: bar.advance(task, count))
    if json:
        print_json(
            {
                "conversations": job.conversations,
                "messages": job.written,
                "kept": job.kept,
                "files": job.files,
                "files_missing": job.missing_files,
            }
        )
        return
    notes = [f"Kept {counted(job.kept, 'message')} that Messages has since deleted."] * bool(job.kept)
    notes += [f"Copied {counted(job.files, 'new file')}; {job.missing_files} not on this Mac."] * attachments
    print(
        f"Exported {counted(job.written, 'message')} in {counted(job.conversations, 'conversation')} to {folder}.",
        *notes,
    )
