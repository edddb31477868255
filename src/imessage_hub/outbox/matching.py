"""Finding the rows that a request became. Nothing counts as sent until this has found it."""

import sqlite3
from collections.abc import Sequence
from itertools import pairwise

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.model import Attachment, Message
from imessage_hub.core.request import WINDOW, Piece, Request, Status, content_hashes, text_hash
from imessage_hub.core.state import State
from imessage_hub.history.archive import View
from imessage_hub.history.links import root_of

_CLOCK_SLACK = clock.MINUTE
AFTER_AN_ERROR = 2 * clock.SECOND
"""A row that a failed send leaves behind is dated no later than this after the failure."""


class _Conflict(Exception):
    """The rows could mean more than one thing."""


def match_all(view: View, state: State, db: sqlite3.Connection, requests: Sequence[Request]) -> None:
    """The latest dispatch chooses first, so a request that is still waiting never takes a later twin's row."""
    waiting = sorted((request for request in requests if request.is_matching), key=lambda request: -request.age)
    while waiting:
        request = waiting.pop()
        twins = sum(other.recipients == request.recipients and other.content == request.content for other in waiting)
        try:
            _match(view, state, db, request, twins, {piece.hash for other in waiting for piece in other.pieces})
            if request.is_matching and request.age > WINDOW + _CLOCK_SLACK:
                raise _Conflict("Messages showed no matching row within 10 minutes.")
        except _Conflict as conflict:
            if request.phase != "dispatching":
                request.move("ambiguous", f"{conflict} Look in Messages before sending again.")


def _match(view: View, state: State, db: sqlite3.Connection, request: Request, twins: int, awaited: set[str]) -> None:
    """Earlier requests still wait too: `twins` counts the identical ones, and `awaited` holds all their hashes."""
    # After a restore the checkpoint means nothing, and only the date is left to go by.
    same_file = view.reader.identity == request.database
    # After sleep or a change of the clock, the dispatch has two dates: as it was recorded, and as it seems now.
    first, last = sorted((request.dispatched, clock.now() - request.age))
    earliest, above = (first - WINDOW, request.checkpoint or 0) if same_file else (request.dispatched, 0)
    latest = last + request.window
    if same_file and request.action != "send":
        latest = min(latest, _first_ghost(view, above, earliest) + AFTER_AN_ERROR)
    ids = queries.outgoing_between(view.reader, above, earliest, latest)
    claim = "SELECT 1 FROM claims WHERE message_guid = ? AND request_id != ?"
    rows = [
        row
        for row in view.load(ids)
        if _is_in_destination(view, row, request) and not db.execute(claim, (row.guid, request.id)).fetchone()
        if not root_of(view, row)
    ]
    for piece in request.pieces:
        if piece.message is None:
            is_text = piece.media_id is None
            found = _text_row(state, rows, piece) if is_text else _file_rows(state, rows, request, piece, awaited)
            in_thread = [(row, file) for row, file in found if row.thread_root == request.thread_root]
            if in_thread and in_thread[0][0].error and not twins:  # what follows a failure is the owner's own try
                in_thread = in_thread[: _alike(request, piece)]
            if len(in_thread) > twins + _alike(request, piece):
                raise _Conflict("Several rows match this request.")
            if found and not in_thread:
                raise _Conflict("The matching row is in another thread than was asked for.")
            if in_thread:
                row, file = in_thread[max(0, len(in_thread) - _alike(request, piece))]
                db.execute("INSERT OR IGNORE INTO claims VALUES (?, ?)", (row.guid, request.id))
                piece.message, piece.row, piece.attachment = row.guid, row.id, file.guid if file else None
                piece.status = _status(row, piece)
                request.chat, request.service = row.chat.guid, row.service


def _first_ghost(view: View, above: int, earliest: int) -> int:
    """The date of the empty row, in no chat, that a failed send to a group can leave behind."""
    unlinked = {row: date for row, date in queries.unlinked(view.reader, above) if date >= earliest}
    ours = queries.outgoing_between(view.reader, above, earliest, clock.FOREVER) if unlinked else ()
    return min((unlinked[row] for row in ours if row in unlinked), default=clock.FOREVER)


def _alike(request: Request, piece: Piece) -> int:
    """How many pieces like this one still lack a row. It can be several, since a file can be attached twice."""
    return sum(not other.message and (other.hash, other.size) == (piece.hash, piece.size) for other in request.pieces)


def _is_in_destination(view: View, row: Message, request: Request) -> bool:
    chat = row.chat
    if chat.guid == request.chat:
        return True
    if sorted(member.key for member in chat.members) != request.recipients:
        return False
    if request.action == "group_send":  # Messages may file it under another row of the group
        return any(other.guid == request.chat for other in view.conversation(chat))
    if request.account and chat.account_id and chat.account_id != request.account:
        return False
    if request.action == "group":
        return chat.is_group
    # A person's SMS and iMessage chats are one conversation. A group never stands in for it.
    return not chat.is_group and request.action == "send"


_Found = list[tuple[Message, Attachment | None]]


def _text_row(state: State, rows: list[Message], piece: Piece) -> _Found:
    def sent_text(row: Message) -> str:
        return row.revisions[0].text if row.revisions else row.text or ""

    whole = [row for row in rows if text_hash(state, sent_text(row)) == piece.hash]
    # Messages gives a link at either end of a text a row of its own.
    split = (
        first
        for first, second in pairwise(rows)
        if first.is_preview or second.is_preview
        if any(text_hash(state, f"{first.text}{gap}{second.text}") == piece.hash for gap in (" ", "\n", "\n\n"))
    )
    return [(row, None) for row in whole or split]


def _file_rows(state: State, rows: list[Message], request: Request, piece: Piece, awaited: set[str]) -> _Found:
    used = {other.attachment for other in request.pieces}
    unused = [(row, file) for row in rows for file in row.shown_files if file.guid not in used]
    named = [(row, file) for row, file in unused if text_hash(state, file.name) == piece.hash]
    if named:
        exact = [(row, file) for row, file in named if (file.mime_type, file.size) == (piece.mime_type, piece.size)]
        return list(exact or named)
    # Messages may rename and resize a file. Then only its place and type identify it.
    asked = [other for other in request.pieces if other.media_id]
    with_files = [row for row in rows if row.shown_files and awaited.isdisjoint(content_hashes(state, row))]
    holders = [row for row in with_files if row.guid == request.pieces[0].message] or with_files
    if len(holders) == 1 and len(holders[0].shown_files) == len(asked):
        file = holders[0].shown_files[next(place for place, other in enumerate(asked) if other is piece)]
        soon = holders[0].date - request.dispatched < clock.MINUTE  # later, it is likelier the owner's own photo
        if soon and file.guid not in used and file.mime_type == piece.mime_type:
            return [(holders[0], file)]
    return []


def refresh_statuses(view: View, request: Request) -> None:
    """A row that has since been deleted keeps the status that it last had."""
    for piece in request.pieces:
        if piece.message and (row := view.load_guid(piece.message)):
            piece.status = _status(row, piece)


def _status(row: Message, piece: Piece) -> Status:
    state = row.delivery_state
    if state == "failed" or any(file.transfer_failed for file in row.attachments if file.guid == piece.attachment):
        return "failed"
    if state in ("sent", "delivered"):
        return "read" if row.is_read else state
    return "sending"
