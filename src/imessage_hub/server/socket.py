"""The owner-only socket on which this program's other commands reach the server."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec

from imessage_hub.core.errors import HubError
from imessage_hub.core.lanes import run_in
from imessage_hub.hub import Hub
from imessage_hub.tools import catalog
from imessage_hub.tools.relay import Answer, Relayed

log = logging.getLogger(__name__)
_LONGEST_CALL = 8 << 20


@asynccontextmanager
async def listening(hub: Hub) -> AsyncIterator[str]:
    """Yields the socket's path. Whoever can open it is the owner, and states the grant to act under."""
    # A socket's path is limited to about 100 bytes, which a state folder can exceed.
    preferred = str(hub.settings.presence_dir)
    with tempfile.TemporaryDirectory(
        prefix="socket-", dir=preferred if len(preferred.encode()) < 80 else "/tmp"
    ) as folder:
        server = await asyncio.start_unix_server(partial(_serve, hub), f"{folder}/s", limit=_LONGEST_CALL)
        try:
            yield f"{folder}/s"
        finally:
            server.close()


async def _serve(hub: Hub, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        try:
            call = msgspec.json.decode(await reader.readline(), type=Relayed)
            tool = catalog.RELAYED[call.tool]
            answer = Answer(await run_in(tool.lane, partial(tool, hub, call.grant, call.arguments)))
        except HubError as error:
            answer = Answer(error=(error.code, error.message))
        except Exception:
            log.exception("A relayed call failed")
            answer = Answer(error=(HubError.code, "The server could not take this call. After an upgrade, restart it."))
        with suppress(OSError):
            writer.write(msgspec.json.encode(answer) + b"\n")
            await writer.drain()
    finally:
        writer.close()
