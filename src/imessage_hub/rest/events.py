"""The event stream. A subscriber is only a number in the journal, so a slow one costs no memory."""

import asyncio
import re
from collections.abc import AsyncIterator
from functools import lru_cache, partial

import msgspec
from starlette.responses import Response, StreamingResponse

from imessage_hub.core.grant import Grant
from imessage_hub.core.lanes import run_in
from imessage_hub.feed.feed import Feed
from imessage_hub.feed.journal import Event
from imessage_hub.rest.routing import Call, Query, endpoint

_KEEP_ALIVE_SECONDS = 15
_HEADERS = {"Content-Type": "text/event-stream; charset=utf-8", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


@endpoint(
    "GET /events",
    "text/event-stream",
    headers=(Query("Last-Event-ID", "Replays what came after, from the last 7 days."),),
    lane="files",
)
def events(call: Call) -> Response:
    """Server-sent events: new messages, tapbacks, receipts, edits, unsends and files. They carry ids only."""
    feed = call.hub.feed
    with call.hub.archive.reading(call.grant) as view:
        ready = _frame("stream.ready", {"database_identity": view.reader.identity, "replay_supported": True})
    feed.start()
    journal, seq = feed.journal.identity(), feed.head
    opening = b"retry: 3000\n\n" + ready
    if last := call.request.headers.get("last-event-id"):
        known = re.fullmatch(rf"{journal}:([0-9]{{1,18}})", last.strip())
        if not known or not feed.journal.reaches_back_to(int(known[1])):
            return Response(
                opening + _reset("replay_unavailable", "That event is not in the journal."), headers=_HEADERS
            )
        seq = int(known[1])
    opening += _position(journal, seq)  # so that a client which has seen no event yet can resume too
    return StreamingResponse(_stream(feed, call.grant, journal, seq, opening), headers=_HEADERS)


async def _stream(feed: Feed, grant: Grant, journal: str, seq: int, opening: bytes) -> AsyncIterator[bytes]:
    moved, loop = asyncio.Event(), asyncio.get_running_loop()
    stop_listening = feed.listen(loop, moved.set)
    try:
        yield opening
        quiet_since = loop.time()
        while not feed.stopping:
            moved.clear()
            if feed.problem or feed.head < seq:
                yield _reset("observer_failed", "Watching Messages failed.", f"{journal}:{seq}")
                return
            found = feed.recent_after(seq)
            found = await run_in("files", partial(feed.after, seq)) if found is None else found
            frames: list[bytes] = []
            for event in found:
                if event.seq != seq + 1 or event.kind == "stream.reset":
                    reason = (
                        ("database_changed", "The Messages database was replaced.")
                        if event.seq == seq + 1
                        else ("replay_unavailable", "Events have expired.")
                    )
                    yield b"".join(frames) + _reset(
                        *reason, f"{journal}:{event.seq if event.seq == seq + 1 else event.seq - 1}"
                    )
                    return
                seq = event.seq
                frames += [_event_frame(journal, event)] if event.is_visible_to(grant) else []
            if frames or loop.time() - quiet_since >= _KEEP_ALIVE_SECONDS:
                yield b"".join(frames) or b": keep-alive\n\n" + _position(journal, seq)
                quiet_since = loop.time()
            if not found:
                timer = loop.call_at(quiet_since + _KEEP_ALIVE_SECONDS, moved.set)
                await moved.wait()
                timer.cancel()
    finally:
        stop_listening()


def _frame(name: str, data: dict[str, object], event_id: str | None = None) -> bytes:
    head = f"id: {event_id}\n" if event_id else ""
    return f"{head}event: {name}\ndata: ".encode() + msgspec.json.encode(data, order="sorted") + b"\n\n"


def _position(journal: str, seq: int) -> bytes:
    return f"id: {journal}:{seq}\n\n".encode()


def _reset(reason: str, message: str, resume_after: str | None = None) -> bytes:
    """The frame has no id. The block after it moves a browser's Last-Event-ID, or it would meet this reset forever."""
    data: dict[str, object] = {
        "reason": reason,
        "message": f"{message} Read the current state again.",
        "refetch_required": True,
    }
    resume = {"resume_after_event_id": resume_after} if resume_after else {}
    return _frame("stream.reset", data | resume) + f"id: {resume_after or ''}\n\n".encode()


@lru_cache(maxsize=256)
def _event_frame(journal: str, event: Event) -> bytes:
    return _frame(event.kind, event.data(), f"{journal}:{event.seq}")
