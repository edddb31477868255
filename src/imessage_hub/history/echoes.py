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
