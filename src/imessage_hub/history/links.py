"""Messages can store one send as two rows, its text and then its link preview. They read as one."""

import re
from collections.abc import Iterator
from itertools import takewhile

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.model import Message
from imessage_hub.history.archive import View

_URL = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)
_LONGEST_RUN = 8
_SPLIT_WITHIN = clock.MINUTE


def first_url(text: str | None) -> str | None:
    found = _URL.search(text) if text and "://" in text else None
    return found[0] if found else None


def previews_of(view: View, root: Message) -> list[Message]:
    """The preview rows that follow this text directly and bring no link of their own."""
    if not first_url(root.text):
        return []
    return list(takewhile(lambda row: _belongs(row, root), _same_sender(view, root, newest_first=False)))


def root_of(view: View, preview: Message) -> Message | None:
    """The text that this row was split from, if it was."""
    run = [preview]
    root = None
    for row in _same_sender(view, preview, newest_first=True) if preview.is_preview else ():
        if first_url(row.text) and all(_belongs(later, row) for later in run):
            root = row
        if not row.is_preview:
            break
        run.append(row)
    return root


def _belongs(row: Message, root: Message) -> bool:
    if not row.is_preview:
        return False
    urls = [first_url(row.text), *((row.link.original_url, row.link.url) if row.link else ())]
    own = {_plain(url) for url in urls if url}
    # A link sent alone is a preview row too; the same link sent again is another message.
    is_same_send = not root.is_preview and row.date - root.date < _SPLIT_WITHIN
    return not own or (is_same_send and not own.isdisjoint(map(_plain, _URL.findall(root.text or ""))))


def _plain(url: str) -> str:
    return url.lower().partition("://")[2].rstrip("/.,;:!?)]'’”…")


def _same_sender(view: View, start: Message, *, newest_first: bool) -> Iterator[Message]:
    chats = (start.chat.id,)
    after, before = (queries.BEGINNING, start.position) if newest_first else (start.position, queries.END)
    for _, message_id in queries.positions(
        view.reader, chats, _LONGEST_RUN, after=after, before=before, newest_first=newest_first
    ):
        row = next(iter(view.load([message_id], chats)), None)
        if row is None or row.sender_key != start.sender_key:
            return
        yield row
