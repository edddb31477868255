"""Invoking operations on a server at a URL."""

from collections.abc import Mapping
from typing import Any

import httpx2
import msgspec

from imessage_hub import __version__
from imessage_hub.core import errors
from imessage_hub.operations.operation import Operation, R
from imessage_hub.operations.relay import MEDIA_TYPE, VERSION_HEADER, Answer

# A write can wait four minutes for its turn, and a waiting call five for an event.
_TIMEOUT = httpx2.Timeout(600, connect=10)
_REFUSALS = {401: errors.Unauthenticated, 403: errors.Forbidden, 413: errors.BodyTooLarge, 421: errors.Forbidden}


class Remote:
    def __init__(self, url: str, token: str) -> None:
        headers = {"Authorization": f"Bearer {token.strip()}", VERSION_HEADER: __version__, "Content-Type": MEDIA_TYPE}
        # A proxy from the environment would see the token of a plain http URL.
        self._http = httpx2.Client(base_url=url, headers=headers, timeout=_TIMEOUT, trust_env=url.startswith("https"))

    def invoke(self, operation: Operation[..., R], arguments: Mapping[str, Any]) -> R:
        body = msgspec.msgpack.encode(operation.checked(arguments))
        try:
            response = self._http.post(f"/python/{operation.name}", content=body)
        except httpx2.TransportError as error:
            raise errors.ServerGone(f"{self._http.base_url} did not answer ({type(error).__name__}).") from None
        if response.headers.get("content-type") == MEDIA_TYPE:
            return msgspec.msgpack.decode(response.content, type=Answer).outcome(operation)
        try:  # the server's guard refuses in JSON
            message = str(response.json()["message"])
        except (ValueError, KeyError, TypeError):
            message = f"{self._http.base_url} answered {response.status_code}, and not as imessage-hub does."
        otherwise = errors.ServerGone if response.is_server_error else errors.HubError
        raise _REFUSALS.get(response.status_code, otherwise)(message)

    def close(self) -> None:
        self._http.close()
