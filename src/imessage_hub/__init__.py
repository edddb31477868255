"""Apple Messages for assistants and programs. Start with `imessage_hub.connect()`."""

from typing import TYPE_CHECKING

from imessage_hub.core.errors import (
    BadArgument,
    BadContent,
    Conflict,
    Forbidden,
    HubError,
    InvalidDestination,
    NotFound,
    RateLimited,
    ResultUnknown,
    SendFailed,
    Unavailable,
)

if TYPE_CHECKING:
    from os import PathLike

    from imessage_hub.client.connection import Connection

__version__ = "0.2.0"
__all__ = [
    "BadArgument",
    "BadContent",
    "Conflict",
    "Forbidden",
    "HubError",
    "InvalidDestination",
    "NotFound",
    "RateLimited",
    "ResultUnknown",
    "SendFailed",
    "Unavailable",
    "connect",
]


def connect(
    url: str | None = None,
    *,
    token: str | None = None,
    demo: bool = False,
    archive: "str | PathLike[str] | None" = None,
    password: str | None = None,
) -> "Connection":
    """Messages on this Mac, through the running server if there is one; or the demo; or a server at a URL; or an
    archive, such as a copied Messages folder or an iPhone backup, with its password if it is encrypted."""
    from imessage_hub.client.connection import open_connection  # every command imports this package, and not that

    return open_connection(url, token, demo=demo, archive=archive, password=password)
