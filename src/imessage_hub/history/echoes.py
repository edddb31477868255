"""Messages stores a send to the owner's own address twice. This tells that copy from a note that the owner typed."""

from typing import TYPE_CHECKING

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.errors import StateUnavailable
from imessage_hub.core.model import Message
from imessage_hub.core.request import APPROVAL_WAIT, WINDOW, content_hashes, decode

if TYPE_CHECKING:
    from imessage_hub.history.archive import View

_ECHO_WITHIN = 2 * clock.MINUTE


def is_own_send(view: "View", note: Message) -> bool:
    """Each recorded send to the owner's own address accounts for one incoming row that reads the same."""
    state = view.archive.state
    if state is None or not state.path.exists():
        return False
    try:
        span = note.date - WINDOW - APPROVAL_WAIT, note.date + _ECHO_WITHIN
        records = state.query("SELECT record FROM requests WHERE created BETWEEN ? AND ?", *span)
        hashes = content_hashes(state, note) if records else set()
    except StateUnavailable:
        return False
    checkpoints = [
        request.checkpoint
        for request in (decode(record) for (record,) in records)
        if request.checkpoint is not None and request.checkpoint < note.id and request.status != "failed"
        if request.recipients == [note.chat.members[0].key] and abs(note.date - request.dispatched) < _ECHO_WITHIN
        if any(piece.hash in hashes for piece in request.pieces)
    ]
    if not checkpoints:
        return False
    ids = queries.arrived_after(view.reader, [note.chat.id], min(checkpoints), note.id, 1000)
    echoes = sum(not row.from_me and content_hashes(state, row) == hashes for row in view.load_as_stored(ids, None))
    return echoes <= len(checkpoints)


def other_copy(view: "View", note: Message) -> Message | None:
    """The other row of a note to oneself. Equal notes pair up in order, and not at all while one lacks its copy."""
    after, before = queries.between(note.date - _ECHO_WITHIN, note.date + _ECHO_WITHIN)
    places = queries.positions(view.reader, [note.chat.id], 200, after=after, before=before)
    rows = sorted(view.load_as_stored([place[1] for place in places], None), key=lambda row: row.position)
    stored = next((row for row in rows if row.id == note.id), None)
    if stored is None:
        return None
    equal = [row for row in rows if not row.reaction and _as_first_sent(row) == _as_first_sent(stored)]
    sent, received = ([row for row in equal if row.from_me == side] for side in (True, False))
    pairs = zip(sent, received, strict=True) if len(sent) == len(received) else ()
    return next((back if out is stored else out for out, back in pairs if note.id in (out.id, back.id)), None)


def _as_first_sent(note: Message) -> tuple[str | None, list[str]]:
    """An edit need not reach both copies."""
    return note.revisions[0].text if note.revisions else note.text, [file.name for file in note.shown_files]
