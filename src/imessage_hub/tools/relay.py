"""Calling a tool in the running server, which has the permissions and a warm search; or else here."""

import socket
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from imessage_hub.core import presence
from imessage_hub.core.errors import HubError, Unavailable
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import Settings
from imessage_hub.tools.tool import Reply, Tool

if TYPE_CHECKING:
    from imessage_hub.hub import Hub


class Relayed(Struct):
    tool: str
    grant: Grant
    arguments: dict[str, Any]


class Answer(Struct):
    reply: Reply | None = None
    error: tuple[str, str] | None = None
    """Its code and message."""


class NoServer(Unavailable):
    """Nothing was handed over, so the caller is free to do the work itself."""


def call_server(
    settings: Settings, tool: Tool, grant: Grant, arguments: Mapping[str, object], *, server_only: bool = True
) -> Reply:
    """Unless only a server can answer, one that reads another chat.db does not count."""
    server = presence.find(settings.presence_dir)
    absent = NoServer("This needs the running server. Start it with `imessage serve`, or `imessage service install`.")
    if server is None or (server.chat_db != str(settings.chat_db) and not server_only):
        raise absent
    with socket.socket(socket.AF_UNIX) as link:
        try:
            link.connect(server.socket)
        except OSError:
            raise absent from None
        try:
            link.sendall(msgspec.json.encode(Relayed(tool.name, grant, dict(arguments))) + b"\n")
            with link.makefile("rb") as incoming:
                answer = msgspec.json.decode(incoming.readline(), type=Answer)
        except (OSError, msgspec.DecodeError):
            doubt = " It may have acted: look at the conversation before trying again." * (tool.lane == "write")
            raise Unavailable(f"The server stopped during this call.{doubt}") from None
    if answer.reply is None:
        code, message = answer.error or ("", "")
        error = HubError(message)
        error.code = code
        raise error
    return answer.reply


Caller = Callable[[Tool, Grant, Mapping[str, object]], Reply]


def server_or(hub: "Hub") -> Caller:
    """Decides for each call, so a client outlives the server's restart."""

    def call(tool: Tool, grant: Grant, arguments: Mapping[str, object]) -> Reply:
        try:
            return call_server(hub.settings, tool, grant, arguments, server_only=False)
        except NoServer:
            return tool(hub, grant, arguments)

    return call
