"""Plays Messages.app: turns an accepted order into rows, one commit at a time."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from imessage_hub.core import clock
from imessage_hub.simulator.behaviour import Behaviour
from imessage_hub.simulator.store import OWNER_ADDRESS, Row, Store

_UNROUTABLE, _TRANSFER_FAILED = 22, 25


def in_background(home: Path, work: Callable[[Store], object]) -> None:
    """Messages is its own process: it goes on after the script has returned, and holds none of its locks.

    No SQLite connection may be open across the fork.
    """
    if os.fork():
        return
    try:
        os.setsid()
        os.closerange(0, 1024)
        for _ in range(3):
            os.open(os.devnull, os.O_RDWR)
        with closing(Store(home)) as store:
            work(store)
    finally:
        os._exit(0)


def deliver(
    store: Store,
    behaviour: Behaviour,
    chat_of: Callable[[Store], int],
    text: str,
    files: Sequence[str],
    reply_to: Row | None = None,
) -> None:
    fault = behaviour.fault
    time.sleep(behaviour.row_delay)
    if fault == "no_row":
        return
    chat = chat_of(store)
    thread = None if fault == "wrong_thread" else reply_to
    unsent: dict[str, Any] = {"is_sent": 0, "is_delivered": 0, "link": False, "reply_to": thread}
    if fault == "ghost_row":
        store.add(chat, None, service="SMS", **unsent)
        return
    errors: dict[Row, int] = {}
    if text:
        with store.together():
            errors = {store.add(chat, text, **unsent): 0 for _ in range(2 if fault == "twin" else 1)}
    for path in map(Path, files):
        # The sandbox lets Messages read only its own folder.
        readable = path.is_relative_to(store.home / "Library/Messages") and fault != "file_fails"
        row = store.add(chat, None, files={path.name: path.read_bytes() if readable else None}, **unsent)
        if fault == "keeps_staged_file":
            store.db.execute("UPDATE attachment SET filename = ? WHERE guid = ?", (str(path), f"at_0_{row.guid}"))
        errors[row] = 0 if readable else _TRANSFER_FAILED

    members = store.members(chat)
    is_imessage = store.value("SELECT service_name FROM chat WHERE ROWID = ?", chat) == "iMessage"
    unroutable = fault == "error" or (is_imessage and members[0] in behaviour.not_on_imessage)
    errors = dict.fromkeys(errors, _UNROUTABLE) if unroutable else errors
    time.sleep(behaviour.link_delay)
    with store.together():
        for row in errors:
            store.link(row)
    time.sleep(behaviour.outcome_delay)
    with store.together():
        for row, error in errors.items():
            store.update(row, error=error, is_sent=not error)
    time.sleep(behaviour.delivery_delay)
    for row, error in errors.items():
        if not error and is_imessage and len(members) == 1:
            store.update(row, is_delivered=1, date_delivered=clock.now())
    if members == [OWNER_ADDRESS] and text and not unroutable:
        store.add(chat, text, OWNER_ADDRESS, reply_to=reply_to)  # a note to oneself comes back in
