"""What the client adds to the operations: safe retries, pages that go on, and events that miss nothing."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from imessage_hub.client.methods import Methods
from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument, ResultUnknown, SendFailed, ServerGone, Unavailable
from imessage_hub.core.files import replace_file
from imessage_hub.core.grant import PYTHON
from imessage_hub.core.settings import load_settings
from imessage_hub.feed import journal
from imessage_hub.operations import activity, writing
from imessage_hub.operations.activity import Event, Events
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.operation import Operation, R
from imessage_hub.operations.pages import Page
from imessage_hub.operations.written import Written

_RETRY_SECONDS = (0.1, 0.5, 1, 2, 4)
_POLL_SECONDS = 25
"""Tunnels drop a request that stays silent for much longer."""


class Connection(Methods):
    def __init__(self, invoke: Callable[[Operation[..., Any], dict[str, Any]], Any], close: Callable[[], None]) -> None:
        self._invoke = invoke
        self.close = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, operation: Operation[..., R], arguments: dict[str, Any]) -> R:
        if operation is writing.upload and not isinstance(data := arguments.get("data", b""), bytes | str):
            arguments["data"] = bytes(data) if isinstance(data, bytearray | memoryview) else b"".join(data)
        if operation is writing.send:
            sent: R = self._send(arguments)  # type: ignore[assignment]
            return sent
        invoke = self._invoke if operation.offer.lane == "write" else self._retried
        result: R = invoke(operation, arguments)
        if isinstance(result, Page):
            result.fetch_with(lambda cursor: self._call(operation, arguments | {"cursor": cursor}))
        return result

    def _retried(self, operation: Operation[..., Any], arguments: dict[str, Any]) -> Any:
        """Only for what is safe to ask twice."""
        for pause in _RETRY_SECONDS if operation.offer.needs != "owner" else ():
            try:
                return self._invoke(operation, arguments)
            except ServerGone:
                time.sleep(pause)
        return self._invoke(operation, arguments)

    def _send(self, arguments: dict[str, Any]) -> Written:
        key = str(arguments.get("idempotency_key") or "").strip() or str(uuid.uuid4())
        try:
            sent: Written = self._retried(writing.send, arguments | {"idempotency_key": key})
        except ServerGone as error:
            raise ServerGone(f"{error.message} To try again safely, pass idempotency_key={key!r}.") from None
        if sent.receipt and sent.is_error:  # a send to several has no receipt, and a status for each
            request_id = sent.receipt.request_id
            words = sent.in_words(None, f"Do not send it again: ask status({request_id!r}).", "give a new key")
            raise (
                SendFailed(words, request_id=request_id)
                if sent.status in ("failed", "refused")
                else ResultUnknown("send", words, request_id)
            )
        return sent

    def events(
        self, *, chat: str | None = None, after: str | None = None, remember: str | Path | None = None
    ) -> Iterator[Event]:
        """Each event once, in order, from now or from the event whose id is `after`, across the server's restarts.

        `remember` names a file that keeps the position, so that the program's next run goes on where this one
        stopped. An event counts as handled when the loop asks for the next.
        """
        file = Path(remember).expanduser() if remember else None
        after = after or (file.read_text(encoding="utf-8-sig").strip() if file and file.exists() else None)
        # Asked at once, so that "now" is this call and a wrong name or token is an error here.
        first = self.next_events(after, chat=chat, timeout=0)

        def keep(position: str) -> None:
            if file:
                replace_file(file, position.encode())

        keep(after or first.position)
        return self._following(first, keep)

    def _following(self, batch: Events, keep: Callable[[str], None]) -> Iterator[Event]:
        while True:
            # When the server's watcher fails, nothing is lost: the journal keeps our place until it is back.
            is_stalled = batch.gap is not None and batch.gap.reason == "observer_failed"
            reset = Event(batch.position, journal.Event("stream.reset", observed=clock.now()))
            for event in [*batch.events, reset] if batch.gap and not is_stalled else batch.events:
                yield event
                keep(event.id)
            if not batch.events:
                keep(batch.position)
            if is_stalled:
                time.sleep(1)
            batch = self._next_batch(batch)

    def _next_batch(self, last: Events) -> Events:
        arguments = {"after": last.position, "pins": last.pins, "timeout": _POLL_SECONDS}
        while True:
            try:
                batch: Events = self._invoke(activity.next_events, arguments)
                return batch
            except Unavailable:
                time.sleep(1)


def open_connection(
    url: str | None, token: str | None, *, demo: bool, archive: str | os.PathLike[str] | None, password: str | None
) -> Connection:
    if archive is not None and (url or token or demo or not os.fspath(archive).strip()):
        raise BadArgument("Give archive a path, and no URL, token or demo beside it.")
    if url is None and token is None:
        given = {} if archive is None else {"IMESSAGE_ARCHIVE": os.fspath(archive)}
        settings = load_settings(demo=demo, environ={**os.environ, **given})
        invoker = Invoker(structs.replace(settings, archive_password=password), long_lived=True)
        invoker.open_archive()
        return Connection(lambda operation, given: invoker.invoke(operation, PYTHON, given), invoker.close)
    if not url or not token or demo or not url.startswith(("http://", "https://")):
        raise BadArgument("Give an http or https URL together with a token; or neither, for this Mac or the demo.")
    from imessage_hub.client.remote import Remote

    remote = Remote(url, token)
    return Connection(remote.invoke, remote.close)
