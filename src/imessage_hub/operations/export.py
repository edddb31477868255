"""The operation that writes conversations to a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.model import Chat
from imessage_hub.formats.export import JsonLines, Markdown
from imessage_hub.history import naming
from imessage_hub.history.export import Export, Format
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.parameter import About


class Exported(Struct):
    conversations: int
    messages: int
    kept: int
    """Saved earlier, and since deleted from Messages."""
    files: int
    files_missing: int


@operation(needs="owner", lane="files", command="export", runs_apart=True)
def export(
    run: Run,
    folder: Annotated[str | Path, About(is_path=True)],
    *,
    format: Literal["jsonl", "markdown", "md"] = "jsonl",
    chats: Annotated[Sequence[str], About("Only this person or group. Repeat it for more", "chat")] = (),
    attachments: Annotated[bool, About("Copy the files too")] = False,
) -> Exported:
    """Write a file for each conversation. Run it again to add what is new; nothing saved is ever dropped."""
    view = run.view
    named = {found.id: found for typed in chats for found in naming.find_chats(view, typed)}
    wanted: dict[int, list[Chat]] = {}
    for row in named.values() or view.chats(view.chat_ids()):
        wanted.setdefault(view.directory.conversation(row.id)[0], []).append(row)
    total = sum(queries.count_links(view.reader, row.id) for rows in wanted.values() for row in rows)
    run.end_snapshot()
    style: Format = JsonLines() if format == "jsonl" else Markdown()
    job = Export(run.hub.archive, run.grant, Path(folder).expanduser(), style, attachments=attachments)
    try:
        job.run(wanted.values(), lambda: run.progress(job.written, total))
    except OSError as error:
        raise BadArgument(f"Cannot write the export ({error.strerror}: {error.filename or folder}).") from None
    return Exported(job.conversations, job.written, job.kept, job.files, job.missing_files)
