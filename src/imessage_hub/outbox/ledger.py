"""Recording requests, and bringing the records up to date with what really happened."""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress

from imessage_hub.apple.attachments import owners_by_path
from imessage_hub.core import clock
from imessage_hub.core.errors import BadContent, DatabaseUnavailable, DuplicateRequest, UnknownRequest
from imessage_hub.core.files import file_lock
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.core.request import APPROVAL_WAIT, WINDOW, Request, changing, insert, save, select
from imessage_hub.core.state import State
from imessage_hub.core.text import has_control
from imessage_hub.history.archive import Archive, View
from imessage_hub.outbox import matching
from imessage_hub.outbox.files import staging_folder
from imessage_hub.outbox.policy import Policy
from imessage_hub.outbox.turn import Turns

_MOST_COMPARED = 5000


def key_hash(key: str | None) -> str | None:
    trimmed = (key or "").strip()
    if has_control(trimmed) or len(trimmed.encode()) > 128:
        raise BadContent("An idempotency key is at most 128 bytes, without control characters.", "Idempotency-Key")
    return hashlib.sha256(trimmed.encode()).hexdigest() if trimmed else None


class Ledger:
    def __init__(self, state: State, archive: Archive, policy: Policy) -> None:
        self.state = state
        self.turns = Turns(state.lock_path("outbox"))
        self._archive = archive
        self._policy = policy

    def _select(self, condition: str, *parameters: object) -> list[Request]:
        with self.state.transaction(durable=False) as db:
            return select(db, condition, *parameters)

    def replay(self, grant: Grant, key: str, fingerprint: str) -> Request | None:
        with self.state.transaction(durable=False) as db:
            request = _by_key(db, grant.principal, key, fingerprint) or _by_version_1_key(db, grant, key, fingerprint)
        return request and self._recovered(request)

    def reserve(
        self,
        request: Request,
        key: str | None,
        fingerprint: str,
        stands_in: Callable[[Request], bool] | None,
        *,
        is_capped: bool,
    ) -> Request:
        """Stores the request and returns it, or returns the earlier one that it repeats.

        Without a key, the earlier one is the newest request for the same thing that `stands_in` accepts."""
        with self.state.transaction(durable=False) as db:
            earlier = _by_key(db, request.principal, key, fingerprint) if key else None
            if stands_in and not key:
                earlier = next(filter(stands_in, _twins(db, request)), None)
            if earlier is None:
                if is_capped:
                    self._policy.count_write(db)
                insert(db, request, key, fingerprint)
        return self._recovered(earlier) if earlier else request

    def last_twin(self, request: Request) -> Request | None:
        """The caller's latest request for the same thing, if it is recent or has not ended."""
        with self.state.transaction(durable=False) as db:
            twins = _twins(db, request)
        for twin in twins:
            if twin.is_open or twin.phase == "scheduled" or twin.age < WINDOW or self._is_unheard(twin):
                return twin
        return None

    def stands_in(self, request: Request, twin: Request) -> bool:
        """The same message for the same moment is a repeat, even if its caller heard of the first."""
        return (twin.phase == "scheduled" and twin.due == request.due) or self._is_unheard(twin)

    def _is_unheard(self, earlier: Request) -> bool:
        """Its caller never learned how it ended, so the same call again is a retry and not a second message."""
        if earlier.reported or (not earlier.pieces and not earlier.is_in_hand):
            return False
        if earlier.phase == "scheduled":
            return clock.now() - earlier.created < WINDOW
        if earlier.is_in_hand or earlier.age < WINDOW:
            return True
        with self._archive.reading(OWNER) as view:  # a Mac that is offline holds a message for hours
            matching.refresh_statuses(view, earlier)
        return not earlier.is_settled and earlier.age < clock.DAY

    def fail(self, request_id: str, detail: str) -> Request:
        """For a request that provably never reached Messages."""
        with changing(self.state, request_id) as request:
            if request.phase != "failed":
                request.move("failed", detail)
            for piece in request.pieces:
                piece.message = piece.attachment = None
        return request

    def poll(self, grant: Grant, request_id: str) -> Request:
        """The request as things stand now. Never sends."""
        # Version 1 of the state filed every assistant on stdio under the client's name alone.
        own = "id = ? AND (principal IN (?, ?) OR ?)"
        found = self._select(own, request_id.lower(), grant.principal, grant.assistant and grant.client, grant.owner)
        if not found:
            raise UnknownRequest("No request has this id.")
        request = self._recovered(found[0])
        with suppress(DatabaseUnavailable):  # the stored state is still true, and a later poll can do better
            request = self.settle(request.id)[-1]
        return request

    def of_proposal(self, request_id: str) -> list[Request]:
        """This request, and the others that the owner approved or refused together with it."""
        first = self.poll(OWNER, request_id)
        soon_after = self._select("created BETWEEN ? AND ? ORDER BY ROWID", first.created, first.created + clock.MINUTE)
        return [first, *(self.poll(OWNER, one.id) for one in soon_after if one.proposal == first.id)]

    def mark_heard(self, grant: Grant, request_id: str, *, is_heard: bool) -> Request:
        """Records whether the request's own caller knows how it ended."""
        with self.state.transaction(durable=False) as db:
            for request in select(db, "id = ? AND principal = ?", request_id, grant.principal):
                request.reported = is_heard
                save(db, request)
                return request
        raise UnknownRequest("No request has this id.")

    def recent(self, limit: int) -> list[Request]:
        requests = self._select("json_extract(record, '$.action') != 'each' ORDER BY created DESC LIMIT ?", limit)
        with suppress(DatabaseUnavailable), self._archive.reading(OWNER) as view:
            for request in requests:
                matching.refresh_statuses(view, request)
        return requests

    def settle(self, request_id: str = "") -> list[Request]:
        """Looks in chat.db for the rows of every open request.

        Given an id, it looks only for that request, which it returns last, and those that could claim its rows."""
        with self.state.transaction(durable=False) as db, self._archive.reading(OWNER) as view:
            named = select(db, "id = ?", request_id)
            others = select(db, "open AND id != ?", request_id)
            requests = [other for other in others if not named or _bears_on(other, named[0])] + named
            matching.match_all(view, self.state, db, requests)
            for request in requests:
                matching.refresh_statuses(view, request)
                self._unstage(view, request)
                save(db, request)
        return requests

    def tidy(self) -> None:
        """Settles the requests that nobody polls, so that they end and their staged files are removed."""
        if self.state.query("SELECT 1 FROM requests WHERE open LIMIT 1"):
            self._recover_if_free()
            with suppress(DatabaseUnavailable):
                self.settle()

    def recover(self, *, holding_lock: bool) -> None:
        """A dispatch happens under the lock, so one that the lock's next holder finds was interrupted."""
        with self.state.transaction(durable=False) as db:
            for request in select(db, "open"):
                if request.is_in_hand:
                    _end_if_abandoned(request, holding_lock=holding_lock)
                    save(db, request)

    def _recover_if_free(self) -> None:
        with file_lock(self.turns.path, wait=False) as lock:
            self.recover(holding_lock=lock is not None)

    def _recovered(self, request: Request) -> Request:
        if not request.is_in_hand:
            return request
        self._recover_if_free()
        return self._select("id = ?", request.id)[0]

    def _unstage(self, view: View, request: Request) -> None:
        """Removes a finished request's staged copies, except one that Messages kept as the attachment itself."""
        transferring = any(piece.status == "sending" for piece in request.pieces)
        if not request.staged or request.is_matching or request.is_in_hand or request.phase == "scheduled":
            return
        doubtful = request.phase == "ambiguous" or transferring
        if doubtful and request.age < (clock.DAY if transferring else WINDOW):
            return
        folder = staging_folder(self._archive.settings, request.id)
        rows = [row for piece in request.pieces if piece.message and (row := view.load_guid(piece.message))]
        adopted = {file.path for row in rows for file in row.attachments}
        for copy in [copy for copy in folder.glob("*/*") if str(copy) not in adopted]:
            if not (doubtful and owners_by_path(view.reader, view.archive.folders, str(copy))):
                shutil.rmtree(copy.parent, ignore_errors=True)
        with suppress(OSError):
            folder.rmdir()
        request.staged = False


