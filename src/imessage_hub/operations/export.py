"""The operation that writes conversations to a folder. As a program, it writes a share of them."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from imessage_hub.core import clock
from imessage_hub.core.dates import parse_period
from imessage_hub.core.errors import BadArgument, HubError
from imessage_hub.core.settings import Settings
from imessage_hub.formats.export import style_named
from imessage_hub.history import naming
from imessage_hub.history.exporting.job import Export, Exported, Share
from imessage_hub.macos.system import own_program
from imessage_hub.operations.common import End, Start
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.parameter import About


@operation(needs="owner", lane="files", command="export", runs_apart=True)
def export(
    run: Run,
    folder: Annotated[str | Path, About(is_path=True)],
    *,
    format: Literal["jsonl", "html", "markdown", "md"] = "jsonl",
    chats: Annotated[Sequence[str], About("Only this person or group. Repeat it for more", "chat")] = (),
    start: Start = None,
    end: End = None,
    attachments: Annotated[bool, About("Copy the files too. HTML does by default")] = False,
    text_only: Annotated[bool, About("Copy no files")] = False,
) -> Exported:
    """Write each conversation to a file, or to pages that look like Messages. Run it again to add what is new; nothing
    saved is ever dropped."""
    only = [found for typed in chats for found in naming.find_chats(run.view, typed)] or None
    first, last = parse_period(start, end)
    run.end_snapshot()
    whole = Share(str(Path(folder).expanduser()), format, (attachments or format == "html") and not text_only)
    job = Export(run.hub.archive, run.hub.mac, style_named(format), whole, own_program(__name__))
    with _writing(whole):
        return job.run(only, (first or 0, clock.FOREVER if last is None else last), run.progress)


@contextmanager
def _writing(share: Share) -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)  # a batch of messages holds no cycles, and looking for them takes a tenth of the time
    try:
        yield
    except OSError as error:
        raise BadArgument(f"Cannot write the export ({error.strerror}: {error.filename or share.folder}).") from None
    finally:
        gc.set_threshold(*thresholds)


def _write_share(progress_descriptor: int) -> None:
    from imessage_hub.hub import Hub

    def tell(count: int) -> None:
        os.write(progress_descriptor, b"%d " % count)

    settings, _, asked = sys.stdin.buffer.read().partition(b"\n")
    hub, share = Hub(Settings.decoded(settings)), msgspec.msgpack.decode(asked, type=Share)
    try:
        with _writing(share):
            share.write(hub.archive, hub.mac, style_named(share.format), tell)
    except HubError as error:
        share.problem = error.message
    sys.stdout.buffer.write(msgspec.msgpack.encode(share))


if __name__ == "__main__":
    _write_share(int(sys.argv[1]))
