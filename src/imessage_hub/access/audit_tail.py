"""Reading the end of the audit log."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from imessage_hub.core.grant import OWNER

PAGE_VIEW = "console"
"""What the log calls a reading that only fills a page of the console."""

_BLOCK = 1 << 19
_MOST_BLOCKS = 40
# The console's own reads can fill the log, so this pattern skips them before any JSON is decoded.
_OWN = f"{PAGE_VIEW}|token_list|(?:imessage_)?doctor"
_ACTION = re.compile(f',"tool":"(?:(?<!"{OWNER.client}","tool":")|(?!(?:{_OWN})"))'.encode())


class Entry(Struct):
    timestamp: datetime
    client_id: str
    tool: str
    status: str = "success"
    target: str = ""
    error_message: str = ""
    dry_run: bool = False


def latest(path: Path) -> Iterator[Entry]:
    """The actions in the last 20 MiB, newest first. A damaged line is left out."""
    for block in islice(_blocks(path), _MOST_BLOCKS):
        for found in reversed(list(_ACTION.finditer(block))):
            start, end = block.rfind(b"\n", 0, found.start()) + 1, block.find(b"\n", found.end())
            with suppress(msgspec.DecodeError, UnicodeError):
                yield msgspec.json.decode(block[start:end], type=Entry)


def _blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, from the end of the log and then of the one that it was rotated to."""
    for one in (path, path.with_name(f"{path.name}.1")):
        with suppress(FileNotFoundError), one.open("rb") as file:
            end = file.seek(0, os.SEEK_END)
            while end > 0:
                start = file.seek(max(0, end - _BLOCK))
                block = file.read(end - start)
                # The first line may be cut, so it is read again with the next block.
                cut = block.find(b"\n", 0, -1) + 1 if start else 0
                yield block[cut:]
                end = start + cut
