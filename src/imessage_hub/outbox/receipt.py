"""What a caller is told about a request. The same on every surface."""

from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.request import SUCCESSES, Correlation, Request, Status


class SentMessage(Struct):
    message_id: str
    status: Status


class SentMedia(Struct):
    requested_media_id: str
    media_id: str | None
    message_id: str | None


class Receipt(Struct, omit_defaults=True):
    request_id: str
    status: Status
    correlation_status: Correlation
    messages: list[SentMessage]
    media: list[SentMedia]
    poll_url: str
    conversation_id: str | None = None
    service: str | None = None
    detail: str | None = None
    approval_url: str | None = None
    schedule_id: str | None = None
    send_at: str | None = None
    """In local time."""
    is_corrected: bool = False
    corrected_text: str | None = None
    """What the owner sent instead. It is never stored, so after a restart only the message itself has it."""


def receipt(request: Request, approval_url: str | None, corrected_text: str | None) -> Receipt:
    return Receipt(
        request.id,
        request.status,
        request.correlation,
        [SentMessage(guid, status) for guid, status in request.messages()],
        [SentMedia(piece.media_id, piece.attachment, piece.message) for piece in request.pieces if piece.media_id],
        f"/v1/requests/{request.id}",
        request.chat,
        request.service,
        None if request.status in SUCCESSES else request.detail,
        approval_url,
        request.id if request.due else None,
        clock.local_iso(request.due),
        request.is_corrected,
        corrected_text,
    )
