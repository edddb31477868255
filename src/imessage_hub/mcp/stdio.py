"""MCP on standard input and output."""

import anyio
from mcp.server.stdio import stdio_server

from imessage_hub.core.grant import Grant
from imessage_hub.mcp.server import MessagesServer
from imessage_hub.operations.invoker import Invoker


def serve_stdio(invoker: Invoker, grant: Grant) -> None:
    server = MessagesServer(invoker, lambda _: grant)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
