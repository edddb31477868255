"""One error hierarchy. Each message says what to do; each surface maps the classes once."""


class HubError(Exception):
    code = "internal_error"

    def __init__(self, message: str, *fields: str, request_id: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fields = fields
        self.request_id = request_id
        self.details: dict[str, object] = {}
        """Plain data for a surface that says more than the message does."""


class BadSetting(HubError):
    code = "invalid_setting"


class BadArgument(HubError):
    """A query parameter, tool argument or id that cannot be read."""

    code = "invalid_request"


class BadContent(HubError):
    """A well-formed write that asks for something impossible."""

    code = "invalid_request"


class UnknownArgument(BadContent):
    """A write never goes ahead without a part of what it was told."""


class BodyTooLarge(HubError):
    code = "invalid_request"


class MalformedJson(HubError):
    code = "malformed_json"


class InvalidCursor(HubError):
    code = "invalid_cursor"


class InvalidDestination(HubError):
    code = "invalid_destination"


class UnresolvedName(InvalidDestination):
    """A name that fits nobody, or several."""


class AmbiguousDestination(HubError):
    code = "ambiguous_destination"


class Unauthenticated(HubError):
    code = "invalid_authentication"


class Forbidden(HubError):
    code = "forbidden"


class DisallowedRecipient(Forbidden):
    code = "disallowed_recipient"


class NotFound(HubError):
    code = "not_found"


class UnknownConversation(NotFound):
    code = "unknown_conversation"


class UnknownMessage(NotFound):
    code = "unknown_message"


class UnknownMedia(NotFound):
    code = "unknown_media"


class UnknownRequest(NotFound):
    code = "unknown_request"


class Conflict(HubError):
    code = "conflict"


class DuplicateRequest(Conflict):
    code = "duplicate_request"


class AmbiguousConversation(Conflict):
    code = "ambiguous_conversation"


class DraftInTheWay(Conflict):
    code = "typing_conflict"


class MediaTooLarge(HubError):
    code = "media_too_large"


class UnsafeMedia(HubError):
    code = "unsafe_media"


class RateLimited(HubError):
    code = "rate_limited"

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unsupported(HubError):
    code = "unsupported_capability"


class ResultUnknown(HubError):
    """Messages may have acted, and chat.db does not show it."""

    def __init__(self, action: str, message: str, request_id: str | None = None) -> None:
        super().__init__(message, request_id=request_id)
        self.code = f"{action}_result_unknown"


class Unavailable(HubError):
    code = "unavailable"


class DatabaseUnavailable(Unavailable):
    code = "database_unavailable"


class SenderUnavailable(Unavailable):
    code = "sender_unavailable"


class NoEditRoute(SenderUnavailable):
    """Neither Messages' window nor imsg's bridge can edit. The details name the message."""


class CallsUnavailable(Unavailable):
    """Reading goes on without calls."""


class ServerGone(Unavailable):
    """The server could not be reached, or stopped during the call."""


class SendFailed(HubError):
    """Messages took the message, and chat.db shows it as Not Delivered."""

    code = "send_failed"


class MessagesUnavailable(Unavailable):
    code = "messages_unavailable"


class StateUnavailable(Unavailable):
    code = "request_tracking_unavailable"


INTERNAL = "An internal error; the server's log has its place."