def _end_if_abandoned(request: Request, *, holding_lock: bool) -> None:
    age = clock.now() - request.created
    if holding_lock:
        request.may_fall_back = False
    if request.phase == "dispatching" and holding_lock:
        request.move("unknown" if request.pieces else "ambiguous", "The sender was interrupted after it began.")
    elif request.phase == "reserved" and (not _is_alive(request.pid) or age > APPROVAL_WAIT + WINDOW):
        request.move("failed", "The sender was interrupted before its turn, so nothing was sent.")
    elif request.phase == "queued" and age > APPROVAL_WAIT:
        request.move("failed", "The owner did not approve within 15 minutes, so nothing was sent.")
    elif request.phase == "queued" and not _is_alive(request.pid):
        request.move("failed", "The server restarted, so nothing was sent.")


def _by_key(db: sqlite3.Connection, principal: str, key: str, fingerprint: str) -> Request | None:
    query = "SELECT id, fingerprint FROM requests WHERE principal = ? AND key_hash = ?"
    found = db.execute(query, (principal, key)).fetchone()
    if found and found[1] != fingerprint:
        raise DuplicateRequest("This idempotency key belongs to a different message. Use one key for one send.")
    return select(db, "id = ?", found[0])[0] if found else None


def _by_version_1_key(db: sqlite3.Connection, grant: Grant, key: str, fingerprint: str) -> Request | None:
    """Finds a key stored by version 1 of the state, in which all assistants on stdio were one principal."""
    alike = "principal = ? AND key_hash = ? AND fingerprint = ?"
    return next(iter(select(db, alike, grant.client, key, fingerprint)), None) if grant.assistant else None


def _twins(db: sqlite3.Connection, request: Request) -> list[Request]:
    """Its caller's earlier requests for the same thing, newest first. By order and not by date, which can jump."""
    lately = "(SELECT max(ROWID) FROM requests) - ?"
    alike = f"ROWID > {lately} AND +principal = ? AND instr(record, ?) ORDER BY ROWID DESC"
    return [
        twin
        for twin in select(db, alike, _MOST_COMPARED, request.principal, request.content)
        if twin.content == request.content and twin.phase != "failed"
        if twin.chat == request.chat or not twin.action == request.action == "group_send"
    ]


def _bears_on(other: Request, request: Request) -> bool:
    """Whether `other` must be settled along with `request`.

    It could claim the same row if the texts are equal, or if either has files, which Messages may rename. One whose
    time has run out is included too, because nothing else ends it while no server runs."""
    is_alike = not {piece.hash for piece in other.pieces}.isdisjoint(piece.hash for piece in request.pieces)
    has_files = any(piece.media_id for piece in (*other.pieces, *request.pieces))
    return is_alike or has_files or (other.is_matching and other.age > WINDOW)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
