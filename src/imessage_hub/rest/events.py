"""The event stream, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from functools import lru_cache, partial

from starlette.responses import Response, StreamingResponse

from imessage_hub.core.lanes import run_in
from imessage_hub.feed.feed import Feed
from imessage_hub.feed.journal import Event
from imessage_hub.feed.subscription import Gap, Subscription
from imessage_hub.operations import activity
from imessage_hub.operations.parameter import About, Parameter
from imessage_hub.rest import shapes
from imessage_hub.rest.endpoint import Exchange, endpoint
from imessage_hub.rest.responses import encode

STREAM = "text/event-stream"
_KEEP_ALIVE_SECONDS = 15
_HEADERS = {"Content-Type": f"{STREAM}; charset=utf-8", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


@endpoint(
    "GET /events",
    activity.next_events,
    STREAM,
    headers=[Parameter("after", "Last-Event-ID", str, about=About("Replays what came after, from the last 7 days"))],
    hide=[one.key for one in activity.next_events.parameters],
)
def events(exchange: Exchange) -> Response:
    """Server-sent events: new messages, tapbacks, receipts, edits, unsends and files. They carry ids only."""
    now, feed, request = exchange.invoke(activity.next_events), exchange.invoker.hub.feed, exchange.request
    # The stream goes on without a thread of its own, so that hundreds of subscribers cost little.
    subscription = Subscription(feed, request.scope["grant"], request.headers.get("last-event-id") or now.position)
    opening = b"retry: 3000\n\n" + _frame("stream.ready", shapes.StreamReady(now.database, replay_supported=True))
    return StreamingResponse(_stream(feed, subscription, opening), headers=_HEADERS)


async def _stream(feed: Feed, subscription: Subscription, opening: bytes) -> AsyncIterator[bytes]:
    moved, loop = asyncio.Event(), asyncio.get_running_loop()
    stop_listening = feed.listen(loop, moved.set)
    try:
        # With a position, a client that has seen no event yet can resume too.
        yield opening + (b"" if subscription.gap else _position(subscription.position))
        quiet_since = loop.time()
        while not feed.stopping and not subscription.gap:
            moved.clear()
            found = feed.recent_after(subscription.seq)
            found = await run_in("files", partial(feed.after, subscription.seq)) if found is None else found
            frames = [_event_frame(subscription.id_of(event.seq), event) for event in subscription.take(found)]
            if frames or loop.time() - quiet_since >= _KEEP_ALIVE_SECONDS:
                yield b"".join(frames) or b": keep-alive\n\n" + _position(subscription.position)
                quiet_since = loop.time()
            if not found and not subscription.gap:
                timer = loop.call_at(quiet_since + _KEEP_ALIVE_SECONDS, moved.set)
                await moved.wait()
                timer.cancel()
        if subscription.gap:
            yield _reset(subscription.gap)
    finally:
        stop_listening()


def _frame(name: str, data: object, event_id: str | None = None) -> bytes:
    head = f"id: {event_id}\n" if event_id else ""
    return f"{head}event: {name}\ndata: ".encode() + encode(data) + b"\n\n"


def _position(event_id: str) -> bytes:
    return f"id: {event_id}\n\n".encode()


def _reset(gap: Gap) -> bytes:
    """The frame has no id. The block after it moves a browser's Last-Event-ID, or it would meet this reset forever."""
    data = shapes.StreamReset(gap.reason, f"{gap.message} Read the current state again.", True, gap.resume_after)
    return _frame("stream.reset", data) + _position(gap.resume_after or "")


@lru_cache(maxsize=256)
def _event_frame(event_id: str, event: Event) -> bytes:
    return _frame(event.kind, event.data(), event_id)
